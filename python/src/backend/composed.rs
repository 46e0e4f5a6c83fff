//! Operators that Python composes of others.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tilewright::OperatorScope;

/// A function that stands for an operator. A fault of its parts names that operator, which is what the program called.
#[pyclass(name = "_Composed", module = "tilewright", frozen)]
pub(super) struct Composed {
    operator: &'static str,
    function: Py<PyAny>,
}

#[pymethods]
impl Composed {
    /// The name is never freed, so make one of these for each operator and keep it.
    #[new]
    fn new(operator: String, function: Py<PyAny>) -> Self {
        Self { operator: operator.leak(), function }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let _scope = OperatorScope::enter(self.operator);
        self.function.bind(args.py()).call(args, kwargs)
    }
}
