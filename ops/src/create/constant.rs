//! Tensors of one value.

use super::strided;
use crate::{
    Layout, MemoryFormat,
    copy::{converted, element},
    promotion::default_dtype,
    shape::{self, counts},
};
use tilewright_runtime::{DType, Device, Tensor};

ops! {
    /// A tensor of one value.
    "aten.full.default" =>
    fn full(
        size: &[i64],
        fill_value: Literal,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        let out = crate::empty_with(size, dtype.or(Some(default_dtype(fill_value))), layout, device, None, None)?;
        crate::fill_(&out, element("fill_value", fill_value, out.dtype())?)
    }

    /// A tensor of zeros.
    "aten.zeros.default" | "aten._efficientzerotensor.default" =>
    fn zeros(
        size: &[i64],
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        full_with(size, 0.0, dtype, layout, device, None)
    }

    /// A tensor of ones.
    "aten.ones.default" =>
    fn ones(
        size: &[i64],
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        full_with(size, 1.0, dtype, layout, device, None)
    }

    /// A tensor of one value, with the sizes of `input`.
    #[effects(Composite)]
    "aten.full_like.default" =>
    fn full_like(
        input: &Tensor,
        fill_value: Literal,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        memory_format: Option<MemoryFormat> = None,
    ) -> Tensor {
        let dtype = strided(layout, dtype.unwrap_or(input.dtype()))?;
        crate::fill_(&shape::empty_like(input, dtype, memory_format)?, fill_value)
    }

    /// Zeros, with the sizes of `input`.
    #[effects(Composite)]
    "aten.zeros_like.default" =>
    fn zeros_like(
        input: &Tensor,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        memory_format: Option<MemoryFormat> = None,
    ) -> Tensor {
        full_like_with(input, 0, dtype, layout, memory_format)
    }

    /// Ones, with the sizes of `input`.
    #[effects(Composite)]
    "aten.ones_like.default" =>
    fn ones_like(
        input: &Tensor,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        memory_format: Option<MemoryFormat> = None,
    ) -> Tensor {
        full_like_with(input, 1, dtype, layout, memory_format)
    }

    /// A constant of the text, which is uploaded in each run.
    #[effects(Composite)]
    "prim.tensor.default" =>
    fn constant(values: &[f64], size: &[i64], dtype: DType, device: &Device) -> Tensor {
        let sizes = counts("size", size, 0)?;
        let uploaded = match dtype {
            DType::F64 => Tensor::from_slice(device, values, &sizes),
            DType::I64 | DType::I32 => {
                Tensor::from_slice(device, &Vec::from_iter(values.iter().map(|&x| x as i64)), &sizes)
            }
            _ => Tensor::from_slice(device, &Vec::from_iter(values.iter().map(|&x| x as f32)), &sizes),
        };
        converted(&uploaded.map_err(|error| error.for_argument("size"))?, dtype)
    }
}
