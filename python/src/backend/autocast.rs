//! The casts of `torch.autocast`. They are PyTorch's own calls, so that autograd and `torch.compile` follow them.

use crate::{Error, torch::Torch};
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{intern, prelude::*, sync::PyOnceLock};
use tilewright::{DType, ops::Value};

#[derive(Clone, Copy)]
enum Policy {
    /// The 16-bit dtype that the user chose.
    Narrow,
    Wide,
    /// The narrow one, unless an argument has another.
    Widest,
}

/// Casts the floats of the device among an operator's arguments, and calls it with autocast off.
#[pyclass(name = "_Autocast", module = "tilewright", frozen)]
pub(super) struct Autocast {
    operator: Py<PyAny>,
    policy: Policy,
    dispatch_key: Py<PyAny>,
    torch: &'static Torch,
}

impl Autocast {
    /// Whether it is a tensor that autocast converts, and is not in `dtype` yet.
    fn needs_cast(&self, value: &Bound<'_, PyAny>, dtype: &Bound<'_, PyAny>) -> PyResult<bool> {
        let py = value.py();
        if !self.torch.is_tensor(value) {
            return Ok(false);
        }
        let own = value.getattr(intern!(py, "dtype"))?;
        let is_float = matches!(self.torch.constant(&own), Some(Value::DType(DType::F16 | DType::Bf16 | DType::F32)));
        Ok(is_float && !own.is(dtype) && super::tensors::is_ours(&value.getattr(intern!(py, "device"))?)?)
    }

    fn cast<'py>(&self, value: Bound<'py, PyAny>, dtype: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = value.py();
        if let Ok(list) = value.cast::<PyList>() {
            let items = list.iter().map(|item| self.cast(item, dtype)).collect::<PyResult<Vec<_>>>()?;
            return PyList::new(py, items).map(Bound::into_any);
        }
        if self.needs_cast(&value, dtype)? { value.call_method1(intern!(py, "to"), (dtype,)) } else { Ok(value) }
    }

    fn dtype<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        static CHOSEN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = args.py();
        let wide = self.torch.dtype(DType::F32)?.bind(py).clone();
        let narrow = || CHOSEN.import(py, "torch", "get_autocast_dtype")?.call1((intern!(py, "tilewright"),));
        match self.policy {
            Policy::Narrow => narrow(),
            Policy::Wide => Ok(wide),
            Policy::Widest => {
                let narrow = narrow()?;
                let is_mixed = args
                    .iter()
                    .try_fold(false, |is_mixed, value| PyResult::Ok(is_mixed || self.needs_cast(&value, &narrow)?))?;
                Ok(if is_mixed { wide } else { narrow })
            }
        }
    }
}

#[pymethods]
impl Autocast {
    #[new]
    fn new(py: Python<'_>, operator: Py<PyAny>, policy: &str, dispatch_key: Py<PyAny>) -> PyResult<Self> {
        let policy = match policy {
            "narrow" => Policy::Narrow,
            "wide" => Policy::Wide,
            "widest" => Policy::Widest,
            _ => return Err(Error::new_err(format!("autocast has no policy {policy:?}"))),
        };
        Ok(Self { operator, policy, dispatch_key, torch: Torch::get(py)? })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static EXCLUDE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (py, dtype) = (args.py(), self.dtype(args)?);
        let exclude = EXCLUDE.import(py, "torch._C", "_dispatch_tls_set_dispatch_key_excluded")?;
        exclude.call1((&self.dispatch_key, true))?;
        let cast = args.iter().map(|value| self.cast(value, &dtype)).collect::<PyResult<Vec<_>>>();
        let result = cast.and_then(|cast| self.operator.bind(py).call(PyTuple::new(py, cast)?, kwargs));
        exclude.call1((&self.dispatch_key, false))?;
        result
    }
}
