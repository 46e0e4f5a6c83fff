//! The maths library, written in the language. `docs/maths.md` gives the accuracy of each function.
//!
//! The functions behind the methods take [`Dyn`], which stands for `f32` or `f64`.

mod complex;
mod conversions;
mod exponential;
mod gaussian;
mod hyperbolic;
mod integer;
mod logarithm;
mod overflow;
mod power;
mod remainder;
mod rounding;
mod tools;
mod trigonometry;

pub(super) use complex::complex_arithmetic;
pub(super) use remainder::remainder;

use super::{Dyn, Float, Raw, Val, refuse, with_dtype};

/// Computes in `f32` or `f64`, and rounds the result once.
fn widened<const N: usize>(values: [Raw; N], function: &dyn Fn([Val<Dyn>; N]) -> Val<Dyn>) -> Raw {
    let dtype = values[0].dtype();
    if !dtype.is_float() {
        refuse(format!("this function takes a float, not {dtype}: cast first"));
    }
    values.iter().for_each(|value| value.require_same_dtype(values[0]));
    with_dtype(dtype.wide(), || function(values.map(Val::cast))).cast_to(dtype)
}

macro_rules! methods {
    ($($(#[$doc:meta])* $module:ident::$name:ident($($other:ident)?);)*) => {
        impl<T: Float> Val<T> {$(
            $(#[$doc])*
            pub fn $name(self $(, $other: Self)?) -> Self {
                widened([self.raw() $(, $other.raw())?], &|[x $(, $other)?]| $module::$name(x $(, $other)?)).retype()
            }
        )*}
    };
}

methods! {
    /// The greatest whole number that is not above this.
    rounding::floor();
    /// The least whole number that is not below this.
    rounding::ceil();
    /// The whole part.
    rounding::trunc();
    /// The nearest whole number. Ties go away from zero.
    rounding::round();
    /// The nearest whole number. Ties go to the even one.
    rounding::round_ties_even();
    /// `self - self.trunc()`.
    rounding::fract();
    /// This magnitude with the sign of `sign`.
    rounding::copysign(sign);
    /// `1 / self`.
    power::recip();
    /// The square root.
    power::sqrt();
    /// The cube root.
    power::cbrt();
    /// `1 / self.sqrt()`.
    power::rsqrt();
    /// This to the power `exponent`. A negative base needs a whole exponent.
    power::powf(exponent);
    /// `(self² + other²).sqrt()`, with no overflow on the way.
    power::hypot(other);
    /// e to this power.
    exponential::exp();
    /// 2 to this power.
    exponential::exp2();
    /// `self.exp() - 1`, accurate near zero.
    exponential::exp_m1();
    /// The hyperbolic tangent.
    exponential::tanh();
    /// The logistic function, `1 / (1 + (-self).exp())`.
    exponential::sigmoid();
    /// The natural logarithm.
    logarithm::ln();
    /// The logarithm to base 2.
    logarithm::log2();
    /// The logarithm to base 10.
    logarithm::log10();
    /// The logarithm to any base.
    logarithm::log(base);
    /// `(1 + self).ln()`, accurate near zero.
    logarithm::ln_1p();
    /// The sine of an angle in radians, however large.
    trigonometry::sin();
    /// The cosine of an angle in radians, however large.
    trigonometry::cos();
    /// The tangent of an angle in radians, however large.
    trigonometry::tan();
    /// The angle of the point (`other`, `self`), from -π to π.
    trigonometry::atan2(other);
    /// The angle with this sine, from -π/2 to π/2.
    trigonometry::asin();
    /// The angle with this cosine, from 0 to π.
    trigonometry::acos();
    /// The angle with this tangent, from -π/2 to π/2.
    trigonometry::atan();
    /// This many radians, in degrees.
    trigonometry::to_degrees();
    /// This many degrees, in radians.
    trigonometry::to_radians();
    /// The hyperbolic sine.
    hyperbolic::sinh();
    /// The hyperbolic cosine.
    hyperbolic::cosh();
    /// The inverse of [`sinh`](Self::sinh).
    hyperbolic::asinh();
    /// The inverse of [`cosh`](Self::cosh).
    hyperbolic::acosh();
    /// The inverse of [`tanh`](Self::tanh).
    hyperbolic::atanh();
    /// The error function.
    gaussian::erf();
    /// `1 - self.erf()`, accurate in the tail.
    gaussian::erfc();
    /// This times the normal distribution function of this.
    gaussian::gelu();
}

impl<T: Float> Val<T> {
    /// This to a whole power, by multiplying. A constant exponent leaves no loop.
    pub fn powi(self, exponent: Val<i32>) -> Self {
        widened([self.raw()], &|[x]| power::powi(x, exponent)).retype()
    }

    /// The sine and the cosine, for the cost of one.
    pub fn sin_cos(self) -> (Self, Self) {
        let dtype = self.dtype();
        let (sine, cosine) = with_dtype(dtype.wide(), || trigonometry::sin_cos(self.cast()));
        (sine.cast_to(dtype).retype(), cosine.cast_to(dtype).retype())
    }

    /// Whether the sign bit is set, as it is in -0.
    pub fn is_sign_negative(self) -> Val<bool> {
        with_dtype(self.dtype().wide(), || tools::has_sign_bit(self.cast()))
    }

    /// Whether the sign bit is clear.
    pub fn is_sign_positive(self) -> Val<bool> {
        !self.is_sign_negative()
    }
}

/// The Gaussian error linear unit: see [`Val::gelu`].
pub fn gelu<T: Float>(x: Val<T>) -> Val<T> {
    x.gelu()
}
