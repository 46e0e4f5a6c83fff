//! Operators whose result is one of their operands: extremes, bounds and masks.

use super::step::{Argument, Step};
use crate::{Operand, copy::element, promotion::result_type};
use tilewright_runtime::{DType, Error, Literal, Result, Tensor};

/// A bound that is out of an integer dtype's range would wrap.
fn bound<'a>(name: &str, bound: Operand<'a>, input: &Tensor) -> Result<Operand<'a>> {
    if let Operand::Number(number) = bound {
        element(name, number, result_type(&[input.into(), bound])?.wide())?;
    }
    Ok(bound)
}

fn clamped<'a>(input: &'a Tensor, min: Option<Operand<'a>>, max: Option<Operand<'a>>) -> Result<Step<'a>> {
    let checked = |name, limit: Option<_>| limit.map(|limit| bound(name, limit, input)).transpose();
    Ok(match (checked("min", min)?, checked("max", max)?) {
        (Some(min), Some(max)) => step!(Common, REALS, |input, min, max| input.maximum(min).minimum(max)),
        (Some(min), None) => step!(Common, ORDERED, |input, min| input.maximum(min)),
        (None, Some(max)) => step!(Common, ORDERED, |input, max| input.minimum(max)),
        (None, None) => return Err(Error::invalid("min", "is None, and so is `max`: give at least one")),
    })
}

fn as_mask<'a>(name: &str, mask: &'a Tensor) -> Result<Argument<'a>> {
    match mask.dtype() {
        DType::Bool | DType::U8 => Ok(Argument::Parameter(mask.into())),
        dtype => Err(Error::invalid(name, format!("is {dtype}, but must be bool"))),
    }
}

fn as_filling<'a>(value: Operand<'a>, dtype: DType) -> Result<Argument<'a>> {
    match value {
        Operand::Number(number) => element("value", number, dtype).map(Argument::from),
        Operand::Tensor(tensor) if tensor.dtype().is_complex() && !dtype.is_complex() => {
            Err(Error::invalid("value", format!("is {}, which {dtype} cannot hold", tensor.dtype())))
        }
        Operand::Tensor(tensor) if tensor.rank() == 0 => Ok(Argument::Parameter(value)),
        Operand::Tensor(tensor) => {
            Err(Error::invalid("value", format!("has sizes {:?}, but must have rank 0", tensor.sizes())))
        }
    }
}

/// The greatest finite value of a float dtype.
fn greatest(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => tilewright_runtime::f16::MAX.into(),
        DType::Bf16 => tilewright_runtime::bf16::MAX.into(),
        DType::F64 => f64::MAX,
        _ => f32::MAX.into(),
    }
}

elementwise! {
    /// The greater of the two, or NaN if either is.
    "aten.maximum.default" | "aten.max.other" =>
    fn maximum(input: &Tensor, other: &Tensor) { step!(Common, ORDERED, |input, other| input.maximum(other)) }

    /// The lesser of the two, or NaN if either is.
    "aten.minimum.default" | "aten.min.other" =>
    fn minimum(input: &Tensor, other: &Tensor) { step!(Common, ORDERED, |input, other| input.minimum(other)) }

    /// The greater of the two. NaN is passed over.
    "aten.fmax.default" =>
    fn fmax(input: &Tensor, other: &Tensor) { step!(Common, ORDERED, |input, other| input.max(other)) }

    /// The lesser of the two. NaN is passed over.
    "aten.fmin.default" =>
    fn fmin(input: &Tensor, other: &Tensor) { step!(Common, ORDERED, |input, other| input.min(other)) }

    /// `minimum(maximum(input, min), max)`. One bound may be left out. If the other is the number NaN, it bounds nothing.
    "aten.clamp.default" | "aten.clamp.Tensor" | "aten.clip.default", "aten.clamp_.default" | "aten.clamp_.Tensor" =>
    fn clamp(input: &Tensor, min: Option<Operand<'_>> = None, max: Option<Operand<'_>> = None) {
        let is_nan = |bound| matches!(bound, Operand::Number(Literal::Float(number)) if number.is_nan());
        match (min, max) {
            (Some(only), None) | (None, Some(only)) if is_nan(only) => clamped(input, Some(f64::NEG_INFINITY.into()), None)?,
            _ => clamped(input, min, max)?,
        }
    }

    /// `maximum(input, min)`.
    "aten.clamp_min.default" | "aten.clamp_min.Tensor", "aten.clamp_min_.default" | "aten.clamp_min_.Tensor" =>
    fn clamp_min(input: &Tensor, min: Operand<'_>) { clamped(input, Some(min), None)? }

    /// `minimum(input, max)`.
    "aten.clamp_max.default" | "aten.clamp_max.Tensor", "aten.clamp_max_.default" | "aten.clamp_max_.Tensor" =>
    fn clamp_max(input: &Tensor, max: Operand<'_>) { clamped(input, None, Some(max))? }

    /// `input` where `condition` holds, and `other` elsewhere.
    "aten.where.self" | "aten.where.ScalarSelf" | "aten.where.ScalarOther" | "aten.where.Scalar" =>
    fn where_else(condition: &Tensor, input: Operand<'_>, other: Operand<'_>) {
        let condition = as_mask("condition", condition)?;
        step!(Common, ALL, |condition: bool, input, other| select(condition, input, other))
    }

    /// `value`, a number or a tensor of rank 0, where `mask` holds, and `input` elsewhere.
    "aten.masked_fill.Scalar" | "aten.masked_fill.Tensor", "aten.masked_fill_.Scalar" | "aten.masked_fill_.Tensor" =>
    fn masked_fill(input: &Tensor, mask: &Tensor, value: Operand<'_>) {
        let (mask, value) = (as_mask("mask", mask)?, as_filling(value, input.dtype())?);
        step!(Common, ALL, |input, mask: bool, value| select(mask, value, input)).row_major()
    }

    /// Replaces NaN and the infinities, by default with zero and the ends of the dtype's range. Complex numbers are
    /// not supported.
    "aten.nan_to_num.default", "aten.nan_to_num_.default" =>
    fn nan_to_num(input: &Tensor, nan: Option<f64> = None, posinf: Option<f64> = None, neginf: Option<f64> = None) {
        let most = greatest(input.dtype());
        let [nan, posinf, neginf] = [nan.unwrap_or(0.0), posinf.unwrap_or(most), neginf.unwrap_or(-most)]
            .map(|value| Literal::Float(if input.dtype().is_float() { value } else { 0.0 }));
        step!(Common, ORDERED, |input, nan, posinf, neginf| {
            let replacement = select(input.is_nan(), nan, select(input < Dyn::zero(), neginf, posinf));
            select(input.is_finite(), input, replacement)
        })
    }
}
