//! Tensors of one value.

use super::{conversion, copy_into};
use crate::{
    engines::map::{Source, note_overwrite, run},
    shape::Dims,
};
use tilewright_runtime::{DType, Device, Error, Literal, Result, Tensor, bf16, f16};

/// `value` as an element of `dtype`. As in PyTorch, it is an error if it is out of range.
pub(crate) fn element(argument: &str, value: Literal, dtype: DType) -> Result<Literal> {
    let within = |most: f64| [value.to_f64(), value.imaginary()].iter().all(|x| !x.is_finite() || x.abs() <= most);
    let between = |least: f64, most: f64| (least..=most).contains(&value.to_f64());
    let fits = match dtype.real() {
        DType::Bool => true,
        _ if value.imaginary() != 0.0 && !dtype.is_complex() => false,
        // A negative integer wraps.
        DType::U8 => between(if let Literal::Int(_) = value { -255.0 } else { 0.0 }, 255.0),
        DType::U32 => between(0.0, u32::MAX.into()),
        DType::U64 => between(0.0, u64::MAX as f64),
        DType::I32 => between(i32::MIN.into(), i32::MAX.into()),
        DType::I64 => between(i64::MIN as f64, i64::MAX as f64),
        DType::F16 => within(f16::MAX.into()),
        DType::Bf16 => within(bf16::MAX.into()),
        DType::F32 => within(f32::MAX.into()),
        _ => true,
    };
    if fits { Ok(value) } else { Err(Error::invalid(argument, format!("is out of the range of {dtype}"))) }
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
fn for_each_part(tensor: &Tensor, write: &dyn Fn(&Tensor) -> Result<()>) -> Result<()> {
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

ops! {
    /// Sets every element to `value`.
    "aten.fill_.Scalar" =>
    fn fill_(input: &Tensor, value: Literal) -> Tensor {
        fill(input, element("value", value, input.dtype())?)?;
        Ok(input.clone())
    }

    /// Sets every element to `value`, which has rank 0.
    "aten.fill_.Tensor" =>
    fn fill_tensor_(input: &Tensor, value: &Tensor) -> Tensor {
        if value.rank() != 0 {
            return Err(Error::invalid("value", format!("has sizes {:?}, but must have rank 0", value.sizes())));
        }
        for_each_part(input, &|part| copy_into(part, value))?;
        Ok(input.clone())
    }

    /// Sets every element to zero.
    "aten.zero_.default" =>
    fn zero_(input: &Tensor) -> Tensor {
        fill(input, 0)?;
        Ok(input.clone())
    }
}
