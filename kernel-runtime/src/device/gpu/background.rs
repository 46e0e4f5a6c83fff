//! Makes a future of work that may block, which needs no particular executor.

use crate::Result;

/// Runs `work` on a thread of its own.
#[cfg(not(web))]
pub(crate) async fn in_background<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    use crate::{Error, ErrorKind};
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    let (sender, outcome) = futures_channel::oneshot::channel();
    let run = move || {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        super::exit::leave_to_other_threads();
        _ = sender.send(outcome);
    };
    let no_thread = |cause| Error::new(ErrorKind::OutOfMemory, format!("cannot start a thread to wait on: {cause}"));
    std::thread::Builder::new().name("tilewright-waiter".into()).spawn(run).map_err(no_thread)?;
    outcome.await.expect("the thread always answers").unwrap_or_else(|panic| resume_unwind(panic))
}

/// In a browser, no wait within `work` blocks.
#[cfg(web)]
pub(crate) async fn in_background<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    work()
}
