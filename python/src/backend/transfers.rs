//! Copies between the device and the host.

use super::{
    dlpack::{Description, Place},
    kernel::require_ours,
    tensors::{Uploads, describe_plain, unwrap, wrap},
};
use crate::{raise, tensor::to_torch, torch::Torch};
use pyo3::types::{PyDict, PyTuple};
use pyo3::{IntoPyObjectExt, intern, prelude::*};
use tilewright::ops::{self, Layout, MemoryFormat, Value};
use tilewright::{DType, Literal, TensorSpec};

/// `_to_copy` to the device or from it. It takes a row-major tensor that keeps its dtype, and passes other calls on.
#[pyclass(name = "_Transfer", module = "tilewright", frozen)]
pub(super) struct Transfer {
    otherwise: Py<PyAny>,
}

/// Where a tensor is, if its bytes are all that must move.
fn source(input: &Bound<'_, PyAny>, options: &Bound<'_, PyDict>) -> PyResult<Option<Place>> {
    let Some(Description { place, dtype: Some(dtype), sizes, strides, .. }) = describe_plain(input)? else {
        return Ok(None);
    };
    let torch = Torch::get(input.py())?;
    let changes_nothing = |option: Bound<'_, PyAny>| match torch.constant(&option) {
        Some(Value::DType(wanted)) => *wanted == dtype,
        Some(Value::Layout(Layout::Strided) | Value::MemoryFormat(MemoryFormat::Preserve)) => true,
        Some(_) => false,
        None => !torch.is_dtype(&option),
    };
    let is_row_major = TensorSpec::strided(dtype, &sizes, &strides, 0).is_contiguous();
    Ok((is_row_major && options.iter().all(|(_, option)| changes_nothing(option))).then_some(place))
}

#[pymethods]
impl Transfer {
    #[new]
    fn new(otherwise: Py<PyAny>) -> Self {
        Self { otherwise }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, input) = (args.py(), args.get_item(0)?);
        if let Some(options) = kwargs
            && let Some(target) = options.get_item(intern!(py, "device"))?.filter(|target| !target.is_none())
        {
            match (source(&input, options)?, target.getattr(intern!(py, "type"))?.extract::<&str>()?) {
                (Some(Place::Host), "tilewright") => return require_ours(&target).and_then(|()| upload(&input)),
                (Some(Place::Device), "cpu") => return download(&input),
                _ => {}
            }
        }
        self.otherwise.bind(py).call(args, kwargs)
    }
}

/// The first element, which is waited for.
#[pyfunction]
#[pyo3(name = "_item")]
pub(super) fn item<'py>(tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (py, tensor) = (tensor.py(), unwrap(tensor, Uploads::None).map_err(raise)?);
    match py.detach(|| ops::item(&tensor.as_strided(&[], &[], tensor.offset())?)).map_err(raise)? {
        Literal::Int(bits) if tensor.dtype() == DType::U64 => (bits as u64).into_bound_py_any(py),
        number => crate::value::to_python(py, number.into()),
    }
}

/// A copy on the device of a CPU tensor, with the same strides.
#[pyfunction]
#[pyo3(name = "_upload")]
pub(super) fn upload<'py>(tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    wrap(tensor.py(), unwrap(tensor, Uploads::All).map_err(raise)?)
}

/// Waits for queued work, and gives a copy on the CPU with the same strides.
#[pyfunction]
#[pyo3(name = "_download")]
pub(super) fn download<'py>(tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    to_torch(tensor.py(), &unwrap(tensor, Uploads::None).map_err(raise)?)
}
