//! Settings that change how operators compute.

use super::Device;
use crate::tile::Precision;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

#[derive(Default)]
pub(super) struct Modes {
    is_deterministic: AtomicBool,
    /// A position in `PRECISIONS`.
    matmul_precision: AtomicU8,
}

const PRECISIONS: [Precision; 3] = [Precision::Highest, Precision::High, Precision::Scalar];

/// Each setting holds for all threads, from their next call on. Change it while none is in an operator.
/// [Memoized](crate::capture::memoized) plans are kept apart by them.
impl Device {
    /// Makes every operator give the same bits on every run, as `torch.use_deterministic_algorithms` does. It is off at
    /// first, because sums by scatter are quicker in an order that varies.
    pub fn set_deterministic(&self, is_on: bool) {
        self.0.modes.is_deterministic.store(is_on, Relaxed);
    }

    /// Whether [`set_deterministic`](Self::set_deterministic) is on. Work that adds floats atomically should ask.
    #[inline]
    pub fn is_deterministic(&self) -> bool {
        self.0.modes.is_deterministic.load(Relaxed)
    }

    /// Sets how the operators compute matrix products and convolutions of f32. It is [`Precision::Highest`] at first.
    pub fn set_matmul_precision(&self, precision: Precision) {
        let position = PRECISIONS.iter().position(|&known| known == precision).expect("every precision is listed");
        self.0.modes.matmul_precision.store(position as u8, Relaxed);
    }

    /// What [`set_matmul_precision`](Self::set_matmul_precision) has set.
    #[inline]
    pub fn matmul_precision(&self) -> Precision {
        PRECISIONS[usize::from(self.0.modes.matmul_precision.load(Relaxed))]
    }

    /// All the settings, for the key of a plan that was made under them.
    #[inline]
    pub fn modes(&self) -> (bool, Precision) {
        (self.is_deterministic(), self.matmul_precision())
    }
}
