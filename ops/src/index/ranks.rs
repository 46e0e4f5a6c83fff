//! The element that has a given rank in sorted order.

use crate::{
    add, checks::with_an_axis, div_rounded, gather, isnan, logical_not, lt, shape::axis, sort_with, sum_dim_with,
    to_copy, view::reshaped, where_else,
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// The lines of a tensor along one axis, in order, and where each element was.
struct Sorted {
    values: Tensor,
    positions: Tensor,
    along: usize,
    keeps_axis: bool,
}

impl Sorted {
    fn along(input: &Tensor, dim: i64, keepdim: bool) -> Result<Self> {
        let (along, lines) = (axis("dim", dim, input.rank())?, with_an_axis(input)?);
        if input.dtype() == DType::Bool {
            return Err(Error::invalid("input", "is bool: convert it to a number first"));
        }
        if lines.size(along) == 0 {
            return Err(Error::invalid("input", format!("has no elements along axis {along}")));
        }
        let (values, positions) = sort_with(&lines, along as i64, false)?;
        Ok(Self { values, positions, along, keeps_axis: keepdim && input.rank() > 0 })
    }

    fn len(&self) -> usize {
        self.values.size(self.along)
    }

    /// `take` gives one element of each line, in a new tensor.
    fn pick(&self, take: impl Fn(&Tensor) -> Result<Tensor>) -> Result<(Tensor, Tensor)> {
        let pick = |lines| if self.keeps_axis { take(lines) } else { take(lines)?.squeeze(self.along) };
        Ok((pick(&self.values)?, pick(&self.positions)?))
    }

    fn at(&self, rank: usize) -> Result<(Tensor, Tensor)> {
        self.pick(|lines| to_copy(&lines.narrow(self.along, rank, 1)?))
    }

    fn median(&self, skips_nan: bool) -> Result<(Tensor, Tensor)> {
        let (dim, len) = (self.along as i64, self.len() as i64);
        if !self.values.dtype().is_float() {
            return self.at((self.len() - 1) / 2);
        }
        // NaNs are sorted last, so this is also the rank of the first.
        let numbers = sum_dim_with(&logical_not(&isnan(&self.values)?)?, Some(&[dim]), true, None)?;
        let middle = div_rounded(&add(&numbers, -1)?, 2, Some("trunc"))?;
        let ranks = if skips_nan { middle } else { where_else(&lt(&numbers, len)?, &numbers, &middle)? };
        self.pick(|lines| gather(lines, dim, &ranks))
    }
}

fn median_of_all(input: &Tensor, skips_nan: bool) -> Result<Tensor> {
    if input.is_empty() && input.dtype().is_float() {
        return crate::copy::full(input.device(), &[], input.dtype(), f64::NAN);
    }
    Ok(Sorted::along(&reshaped(input, &[input.len()])?, 0, false)?.median(skips_nan)?.0)
}

ops! {
    /// The `k`th least element along `dim`, counted from 1, and its index. NaN is the greatest.
    "aten.kthvalue.default" =>
    fn kthvalue(input: &Tensor, k: i64, dim: i64 = -1, keepdim: bool = false) -> (Tensor, Tensor) {
        let sorted = Sorted::along(input, dim, keepdim)?;
        if !(1..=sorted.len() as i64).contains(&k) {
            return Err(Error::invalid("k", format!("is {k}, but must be from 1 to {}", sorted.len())));
        }
        sorted.at(k as usize - 1)
    }

    /// The middle element, or the lesser of two, or NaN if there is one.
    "aten.median.default" =>
    fn median(input: &Tensor) -> Tensor {
        median_of_all(input, false)
    }

    /// [`median`] along an axis, and its index.
    "aten.median.dim" =>
    fn median_dim(input: &Tensor, dim: i64, keepdim: bool = false) -> (Tensor, Tensor) {
        Sorted::along(input, dim, keepdim)?.median(false)
    }

    /// [`median`] of the elements that are not NaN.
    "aten.nanmedian.default" =>
    fn nanmedian(input: &Tensor) -> Tensor {
        median_of_all(input, true)
    }

    /// [`nanmedian`] along an axis, and its index.
    "aten.nanmedian.dim" =>
    fn nanmedian_dim(input: &Tensor, dim: i64, keepdim: bool = false) -> (Tensor, Tensor) {
        Sorted::along(input, dim, keepdim)?.median(true)
    }
}
