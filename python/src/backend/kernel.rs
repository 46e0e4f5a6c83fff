//! Operators as functions that PyTorch's dispatcher calls.

use super::tensors::{Uploads, is_ours, is_plainly_ours, unwrap, wrap_value};
use crate::{call, raise, torch::Torch, value};
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{intern, prelude::*, sync::PyOnceLock};
use tilewright::Result;
use tilewright::ops::{self, Effect, Operator, Value, with_default_float};

/// An operator on `torch.Tensor`s of the device, with the arguments of its ATen schema.
#[pyclass(name = "_Kernel", module = "tilewright", frozen)]
pub(super) struct Kernel {
    pub operator: &'static Operator,
    is_in_place: bool,
    pub torch: &'static Torch,
    /// Takes the calls that involve another device, or a pending conjugation or negation.
    otherwise: Option<Py<PyAny>>,
}

/// Refuses all of our devices but the one. Programs for `torchrun` name that by their rank.
#[pyfunction]
#[pyo3(name = "_require_ours")]
pub(super) fn require_ours(device: &Bound<'_, PyAny>) -> PyResult<()> {
    match device.getattr(intern!(device.py(), "index"))?.extract::<Option<u32>>()? {
        Some(index @ 1..) if std::env::var("LOCAL_RANK") != Ok(index.to_string()) => {
            Err(crate::Error::new_err(format!("there is no device {device}: a process has only tilewright:0")))
        }
        _ => Ok(()),
    }
}

/// The seed for one draw from a `torch.Generator`.
fn next_seed(generator: &Bound<'_, PyAny>) -> PyResult<i64> {
    static NEXT_SEED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    NEXT_SEED.import(generator.py(), "tilewright.torch._generators", "next_seed")?.call1((generator,))?.extract()
}

/// Autograd counts the writes of operators on one tensor, and leaves those on a list to their kernels. Gives `None`.
pub(super) fn note_writes<'py>(tensors: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static INCREMENT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    INCREMENT.import(tensors.py(), "torch._C", "_increment_version")?.call1((tensors,))
}

impl Kernel {
    /// Whether the tensors are ours as they are stored, and so is the device for the result.
    fn is_plain(&self, args: &Bound<'_, PyTuple>, kwargs: Option<&Bound<'_, PyDict>>) -> PyResult<bool> {
        let py = args.py();
        for tensor in args.iter_borrowed().filter(|object| self.torch.is_tensor(object)) {
            if !is_plainly_ours(&tensor)? {
                return Ok(false);
            }
        }
        match kwargs.map(|kwargs| kwargs.get_item(intern!(py, "device"))).transpose()?.flatten() {
            Some(device) if !device.is_none() => is_ours(&device),
            _ => Ok(true),
        }
    }

    pub fn argument(&self, name: &str, object: &Bound<'_, PyAny>) -> Result<Value> {
        let uploads = match name {
            "device" if self.torch.is_device(object) => {
                return require_ours(object).map(|()| Value::None).map_err(value::invalid);
            }
            "generator" if !object.is_none() => return next_seed(object).map(Value::from).map_err(value::invalid),
            "p" | "repeats" | "input_lengths" | "target_lengths" => Uploads::All,
            // A write to a copy would be lost.
            "input" | "found_inf" | "growth_tracker" if self.is_in_place => Uploads::None,
            "indices" if object.is_instance_of::<PyList>() => Uploads::All,
            _ => Uploads::Numbers,
        };
        value::from_python_with(object, |item| match self.torch.is_tensor(item) {
            true => unwrap(item, uploads).map(Value::Tensor),
            false => value::item(item),
        })
    }
}

#[pymethods]
impl Kernel {
    #[new]
    #[pyo3(signature = (name, otherwise = None))]
    fn new(py: Python<'_>, name: &str, otherwise: Option<Py<PyAny>>) -> PyResult<Self> {
        let operator = ops::find(name).map_err(raise)?;
        Ok(Self { operator, is_in_place: operator.is_in_place(), torch: Torch::get(py)?, otherwise })
    }

    #[getter]
    fn is_composite(&self) -> bool {
        self.operator.has(Effect::Composite)
    }

    #[getter]
    fn reads_back(&self) -> bool {
        self.operator.has(Effect::ReadsBack)
    }

    #[getter]
    fn is_view(&self) -> bool {
        self.operator.has(Effect::View)
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if let Some(otherwise) = &self.otherwise
            && !self.is_plain(args, kwargs)?
        {
            return otherwise.bind(args.py()).call(args, kwargs);
        }
        let keywords = call::keywords(kwargs)?;
        let run = || call::run(self.operator, args, &keywords, |name, item| self.argument(name, item));
        let result = with_default_float(self.torch.default_float(args.py())?, run)?;
        if !self.is_in_place {
            return wrap_value(args.py(), result);
        }
        let written = args.get_item(0)?;
        if written.is_instance_of::<PyList>() { note_writes(&written) } else { Ok(written) }
    }
}
