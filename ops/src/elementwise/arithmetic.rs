//! Sums, products and signs.

use crate::{
    Operand,
    engines::formula::Formula,
    promotion::{can_cast, default_dtype, result_type},
};
use tilewright_runtime::{Error, Literal, Result, prelude::*};

pub(crate) fn scaled_sum(compute: DType) -> Formula {
    formula!(compute, |a, b, alpha| a + alpha * b)
}

/// A factor must not be of a higher kind than the result, and only a sum of booleans takes a boolean.
fn checked_alpha(alpha: Literal, operands: [Operand<'_>; 2]) -> Result<Literal> {
    let fits = match (default_dtype(alpha), result_type(&operands)?) {
        (DType::Bool, dtype) => dtype == DType::Bool,
        (DType::I64, _) => true,
        (kind, dtype) => can_cast(kind, dtype),
    };
    if fits { Ok(alpha) } else { Err(Error::invalid("alpha", "is not of the same kind as the result")) }
}

/// The factor that makes a difference a sum.
fn negated_alpha(alpha: Literal, input: Operand<'_>, other: Operand<'_>) -> Result<Literal> {
    for (name, operand) in [("input", input), ("other", other)] {
        if result_type(&[operand])? == DType::Bool {
            return Err(Error::invalid(name, "is a boolean, which has no subtraction: use `logical_xor`"));
        }
    }
    Ok(match checked_alpha(alpha, [input, other])? {
        Literal::Int(whole) => Literal::Int(whole.wrapping_neg()),
        Literal::Complex(re, im) => Literal::Complex(-re, -im),
        real => Literal::Float(-real.to_f64()),
    })
}

#[device]
fn magnitude(x: Dyn) -> Any {
    if x.dtype().is_complex() { (x.re() as f32).hypot(x.im() as f32) as Any } else { x.abs() as Any }
}

/// Zero for NaN, as in PyTorch.
#[device]
fn unit(x: Dyn) -> Dyn {
    if x.dtype().is_complex() {
        let (re, im, length) = (x.re() as f32, x.im() as f32, magnitude(x) as f32);
        select(length == 0.0, Dyn::zero(), Val::complex(re / length, im / length) as Dyn)
    } else {
        ((x > Dyn::zero()) as i32 - (x < Dyn::zero()) as i32) as Dyn
    }
}

elementwise! {
    /// `input + alpha * other`.
    "aten.add.Tensor" | "aten.add.Scalar", "aten.add_.Tensor" | "aten.add_.Scalar" =>
    fn add(input: Operand<'_>, other: Operand<'_>, alpha: Literal = 1) {
        let alpha = checked_alpha(alpha, [input, other])?;
        step!(Common, ALL, scaled_sum => input, other, alpha)
    }

    /// `input - alpha * other`.
    "aten.sub.Tensor" | "aten.sub.Scalar", "aten.sub_.Tensor" | "aten.sub_.Scalar" =>
    fn sub(input: Operand<'_>, other: Operand<'_>, alpha: Literal = 1) {
        let alpha = negated_alpha(alpha, input, other)?;
        step!(Common, NUMBERS, scaled_sum => input, other, alpha)
    }

    /// `other - alpha * input`.
    "aten.rsub.Tensor" | "aten.rsub.Scalar" =>
    fn rsub(input: Operand<'_>, other: Operand<'_>, alpha: Literal = 1) {
        let alpha = negated_alpha(alpha, input, other)?;
        step!(Common, NUMBERS, scaled_sum => other, input, alpha)
    }

    /// `input * other`.
    "aten.mul.Tensor" | "aten.mul.Scalar", "aten.mul_.Tensor" | "aten.mul_.Scalar" =>
    fn mul(input: Operand<'_>, other: Operand<'_>) { step!(Common, ALL, |input, other| input * other) }

    /// `input + value * tensor1 * tensor2`.
    "aten.addcmul.default", "aten.addcmul_.default" =>
    fn addcmul(input: &Tensor, tensor1: &Tensor, tensor2: &Tensor, value: Literal = 1) {
        step!(Common, NUMBERS, |input, tensor1, tensor2, value| input + value * tensor1 * tensor2)
    }

    /// `input + value * tensor1 / tensor2`. One of the last two must be a float.
    "aten.addcdiv.default", "aten.addcdiv_.default" =>
    fn addcdiv(input: &Tensor, tensor1: &Tensor, tensor2: &Tensor, value: Literal = 1) {
        if [tensor1, tensor2].iter().all(|tensor| can_cast(tensor.dtype(), DType::I64)) {
            return Err(Error::invalid("tensor2", "is an integer, as is `tensor1`: convert one of them to a float"));
        }
        step!(Common, INEXACT, |input, tensor1, tensor2, value| input + value * (tensor1 / tensor2))
    }

    /// `input + weight * (end - input)`, exact at both ends.
    "aten.lerp.Tensor" | "aten.lerp.Scalar", "aten.lerp_.Tensor" | "aten.lerp_.Scalar" =>
    fn lerp(input: &Tensor, end: &Tensor, weight: Operand<'_>) {
        if !input.dtype().is_float() && !input.dtype().is_complex() {
            return Err(Error::invalid("input", format!("is {}, but must be a float or complex", input.dtype())));
        }
        if end.dtype() != input.dtype() {
            return Err(Error::invalid("end", format!("is {}, but `input` is {}", end.dtype(), input.dtype())));
        }
        if let Operand::Tensor(weight) = weight && weight.rank() > 0 && weight.dtype() != input.dtype() {
            return Err(Error::invalid("weight", format!("is {}, but `input` is {}", weight.dtype(), input.dtype())));
        }
        step!(Common, INEXACT, |input, end, weight| {
            let is_near_input = (magnitude(weight) as f32) < 0.5;
            select(is_near_input, input, end) + select(is_near_input, weight, weight - 1.0) * (end - input)
        })
    }

    /// `-input`.
    "aten.neg.default", "aten.neg_.default" =>
    fn neg(input: &Tensor) { step!(Common, NUMBERS, |input| -input) }

    /// The magnitude.
    "aten.abs.default", "aten.abs_.default" =>
    fn abs(input: &Tensor) { step!(ToReal, NUMBERS, |input| magnitude(input)) }

    /// `input / abs(input)`, or zero for zero and for a real NaN.
    "aten.sgn.default", "aten.sgn_.default" =>
    fn sgn(input: &Tensor) { step!(Common, ALL, |input| unit(input)) }

    /// -1, 0 or 1. NaN gives 0.
    "aten.sign.default", "aten.sign_.default" =>
    fn sign(input: &Tensor) { step!(Common, ORDERED, |input| unit(input)) }

    /// The magnitude of `input` with the sign of `other`.
    "aten.copysign.Tensor" | "aten.copysign.Scalar", "aten.copysign_.Tensor" | "aten.copysign_.Scalar" =>
    fn copysign(input: &Tensor, other: Operand<'_>) { step!(ToFloat, ORDERED, |input, other| input.copysign(other)) }
}
