//! The time of each launch.
//!
//! ```
//! # use tilewright_runtime::{prelude::*, profile};
//! #[kernel]
//! fn ones(x: &mut View<f32>) {
//!     if global_id() < x.len() {
//!         x[global_id()] = 1.0;
//!     }
//! }
//!
//! let x = Tensor::empty(&Device::new()?, &[1000], DType::F32)?;
//! let launches = profile::launches(|| ones::launch(Grid::covering(x.len()), &x))?;
//! assert_eq!((&*launches[0].kernel, launches[0].bytes), ("ones", 4000));
//! # Ok::<(), tilewright_runtime::Error>(())
//! ```

use crate::{Device, Result, device::Program, tile::Tiling};
use std::{
    cell::{Cell, RefCell},
    marker::PhantomData,
    time::Duration,
};

/// One launch, and how long it ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The name of the kernel's function.
    pub kernel: String,
    /// By the GPU's own clock. Where there is none, as on a portable device, it is by the host's and includes a wait.
    pub time: Duration,
    /// Along each axis of the grid.
    pub workgroups: [u32; 3],
    /// Threads in a workgroup.
    pub workgroup_size: u32,
    /// That of its first product of tiles, if it has one.
    pub tiling: Option<Tiling>,
    /// The size of the buffers that it binds, of which it may use only a part.
    pub bytes: usize,
}

thread_local! {
    // Apart from the list, so that a launch checks a flag that has no destructor.
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static TIMINGS: RefCell<Vec<Timing>> = const { RefCell::new(Vec::new()) };
}

/// Runs `work`, and times each launch that it makes on this thread.
///
/// Each runs alone and is waited for, so the whole takes longer than usual. Other threads should leave the device idle.
pub fn launches(work: impl FnOnce() -> Result<()>) -> Result<Vec<Timing>> {
    let mut profile = Profile::start();
    work()?;
    Ok(profile.take())
}

/// Repeats `work` for half a second, since a GPU that has been idle runs several times slower at first.
///
/// Call it just before a measurement, once the kernels are compiled. It does nothing within a second of the last warm-up, or on
/// a device that runs on the CPU.
pub fn warm_up(device: &Device, work: impl FnMut() -> Result<()>) -> Result<()> {
    device.warm_up(work)
}

/// Times this thread's launches until it is dropped, as [`launches`] does for a closure.
#[derive(Debug)]
pub struct Profile {
    was_on: bool,
    /// How many of the thread's timings came before it, or have been taken.
    seen: usize,
    on_this_thread: PhantomData<*const ()>,
}

impl Profile {
    /// Profiles may nest. Drop the inner one first.
    pub fn start() -> Self {
        Self { was_on: IS_ON.replace(true), seen: TIMINGS.with_borrow(Vec::len), on_this_thread: PhantomData }
    }

    /// The launches since the last call, or since the start.
    pub fn take(&mut self) -> Vec<Timing> {
        let new = TIMINGS.with_borrow(|timings| timings.get(self.seen..).unwrap_or_default().to_vec());
        self.seen += new.len();
        new
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        IS_ON.set(self.was_on);
        if !self.was_on {
            // A profile that a thread-local holds may outlive the list.
            _ = TIMINGS.try_with(RefCell::take);
        }
    }
}

#[inline]
pub(crate) fn is_on() -> bool {
    IS_ON.get()
}

pub(crate) fn note(program: &Program, workgroups: [u32; 3], bytes: usize, time: Duration) {
    let workgroup_size = program.workgroup_size;
    let tiling = program.tile.map(|[m, n, k]| Tiling::new(m, n, k).with_threads(workgroup_size as usize));
    let timing = Timing { kernel: program.name.clone(), time, workgroups, workgroup_size, tiling, bytes };
    TIMINGS.with_borrow_mut(|timings| timings.push(timing));
}

/// The wall time of one call of `work`, after a [`warm_up`]: the median of five rounds of 50 calls and one wait.
pub fn median_time(device: &Device, work: impl Fn() -> Result<()>) -> Result<Duration> {
    const CALLS: u32 = 50;
    warm_up(device, &work)?;
    let round = |_| {
        let start = std::time::Instant::now();
        (0..CALLS).try_for_each(|_| work())?;
        device.synchronize().map(|()| start.elapsed() / CALLS)
    };
    let mut rounds = (0..5).map(round).collect::<Result<Vec<_>>>()?;
    rounds.sort();
    Ok(rounds[2])
}
