//! The switch for results that repeat bit for bit.

use super::Device;
use std::sync::atomic::Ordering;

impl Device {
    /// Makes every operator give the same bits on every run, as `torch.use_deterministic_algorithms` does. It is off at
    /// first, because sums by scatter are quicker in an order that varies.
    ///
    /// It holds for all threads, from their next call on. Set it while none is in an operator.
    pub fn set_deterministic(&self, is_on: bool) {
        self.0.is_deterministic.store(is_on, Ordering::Relaxed);
    }

    /// Whether [`set_deterministic`](Self::set_deterministic) is on. Work that adds floats atomically should ask.
    /// [Memoized](crate::capture::memoized) plans are kept apart by it.
    #[inline]
    pub fn is_deterministic(&self) -> bool {
        self.0.is_deterministic.load(Ordering::Relaxed)
    }
}
