//! Notes launches down without running them, so that they can be replayed with next to no host work.
//!
//! ```
//! # use tilewright_runtime::{capture::{Capture, Replay}, prelude::*};
//! #[kernel]
//! fn double(x: &View<f32>, y: &mut View<f32>) {
//!     if global_id() < y.len() {
//!         y[global_id()] = 2.0 * x[global_id()];
//!     }
//! }
//!
//! let device = Device::new()?;
//! let replay = {
//!     let capture = Capture::begin()?;
//!     let (x, y) = (Tensor::empty(&device, &[2], DType::F32)?, Tensor::empty(&device, &[2], DType::F32)?);
//!     double::launch(Grid::covering(2), &x, &y)?;
//!     Replay::new(&device, &[x], capture.take(), &[y])?
//! };
//! let outputs = replay.run(&[&Tensor::from_slice(&device, &[1.0_f32, 4.0], &[2])?])?;
//! assert_eq!(outputs[0].to_vec::<f32>()?, [2.0, 8.0]);
//! # Ok::<(), tilewright_runtime::Error>(())
//! ```

mod memo;
mod replay;

pub(crate) use memo::PlanCache;
pub use memo::{memoized, replay_recurring};
pub use replay::Replay;

use crate::{Error, ErrorKind, Result, Tensor, device::Program, export};
use std::{
    cell::{Cell, RefCell},
    marker::PhantomData,
    sync::Arc,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Off,
    On,
    /// As `On`, and kernels are specialised on their exact layouts.
    Exact,
}

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode::Off) };
    static LAUNCHES: RefCell<Vec<Launch>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub(crate) fn mode() -> Mode {
    MODE.get()
}

pub(crate) fn note(launch: Launch) {
    LAUNCHES.with_borrow_mut(|launches| launches.push(launch));
}

/// Whether a launch that has been noted uses the storage of this tensor.
pub(crate) fn has_used(tensor: &Tensor) -> bool {
    LAUNCHES
        .with_borrow(|launches| launches.iter().flat_map(Launch::tensors).any(|(used, _)| used.shares_storage(tensor)))
}

/// Goes on with a capture that had noted these launches.
pub(crate) fn resume(launches: Vec<Launch>) {
    MODE.set(Mode::On);
    LAUNCHES.set(launches);
}

/// While this lives, its thread's launches are noted and not run, and its new tensors are placeholders with no memory.
///
/// Uploading, clearing or reading a tensor is an error meanwhile. So is any use of a placeholder afterwards, other than
/// to make a [`Replay`].
pub struct Capture {
    _export: Option<export::Paused>,
    _thread: PhantomData<*const ()>,
}

impl Capture {
    /// Starts a capture. A thread has one at a time.
    pub fn begin() -> Result<Self> {
        let _export = export::pause(|| LAUNCHES.take());
        if _export.is_none() {
            Self::refuse("another capture")?;
        }
        MODE.set(Mode::On);
        Ok(Self { _export, _thread: PhantomData })
    }

    /// An error that names `what`, if this thread is capturing. It is for work that a replay could not repeat.
    pub fn refuse(what: &str) -> Result<()> {
        match mode() {
            Mode::Off => Ok(()),
            _ if export::is_recording() => {
                Err(Error::new(ErrorKind::Unsupported, format!("{what} cannot be exported")))
            }
            _ => Err(Error::new(ErrorKind::Unsupported, format!("{what} cannot be captured"))),
        }
    }

    /// Whether this thread is within [`exactly`](Self::exactly).
    pub fn is_exact() -> bool {
        mode() == Mode::Exact
    }

    /// Runs `work`, whose kernels get their sizes, strides and `usize` arguments as constants.
    ///
    /// Views then share their index arithmetic and take no launch-time words, but each layout compiles a pipeline.
    pub fn exactly<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = MODE.replace(Mode::Exact);
        let result = work();
        MODE.set(before);
        result
    }

    /// The launches since the last call of this.
    pub fn take(&self) -> Vec<Launch> {
        LAUNCHES.take()
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        MODE.set(Mode::Off);
        self.take();
    }
}

/// A compiled kernel with all its arguments.
pub struct Launch {
    pub(crate) program: Arc<Program>,
    /// For each binding, a view of its buffer and whether that is written, or none for the device's faults.
    pub(crate) buffers: Vec<Option<(Tensor, bool)>>,
    /// For each binding, the byte of its buffer at which it starts.
    pub(crate) starts: Vec<u64>,
    pub(crate) parameters: Vec<u32>,
    pub(crate) workgroups: [u32; 3],
    pub(crate) load: f32,
    /// The operator that a fault would name.
    pub(crate) operator: Option<&'static str>,
}

impl Launch {
    /// A view of each storage that the launch uses, and whether it may write there.
    pub fn tensors(&self) -> impl Iterator<Item = (&Tensor, bool)> {
        self.buffers.iter().flatten().map(|(tensor, is_written)| (tensor, *is_written))
    }
}
