//! Errors as exceptions, and exceptions that must get past Rust code unchanged, such as that of Ctrl-C.

use crate::torch::Torch;
use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::{ffi, prelude::*};
use std::cell::RefCell;
use std::ffi::{c_int, c_void};

pyo3::create_exception!(tilewright, Error, PyRuntimeError, "Bad input, or a fault of the device.");

thread_local!(static POSTPONED: RefCell<Option<PyErr>> = const { RefCell::new(None) });

pub(crate) fn raise(error: tilewright::Error) -> PyErr {
    raise_postponed().err().unwrap_or_else(|| match error.is_too_large() {
        // Libraries that shrink a batch until it fits look for these words.
        true => out_of_memory(format!("tilewright is out of memory. {error}")),
        false => Error::new_err(error.to_string()),
    })
}

fn out_of_memory(message: String) -> PyErr {
    Python::attach(|py| match Torch::get(py) {
        Ok(torch) => PyErr::from_type(torch.out_of_memory.bind(py).clone(), message),
        Err(_) => Error::new_err(message),
    })
}

/// Keeps an exception for this thread's next error or use of the device, which raises it in place of all else.
pub(crate) fn postpone(exception: PyErr) {
    drop(POSTPONED.replace(Some(exception)));
}

#[pyfunction]
#[pyo3(name = "_raise_postponed")]
pub(crate) fn raise_postponed() -> PyResult<()> {
    POSTPONED.take().map_or(Ok(()), Err)
}

/// Runs Python's signal handlers during a wait, and tells whether one has raised.
pub(crate) fn is_interrupted() -> bool {
    extern "C" fn resume(_: *mut c_void) -> c_int {
        raise_postponed().map_or_else(|exception| Python::attach(|py| (exception.restore(py), -1).1), |()| 0)
    }
    if POSTPONED.with_borrow(Option::is_some) {
        return true;
    }
    let Some(Err(exception)) = Python::try_attach(|py| py.check_signals()) else { return false };
    postpone(exception);
    // A launch that is interrupted still succeeds, so Python is asked to raise the exception when it next runs.
    // SAFETY: any thread may call this. Python calls `resume` on the main thread, the only one that handles signals.
    unsafe { ffi::Py_AddPendingCall(Some(resume), std::ptr::null_mut()) };
    true
}

/// Why an argument cannot be used.
pub(crate) trait Cause {
    fn into_text(self) -> String;
}

impl Cause for String {
    fn into_text(self) -> String {
        self
    }
}

impl Cause for &str {
    fn into_text(self) -> String {
        self.into()
    }
}

/// What is no `Exception`, as `KeyboardInterrupt` is not, has nothing to do with the argument and is raised as it is.
impl Cause for PyErr {
    fn into_text(self) -> String {
        Python::attach(|py| {
            let text = self.value(py).to_string();
            if !self.is_instance_of::<PyException>(py) {
                postpone(self);
            }
            text
        })
    }
}
