//! Quotients, remainders and rounding.

use super::step::Step;
use crate::Operand;
use tilewright_runtime::{Error, Result, prelude::*};

/// The remainder with the sign of the dividend.
#[device]
fn truncated_remainder(a: Dyn, b: Dyn) -> Dyn {
    if b.dtype().is_integer() && b == Dyn::zero() {
        raise("integer division by zero");
    }
    a % b
}

/// The remainder with the sign of the divisor, and whether that took a step from the truncated one.
#[device]
fn floored_remainder(a: Dyn, b: Dyn) -> (Dyn, bool) {
    let rest = truncated_remainder(a, b);
    let has_stepped = (rest != Dyn::zero()) & ((rest < Dyn::zero()) != (b < Dyn::zero()));
    (select(has_stepped, rest + b, rest), has_stepped)
}

#[device]
fn truncated_quotient(a: Dyn, b: Dyn) -> Dyn {
    if a.dtype().is_integer() {
        return (a - truncated_remainder(a, b)) / b;
    }
    // A GPU's quotient may fall just short of the whole number that it should be.
    let nearest = (a / b).round_ties_even();
    select(nearest * b == a, nearest, (a / b).trunc())
}

#[device]
fn floored_quotient(a: Dyn, b: Dyn) -> Dyn {
    let step = floored_remainder(a, b).1 as Dyn;
    if a.dtype().is_integer() {
        return a / b - step;
    }
    select(b == 0.0, a / b, (((a - a % b) / b).round_ties_even() - step).copysign(a / b))
}

fn quotient<'a>(input: Operand<'a>, other: Operand<'a>, rounding_mode: Option<&str>) -> Result<Step<'a>> {
    Ok(match rounding_mode {
        None => step!(ToFloat, ALL, |input, other| input / other),
        Some("trunc") => step!(Common, REALS, |input, other| truncated_quotient(input, other)),
        Some("floor") => step!(Common, REALS, |input, other| floored_quotient(input, other)),
        Some(mode) => {
            return Err(Error::invalid("rounding_mode", format!("is {mode:?}, but must be \"trunc\" or \"floor\"")));
        }
    })
}

/// Integers are whole already.
#[device]
fn whole(x: Dyn, round: impl Fn(Dyn) -> Dyn) -> Dyn {
    if x.dtype().is_float() { round(x) } else { x }
}

/// By Euclid's algorithm.
#[device]
fn common_divisor(a: Dyn, b: Dyn) -> Dyn {
    let (mut a, mut b) = (a.abs(), b.abs());
    while a != Dyn::zero() {
        (a, b) = (b % a, a);
    }
    b
}

elementwise! {
    /// `input / other`. Integers give `f32`.
    "aten.div.Tensor" | "aten.div.Scalar", "aten.div_.Tensor" | "aten.div_.Scalar" =>
    fn div(input: Operand<'_>, other: Operand<'_>) { quotient(input, other, None)? }

    /// `input / other`, rounded towards zero for `"trunc"` and down for `"floor"`. With either, an integer divisor of
    /// zero makes the next read fail.
    "aten.div.Tensor_mode" | "aten.div.Scalar_mode", "aten.div_.Tensor_mode" | "aten.div_.Scalar_mode" =>
    fn div_rounded(input: Operand<'_>, other: Operand<'_>, rounding_mode: Option<&str>) {
        quotient(input, other, rounding_mode)?
    }

    /// `input / other`, rounded down. An integer divisor of zero makes the next read fail.
    "aten.floor_divide.default" | "aten.floor_divide.Scalar", "aten.floor_divide_.Tensor" | "aten.floor_divide_.Scalar" =>
    fn floor_divide(input: Operand<'_>, other: Operand<'_>) { quotient(input, other, Some("floor"))? }

    /// The remainder with the sign of `input`. An integer divisor of zero makes the next read fail.
    "aten.fmod.Tensor" | "aten.fmod.Scalar", "aten.fmod_.Tensor" | "aten.fmod_.Scalar" =>
    fn fmod(input: Operand<'_>, other: Operand<'_>) {
        step!(Common, REALS, |input, other| truncated_remainder(input, other))
    }

    /// The remainder with the sign of `other`. An integer divisor of zero makes the next read fail.
    "aten.remainder.Tensor" | "aten.remainder.Scalar" | "aten.remainder.Scalar_Tensor",
    "aten.remainder_.Tensor" | "aten.remainder_.Scalar" =>
    fn remainder(input: Operand<'_>, other: Operand<'_>) {
        step!(Common, REALS, |input, other| floored_remainder(input, other).0)
    }

    /// `1 / input`.
    "aten.reciprocal.default", "aten.reciprocal_.default" =>
    fn reciprocal(input: &Tensor) { step!(ToFloat, ALL, |input| 1.0 / input) }

    /// Rounds down.
    "aten.floor.default", "aten.floor_.default" =>
    fn floor(input: &Tensor) { step!(Common, REALS, |input| whole(input, Val::floor)) }

    /// Rounds up.
    "aten.ceil.default", "aten.ceil_.default" =>
    fn ceil(input: &Tensor) { step!(Common, REALS, |input| whole(input, Val::ceil)) }

    /// Rounds towards zero.
    "aten.trunc.default", "aten.trunc_.default" =>
    fn trunc(input: &Tensor) { step!(Common, REALS, |input| whole(input, Val::trunc)) }

    /// Rounds to the nearest whole number, and ties to the even one.
    "aten.round.default", "aten.round_.default" =>
    fn round(input: &Tensor) { step!(Common, REALS, |input| whole(input, Val::round_ties_even)) }

    /// `input - trunc(input)`.
    "aten.frac.default", "aten.frac_.default" =>
    fn frac(input: &Tensor) { step!(Common, FLOATS, |input| input.fract()) }

    /// The greatest common divisor.
    "aten.gcd.default", "aten.gcd_.default" =>
    fn gcd(input: &Tensor, other: &Tensor) { step!(Common, INTEGERS, |input, other| common_divisor(input, other)) }
}
