//! Powers and roots.

use super::{
    logarithm::log2_parts,
    tools::{below, by_precision, fenced, halves, has_sign_bit, is_double, scaled},
};
use crate::{lang::Val, prelude::*};
use tilewright_ir::Unary;

#[device]
pub fn recip(x: Dyn) -> Dyn {
    1.0 / x
}

pub fn sqrt(x: Val<Dyn>) -> Val<Dyn> {
    x.unary(Unary::Sqrt)
}

pub fn rsqrt(x: Val<Dyn>) -> Val<Dyn> {
    if is_double() { recip(fenced(sqrt(x))) } else { x.unary(Unary::InverseSqrt) }
}

#[device]
pub fn hypot(x: Dyn, y: Dyn) -> Dyn {
    let (larger, far) = (x.abs().fast_max(y.abs()), by_precision(1e15, 1e140));
    // Powers of two, so that scaling is exact.
    let up = by_precision(Dyn::of(comptime! { 2_f64.powi(80) }), Dyn::of(comptime! { 2_f64.powi(600) }));
    let (into, back) =
        select(below(far, larger), (1.0 / up, up), select(below(larger, 1.0 / far), (up, 1.0 / up), (1.0, 1.0)));
    let (a, b) = (fenced(x * into), fenced(y * into));
    select(x.is_infinite() | y.is_infinite(), Dyn::highest(), sqrt(a * a + b * b) * back)
}

/// Square and multiply, for any number.
pub fn whole_power<T: Number>(base: Val<T>, exponent: Val<u32>) -> Val<T> {
    let Some(exponent) = exponent.bits_if_constant() else { return power_in_loop(base, exponent) };
    let squares = std::iter::successors(Some(base), |&square| Some(square * square));
    let wanted = squares.zip(0..u64::BITS - exponent.leading_zeros()).filter(|(_, bit)| exponent >> bit & 1 == 1);
    wanted.fold(base.like(1), |product, (square, _)| product * square)
}

#[device]
fn power_in_loop<T: Number>(mut square: T, mut exponent: u32) -> T {
    let mut product = square.like(comptime! { crate::Literal::Int(1) });
    while exponent != 0 {
        product = select(exponent & 1 == 1, product * square, product);
        square *= square;
        exponent >>= 1;
    }
    product
}

#[device]
pub fn powi(x: Dyn, exponent: i32) -> Dyn {
    let power = whole_power(x, exponent.abs() as u32);
    if exponent >= 0 {
        power
    } else if below(power.abs(), by_precision(Dyn::of(f32::MIN_POSITIVE), Dyn::of(f64::MIN_POSITIVE))) {
        // The power may have been flushed to zero, though its reciprocal is in range.
        whole_power(fenced(1.0 / x), -exponent as u32)
    } else {
        1.0 / power
    }
}

#[device]
pub fn powf(x: Dyn, y: Dyn) -> Dyn {
    let is_whole = y == y.trunc();
    // Multiplying keeps results such as 10² exact.
    if is_whole & below(y.abs(), 17.0) {
        return powi(x, y as i32);
    }
    let size = x.abs();
    let magnitude = if size == 1.0 {
        1.0
    } else if x.is_nan() | y.is_nan() {
        x + y
    } else if (size == 0.0) | x.is_infinite() | y.is_infinite() {
        select(below(size, 1.0) == below(y, 0.0), Dyn::highest(), 0.0)
    } else {
        positive_power(size, y)
    };
    let is_odd = is_whole & (y * 0.5 != (y * 0.5).trunc());
    let signed = select(has_sign_bit(x) & is_odd, -magnitude, magnitude);
    select((x < 0.0) & x.is_finite() & !is_whole, Dyn::of(f32::NAN), signed)
}

/// `exp2(y * log2(x))`, with the whole part of the product taken out before it can cost any digits.
#[device]
fn positive_power(x: Dyn, y: Dyn) -> Dyn {
    let (octaves, rest) = log2_parts(x);
    let (high, low) = halves(y);
    let whole = (y * (octaves + rest)).round_ties_even();
    let fraction = fenced(high * octaves - whole) + fenced(low * octaves + y * rest);
    let out_of_range = select(below(whole, 0.0), 0.0, Dyn::highest());
    select(below(whole.abs(), by_precision(200.0, 2000.0)), scaled(fraction.exp2(), whole), out_of_range)
}

/// An estimate from the logarithm, and one step of Newton's method.
#[device]
pub fn cbrt(x: Dyn) -> Dyn {
    // Subnormal numbers have no exponent to take out.
    let lift = select(below(x.abs(), 1e-30), Dyn::of(20), 0.0);
    let size = fenced(scaled(x.abs(), 3.0 * lift));
    let (octaves, rest) = log2_parts(size);
    let whole = (octaves * (1.0 / 3.0)).round_ties_even();
    let (reduced, estimate) = (scaled(size, -3.0 * whole), ((fenced(octaves - 3.0 * whole) + rest) / 3.0).exp2());
    let root = estimate - fenced(estimate - reduced / (estimate * estimate)) / 3.0;
    select(x.is_finite() & (size != 0.0), scaled(fenced(root), whole - lift).copysign(x), x)
}
