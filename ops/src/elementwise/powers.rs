//! Powers and roots.

use super::step::Step;
use crate::{Operand, copy::element, promotion::result_type};
use tilewright_runtime::{Error, Literal, Result, prelude::*};

#[device]
fn power(base: Dyn, exponent: Dyn) -> Dyn {
    if base.dtype().is_float() {
        base.powf(exponent)
    } else if base.dtype() == DType::Bool {
        base | !exponent
    } else if (exponent < Dyn::zero()) & (base.abs() != Dyn::one()) {
        Dyn::zero()
    } else {
        // `pow` takes 32 bits of an exponent. The result wraps, so the others count too.
        let (high, mut power) = ((exponent as u64 >> 32) as u32, base.pow(exponent as u32));
        if base.dtype().size() == 8 && high != 0 {
            power *= base.pow(1 << 16).pow(1 << 16).pow(high);
        }
        power
    }
}

/// The exponents that models use get a few instructions each, in place of a logarithm and an exponential.
fn power_step<'a>(input: Operand<'a>, exponent: Operand<'a>) -> Result<Step<'a>> {
    let number = if let Operand::Number(number) = exponent { Some(number) } else { None };
    if let Some(number @ Literal::Int(whole)) = number
        && let dtype = result_type(&[input, exponent])?
        && dtype.is_integer()
    {
        if whole < 0 {
            return Err(Error::invalid("exponent", "is negative, which the power of an integer cannot be"));
        }
        element("exponent", number, dtype)?;
    }
    if number.is_none() && result_type(&[input, exponent])? == DType::Bool {
        return Err(Error::invalid("exponent", "is bool, and so is `input`: convert one to a number first"));
    }
    // It counts in the promotion even where the formula has no use for it.
    let _exponent = exponent;
    Ok(match number.filter(|number| number.imaginary() == 0.0).map(Literal::to_f64) {
        Some(1.0) if result_type(&[input, exponent])?.is_complex() => step!(Common, NUMBERS, |input, _exponent| input),
        Some(2.0) => step!(Common, NUMBERS, |input, _exponent| input * input),
        Some(3.0) => step!(Common, NUMBERS, |input, _exponent| input * input * input),
        Some(0.5) => step!(Common, FLOATS, |input, _exponent| input.sqrt()),
        Some(-0.5) => step!(Common, FLOATS, |input, _exponent| input.rsqrt()),
        _ => step!(Common, ORDERED, |input, exponent| power(input, exponent)),
    })
}

elementwise! {
    /// `input` to the power `exponent`. Of complex numbers, only the powers 1, 2 and 3 are supported.
    "aten.pow.Tensor_Tensor" | "aten.pow.Tensor_Scalar" | "aten.pow.Scalar", "aten.pow_.Tensor" | "aten.pow_.Scalar" =>
    fn pow(input: Operand<'_>, exponent: Operand<'_>) { power_step(input, exponent)? }

    /// The square root. Complex numbers are not supported.
    "aten.sqrt.default", "aten.sqrt_.default" =>
    fn sqrt(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.sqrt()) }

    /// `1 / sqrt(input)`. Complex numbers are not supported.
    "aten.rsqrt.default", "aten.rsqrt_.default" =>
    fn rsqrt(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.rsqrt()) }

    /// `sqrt(input² + other²)`, with no overflow on the way.
    "aten.hypot.default", "aten.hypot_.default" =>
    fn hypot(input: &Tensor, other: &Tensor) { step!(Common, FLOATS, |input, other| input.hypot(other)) }
}
