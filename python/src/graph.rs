//! Fused graphs.

use crate::{Error, device, raise, value};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tilewright::ops::Value;
use tilewright::ops::graph::{CompiledGraph, Graph};

/// A graph of operators that runs as fused kernels. Call it with the graph's inputs to get a list of its outputs.
#[pyclass(name = "CompiledGraph", module = "tilewright", frozen)]
pub(crate) struct PyCompiledGraph(CompiledGraph);

#[pymethods]
impl PyCompiledGraph {
    #[pyo3(signature = (*inputs))]
    fn __call__<'py>(&self, inputs: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut values) = (inputs.py(), Vec::with_capacity(inputs.len()));
        for (position, object) in inputs.iter_borrowed().enumerate() {
            let name = || self.0.graph().inputs().get(position).map_or("*inputs", |input| &input.name);
            values.push(value::from_python(&object).map_err(|error| raise(error.for_argument(name())))?);
        }
        if !self.0.ignores_modes() {
            crate::modes::follow_torch(py)?;
        }
        value::to_python(py, Value::List(py.detach(|| self.0.run(&values)).map_err(raise)?))
    }
}

/// Reads a graph in TorchScript IR. Its kernels are compiled at the first call with each set of layouts.
#[pyfunction]
pub(crate) fn compile_graph(py: Python<'_>, text: &str) -> PyResult<PyCompiledGraph> {
    let graph = Graph::parse(text).map_err(|error| Error::new_err(error.to_string()))?;
    Ok(PyCompiledGraph(graph.compile(device(py)?)))
}
