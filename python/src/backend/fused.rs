//! Graphs that `torch.compile` hands over.

use super::tensors::{Uploads, unwrap, wrap_value};
use crate::{Error, device, raise, value};
use pyo3::prelude::*;
use pyo3::{
    intern,
    types::{PyList, PyTuple},
};
use std::collections::{HashMap, hash_map::Entry};
use tilewright::ops::graph::{Argument, CompiledGraph, Graph, InputKind, Variable};
use tilewright::ops::{Value, with_default_float};
use tilewright::{DType, Tensor};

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

    /// Integers become `default_dtype` where a result must be a float.
    fn compile(&mut self, outputs: Vec<PyRef<'_, PyVariable>>, default_dtype: &Bound<'_, PyAny>) -> PyResult<Fused> {
        outputs.iter().try_for_each(|output| self.0.output(output.0)).map_err(raise)?;
        let Value::DType(float) = value::item(default_dtype).map_err(raise)? else {
            return Err(Error::new_err(format!("{default_dtype} is no dtype")));
        };
        let device = device(default_dtype.py())?;
        Ok(Fused(with_default_float(float, || self.0.compile(device))))
    }
}

/// A graph from a list of `torch.Tensor`s of the device to a tuple of them.
///
/// Tensors that share our storage share PyTorch's too, since that is how it knows that they alias.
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
        crate::modes::follow_torch(py)?;
        let results = py.detach(|| self.0.run(&values)).map_err(raise)?;
        let mut holders: HashMap<_, _> = values.iter().filter_map(storage).zip(inputs).collect();
        let output = |result: Value| match (storage(&result).map(|key| holders.entry(key)), result) {
            (Some(Entry::Occupied(holder)), Value::Tensor(tensor)) => alias(holder.get(), &tensor),
            (Some(Entry::Vacant(place)), result) => Ok(place.insert(wrap_value(py, result)?).clone()),
            (_, result) => wrap_value(py, result),
        };
        PyTuple::new(py, results.into_iter().map(output).collect::<PyResult<Vec<_>>>()?).map(Bound::into_any)
    }
}

/// PyTorch can view one storage as several dtypes, and a graph's views keep the dtype.
fn storage(value: &Value) -> Option<(u64, DType)> {
    if let Value::Tensor(tensor) = value { Some((tensor.storage_id(), tensor.dtype())) } else { None }
}

/// `tensor` over the storage of `holder`. It is detached, since autograd forbids a write to a view that a graph made.
fn alias<'py>(holder: &Bound<'py, PyAny>, tensor: &Tensor) -> PyResult<Bound<'py, PyAny>> {
    let (py, layout) = (holder.py(), (tensor.sizes(), tensor.strides(), tensor.offset()));
    holder.call_method1(intern!(py, "as_strided"), layout)?.call_method0(intern!(py, "detach"))
}
