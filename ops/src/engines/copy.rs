//! The copies and fills that engines and operators are made with.

use super::{
    formula::Formula,
    map::{Source, map_into, note_overwrite, run},
};
use crate::shape::{Dims, empty_like};
use tilewright_runtime::{DType, Device, Literal, Result, Tensor};

/// PyTorch's conversion, in which a float that is out of range for a narrow integer wraps.
pub(crate) fn conversion(to: DType) -> Formula {
    formula!(to, |x: Any| {
        let wraps = comptime! { x.dtype().real().is_float() && Dyn::dtype().is_integer() && Dyn::dtype().size() < 4 };
        if wraps { x as i64 as Dyn } else { x as Dyn }
    })
}

/// Copies `source`, broadcast and converted, over `out`.
pub(crate) fn copy_into(out: &Tensor, source: &Tensor) -> Result<()> {
    map_into(conversion(out.dtype()), &[("src", source.into())], out)
}

/// The tensor itself if it is row-major and has this dtype, or else a copy that is and has.
pub(crate) fn contiguous_as(tensor: &Tensor, dtype: DType) -> Result<Tensor> {
    if tensor.is_contiguous() && tensor.dtype() == dtype {
        return Ok(tensor.clone());
    }
    let out = Tensor::empty(tensor.device(), tensor.sizes(), dtype)?;
    copy_into(&out, tensor).map(|()| out)
}

/// A copy with storage of its own, and the same order of axes in memory.
pub(crate) fn duplicate(tensor: &Tensor) -> Result<Tensor> {
    let out = empty_like(tensor, tensor.dtype(), None)?;
    copy_into(&out, tensor).map(|()| out)
}

/// Sets every element of `out`, which may have any strides, to `value` converted as by `as`.
pub(crate) fn fill(out: &Tensor, value: impl Into<Literal>) -> Result<()> {
    let sources = [Source::Number(value.into(), out.dtype())];
    for_each_part(out, &|part| {
        note_overwrite(part);
        run(conversion(out.dtype()), &sources, &[part])
    })
}

/// A new row-major tensor of one value.
pub(crate) fn full(device: &Device, sizes: &[usize], dtype: DType, value: impl Into<Literal>) -> Result<Tensor> {
    let out = Tensor::empty(device, sizes, dtype)?;
    fill(&out, value)?;
    Ok(out)
}

/// A new row-major tensor of zeros. Unlike `Tensor::zeros` this is a launch, so it does not end the queue's pass.
pub(crate) fn zeros(device: &Device, sizes: &[usize], dtype: DType) -> Result<Tensor> {
    full(device, sizes, dtype, 0)
}

/// Calls `write` with views that do not overlap themselves, and that together have the elements of `tensor`.
pub(crate) fn for_each_part(tensor: &Tensor, write: &dyn Fn(&Tensor) -> Result<()>) -> Result<()> {
    if !tensor.overlaps_itself() {
        return write(tensor);
    }
    let simpler = without_repeats(tensor)?;
    match (0..simpler.rank()).min_by_key(|&axis| simpler.size(axis)).filter(|_| simpler.overlaps_itself()) {
        Some(axis) => (0..simpler.size(axis)).try_for_each(|at| for_each_part(&simpler.select(axis, at)?, write)),
        None => write(&simpler),
    }
}

/// Drops broadcast axes, and joins each sliding window with the axis that it slides along.
fn without_repeats(tensor: &Tensor) -> Result<Tensor> {
    let mut axes: Dims = (0..tensor.rank()).filter(|&axis| tensor.stride(axis) > 0 && tensor.size(axis) > 1).collect();
    axes.sort_by_key(|&axis| tensor.stride(axis));
    let (mut sizes, mut strides) = (Dims::new(), Dims::new());
    for (size, stride) in axes.into_iter().map(|axis| (tensor.size(axis), tensor.stride(axis))) {
        match sizes.last_mut().zip(strides.last()) {
            Some((window, &step)) if stride.is_multiple_of(step) && stride / step <= *window => {
                *window += (size - 1) * (stride / step);
            }
            _ => {
                sizes.push(size);
                strides.push(stride);
            }
        }
    }
    tensor.as_strided(&sizes, &strides, tensor.offset())
}
