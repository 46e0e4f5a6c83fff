//! PyTorch's settings for determinism and precision, which tell no back end when they change.

use pyo3::prelude::*;
use pyo3::{intern, sync::PyOnceLock, types::PyString};
use tilewright::tile::Precision;

/// Gives the device PyTorch's present settings. Every operator can repeat its results, so `warn_only` changes nothing.
pub(crate) fn follow_torch(py: Python<'_>) -> PyResult<()> {
    static IS_DETERMINISTIC: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let device = crate::device(py)?;
    let is_deterministic = IS_DETERMINISTIC.import(py, "torch._C", "_get_deterministic_algorithms")?.call0()?;
    device.set_deterministic(is_deterministic.is_truthy()?);
    // The device has one setting for both, and convolutions allow TF32 unless the user has said no.
    let is_high = allows_tf32(intern!(py, "matmul"))? && allows_tf32(intern!(py, "conv"))?;
    device.set_matmul_precision(if is_high { Precision::High } else { Precision::Highest });
    Ok(())
}

/// `torch.set_float32_matmul_precision` and every switch for TF32 end in this setting of CUDA's.
fn allows_tf32(operators: &Bound<'_, PyString>) -> PyResult<bool> {
    static PRECISION: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = operators.py();
    let precision = PRECISION.import(py, "torch._C", "_get_fp32_precision_getter")?;
    precision.call1((intern!(py, "cuda"), operators))?.eq(intern!(py, "tf32"))
}
