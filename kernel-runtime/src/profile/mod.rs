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

use crate::{
    Device, Result,
    recorder::{Stopwatch, Timed},
    tile::Tiling,
};
use std::time::Duration;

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
pub struct Profile(Stopwatch);

impl Profile {
    /// Profiles may nest. Drop the inner one first.
    pub fn start() -> Self {
        Self(Stopwatch::start())
    }

    /// The launches since the last call, or since the start.
    pub fn take(&mut self) -> Vec<Timing> {
        self.0.take().into_iter().map(timing).collect()
    }
}

fn timing(Timed { program, workgroups, bytes, time }: Timed) -> Timing {
    let workgroup_size = program.workgroup_size;
    let tiling = program.tile.map(|[m, n, k]| Tiling::new(m, n, k).with_threads(workgroup_size as usize));
    Timing { kernel: program.name.clone(), time, workgroups, workgroup_size, tiling, bytes }
}

/// The wall time of one call of `work`, after a [`warm_up`]: the median of five rounds of 50 calls and one wait.
pub fn median_time(device: &Device, work: impl Fn() -> Result<()>) -> Result<Duration> {
    const CALLS: u32 = 50;
    warm_up(device, &work)?;
    let round = |_| {
        let start = web_time::Instant::now();
        (0..CALLS).try_for_each(|_| work())?;
        device.synchronize().map(|()| start.elapsed() / CALLS)
    };
    let mut rounds = (0..5).map(round).collect::<Result<Vec<_>>>()?;
    rounds.sort();
    Ok(rounds[2])
}
