//! Tells a forked process from the one that opened a device.
//!
//! A fork copies neither the driver's threads nor those that hold our locks, so the child would wait for them forever.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How many forks lie between the process that opened the first device and this one.
static FORKS: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub(super) struct Process(u32);

impl Process {
    pub fn current() -> Self {
        #[cfg(unix)]
        count_forks();
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}

#[cfg(unix)]
fn count_forks() {
    type Handler = Option<extern "C" fn()>;
    unsafe extern "C" {
        fn pthread_atfork(before: Handler, in_parent: Handler, in_child: Handler) -> std::ffi::c_int;
    }
    extern "C" fn count() {
        FORKS.fetch_add(1, Relaxed);
    }
    static HANDLER: std::sync::Once = std::sync::Once::new();
    // SAFETY: the handler only adds to an atomic, which is allowed between a fork and an exec.
    HANDLER.call_once(|| _ = unsafe { pthread_atfork(None, None, Some(count)) });
}
