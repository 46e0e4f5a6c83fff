//! Short waits that keep a thread awake. Waking one takes tens of microseconds, and far more in a virtual machine.

use web_time::{Duration, Instant};

/// How long a read stays awake for the GPU. After a longer wait, the time to wake counts for little.
pub(super) const FOR_THE_GPU: Duration = Duration::from_millis(2);
/// How long the submitter stays awake for the next batch, and the host for the submitter.
pub(super) const FOR_A_THREAD: Duration = Duration::from_micros(300);

/// Repeats `attempt` until it gives something, or `most` has passed.
pub(super) fn spin<T>(most: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            // The thread that is waited for may have no other processor.
            None if start.elapsed() < most => std::thread::yield_now(),
            outcome => return outcome,
        }
    }
}
