//! The pool, driven as a device drives it, with a clock of the test's own.

use super::*;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Its buffers are their serial numbers.
struct Simulation {
    pool: Pool<u64>,
    now: Instant,
}

impl Simulation {
    fn new(spare: Spare) -> Self {
        let now = Instant::now();
        Self { pool: Pool::new(spare, now), now }
    }

    fn get(&mut self, bytes: u64) -> (u64, u64) {
        let bytes = size_class(bytes);
        self.now += Duration::from_micros(10);
        let buffer = self.pool.take(bytes).unwrap_or_else(|| {
            self.pool.trim(self.now, bytes);
            self.pool.add_new(bytes);
            self.pool.memory().allocations
        });
        (bytes, buffer)
    }

    fn free(&mut self, (bytes, buffer): (u64, u64)) {
        self.now += Duration::from_micros(10);
        self.pool.put(bytes, buffer, buffer, self.now);
    }

    fn wait(&mut self, time: Duration) -> Vec<u64> {
        self.now += time;
        self.pool.trim(self.now, 0)
    }

    /// Keeps an activation of each layer, then swaps each for a gradient, and ends with all freed.
    fn train(&mut self, scale: u64, time: Duration) {
        let layers = [96, 64, 40, 12].into_iter().flat_map(|size| [size * scale; 12]);
        let activations: Vec<_> = layers.map(|bytes| self.get(bytes)).collect();
        let mut gradient = self.get(scale);
        for activation in activations.into_iter().rev() {
            let (scratch, next) = (self.get(activation.0 * 3 / 2), self.get(activation.0));
            [scratch, activation, std::mem::replace(&mut gradient, next)].into_iter().for_each(|held| self.free(held));
        }
        self.free(gradient);
        self.wait(time);
    }
}

#[test]
fn size_classes_waste_at_most_an_eighth() {
    for bytes in (0..5000).chain((12..33).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1])) {
        let class = size_class(bytes);
        assert!(class >= bytes.max(GRANULE) && class.is_multiple_of(GRANULE) && size_class(class) == class, "{bytes}");
        assert!(class - bytes <= (bytes / 8).max(GRANULE), "{bytes}");
    }
}

#[test]
fn the_first_of_a_size_is_reused_and_the_longest_idle_evicted() {
    let mut device = Simulation::new(Spare { least: 2048, times_the_peak: 0 });
    [1024, 1536, 1024, 512, 1024].map(|bytes| device.get(bytes)).into_iter().for_each(|held| device.free(held));
    assert_eq!(device.get(1024), (1024, 1));
    assert!(device.wait(EPOCH).is_empty());
    assert_eq!(device.wait(2 * EPOCH), [2, 4]);
    assert_eq!(device.pool.drain().len(), 2);
    let expected = Memory { in_use: 1024, idle: 0, peak_in_use: 5120, peak_held: 5120, allocations: 5 };
    assert_eq!(device.pool.memory(), expected);
    device.pool.reset_peaks();
    assert_eq!(device.pool.memory(), Memory { peak_in_use: 1024, peak_held: 1024, ..expected });
}

#[test]
fn a_training_loop_allocates_only_in_its_first_step() {
    for step_time in [Duration::from_millis(50), EPOCH - Duration::from_millis(100)] {
        let mut device = Simulation::new(Spare::SHARED);
        device.train(8 * MIB, step_time);
        let first = device.pool.memory();
        (0..100).for_each(|_| device.train(8 * MIB, step_time));
        assert_eq!(device.pool.memory(), first);
        assert!(first.peak_in_use > 16 * GIB && first.peak_held < first.peak_in_use * 5 / 4, "{first:?}");
    }
}

#[test]
fn changing_shapes_hold_at_most_half_as_much_again_as_the_peak() {
    let (mut device, mut random) = (Simulation::new(Spare::SHARED), fastrand::Rng::with_seed(1));
    (0..200).for_each(|_| device.train(random.u64(MIB..8 * MIB), Duration::from_millis(50)));
    let memory = device.pool.memory();
    assert!(memory.peak_in_use > 16 * GIB && memory.peak_held <= memory.peak_in_use * 3 / 2, "{memory:?}");
}

#[test]
fn small_work_is_reused_and_holds_at_most_twice_its_peak() {
    let (mut device, mut random) = (Simulation::new(Spare::SHARED), fastrand::Rng::with_seed(2));
    device.train(80 << 10, Duration::from_millis(50));
    let first = device.pool.memory();
    (0..10).for_each(|_| device.train(80 << 10, Duration::from_millis(50)));
    assert_eq!(device.pool.memory(), first);
    (0..200).for_each(|_| device.train(random.u64(1 << 10..80 << 10), Duration::from_millis(50)));
    let memory = device.pool.memory();
    assert!(memory.peak_in_use < 256 * MIB && memory.peak_held <= 2 * memory.peak_in_use, "{memory:?}");
}

#[test]
fn memory_goes_back_once_the_large_work_is_over() {
    let (mut busy, mut asleep) = (Simulation::new(Spare::SHARED), Simulation::new(Spare::SHARED));
    for device in [&mut busy, &mut asleep] {
        device.train(8 * MIB, Duration::ZERO);
        assert!(device.pool.memory().idle > 16 * GIB);
    }
    (0..65).for_each(|_| busy.train(1024, Duration::from_millis(100)));
    asleep.wait(2 * EPOCH);
    assert!([busy, asleep].iter().all(|device| device.pool.memory().idle <= Spare::SHARED.least + 4 * MIB));
}
