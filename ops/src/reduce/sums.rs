//! Sums, means and products, whole or running.

use super::rows::{Recipe, Rows};
use crate::{
    engines::{
        map::Source,
        reduce::{Fold, unchanged},
        scan::scan,
    },
    shape, to_copy_with,
};
use std::borrow::Cow;
use tilewright_runtime::{DType, Error, Result, Tensor};

/// The dtype of a sum: unless one is asked for, integers are summed in 64 bits.
fn sum_dtype(input: &Tensor, dtype: Option<DType>) -> DType {
    dtype.unwrap_or(if input.dtype().is_float() || input.dtype().is_complex() { input.dtype() } else { DType::I64 })
}

/// What values of a dtype are folded in.
fn accumulator(dtype: DType) -> DType {
    match dtype {
        DType::Bool | DType::U8 | DType::I8 | DType::I16 => DType::I64,
        _ => dtype.wide(),
    }
}

/// PyTorch converts to the result's dtype first, which shows only where that is narrower than what is folded in.
fn rounded_to(input: &Tensor, dtype: DType) -> Result<Cow<'_, Tensor>> {
    if input.dtype() == dtype || accumulator(dtype) == dtype {
        return Ok(Cow::Borrowed(input));
    }
    to_copy_with(input, Some(dtype), None, false, None).map(Cow::Owned)
}

fn total(fold: Fold, input: &Tensor, dim: Option<&[i64]>, keepdim: bool, dtype: Option<DType>) -> Result<Tensor> {
    let dtype = sum_dtype(input, dtype);
    let (input, same) = (rounded_to(input, dtype)?, unchanged(accumulator(dtype)));
    let [out] = Rows::along(&input, dim, keepdim)?
        .reduce(Recipe { sources: &[], terms: same, fold, results: same }, [dtype])?;
    Ok(out)
}

fn running(fold: Fold, input: &Tensor, dim: i64, dtype: Option<DType>) -> Result<Tensor> {
    let (axis, dtype) = (shape::axis("dim", dim, input.rank())?, sum_dtype(input, dtype));
    let out = Tensor::empty(input.device(), input.sizes(), dtype)?;
    scan(fold, accumulator(dtype), &*rounded_to(input, dtype)?, axis, &out)?;
    Ok(out)
}

ops! {
    /// The sum of all the elements.
    "aten.sum.default" =>
    fn sum(input: &Tensor, dtype: Option<DType> = None) -> Tensor {
        total(Fold::Sums(1), input, None, false, dtype)
    }

    /// Sums over the axes in `dim`, or over all if there are none.
    "aten.sum.dim_IntList" | "aten.sum.SymInt" =>
    fn sum_dim(input: &Tensor, dim: Option<&[i64]>, keepdim: bool = false, dtype: Option<DType> = None) -> Tensor {
        total(Fold::Sums(1), input, dim, keepdim, dtype)
    }

    /// The product of all the elements.
    "aten.prod.default" =>
    fn prod(input: &Tensor, dtype: Option<DType> = None) -> Tensor {
        total(Fold::Product, input, None, false, dtype)
    }

    /// Products along an axis.
    "aten.prod.dim_int" =>
    fn prod_dim(input: &Tensor, dim: i64, keepdim: bool = false, dtype: Option<DType> = None) -> Tensor {
        total(Fold::Product, input, Some(&[dim]), keepdim, dtype)
    }

    /// The mean of all the elements.
    "aten.mean.default" =>
    fn mean(input: &Tensor, dtype: Option<DType> = None) -> Tensor {
        mean_dim_with(input, None, false, dtype)
    }

    /// Means over the axes in `dim`, or over all if there are none.
    "aten.mean.dim" =>
    fn mean_dim(input: &Tensor, dim: Option<&[i64]>, keepdim: bool = false, dtype: Option<DType> = None) -> Tensor {
        let (argument, dtype) = dtype.map_or(("input", input.dtype()), |dtype| ("dtype", dtype));
        if !dtype.is_float() && !dtype.is_complex() {
            return Err(Error::invalid(argument, format!("a mean needs a floating-point or complex dtype, not {dtype}")));
        }
        let (rows, compute) = (Rows::along(input, dim, keepdim)?, dtype.wide());
        let sources = &[Source::Number(rows.length().into(), compute)];
        let results = formulas!(compute, |sum, _x, count| [sum / count]);
        let recipe = Recipe { sources, terms: unchanged(compute), fold: Fold::Sums(1), results };
        rows.reduce(recipe, [dtype]).map(|[out]| out)
    }

    /// Running sums along an axis.
    "aten.cumsum.default" =>
    fn cumsum(input: &Tensor, dim: i64, dtype: Option<DType> = None) -> Tensor {
        running(Fold::Sums(1), input, dim, dtype)
    }

    /// Running products along an axis.
    "aten.cumprod.default" =>
    fn cumprod(input: &Tensor, dim: i64, dtype: Option<DType> = None) -> Tensor {
        running(Fold::Product, input, dim, dtype)
    }
}
