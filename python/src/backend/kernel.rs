//! Operators as functions that PyTorch's dispatcher calls.

use super::tensors::{Uploads, unwrap, wrap_value};
use crate::{call, device, raise, torch::Torch, value};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use tilewright::ops::{self, Effect, Operator, Value, graph::call_each, with_default_float};
use tilewright::{Error, Result};

/// An operator on `torch.Tensor`s of the device, with the arguments of its ATen schema.
#[pyclass(name = "_Kernel", module = "tilewright", frozen)]
pub(super) struct Kernel {
    operator: &'static Operator,
    is_in_place: bool,
    torch: &'static Torch,
}

impl Kernel {
    fn argument(&self, name: &str, object: &Bound<'_, PyAny>) -> Result<Value> {
        let uploads = match name {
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
    fn new(py: Python<'_>, name: &str) -> PyResult<Self> {
        let operator = ops::find(name).map_err(raise)?;
        Ok(Self { operator, is_in_place: operator.is_in_place(), torch: Torch::get(py)? })
    }

    #[getter]
    fn is_composite(&self) -> bool {
        self.operator.has(Effect::Composite)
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
