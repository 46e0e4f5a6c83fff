//! Logarithms. The hardware's has only absolute accuracy, so near 1 they come from a series.

use super::tools::{Series, below, fenced, is_double};
use crate::prelude::*;
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2};
use tilewright_ir::Unary;

/// `atanh(x) / x` in `x²`, for `|x| < 1/3`.
const ATANH_SLOPE: Series = Series { coefficient: |k| 1.0 / f64::from(2 * k + 1), terms: [7, 16] };

/// `ln(1 + x)` for x from -1/2 to 1.
#[device]
fn small_ln_1p(x: Dyn) -> Dyn {
    let twice = x / (1.0 + 0.5 * x);
    twice * ATANH_SLOPE.at(0.25 * twice * twice)
}

/// The binary logarithm of a positive, finite number: the nearest whole number, and the rest.
#[device]
pub fn log2_parts(x: Dyn) -> (Dyn, Dyn) {
    let (exponent, mantissa) = if is_double() {
        let is_tiny = below(x, 1e-300);
        let bits = (select(is_tiny, x * Dyn::of(1_u64 << 60), x) as f64).to_bits() as i64;
        let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i64) >> 52;
        (exponent as i32 - select(is_tiny, 60, 0), f64::from_bits((bits - (exponent << 52)) as u64) as Dyn)
    } else {
        let bits = (x as f32).to_bits() as i32;
        let exponent = (bits - (FRAC_1_SQRT_2 as f32).to_bits() as i32) >> 23;
        (exponent, f32::from_bits((bits - (exponent << 23)) as u32) as Dyn)
    };
    (exponent as Dyn, small_ln_1p(fenced(mantissa - 1.0)) * Dyn::of(LOG2_E))
}

#[device]
pub fn log2(x: Dyn) -> Dyn {
    if !is_double() {
        let near = small_ln_1p(fenced(x - 1.0)) * Dyn::of(LOG2_E);
        return select(below((x - 1.25).abs(), 0.75), near, x.unary(Unary::Log2));
    }
    let (whole, rest) = log2_parts(x);
    let of_others = select(x == 0.0, Dyn::lowest(), select(x < 0.0, Dyn::of(f32::NAN), x));
    select(x.is_finite() & below(0.0, x), whole + rest, of_others)
}

#[device]
pub fn ln(x: Dyn) -> Dyn {
    log2(x) * Dyn::of(LN_2)
}

#[device]
pub fn log10(x: Dyn) -> Dyn {
    log2(x) * Dyn::of(LOG10_2)
}

#[device]
pub fn ln_1p(x: Dyn) -> Dyn {
    let far = if is_double() { log2(1.0 + x) } else { (1.0 + x).unary(Unary::Log2) };
    select(below((x - 0.25).abs(), 0.75), small_ln_1p(x), far * Dyn::of(LN_2))
}

#[device]
pub fn log(x: Dyn, base: Dyn) -> Dyn {
    log2(x) / log2(base)
}
