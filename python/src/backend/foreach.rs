//! PyTorch's `_foreach` operators, whose tensors share launches.

use super::kernel::{Kernel, note_writes};
use super::tensors::{is_plainly_ours, wrap_value};
use crate::{device, raise};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use tilewright::Error;
use tilewright::ops::{Value, graph::call_each, with_default_float};

/// Calls an operator for each position of the first list. An argument that is not a list goes to every call.
#[pyclass(name = "_Foreach", module = "tilewright", frozen)]
pub(super) struct Foreach {
    single: Py<Kernel>,
    /// PyTorch's own loop, for tensors of other devices.
    in_turn: Py<PyAny>,
    /// Any tensor of the first so many lists may be on another device, as in a copy.
    crossing_lists: usize,
}

impl Foreach {
    fn is_ours(&self, args: &Bound<'_, PyTuple>) -> PyResult<bool> {
        // Optimizers keep their step counts on the CPU.
        let mut tensors = Vec::from_iter(args.get_item(0)?.cast::<PyList>()?.iter().next());
        for list in args.iter().take(self.crossing_lists) {
            tensors.extend(list.cast::<PyList>()?);
        }
        tensors.iter().try_fold(!tensors.is_empty(), |are_ours, tensor| Ok(are_ours && is_plainly_ours(tensor)?))
    }
}

#[pymethods]
impl Foreach {
    #[new]
    fn new(single: Py<Kernel>, in_turn: Py<PyAny>, crossing_lists: usize) -> Self {
        Self { single, in_turn, crossing_lists }
    }

    /// No schema has more than one keyword, and that is the next parameter of the single operator.
    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, single, first) = (args.py(), self.single.get(), args.get_item(0)?);
        if !self.is_ours(args)? {
            return self.in_turn.bind(py).call(args, kwargs);
        }
        let (operator, count) = (single.operator, first.len()?);
        let mut calls: Vec<_> = (0..count).map(|_| Vec::with_capacity(operator.parameters().len())).collect();
        let objects = args.iter().chain(kwargs.into_iter().flatten().map(|(_, object)| object));
        for (parameter, object) in operator.parameters().iter().zip(objects) {
            let fail = |error: Error| raise(error.for_argument(parameter.name()).in_operator(operator.name()));
            match single.argument(parameter.name(), &object).map_err(fail)? {
                Value::List(items) if items.len() != count => {
                    let cause = format!("has {} items, but the first list has {count}", items.len());
                    return Err(fail(Error::invalid(parameter.name(), cause)));
                }
                Value::List(items) => calls.iter_mut().zip(items).for_each(|(call, item)| call.push(item)),
                shared => calls.iter_mut().for_each(|call| call.push(shared.clone())),
            }
        }
        let device = device(py)?;
        let run = || py.detach(|| call_each(device, operator, &calls));
        let results = with_default_float(single.torch.default_float(py)?, run).map_err(raise)?;
        if operator.is_in_place() { note_writes(&first) } else { wrap_value(py, Value::List(results)) }
    }
}
