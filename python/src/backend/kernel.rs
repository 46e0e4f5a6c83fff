//! Operators as functions that PyTorch's dispatcher calls.

use super::dlpack::Place;
use super::tensors::{Uploads, describe_plain, unwrap, wrap_value};
use crate::{call, device, raise, torch::Torch, value};
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{intern, prelude::*, sync::PyOnceLock};
use tilewright::ops::{self, Effect, Operator, Value, graph::call_each, with_default_float};
use tilewright::{Error, Result};

/// An operator on `torch.Tensor`s of the device, with the arguments of its ATen schema.
#[pyclass(name = "_Kernel", module = "tilewright", frozen)]
pub(super) struct Kernel {
    operator: &'static Operator,
    is_in_place: bool,
    torch: &'static Torch,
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

impl Kernel {
    /// Whether the tensors are ours as they are stored, and so is the device for the result.
    fn is_plain(&self, args: &Bound<'_, PyTuple>, kwargs: Option<&Bound<'_, PyDict>>) -> PyResult<bool> {
        let py = args.py();
        for tensor in args.iter_borrowed().filter(|object| self.torch.is_tensor(object)) {
            if describe_plain(&tensor)?.is_none_or(|described| described.place != Place::Device) {
                return Ok(false);
            }
        }
        match kwargs.map(|kwargs| kwargs.get_item(intern!(py, "device"))).transpose()?.flatten() {
            Some(device) if !device.is_none() => device.getattr(intern!(py, "type"))?.eq(intern!(py, "tilewright")),
            _ => Ok(true),
        }
    }

    fn argument(&self, name: &str, object: &Bound<'_, PyAny>) -> Result<Value> {
        let uploads = match name {
            "device" if self.torch.is_device(object) => {
                return require_ours(object).map(|()| Value::None).map_err(value::invalid);
            }
            "generator" if !object.is_none() => return next_seed(object).map(Value::from).map_err(value::invalid),
            "p" | "repeats" | "input_lengths" | "target_lengths" => Uploads::All,
            // A write to a copy would be lost.
            "input" if self.is_in_place => Uploads::None,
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
        if self.is_in_place { args.get_item(0) } else { wrap_value(args.py(), result) }
    }

    /// Calls the operator for each position of the first list, in few launches. An argument that is not a list goes to
    /// every call. Gives the results, unless the operator works in place.
    #[pyo3(signature = (*args))]
    fn each<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        let (py, count) = (args.py(), args.get_item(0)?.len()?);
        let mut calls: Vec<_> = (0..count).map(|_| Vec::with_capacity(args.len())).collect();
        for (parameter, object) in self.operator.parameters().iter().zip(args) {
            let fail = |error: Error| raise(error.for_argument(parameter.name()).in_operator(self.operator.name()));
            match self.argument(parameter.name(), &object).map_err(fail)? {
                Value::List(items) if items.len() != count => {
                    let cause = format!("has {} items, but the first list has {count}", items.len());
                    return Err(fail(Error::invalid(parameter.name(), cause)));
                }
                Value::List(items) => calls.iter_mut().zip(items).for_each(|(call, item)| call.push(item)),
                shared => calls.iter_mut().for_each(|call| call.push(shared.clone())),
            }
        }
        let device = device(py)?;
        let run = || py.detach(|| call_each(device, self.operator, &calls));
        let results = with_default_float(self.torch.default_float(py)?, run).map_err(raise)?;
        (!self.is_in_place).then(|| results.into_iter().map(|result| wrap_value(py, result)).collect()).transpose()
    }
}
