//! Graphs that `torch.compile` hands over.

use super::tensors::{Uploads, unwrap, wrap_value};
use crate::{device, raise, value};
use pyo3::prelude::*;
use pyo3::types::PyList;
use tilewright::ops::Value;
use tilewright::ops::graph::{Argument, CompiledGraph, Graph, InputKind, Variable};

/// An input of a graph that is being built, or the result of a call.
#[pyclass(name = "_Variable", module = "tilewright", frozen)]
pub(super) struct PyVariable(Variable);

fn argument(object: &Bound<'_, PyAny>) -> PyResult<Argument> {
    let item = |object: &Bound<'_, PyAny>| match object.cast_exact::<PyVariable>() {
        Ok(variable) => Ok(variable.get().0.into()),
        Err(_) => value::item(object).map(Argument::Constant).map_err(raise),
    };
    match object.cast::<PyList>() {
        Ok(list) => list.iter().map(|object| item(&object)).collect::<PyResult<_>>().map(Argument::List),
        Err(_) => item(object),
    }
}

#[pyclass(name = "_Builder", module = "tilewright")]
pub(super) struct Builder(Graph);

#[pymethods]
impl Builder {
    #[new]
    fn new() -> Self {
        Self(Graph::new())
    }

    fn input(&mut self, name: &str) -> PyVariable {
        PyVariable(self.0.input(name, InputKind::Tensor(None)))
    }

    /// A variable for the result, or for each of `count` results.
    fn call(&mut self, name: &str, args: Vec<Bound<'_, PyAny>>, count: Option<usize>) -> PyResult<Vec<PyVariable>> {
        let arguments = args.iter().map(argument).collect::<PyResult<_>>()?;
        Ok(self.0.add(name, arguments, count).map_err(raise)?.into_iter().map(PyVariable).collect())
    }

    fn compile(&mut self, py: Python<'_>, outputs: Vec<PyRef<'_, PyVariable>>) -> PyResult<Fused> {
        outputs.iter().try_for_each(|output| self.0.output(output.0)).map_err(raise)?;
        Ok(Fused(self.0.compile(device(py)?)))
    }
}

/// A graph from a list of `torch.Tensor`s of the device to a tuple of them.
#[pyclass(name = "_Fused", module = "tilewright", frozen)]
pub(super) struct Fused(CompiledGraph);

#[pymethods]
impl Fused {
    fn __call__<'py>(&self, inputs: &Bound<'py, PyList>) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut values) = (inputs.py(), Vec::with_capacity(inputs.len()));
        for (object, input) in inputs.iter().zip(self.0.graph().inputs()) {
            let tensor = unwrap(&object, Uploads::All).map_err(|error| raise(error.for_argument(&input.name)))?;
            values.push(Value::Tensor(tensor));
        }
        crate::determinism::follow_torch(py)?;
        wrap_value(py, Value::List(py.detach(|| self.0.run(&values)).map_err(raise)?))
    }
}
