//! Lets the compiler, the submitter and a software adapter finish before the process exits.
//!
//! All work on threads of this process, and crash if exit handlers tear the driver down meanwhile. A device in a static is
//! never dropped, so it cannot wait then. But the C library destroys the exiting thread's locals before it runs any exit handler.

use super::Context;
use std::cell::RefCell;
use std::sync::{Arc, Weak};

struct Watched(Vec<Weak<Context>>);

thread_local!(static WATCHED: RefCell<Watched> = const { RefCell::new(Watched(Vec::new())) });

/// Makes this thread wait, as it ends, for the compiler and for what has been submitted to a software adapter.
pub(super) fn wait_at_thread_end(context: &Arc<Context>) {
    // Windows stops the other threads first, so there the wait would never end.
    if !cfg!(unix) {
        return;
    }
    // This fails only if the thread is ending already.
    _ = WATCHED.try_with(|watched| {
        let contexts = &mut watched.borrow_mut().0;
        contexts.retain(|known| known.strong_count() > 0 && known.as_ptr() != Arc::as_ptr(context));
        contexts.push(Arc::downgrade(context));
    });
}

/// For a thread that works on another's behalf: nothing joins it, so it must not hold a device as the process exits.
#[cfg(not(web))]
pub(super) fn leave_to_other_threads() {
    WATCHED.with_borrow_mut(|watched| watched.0.clear());
}

impl Drop for Watched {
    fn drop(&mut self) {
        for context in self.0.iter().filter_map(Weak::upgrade) {
            if context.process.is_current() {
                context.compiler.finish();
                while context.handed_over.load(std::sync::atomic::Ordering::Acquire) > 0 {
                    std::thread::yield_now();
                }
                if context.is_software {
                    // A failure stays with the device, for its next caller.
                    _ = context.wait_at_most(None, None);
                }
            } else {
                // A forked process has none of the driver's threads, which a drop would wait for too.
                std::mem::forget(context);
            }
        }
    }
}
