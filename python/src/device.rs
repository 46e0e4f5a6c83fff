//! The process's one device, which is opened at its first use so that an import costs nothing.

use crate::error::{Error, is_interrupted, raise, raise_postponed};
use pyo3::{prelude::*, sync::PyOnceLock};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tilewright::Device;

static DEVICE: PyOnceLock<Device> = PyOnceLock::new();
/// The id of the process that is opening the device or has opened it, or 0.
static OPENER: AtomicU32 = AtomicU32::new(0);

pub(crate) fn device(py: Python<'_>) -> PyResult<&'static Device> {
    opened(py)?.map_or_else(|| open(py, crate::ranks::open_device), Ok)
}

/// The device, if it is open. A program that stays on the CPU may still ask it to wait, or how much memory it holds.
pub(crate) fn opened(py: Python<'_>) -> PyResult<Option<&'static Device>> {
    raise_postponed()?;
    DEVICE.get(py).map(|device| device.check_process().map(|()| device).map_err(raise)).transpose()
}

#[cold]
fn open(py: Python<'_>, new: impl FnOnce() -> tilewright::Result<Device> + Send) -> PyResult<&'static Device> {
    if is_in_bad_fork() {
        let cause = "this process was forked while the device was being opened: start it with `spawn`, not `fork`";
        return Err(Error::new_err(cause));
    }
    DEVICE.get_or_try_init(py, || {
        OPENER.store(std::process::id(), Relaxed);
        let device = py.detach(new).inspect_err(|_| OPENER.store(0, Relaxed)).map_err(raise)?;
        device.interrupt_waits_when(is_interrupted);
        Ok(device)
    })
}

/// The names of the machine's GPUs, the best first.
#[pyfunction]
pub(crate) fn adapters(py: Python<'_>) -> PyResult<Vec<String>> {
    if is_in_bad_fork() {
        return Err(Error::new_err("this process was forked after the device was opened: start it with `spawn`"));
    }
    Ok(py.detach(Device::adapters).into_iter().map(|adapter| adapter.name).collect())
}

/// Opens the device on one of `adapters()`: its position, or part of its name. This must come before any other use.
#[pyfunction]
pub(crate) fn use_adapter(py: Python<'_>, adapter: &Bound<'_, PyAny>) -> PyResult<()> {
    let adapter = adapter.extract::<i64>().map(|number| number.to_string()).or_else(|_| adapter.extract::<String>())?;
    let mut is_new = false;
    let device = open(py, || Device::on_adapter(&adapter).inspect(|_| is_new = true))?;
    if is_new { Ok(()) } else { Err(Error::new_err(format!("the device is already open, on {}", device.name()))) }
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
