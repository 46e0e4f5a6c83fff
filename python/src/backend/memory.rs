//! The device's memory, for `torch.tilewright`.

use crate::{device, device::opened, raise};
use pyo3::prelude::*;
use tilewright::Device;

/// Bytes in use and their peak, then bytes held and their peak.
#[pyfunction]
#[pyo3(name = "_memory")]
pub(super) fn memory(py: Python<'_>) -> PyResult<(u64, u64, u64, u64)> {
    let memory = opened(py)?.map(Device::memory).unwrap_or_default();
    Ok((memory.in_use, memory.peak_in_use, memory.in_use + memory.idle, memory.peak_held))
}

#[pyfunction]
#[pyo3(name = "_reset_peak_memory")]
pub(super) fn reset_peak_memory(py: Python<'_>) -> PyResult<()> {
    opened(py)?.inspect(|device| device.reset_peak_memory());
    Ok(())
}

#[pyfunction]
#[pyo3(name = "_empty_pool")]
pub(super) fn empty_pool(py: Python<'_>) -> PyResult<()> {
    opened(py)?.map_or(Ok(()), |device| py.detach(|| device.empty_pool()).map_err(raise))
}

/// `None` if the driver does not tell.
#[pyfunction]
#[pyo3(name = "_free_and_total_memory")]
pub(super) fn free_and_total_memory(py: Python<'_>) -> PyResult<Option<(u64, u64)>> {
    Ok(device(py)?.free_and_total_memory())
}
