//! The least and the greatest, where they are, and whether any or all elements are true.

use super::rows::{Recipe, Rows};
use crate::engines::reduce::{Axes, End, Fold, unchanged};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// What the elements are compared in.
pub(super) fn ordered(input: &Tensor) -> Result<DType> {
    match input.dtype() {
        DType::Bool | DType::U8 => Ok(DType::U32),
        DType::I8 | DType::I16 => Ok(DType::I32),
        dtype if dtype.is_complex() => Err(Error::invalid("input", format!("has dtype {dtype}, which has no order"))),
        dtype => Ok(dtype.wide()),
    }
}

fn extreme(rows: Rows<'_>, end: End) -> Result<Tensor> {
    let (dtype, same) = (rows.input.dtype(), unchanged(ordered(rows.input)?));
    let recipe = Recipe { sources: &[], terms: same, fold: Fold::Extreme(end), results: same };
    rows.require_elements()?.reduce(recipe, [dtype]).map(|[values]| values)
}

/// The positions and, if there is a second dtype, the values.
fn located<const N: usize>(rows: Rows<'_>, end: End, dtypes: [DType; N]) -> Result<[Tensor; N]> {
    let compute = ordered(rows.input)?;
    let results = formulas!(compute, |value: Any, position: Any| [position, value]);
    let recipe = Recipe { sources: &[], terms: unchanged(compute), fold: Fold::IndexedExtreme(end), results };
    rows.require_elements()?.reduce(recipe, dtypes)
}

fn values_and_indices(input: &Tensor, dim: i64, keepdim: bool, end: End) -> Result<(Tensor, Tensor)> {
    let [indices, values] = located(Rows::along(input, Some(&[dim]), keepdim)?, end, [DType::I64, input.dtype()])?;
    Ok((values, indices))
}

fn indices(input: &Tensor, dim: Option<i64>, keepdim: bool, end: End) -> Result<Tensor> {
    if input.dtype() == DType::Bool {
        return Err(Error::invalid("input", "is bool: convert it to a number first"));
    }
    located(Rows::along(input, Some(dim.as_slice()), keepdim)?, end, [DType::I64]).map(|[indices]| indices)
}

/// Here an empty `dim` reduces nothing.
fn truth(input: &Tensor, dim: Option<&[i64]>, keepdim: bool, end: End) -> Result<Tensor> {
    let mut rows = Rows::along(input, dim, keepdim)?;
    if dim.is_some_and(<[i64]>::is_empty) {
        rows.axes = Axes::ALL.complement();
    }
    let is_true = formulas!(DType::U32, |x: bool| [x]);
    let recipe = Recipe { sources: &[], terms: is_true, fold: Fold::Extreme(end), results: is_true };
    rows.reduce(recipe, [if input.dtype() == DType::U8 { DType::U8 } else { DType::Bool }]).map(|[out]| out)
}

ops! {
    /// The greatest element, or NaN if there is one.
    "aten.max.default" =>
    fn max(input: &Tensor) -> Tensor {
        extreme(Rows::whole(input), End::Greatest)
    }

    /// The least element, or NaN if there is one.
    "aten.min.default" =>
    fn min(input: &Tensor) -> Tensor {
        extreme(Rows::whole(input), End::Least)
    }

    /// The greatest along an axis, and its first index.
    "aten.max.dim" =>
    fn max_dim(input: &Tensor, dim: i64, keepdim: bool = false) -> (Tensor, Tensor) {
        values_and_indices(input, dim, keepdim, End::Greatest)
    }

    /// The least along an axis, and its first index.
    "aten.min.dim" =>
    fn min_dim(input: &Tensor, dim: i64, keepdim: bool = false) -> (Tensor, Tensor) {
        values_and_indices(input, dim, keepdim, End::Least)
    }

    /// The greatest over the axes in `dim`, or over all if there are none.
    "aten.amax.default" =>
    fn amax(input: &Tensor, dim: &[i64] = &[], keepdim: bool = false) -> Tensor {
        extreme(Rows::along(input, Some(dim), keepdim)?, End::Greatest)
    }

    /// The least over the axes in `dim`, or over all if there are none.
    "aten.amin.default" =>
    fn amin(input: &Tensor, dim: &[i64] = &[], keepdim: bool = false) -> Tensor {
        extreme(Rows::along(input, Some(dim), keepdim)?, End::Least)
    }

    /// The first index of the greatest along an axis, or in the flattened tensor.
    "aten.argmax.default" =>
    fn argmax(input: &Tensor, dim: Option<i64> = None, keepdim: bool = false) -> Tensor {
        indices(input, dim, keepdim, End::Greatest)
    }

    /// The first index of the least along an axis, or in the flattened tensor.
    "aten.argmin.default" =>
    fn argmin(input: &Tensor, dim: Option<i64> = None, keepdim: bool = false) -> Tensor {
        indices(input, dim, keepdim, End::Least)
    }

    /// Whether any element is not zero.
    "aten.any.default" =>
    fn any(input: &Tensor) -> Tensor {
        truth(input, None, false, End::Greatest)
    }

    /// Whether any element along an axis is not zero.
    "aten.any.dim" =>
    fn any_dim(input: &Tensor, dim: i64, keepdim: bool = false) -> Tensor {
        truth(input, Some(&[dim]), keepdim, End::Greatest)
    }

    /// Whether any element over the axes in `dim` is not zero.
    "aten.any.dims" =>
    fn any_dims(input: &Tensor, dim: Option<&[i64]> = None, keepdim: bool = false) -> Tensor {
        truth(input, dim, keepdim, End::Greatest)
    }

    /// Whether no element is zero.
    "aten.all.default" =>
    fn all(input: &Tensor) -> Tensor {
        truth(input, None, false, End::Least)
    }

    /// Whether no element along an axis is zero.
    "aten.all.dim" =>
    fn all_dim(input: &Tensor, dim: i64, keepdim: bool = false) -> Tensor {
        truth(input, Some(&[dim]), keepdim, End::Least)
    }

    /// Whether no element over the axes in `dim` is zero.
    "aten.all.dims" =>
    fn all_dims(input: &Tensor, dim: Option<&[i64]> = None, keepdim: bool = false) -> Tensor {
        truth(input, dim, keepdim, End::Least)
    }
}
