//! The operator on whose behalf a thread launches kernels, so that a fault can name it.

use std::cell::Cell;
use std::marker::PhantomData;

thread_local!(static RUNNING: Cell<Option<&'static str>> = const { Cell::new(None) });

/// While this lives, a fault of a kernel that its thread launches names the operator and not the kernel.
///
/// Where scopes nest the outermost counts, since that is the operator which the program called.
pub struct OperatorScope {
    outer: Option<&'static str>,
    _thread: PhantomData<*const ()>,
}

impl OperatorScope {
    /// Starts a scope.
    #[inline]
    pub fn enter(operator: &'static str) -> Self {
        let outer = RUNNING.get();
        RUNNING.set(outer.or(Some(operator)));
        Self { outer, _thread: PhantomData }
    }

    /// The operator of this thread's outermost scope.
    #[inline]
    pub fn current() -> Option<&'static str> {
        RUNNING.get()
    }
}

impl Drop for OperatorScope {
    #[inline]
    fn drop(&mut self) {
        RUNNING.set(self.outer);
    }
}
