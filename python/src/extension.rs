//! Operators from an author's own module.

use crate::error::{Cause, raise};
use pyo3::prelude::*;
use tilewright::ops::{Operator, Parameter, extension};
use tilewright::{Error, ErrorKind};

#[derive(IntoPyObject)]
pub(crate) struct Description {
    name: &'static str,
    doc: String,
    parameters: Vec<ParameterDescription>,
    returns: &'static str,
    is_in_place: bool,
}

#[derive(IntoPyObject)]
struct ParameterDescription {
    name: &'static str,
    kind: String,
    is_list: bool,
    is_optional: bool,
    default: Option<&'static str>,
}

/// Registers the operators behind `answer`, a function from text to text, and describes them.
#[pyfunction]
#[pyo3(name = "_load_operators")]
pub(crate) fn load_operators(answer: Py<PyAny>) -> PyResult<Vec<Description>> {
    let exchange = move |request: &str| {
        let answer = Python::attach(|py| answer.call1(py, (request,))?.extract::<String>(py));
        answer.map_err(|error| Error::new(ErrorKind::Kernel, format!("the library failed: {}", error.into_text())))
    };
    Ok(extension::load(exchange).map_err(raise)?.into_iter().map(describe).collect())
}

fn describe(operator: &Operator) -> Description {
    let parameter = |parameter: &Parameter| ParameterDescription {
        name: parameter.name(),
        kind: format!("{:?}", parameter.kind()),
        is_list: parameter.is_list(),
        is_optional: parameter.is_optional(),
        default: parameter.default(),
    };
    Description {
        name: operator.name(),
        doc: operator.doc(),
        parameters: operator.parameters().iter().map(parameter).collect(),
        returns: operator.returns(),
        is_in_place: operator.is_in_place(),
    }
}
