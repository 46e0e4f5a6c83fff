//! Python objects as arguments and results.

use crate::error::{Cause, raise};
use crate::tensor::{PySparseTensor, PyTensor};
use crate::torch::Torch;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyString, PyTuple};
use tilewright::ops::Value;
use tilewright::{Error, ErrorKind, Literal, Result};

#[inline]
pub(crate) fn from_python(object: &Bound<'_, PyAny>) -> Result<Value> {
    match object.cast_exact::<PyTensor>() {
        Ok(tensor) => Ok(Value::Tensor(tensor.borrow().0.clone())),
        Err(_) => from_python_with(object, item),
    }
}

/// `item` converts all but a list.
pub(crate) fn from_python_with<'py>(
    object: &Bound<'py, PyAny>,
    item: impl Fn(&Bound<'py, PyAny>) -> Result<Value>,
) -> Result<Value> {
    // No parameter takes a list of lists, so this need not recurse, and a list that holds itself is refused.
    if let Ok(list) = object.cast::<PyList>() {
        list.iter().map(|object| item(&object)).collect::<Result<_>>().map(Value::List)
    } else if let Ok(tuple) = object.cast::<PyTuple>() {
        tuple.iter().map(|object| item(&object)).collect::<Result<_>>().map(Value::List)
    } else {
        item(object)
    }
}

/// The commonest types come first.
pub(crate) fn item(object: &Bound<'_, PyAny>) -> Result<Value> {
    if let Ok(tensor) = object.cast_exact::<PyTensor>() {
        Ok(tensor.borrow().0.clone().into())
    } else if object.is_none() {
        Ok(Value::None)
    } else if let Ok(truth) = object.cast_exact::<PyBool>() {
        Ok(truth.is_true().into())
    } else if object.is_instance_of::<PyInt>() {
        object.extract::<i64>().map(Value::from).map_err(|_| invalid("the integer does not fit in 64 bits"))
    } else if let Ok(number) = object.cast::<PyFloat>() {
        Ok(number.value().into())
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str().map(Value::from).map_err(invalid)
    } else if let Ok(number) = object.cast::<PyComplex>() {
        Ok(Literal::Complex(number.real(), number.imag()).into())
    } else if let Ok(sparse) = object.cast_exact::<PySparseTensor>() {
        Ok(sparse.get().0.clone().into())
    } else {
        foreign_item(object)
    }
}

/// PyTorch's constants, and NumPy's integers.
fn foreign_item(object: &Bound<'_, PyAny>) -> Result<Value> {
    if let Ok(torch) = Torch::get(object.py()) {
        if let Some(constant) = torch.constant(object) {
            return Ok(constant.clone());
        }
        if torch.is_tensor(object) {
            return Err(invalid("is a torch.Tensor: copy it to the device with tilewright.from_torch"));
        }
        if torch.is_dtype(object) {
            return Err(Error::new(ErrorKind::Unsupported, format!("{object} is not supported")));
        }
        if torch.is_device(object) {
            // `str` would run signal handlers.
            let kind = object.getattr("type").and_then(|kind| kind.extract::<String>());
            return kind.map(Value::from).map_err(invalid);
        }
    }
    let unusable = |_| invalid(format!("cannot take {:.60} of {}", object.to_string(), object.get_type()));
    object.extract::<i64>().map(Value::from).map_err(unusable)
}

pub(crate) fn invalid(cause: impl Cause) -> Error {
    Error::new(ErrorKind::InvalidArgument, cause.into_text())
}

pub(crate) fn to_python(py: Python<'_>, value: Value) -> PyResult<Bound<'_, PyAny>> {
    match value {
        Value::Tensor(tensor) => PyTensor(tensor).into_bound_py_any(py),
        Value::None => Ok(py.None().into_bound(py)),
        Value::Number(Literal::Bool(truth)) => truth.into_bound_py_any(py),
        Value::Number(Literal::Int(number)) => number.into_bound_py_any(py),
        Value::Number(Literal::Float(number)) => number.into_bound_py_any(py),
        Value::Number(Literal::Complex(re, im)) => Ok(PyComplex::from_doubles(py, re, im).into_any()),
        Value::Sparse(sparse) => PySparseTensor(sparse).into_bound_py_any(py),
        Value::List(items) => {
            items.into_iter().map(|item| to_python(py, item)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        other => Err(raise(Error::new(ErrorKind::Unsupported, format!("the result {other:?} has no Python form")))),
    }
}
