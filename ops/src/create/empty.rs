//! Tensors with unspecified values.

use super::strided;
use crate::{
    Layout, MemoryFormat,
    promotion::default_float,
    shape::{self, Dims, channels_last},
};
use tilewright_runtime::{DType, Device, Error, Result, Tensor};

/// One that is too large is left for the device to refuse, since that is running out of memory.
fn unsigned(name: &str, numbers: &[i64]) -> Result<Dims> {
    let numbers = numbers.iter().map(|&number| usize::try_from(number).map_err(|_| number));
    numbers.collect::<Result<_, _>>().map_err(|number| Error::invalid(name, format!("has {number}, which is negative")))
}

ops! {
    /// A tensor with unspecified values.
    "aten.empty.memory_format" =>
    fn empty(
        size: &[i64],
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
        memory_format: Option<MemoryFormat> = None,
    ) -> Tensor {
        let (sizes, dtype) = (unsigned("size", size)?, strided(layout, dtype.unwrap_or(default_float()))?);
        match (memory_format, sizes.len()) {
            (None | Some(MemoryFormat::Contiguous), _) => Tensor::empty(device, &sizes, dtype),
            (Some(MemoryFormat::ChannelsLast), rank @ 4) | (Some(MemoryFormat::ChannelsLast3d), rank @ 5) => {
                shape::empty_in_order(device, &sizes, &channels_last(rank), dtype)
            }
            (Some(format), rank) => {
                Err(Error::invalid("memory_format", format!("{format:?} is no layout of rank {rank}")))
            }
        }
    }

    /// A tensor with these strides and unspecified values.
    "aten.empty_strided.default" =>
    fn empty_strided(
        size: &[i64],
        stride: &[i64],
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        if size.len() != stride.len() {
            return Err(Error::invalid("stride", format!("has {} values, but `size` has {}", stride.len(), size.len())));
        }
        let dtype = strided(layout, dtype.unwrap_or(default_float()))?;
        Tensor::empty_strided(device, &unsigned("size", size)?, &unsigned("stride", stride)?, dtype)
    }

    /// A tensor with the sizes of `input`, and unspecified values.
    #[effects(Composite)]
    "aten.empty_like.default" =>
    fn empty_like(
        input: &Tensor,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        memory_format: Option<MemoryFormat> = None,
    ) -> Tensor {
        shape::empty_like(input, strided(layout, dtype.unwrap_or(input.dtype()))?, memory_format)
    }
}
