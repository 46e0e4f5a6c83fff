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

    /// The same as `abs`, which wraps.
    pub fn wrapping_abs(self) -> T {
        self.abs()
    }

    /// The same as `/`, which wraps.
    pub fn wrapping_div(self, divisor: T) -> T {
        self / divisor
    }

    /// The same as `%`, which wraps.
    pub fn wrapping_rem(self, divisor: T) -> T {
        self % divisor
    }

    /// The same as `pow`, which wraps.
    pub fn wrapping_pow(self, exponent: u32) -> T {
        self.pow(exponent)
    }

    /// The same as `<<`, whose count wraps.
    pub fn wrapping_shl(self, count: u32) -> T {
        self << count
    }

    /// The same as `>>`, whose count wraps.
    pub fn wrapping_shr(self, count: u32) -> T {
        self >> count
    }

    /// Whether this is above zero.
    pub fn is_positive(self) -> bool {
        self > T::zero()
    }

    /// Whether this is below zero.
    pub fn is_negative(self) -> bool {
        self < T::zero()
    }

    /// The magnitude, which always fits.
    pub fn unsigned_abs(self) -> Val<T::Unsigned> {
        self.abs().cast()
    }

    /// The logarithm to base 2 of a positive number, rounded down.
    pub fn ilog2(self) -> u32 {
        self.checked_ilog2().expect("`ilog2` needs a positive number")
    }

    /// The same, if this is positive.
    pub fn checked_ilog2(self) -> Option<u32> {
        self.is_positive().then_some(self.width() - 1 - self.leading_zeros())
    }

    /// The logarithm to base 10 of a positive number, rounded down.
    pub fn ilog10(self) -> u32 {
        assert!(self.is_positive(), "`ilog10` needs a positive number");
        let powers = comptime! { (1..=(T::highest().literal().to_i64() as u64).ilog10()).map(|n| 10_u64.pow(n)) };
        comptime! { powers.fold(Val::from(0), |count, power| count + reaches(self, power.into()).cast()) }
    }

    /// The square root of a number that is not negative, rounded down.
    pub fn isqrt(self) -> T {
        assert!(!self.is_negative(), "`isqrt` needs a number that is not negative");
        let (mut rest, mut root) = (self, T::zero());
        for place in (0..self.width()).step_by(2).rev() {
            let trial = root + (T::one() << place);
            root >>= 1;
            if rest >= trial {
                rest -= trial;
                root += T::one() << place;
            }
        }
        root
    }

    /// Whether exactly one bit is set.
    pub fn is_power_of_two(self) -> bool {
        self.count_ones() == 1
    }

    /// The least power of two that is not below this. It is zero if that does not fit.
    pub fn next_power_of_two(self) -> T {
        select(
            self <= T::one(),
            T::one(),
            (T::one() + T::one()) << (self.width() - 1 - (self - T::one()).leading_zeros()),
        )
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

    /// How many bits are clear.
    pub fn count_zeros(self) -> u32 {
        (!self).count_ones()
    }

    /// How many bits are set above the highest that is clear.
    pub fn leading_ones(self) -> u32 {
        (!self).leading_zeros()
    }

    /// How many bits are set below the lowest that is clear.
    pub fn trailing_ones(self) -> u32 {
        (!self).trailing_zeros()
    }

    /// The bits moved up, with those that leave coming in at the bottom.
    pub fn rotate_left(self, count: u32) -> T {
        let bits = self.cast::<T::Unsigned>();
        (bits << count | bits >> -count) as T
    }

    /// The bits moved down, with those that leave coming in at the top.
    pub fn rotate_right(self, count: u32) -> T {
        self.rotate_left(-count)
    }

    /// The bytes in the opposite order.
    pub fn swap_bytes(self) -> T {
        let bytes = Vector::from([self]).bitcast::<u8>();
        Vector::from_iter(bytes.into_iter().rev()).bitcast::<T>()[0]
    }

    /// The bits in the opposite order.
    pub fn reverse_bits(self) -> T {
        let [low, high] = self.words();
        let (low, high) = (low.unary(Unary::ReverseBits), high.unary(Unary::ReverseBits));
        if self.width() == 64 { ((low as u64) << 32 | high as u64) as T } else { (low >> (32 - self.width())) as T }
    }

    pub(super) fn width(self) -> u32 {
        self.dtype().size() as u32 * 8
    }

    /// The low word and the high word, with zeros above the type's width.
    fn words(self) -> [u32; 2] {
        [self.cast::<T::Unsigned>() as u32, if self.width() == 64 { (self as u64 >> 32) as u32 } else { 0 }]
    }
}

#[device]
fn reaches<T: Int>(value: T, bound: u64) -> bool {
    value >= bound as T
}

impl Val<u32> {
    /// The sum of the products of the four bytes of each word.
    pub fn dot4_u8(self, other: Self) -> Self {
        self.binary(Binary::DotBytes, other)
    }

    /// The same, with each byte an `i8`.
    pub fn dot4_i8(self, other: Self) -> Val<i32> {
        self.binary(Binary::DotSignedBytes, other).cast()
    }

    /// The upper 32 bits of the 64-bit product.
    pub fn mul_high(self, other: Self) -> Self {
        self.binary(Binary::MulHigh, other)
    }
}
