//! `torch.use_deterministic_algorithms`, which tells no back end when it changes.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// Gives the device PyTorch's present setting. Every operator can repeat its results, so `warn_only` changes nothing.
pub(crate) fn follow_torch(py: Python<'_>) -> PyResult<()> {
    static IS_ON: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let is_on = IS_ON.import(py, "torch._C", "_get_deterministic_algorithms")?.call0()?.is_truthy()?;
    crate::device(py).map(|device| device.set_deterministic(is_on))
}
