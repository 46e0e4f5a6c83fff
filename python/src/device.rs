//! The process's one device, which is opened at its first use so that an import costs nothing.

use crate::error::{Error, is_interrupted, raise, raise_postponed};
use pyo3::{prelude::*, sync::PyOnceLock};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tilewright::Device;

static DEVICE: PyOnceLock<Device> = PyOnceLock::new();
/// The id of the process that is opening the device or has opened it, or 0.
static OPENER: AtomicU32 = AtomicU32::new(0);

pub(crate) fn device(py: Python<'_>) -> PyResult<&'static Device> {
    opened(py)?.map_or_else(|| open(py), Ok)
}

/// The device, if it is open. A program that stays on the CPU may still ask it to wait, or how much memory it holds.
pub(crate) fn opened(py: Python<'_>) -> PyResult<Option<&'static Device>> {
    raise_postponed()?;
    DEVICE.get(py).map(|device| device.check_process().map(|()| device).map_err(raise)).transpose()
}

#[cold]
fn open(py: Python<'_>) -> PyResult<&'static Device> {
    if is_in_bad_fork() {
        let cause = "this process was forked while the device was being opened: start it with `spawn`, not `fork`";
        return Err(Error::new_err(cause));
    }
    DEVICE.get_or_try_init(py, || {
        OPENER.store(std::process::id(), Relaxed);
        let device = py.detach(Device::new).inspect_err(|_| OPENER.store(0, Relaxed)).map_err(raise)?;
        device.interrupt_waits_when(is_interrupted);
        Ok(device)
    })
}

/// Whether this process is a fork of one that had begun to use the device.
#[pyfunction]
#[pyo3(name = "_is_in_bad_fork")]
pub(crate) fn is_in_bad_fork() -> bool {
    ![0, std::process::id()].contains(&OPENER.load(Relaxed))
}

/// Returns when all queued work is done, and raises any fault of that work.
#[pyfunction]
pub(crate) fn synchronize(py: Python<'_>) -> PyResult<()> {
    opened(py)?.map_or(Ok(()), |device| py.detach(|| device.synchronize()).map_err(raise))
}
