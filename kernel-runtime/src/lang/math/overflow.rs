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

    /// The Euclidean quotient, unless the divisor is zero or it wraps.
    pub fn checked_div_euclid(self, divisor: T) -> Option<T> {
        (!self.cannot_divide(divisor)).then(|| self.div_euclid(divisor))
    }

    /// The Euclidean remainder, unless there is no quotient.
    pub fn checked_rem_euclid(self, divisor: T) -> Option<T> {
        (!self.cannot_divide(divisor)).then(|| self.rem_euclid(divisor))
    }

    /// The least power of two that is not below this, if it fits.
    pub fn checked_next_power_of_two(self) -> Option<T> {
        self.next_power_of_two().is_positive().then_some(self.next_power_of_two())
    }

    /// The least multiple of a positive `step` that is not below this, if it fits.
    pub fn checked_next_multiple_of(self, step: T) -> Option<T> {
        let rest = self.checked_rem_euclid(step)?;
        if rest == T::zero() { Some(self) } else { self.checked_add(step - rest) }
    }

    /// The logarithm to base 10, rounded down, if this is positive.
    pub fn checked_ilog10(self) -> Option<u32> {
        self.is_positive().then(|| self.ilog10())
    }

    /// The logarithm, rounded down, if this is positive and the base is 2 or more.
    pub fn checked_ilog(self, base: T) -> Option<u32> {
        (self.is_positive() & (base > T::one())).then(|| self.ilog(base))
    }

    /// The square root, rounded down, unless this is negative.
    pub fn checked_isqrt(self) -> Option<T> {
        (!self.is_negative()).then(|| self.isqrt())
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

    /// The quotient, or the greatest number if that does not fit.
    pub fn saturating_div(self, divisor: T) -> T {
        select(self.cannot_divide(divisor), T::highest(), self / divisor)
    }

    /// The negative, or the greatest number if that does not fit.
    pub fn saturating_neg(self) -> T {
        T::zero().saturating_sub(self)
    }

    /// The magnitude, or the greatest number if that does not fit.
    pub fn saturating_abs(self) -> T {
        self.checked_abs().unwrap_or(T::highest())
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

macro_rules! mixed_signs {
    ($($unsigned:ty, $signed:ty;)*) => {$(
        impl Val<$unsigned> {
            /// The wrapped sum with a signed number.
            pub fn wrapping_add_signed(self, other: Val<$signed>) -> Self {
                self + other.cast()
            }

            /// The sum with a signed number, unless it wraps.
            pub fn checked_add_signed(self, other: Val<$signed>) -> Maybe<Self> {
                let (sum, has_carried) = self.overflowing_add(other.cast());
                (!(has_carried ^ other.is_negative())).then_some(sum)
            }

            /// The sum with a signed number, or the end of the type's range that it would pass.
            pub fn saturating_add_signed(self, other: Val<$signed>) -> Self {
                self.checked_add_signed(other).unwrap_or(end_of_range(other.is_negative()))
            }

            /// The same bits, as a signed number.
            pub fn cast_signed(self) -> Val<$signed> {
                self.cast()
            }
        }

        impl Val<$signed> {
            /// The same bits, as an unsigned number.
            pub fn cast_unsigned(self) -> Val<$unsigned> {
                self.cast()
            }
        }
    )*};
}

mixed_signs!(u8, i8; u16, i16; u32, i32; u64, i64; usize, isize;);

#[device]
impl<T: Number> T {
    /// The mean of the two, with no overflow on the way. That of integers is rounded towards zero.
    pub fn midpoint(self, other: T) -> T {
        if self.dtype().is_integer() {
            return with_dtype(self.dtype(), || whole_midpoint(self as Dyn, other as Dyn)) as T;
        }
        let (two, sum) = (T::of(2), self + other);
        select(sum.is_finite(), sum / two, self / two + other / two)
    }
}

#[device]
fn whole_midpoint(a: Dyn, b: Dyn) -> Dyn {
    let floor = (a & b) + ((a ^ b) >> 1_u32);
    floor + (floor.is_negative() as Dyn & (a ^ b))
}
