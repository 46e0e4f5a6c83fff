//! Functions of integers.

use super::power::whole_power;
use crate::{lang::Val, prelude::*};
use tilewright_ir::{Binary, Unary};

#[device]
impl<T: Int> T {
    /// The quotient, rounded up.
    pub fn div_ceil(self, divisor: T) -> T {
        let rest = self % divisor;
        self / divisor + ((rest != T::zero()) & ((rest < T::zero()) == (divisor < T::zero()))) as T
    }

    /// The least multiple of a positive `step` that is not below this.
    pub fn next_multiple_of(self, step: T) -> T {
        self.div_ceil(step) * step
    }

    /// Whether `step` divides this. Only zero is a multiple of zero.
    pub fn is_multiple_of(self, step: T) -> bool {
        if step == T::zero() { self == T::zero() } else { self % step == T::zero() }
    }

    /// This to a power. The result wraps.
    pub fn pow(self, exponent: u32) -> T {
        whole_power(self, exponent)
    }

    /// The same as `+`, which wraps.
    pub fn wrapping_add(self, other: T) -> T {
        self + other
    }

    /// The same as `-`, which wraps.
    pub fn wrapping_sub(self, other: T) -> T {
        self - other
    }

    /// The same as `*`, which wraps.
    pub fn wrapping_mul(self, other: T) -> T {
        self * other
    }

    /// The same as a minus sign, which wraps.
    pub fn wrapping_neg(self) -> T {
        -self
    }

    /// The difference, or the end of the type's range that it would pass.
    pub fn saturating_sub(self, other: T) -> T {
        if !self.ty().is_signed() {
            return self.fast_max(other) - other;
        }
        let difference = self - other;
        let has_wrapped = (self ^ other) & (self ^ difference) < T::zero();
        select(has_wrapped, select(self < T::zero(), T::lowest(), T::highest()), difference)
    }

    /// The distance between two numbers.
    pub fn abs_diff(self, other: T) -> Val<T::Unsigned> {
        (self.fast_max(other) - self.fast_min(other)).cast()
    }

    /// How many bits are set.
    pub fn count_ones(self) -> u32 {
        let [low, high] = self.words();
        low.unary(Unary::CountOnes) + high.unary(Unary::CountOnes)
    }

    /// How many bits are clear above the highest that is set.
    pub fn leading_zeros(self) -> u32 {
        let [low, high] = self.words();
        select(high == 0, 32 + low.unary(Unary::LeadingZeros), high.unary(Unary::LeadingZeros)) - (64 - self.width())
    }

    /// How many bits are clear below the lowest that is set.
    pub fn trailing_zeros(self) -> u32 {
        (!self & (self - T::one())).count_ones()
    }

    /// The bits in the opposite order.
    pub fn reverse_bits(self) -> T {
        let [low, high] = self.words();
        let (low, high) = (low.unary(Unary::ReverseBits), high.unary(Unary::ReverseBits));
        if self.width() == 64 { ((low as u64) << 32 | high as u64) as T } else { (low >> (32 - self.width())) as T }
    }

    fn width(self) -> u32 {
        self.dtype().size() as u32 * 8
    }

    /// The low word and the high word, with zeros above the type's width.
    fn words(self) -> [u32; 2] {
        [self as u32, if self.width() == 64 { (self as u64 >> 32) as u32 } else { 0 }]
    }
}

impl Val<u32> {
    /// The upper 32 bits of the 64-bit product.
    pub fn mul_high(self, other: Self) -> Self {
        self.binary(Binary::MulHigh, other)
    }
}
