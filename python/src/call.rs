//! Operators by name.

use crate::tensor::PyTensor;
use crate::{device, raise, value};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use smallvec::SmallVec;
use tilewright::ops::{self, Effect, Operator, Parameter, Value};

type Keywords<'py> = SmallVec<[(Bound<'py, PyString>, Bound<'py, PyAny>); 4]>;

/// Queues an operator, such as "aten.add.Tensor", with the arguments of its ATen schema.
///
/// Several results come back as a list. An in-place operator returns its first argument.
#[pyfunction]
#[pyo3(signature = (op, /, *args, **kwargs))]
pub(crate) fn call<'py>(
    op: &str,
    args: &Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (operator, keywords) = (ops::find(op).map_err(raise)?, keywords(kwargs)?);
    match run(operator, args, &keywords, |_, object| value::from_python(object))? {
        Value::Tensor(changed) if operator.is_in_place() => {
            let target = first_argument(operator, args, &keywords)?;
            target.cast_exact::<PyTensor>()?.try_borrow_mut()?.0 = changed;
            Ok(target)
        }
        result => value::to_python(args.py(), result),
    }
}

pub(crate) fn keywords<'py>(kwargs: Option<&Bound<'py, PyDict>>) -> PyResult<Keywords<'py>> {
    kwargs.into_iter().flatten().map(|(keyword, object)| Ok((keyword.cast_into()?, object))).collect()
}

/// `convert` gets each argument with the name of its parameter.
pub(crate) fn run<'py>(
    operator: &Operator,
    args: &Bound<'py, PyTuple>,
    keywords: &Keywords<'py>,
    convert: impl Fn(&str, &Bound<'py, PyAny>) -> tilewright::Result<Value>,
) -> PyResult<Value> {
    let (py, device) = (args.py(), device(args.py())?);
    let convert = |name: &str, object: &Bound<'py, PyAny>| {
        convert(name, object).map_err(|error| raise(error.for_argument(name).in_operator(operator.name())))
    };
    let mut positional = SmallVec::<[Value; 4]>::with_capacity(args.len());
    for (position, object) in args.iter_borrowed().enumerate() {
        positional.push(convert(operator.parameters().get(position).map_or("*args", Parameter::name), &object)?);
    }
    let mut named = SmallVec::<[(&str, Value); 2]>::with_capacity(keywords.len());
    for (keyword, object) in keywords {
        let keyword = keyword.to_str()?;
        named.push((keyword, convert(keyword, object)?));
    }
    if !operator.has(Effect::IgnoresModes) {
        crate::modes::follow_torch(py)?;
    }
    // A call may compile a kernel, wait for room in the queue, or run on the interpreter.
    py.detach(|| operator.call(device, &positional, &named)).map_err(raise)
}

fn first_argument<'py>(
    operator: &Operator,
    args: &Bound<'py, PyTuple>,
    keywords: &Keywords<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let is_first = |keyword: &str| operator.parameters()[0].answers_to(keyword);
    let named = keywords.iter().find(|(keyword, _)| keyword.to_str().is_ok_and(is_first));
    named.map_or_else(|| args.get_item(0), |(_, object)| Ok(object.clone()))
}
