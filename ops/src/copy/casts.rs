//! The same values in another dtype or layout. A graph runs on one device, whichever its text names.

use super::{contiguous_as, full};
use crate::{Layout, MemoryFormat, Operand, shape::signed};
use tilewright_runtime::{DType, Device, Result, Tensor};

/// The tensor itself if it has this dtype, or else a copy that has.
pub(crate) fn converted(input: &Tensor, dtype: impl Into<Option<DType>>) -> Result<Tensor> {
    match dtype.into().filter(|&dtype| dtype != input.dtype()) {
        None => Ok(input.clone()),
        dtype => crate::to_copy_with(input, dtype, None, false, None),
    }
}

/// For work of several steps, which PyTorch rounds once.
pub(crate) fn widened(input: &Tensor) -> Result<Tensor> {
    converted(input, input.dtype().wide())
}

ops! {
    #![effects(Composite)]

    /// `input` in the dtype of `other`.
    "aten.type_as.default" =>
    fn type_as(input: &Tensor, other: &Tensor) -> Tensor {
        converted(input, Some(other.dtype()))
    }

    /// `_to_copy`, unless nothing would change.
    "aten.to.dtype" =>
    fn to(
        input: &Tensor,
        dtype: DType,
        _non_blocking: bool = false,
        copy: bool = false,
        memory_format: Option<MemoryFormat> = None,
    ) -> Tensor {
        match (copy, memory_format) {
            (false, None | Some(MemoryFormat::Preserve)) => converted(input, Some(dtype)),
            _ => crate::to_copy_with(input, Some(dtype), None, false, memory_format),
        }
    }

    /// `to`, which is also how a trace makes a tensor of a number.
    "aten.to.device" =>
    fn to_device(
        input: Operand<'_>,
        device: &Device,
        dtype: DType,
        non_blocking: bool = false,
        copy: bool = false,
        memory_format: Option<MemoryFormat> = None,
    ) -> Tensor {
        match input {
            Operand::Tensor(input) => to_with(input, dtype, non_blocking, copy, memory_format),
            Operand::Number(number) => full(device, &[], dtype, number),
        }
    }

    /// `to`, with the options of a new tensor.
    "aten.to.dtype_layout" =>
    fn to_options(
        input: &Tensor,
        dtype: Option<DType>,
        _layout: Option<Layout>,
        _device: &Device,
        _pin_memory: Option<bool>,
        non_blocking: bool = false,
        copy: bool = false,
        memory_format: Option<MemoryFormat> = None,
    ) -> Tensor {
        to_with(input, dtype.unwrap_or(input.dtype()), non_blocking, copy, memory_format)
    }

    /// `input` in this order in memory.
    "aten.contiguous.default" =>
    fn contiguous(input: &Tensor, memory_format: MemoryFormat = MemoryFormat::Contiguous) -> Tensor {
        match memory_format {
            MemoryFormat::Contiguous => contiguous_as(input, input.dtype()),
            format => crate::clone_with(input, Some(format)),
        }
    }

    /// `input` with these strides, copied if it has others.
    "prim.with_strides.default" =>
    fn with_strides(input: &Tensor, stride: &[i64]) -> Tensor {
        let (sizes, strides) = crate::view::layout(&signed(input.sizes()), stride)?;
        if (0..input.rank()).all(|axis| sizes[axis] == 1 || input.stride(axis) == strides[axis]) {
            return input.as_strided(&sizes, &strides, input.offset());
        }
        crate::copy_(&Tensor::empty_strided(input.device(), &sizes, &strides, input.dtype())?, input)
    }
}
