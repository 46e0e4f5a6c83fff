//! Views of some positions along one axis.

use crate::shape::{axis, counts};
use std::ops::Range;
use tilewright_runtime::{Error, Result, Tensor};

/// As [`axis`], but a tensor of rank 0 has none.
pub(crate) fn existing_axis(argument: &str, dim: i64, rank: usize) -> Result<usize> {
    if rank == 0 {
        return Err(Error::invalid(argument, format!("names axis {dim} of a tensor of rank 0")));
    }
    axis(argument, dim, rank)
}

/// The argument `index`, which counts from the end if it is negative.
pub(crate) fn position_in(size: usize, index: i64) -> Result<usize> {
    if !(-(size as i64)..size as i64).contains(&index) {
        return Err(Error::invalid("index", format!("{index} is out of range for an axis of size {size}")));
    }
    Ok(index.rem_euclid(size as i64) as usize)
}

/// The range and the step of Python's slice `start:end:step`, for a step that is positive.
pub(crate) fn range_in(size: usize, start: Option<i64>, end: Option<i64>, step: i64) -> Result<(Range<usize>, usize)> {
    if step < 1 {
        return Err(Error::invalid("step", format!("is {step}, but must be at least 1")));
    }
    let resolve = |at: i64| (if at < 0 { at + size as i64 } else { at }).clamp(0, size as i64) as usize;
    let start = start.map_or(0, resolve);
    Ok((start..end.map_or(size, resolve).max(start), step.min(size.max(1) as i64) as usize))
}

/// An empty or a broadcast tensor can have more parts than the host has room for.
const MAX_PARTS: usize = 1 << 24;

fn parts(count: usize, mut part: impl FnMut(usize) -> Result<Tensor>) -> Result<Vec<Tensor>> {
    if count > MAX_PARTS {
        return Err(Error::unsupported("input", format!("has {count} parts, which is past the limit of {MAX_PARTS}"))
            .past_a_limit());
    }
    let mut parts = Vec::with_capacity(count);
    for position in 0..count {
        parts.push(part(position)?);
    }
    Ok(parts)
}

ops! {
    /// The positions `start:end:step` of an axis, as in Python.
    "aten.slice.Tensor" =>
    fn slice(input: &Tensor, dim: i64 = 0, start: Option<i64> = None, end: Option<i64> = None, step: i64 = 1) -> Tensor {
        let axis = existing_axis("dim", dim, input.rank())?;
        let (range, step) = range_in(input.size(axis), start, end, step)?;
        input.slice(axis, range, step)
    }

    /// One position of an axis, without that axis.
    "aten.select.int" =>
    fn select(input: &Tensor, dim: i64, index: i64) -> Tensor {
        let axis = existing_axis("dim", dim, input.rank())?;
        input.select(axis, position_in(input.size(axis), index)?)
    }

    /// Each position of an axis, without that axis.
    "aten.unbind.int" =>
    fn unbind(input: &Tensor, dim: i64 = 0) -> Vec<Tensor> {
        let axis = existing_axis("dim", dim, input.rank())?;
        parts(input.size(axis), |position| input.select(axis, position))
    }

    /// Parts of `split_size` positions along an axis. The last may be shorter.
    "aten.split.Tensor" | "aten.unsafe_split.Tensor" =>
    fn split(input: &Tensor, split_size: i64, dim: i64 = 0) -> Vec<Tensor> {
        let axis = existing_axis("dim", dim, input.rank())?;
        let size = input.size(axis);
        if split_size < i64::from(size != 0) {
            return Err(Error::invalid("split_size", format!("{split_size} cannot split an axis of size {size}")));
        }
        let each = split_size.clamp(1, i32::MAX.into()) as usize;
        parts(size.div_ceil(each).max(1), |part| input.narrow(axis, part * each, each.min(size - part * each)))
    }

    /// Parts of these sizes along an axis, which they must add up to.
    "aten.split_with_sizes.default" =>
    fn split_with_sizes(input: &Tensor, split_sizes: &[i64], dim: i64 = 0) -> Vec<Tensor> {
        let axis = existing_axis("dim", dim, input.rank())?;
        let (sizes, size) = (counts("split_sizes", split_sizes, 0)?, input.size(axis));
        if sizes.iter().sum::<usize>() != size {
            return Err(Error::invalid("split_sizes", format!("{sizes:?} does not add up to the axis's size, {size}")));
        }
        let mut end = 0;
        parts(sizes.len(), |part| {
            end += sizes[part];
            input.narrow(axis, end - sizes[part], sizes[part])
        })
    }
}
