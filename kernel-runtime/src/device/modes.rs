//! Settings that change how operators compute.

use super::Device;
use std::sync::atomic::Ordering::Relaxed;

/// How accurately the operators multiply matrices of f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// As accurately as f32's own arithmetic.
    #[default]
    Highest,
    /// Factors may be rounded to 11 bits, as in TF32, where tensor cores make that quicker.
    High,
}

/// Each setting holds for all threads, from their next call on. Change it while none is in an operator.
/// Cached plans are kept apart by them.
impl Device {
    /// Makes every operator give the same bits on every run, as `torch.use_deterministic_algorithms` does. It is off at
    /// first, because sums by scatter are quicker in an order that varies.
    pub fn set_deterministic(&self, is_on: bool) {
        self.0.is_deterministic.store(is_on, Relaxed);
    }

    /// Whether [`set_deterministic`](Self::set_deterministic) is on. Work that adds floats atomically should ask.
    #[inline]
    pub fn is_deterministic(&self) -> bool {
        self.0.is_deterministic.load(Relaxed)
    }

    /// Sets how the operators compute matrix products and convolutions of f32. It is [`Precision::Highest`] at first.
    pub fn set_matmul_precision(&self, precision: Precision) {
        self.0.has_high_precision.store(precision == Precision::High, Relaxed);
    }

    /// What [`set_matmul_precision`](Self::set_matmul_precision) has set.
    #[inline]
    pub fn matmul_precision(&self) -> Precision {
        if self.0.has_high_precision.load(Relaxed) { Precision::High } else { Precision::Highest }
    }

    /// All the settings, for the key of a plan that was made under them.
    #[inline]
    pub fn modes(&self) -> (bool, Precision) {
        (self.is_deterministic(), self.matmul_precision())
    }
}
