//! Graphs that `torch.compile` hands over.

use super::tensors::{Uploads, unwrap, wrap_value};
use crate::{Error, device, raise, value};
use pyo3::prelude::*;
use pyo3::{
    intern,
    types::{PyBool, PyFloat, PyInt, PyList, PyTuple, PyType},
};
use std::collections::{HashMap, hash_map::Entry};
use tilewright::ops::graph::{Argument, CompiledGraph, Graph, InputKind, Outline, Variable, call_each};
use tilewright::ops::{Value, find, with_default_float};
use tilewright::{DType, Device, Tensor};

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

fn outline(object: &Bound<'_, PyAny>) -> Outline {
    object.extract().map(Outline::Sizes).or_else(|_| object.extract().map(Outline::Int)).unwrap_or(Outline::Other)
}

#[pyclass(name = "_Builder", module = "tilewright")]
pub(super) struct Builder(Graph);

#[pymethods]
impl Builder {
    #[new]
    fn new() -> Self {
        Self(Graph::new())
    }

    /// `kind` is `int`, `float`, `bool` or `torch.Tensor`.
    fn input(&mut self, name: &str, kind: &Bound<'_, PyType>) -> PyResult<PyVariable> {
        let kind = match kind {
            _ if kind.is_subclass_of::<PyBool>()? => InputKind::Bool,
            _ if kind.is_subclass_of::<PyInt>()? => InputKind::Int,
            _ if kind.is_subclass_of::<PyFloat>()? => InputKind::Float,
            _ => InputKind::Tensor(None),
        };
        Ok(PyVariable(self.0.input(name, kind)))
    }

    /// A variable for the result, or for each of `count` results.
    fn call(&mut self, name: &str, args: Vec<Bound<'_, PyAny>>, count: Option<usize>) -> PyResult<Vec<PyVariable>> {
        let arguments = args.iter().map(argument).collect::<PyResult<_>>()?;
        Ok(self.0.add(name, arguments, count).map_err(raise)?.into_iter().map(PyVariable).collect())
    }

    /// `stores` has pairs of an input and the value that it gets at the end. `shown` has the positions of the inputs that an
    /// output may be a view of. Integers become `default_dtype` where a result must be a float.
    ///
    /// If sizes may change, `awkward` has each input's sizes, or its value, for when all those are odd.
    fn compile(
        &mut self,
        outputs: Vec<PyRef<'_, PyVariable>>,
        stores: Vec<PyRef<'_, PyVariable>>,
        shown: Vec<usize>,
        default_dtype: &Bound<'_, PyAny>,
        awkward: Option<Vec<Bound<'_, PyAny>>>,
    ) -> PyResult<Fused> {
        outputs.iter().chain(&stores).try_for_each(|output| self.0.output(output.0)).map_err(raise)?;
        let Value::DType(float) = value::item(default_dtype).map_err(raise)? else {
            return Err(Error::new_err(format!("{default_dtype} is no dtype")));
        };
        let device = device(default_dtype.py())?;
        let graph = with_default_float(float, || self.0.compile(device));
        let graph = match awkward {
            Some(inputs) => graph.with_awkward_sizes(inputs.iter().map(outline).collect()),
            None => graph,
        };
        Ok(Fused { graph, output_count: outputs.len(), shown })
    }
}

/// A graph from a list of numbers and `torch.Tensor`s of the device to a tuple of tensors.
///
/// Tensors that share our storage share PyTorch's too, since that is how it knows that they alias.
#[pyclass(name = "_Fused", module = "tilewright", frozen)]
pub(super) struct Fused {
    /// Its outputs are the real ones, and then the pairs to store.
    graph: CompiledGraph,
    output_count: usize,
    shown: Vec<usize>,
}

#[pymethods]
impl Fused {
    /// Empties the list, so that an input which nothing else holds is freed after the last launch that reads it.
    fn __call__<'py>(&self, inputs: &Bound<'py, PyList>) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut values) = (inputs.py(), Vec::with_capacity(inputs.len()));
        for (object, input) in inputs.iter().zip(self.graph.graph().inputs()) {
            let value = match input.kind {
                InputKind::Tensor(_) => unwrap(&object, Uploads::All).map(Value::Tensor),
                _ => value::item(&object),
            };
            values.push(value.map_err(|error| raise(error.for_argument(&input.name)))?);
        }
        // The value is kept as well, so that no other storage can take its id.
        let kept: Vec<_> =
            self.shown.iter().filter_map(|&at| Some((values.get(at)?.clone(), inputs.get_item(at).ok()?))).collect();
        let mut holders: HashMap<_, _> =
            kept.iter().filter_map(|(value, object)| Some((storage(value)?, object.clone()))).collect();
        inputs.del_slice(0, inputs.len())?;
        if !self.graph.ignores_modes() {
            crate::modes::follow_torch(py)?;
        }
        let device = device(py)?;
        let results = py.detach(|| self.run(device, values)).map_err(raise)?;
        let output = |result: Value| match (storage(&result).map(|key| holders.entry(key)), result) {
            (Some(Entry::Occupied(holder)), Value::Tensor(tensor)) => alias(holder.get(), &tensor),
            (Some(Entry::Vacant(place)), result) => Ok(place.insert(wrap_value(py, result)?).clone()),
            (_, result) => wrap_value(py, result),
        };
        PyTuple::new(py, results.into_iter().map(output).collect::<PyResult<Vec<_>>>()?).map(Bound::into_any)
    }
}

impl Fused {
    fn run(&self, device: &Device, inputs: Vec<Value>) -> tilewright::Result<Vec<Value>> {
        let mut results = self.graph.run_taking(inputs)?;
        let stores: Vec<_> = results[self.output_count..].chunks(2).map(<[_]>::to_vec).collect();
        if !stores.is_empty() {
            call_each(device, find("aten.copy_.default")?, &stores)?;
        }
        results.truncate(self.output_count);
        Ok(results)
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
