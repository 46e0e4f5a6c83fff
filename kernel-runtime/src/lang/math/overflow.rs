//! Integer arithmetic that notices overflow.

use crate::prelude::*;

#[device]
impl<T: Int> T {
    /// The wrapped sum, and whether it wrapped.
    pub fn overflowing_add(self, other: T) -> (T, bool) {
        let sum = self + other;
        (sum, if self.ty().is_signed() { (self ^ sum) & (other ^ sum) < T::zero() } else { sum < self })
    }

    /// The wrapped difference, and whether it wrapped.
    pub fn overflowing_sub(self, other: T) -> (T, bool) {
        let difference = self - other;
        (
            difference,
            if self.ty().is_signed() { (self ^ other) & (self ^ difference) < T::zero() } else { self < other },
        )
    }

    /// The wrapped product, and whether it wrapped.
    pub fn overflowing_mul(self, other: T) -> (T, bool) {
        let product = self * other;
        if self.dtype().size() < 8 {
            return (product, self as i64 * other as i64 != product as i64);
        }
        (product, self != T::zero() && (product.cannot_divide(self) || product / self != other))
    }

    fn cannot_divide(self, divisor: T) -> bool {
        (divisor == T::zero()) | (self.ty().is_signed() & (self == T::lowest()) & (divisor == !T::zero()))
    }

    /// The sum, unless it wraps.
    pub fn checked_add(self, other: T) -> Option<T> {
        unless_wrapped(self.overflowing_add(other))
    }

    /// The difference, unless it wraps.
    pub fn checked_sub(self, other: T) -> Option<T> {
        unless_wrapped(self.overflowing_sub(other))
    }

    /// The product, unless it wraps.
    pub fn checked_mul(self, other: T) -> Option<T> {
        unless_wrapped(self.overflowing_mul(other))
    }

    /// The quotient, unless the divisor is zero or it wraps.
    pub fn checked_div(self, divisor: T) -> Option<T> {
        (!self.cannot_divide(divisor)).then(|| self / divisor)
    }

    /// The remainder, unless there is no quotient.
    pub fn checked_rem(self, divisor: T) -> Option<T> {
        (!self.cannot_divide(divisor)).then(|| self % divisor)
    }

    /// The negative, unless it wraps.
    pub fn checked_neg(self) -> Option<T> {
        T::zero().checked_sub(self)
    }

    /// The magnitude, unless it wraps.
    pub fn checked_abs(self) -> Option<T> {
        (self.abs() >= T::zero()).then_some(self.abs())
    }

    /// `self << count`, if the count is below the width.
    pub fn checked_shl(self, count: u32) -> Option<T> {
        (count < self.width()).then(|| self << count)
    }

    /// `self >> count`, if the count is below the width.
    pub fn checked_shr(self, count: u32) -> Option<T> {
        (count < self.width()).then(|| self >> count)
    }

    /// This to a power, unless it wraps.
    pub fn checked_pow(self, mut exponent: u32) -> Option<T> {
        let (mut square, mut power) = (Some(self), Some(self.like(comptime! { crate::Literal::Int(1) })));
        while exponent != 0 {
            if exponent & 1 == 1 {
                power = power?.checked_mul(square?);
            }
            square = square.and_then(|square| square.checked_mul(square));
            exponent >>= 1;
        }
        power
    }

    /// The sum, or the end of the type's range that it would pass.
    pub fn saturating_add(self, other: T) -> T {
        self.checked_add(other).unwrap_or(end_of_range(other < T::zero()))
    }

    /// The difference, or the end of the type's range that it would pass.
    pub fn saturating_sub(self, other: T) -> T {
        if !self.ty().is_signed() {
            return self.fast_max(other) - other;
        }
        self.checked_sub(other).unwrap_or(end_of_range(self < T::zero()))
    }

    /// The product, or the end of the type's range that it would pass.
    pub fn saturating_mul(self, other: T) -> T {
        self.checked_mul(other).unwrap_or(end_of_range((self < T::zero()) != (other < T::zero())))
    }

    /// This to a power, or the end of the type's range that it would pass.
    pub fn saturating_pow(self, exponent: u32) -> T {
        self.checked_pow(exponent).unwrap_or(end_of_range((self < T::zero()) & (exponent & 1 == 1)))
    }
}

#[device]
fn unless_wrapped<T: Int>((value, has_wrapped): (T, bool)) -> Option<T> {
    (!has_wrapped).then_some(value)
}

#[device]
fn end_of_range<T: Int>(is_negative: bool) -> T {
    select(is_negative, T::lowest(), T::highest())
}
