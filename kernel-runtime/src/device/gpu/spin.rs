//! Short waits that keep a thread awake. One that has slept takes long to wake, and finds its caches cold.

use web_time::{Duration, Instant};

/// Longer than the host's work between two tokens of a language model. After a longer wait, waking counts for little.
const AWAKE: Duration = Duration::from_millis(3);

/// Repeats `attempt` until it gives something, or for a few milliseconds.
pub(super) fn spin<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            // The thread that is waited for may have no other processor.
            None if start.elapsed() < AWAKE => std::thread::yield_now(),
            outcome => return outcome,
        }
    }
}
