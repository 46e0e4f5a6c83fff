//! The parts of PyTorch that the module uses, imported when first needed.

use crate::Error;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use tilewright::DType;
use tilewright::ops::{Layout, MemoryFormat, Value};

const CONSTANTS: [(&str, Value); 20] = [
    ("float16", Value::DType(DType::F16)),
    ("float32", Value::DType(DType::F32)),
    ("strided", Value::Layout(Layout::Strided)),
    ("bfloat16", Value::DType(DType::Bf16)),
    ("float64", Value::DType(DType::F64)),
    ("int64", Value::DType(DType::I64)),
    ("int32", Value::DType(DType::I32)),
    ("bool", Value::DType(DType::Bool)),
    ("int8", Value::DType(DType::I8)),
    ("int16", Value::DType(DType::I16)),
    ("uint8", Value::DType(DType::U8)),
    ("uint32", Value::DType(DType::U32)),
    ("uint64", Value::DType(DType::U64)),
    ("complex32", Value::DType(DType::Complex32)),
    ("complex64", Value::DType(DType::Complex64)),
    ("sparse_coo", Value::Layout(Layout::SparseCoo)),
    ("contiguous_format", Value::MemoryFormat(MemoryFormat::Contiguous)),
    ("preserve_format", Value::MemoryFormat(MemoryFormat::Preserve)),
    ("channels_last", Value::MemoryFormat(MemoryFormat::ChannelsLast)),
    ("channels_last_3d", Value::MemoryFormat(MemoryFormat::ChannelsLast3d)),
];

pub(crate) struct Torch {
    pub(crate) module: Py<PyModule>,
    pub(crate) out_of_memory: Py<PyType>,
    tensor_type: Py<PyType>,
    device_type: Py<PyAny>,
    dtype_type: Py<PyAny>,
    get_default_dtype: Py<PyAny>,
    /// Each is a singleton, so its address identifies it.
    constants: Vec<(Py<PyAny>, Value)>,
}

impl Torch {
    pub(crate) fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static TORCH: PyOnceLock<Torch> = PyOnceLock::new();
        TORCH.get_or_try_init(py, || {
            let module = py.import("torch")?;
            let member = |name: &str| module.getattr(name).map(Bound::unbind);
            let constants = CONSTANTS.into_iter().map(|(name, value)| Ok((member(name)?, value)));
            let constants = constants.collect::<PyResult<_>>()?;
            Ok(Self {
                out_of_memory: py
                    .import("tilewright._torch_errors")?
                    .getattr("OutOfMemoryError")?
                    .cast_into()?
                    .unbind(),
                tensor_type: module.getattr("Tensor")?.cast_into()?.unbind(),
                device_type: member("device")?,
                dtype_type: member("dtype")?,
                get_default_dtype: member("get_default_dtype")?,
                constants,
                module: module.unbind(),
            })
        })
    }

    /// The meaning of a dtype, a layout or a memory format.
    pub(crate) fn constant(&self, object: &Bound<'_, PyAny>) -> Option<&Value> {
        self.constants.iter().find(|(constant, _)| object.is(constant)).map(|(_, value)| value)
    }

    pub(crate) fn dtype(&self, dtype: DType) -> PyResult<&Py<PyAny>> {
        let found = self.constants.iter().find(|(_, value)| matches!(value, Value::DType(known) if *known == dtype));
        found.map(|(constant, _)| constant).ok_or_else(|| Error::new_err(format!("PyTorch has no dtype {dtype}")))
    }

    /// The dtype that `torch.set_default_dtype` was given.
    pub(crate) fn default_float(&self, py: Python<'_>) -> PyResult<DType> {
        let dtype = self.get_default_dtype.bind(py).call0()?;
        match self.constant(&dtype) {
            Some(&Value::DType(known)) => Ok(known),
            _ => Err(Error::new_err(format!("the default dtype is {dtype}, which is not supported"))),
        }
    }

    pub(crate) fn is_tensor(&self, object: &Bound<'_, PyAny>) -> bool {
        // SAFETY: both are live objects, the second a type. `isinstance` would run Python for all that is no tensor.
        unsafe { pyo3::ffi::PyObject_TypeCheck(object.as_ptr(), self.tensor_type.as_ptr().cast()) != 0 }
    }

    pub(crate) fn is_dtype(&self, object: &Bound<'_, PyAny>) -> bool {
        object.get_type().is(&self.dtype_type)
    }

    pub(crate) fn is_device(&self, object: &Bound<'_, PyAny>) -> bool {
        object.get_type().is(&self.device_type)
    }
}
