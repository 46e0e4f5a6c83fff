//! New tensors.

use super::converted;
use crate::{
    Layout, MemoryFormat,
    promotion::default_dtype,
    shape::{self, count, counts},
};
use tilewright_runtime::{Error, Literal, Result, prelude::*};

#[kernel]
fn count_up(out: &mut View<i64>) {
    if global_id() < out.len() {
        out[global_id()] = global_id() as i64;
    }
}

/// The integers from 0 up to `len`.
pub(super) fn positions(device: &Device, len: usize) -> Result<Tensor> {
    let out = Tensor::empty(device, &[len], DType::I64)?;
    count_up::launch(Grid::covering(len), &out).map(|()| out)
}

/// `start + i * step` for each of `len` positions.
fn ramp(device: &Device, len: usize, [start, step]: [Literal; 2], dtype: DType) -> Result<Tensor> {
    let positions = converted(&positions(device, len)?, (dtype == DType::F64).then_some(dtype))?;
    converted(&crate::add(&crate::mul(&positions, step)?, start)?, dtype)
}

/// Checks the layout.
fn strided(layout: Option<Layout>, dtype: DType) -> Result<DType> {
    match layout {
        None | Some(Layout::Strided) => Ok(dtype),
        Some(other) => Err(Error::unsupported("layout", format!("is {other:?}, but only strided tensors can be made"))),
    }
}

ops! {
    /// A tensor of one value.
    "aten.full.default" =>
    fn full(
        size: &[i64],
        fill_value: Literal,
        dtype: Option<DType>,
        layout: Option<Layout>,
        device: &Device,
        _pin_memory: Option<bool>,
    ) -> Tensor {
        let dtype = strided(layout, dtype.unwrap_or(default_dtype(fill_value)))?;
        crate::fill_(&Tensor::empty(device, &counts("size", size, 0)?, dtype)?, fill_value)
    }

    /// A tensor of zeros.
    "aten.zeros.default" | "aten.empty.memory_format" =>
    fn zeros(
        size: &[i64],
        dtype: Option<DType>,
        layout: Option<Layout>,
        device: &Device,
        _pin_memory: Option<bool>,
        _memory_format: Option<MemoryFormat> = None,
    ) -> Tensor {
        full(size, 0.0, dtype, layout, device, None)
    }

    /// A tensor of ones.
    "aten.ones.default" =>
    fn ones(
        size: &[i64],
        dtype: Option<DType>,
        layout: Option<Layout>,
        device: &Device,
        _pin_memory: Option<bool>,
    ) -> Tensor {
        full(size, 1.0, dtype, layout, device, None)
    }

    /// A tensor of one value, with the sizes of `input`.
    "aten.full_like.default" =>
    fn full_like(
        input: &Tensor,
        fill_value: Literal,
        dtype: Option<DType>,
        layout: Option<Layout>,
        _device: &Device,
        _pin_memory: Option<bool>,
        memory_format: Option<MemoryFormat>,
    ) -> Tensor {
        let dtype = strided(layout, dtype.unwrap_or(input.dtype()))?;
        crate::fill_(&shape::empty_like(input, dtype, memory_format)?, fill_value)
    }

    /// Zeros, with the sizes of `input`.
    "aten.zeros_like.default" | "aten.empty_like.default" =>
    fn zeros_like(
        input: &Tensor,
        dtype: Option<DType>,
        layout: Option<Layout>,
        _device: &Device,
        _pin_memory: Option<bool>,
        memory_format: Option<MemoryFormat>,
    ) -> Tensor {
        full_like(input, 0, dtype, layout, input.device(), None, memory_format)
    }

    /// Ones, with the sizes of `input`.
    "aten.ones_like.default" =>
    fn ones_like(
        input: &Tensor,
        dtype: Option<DType>,
        layout: Option<Layout>,
        _device: &Device,
        _pin_memory: Option<bool>,
        memory_format: Option<MemoryFormat>,
    ) -> Tensor {
        full_like(input, 1, dtype, layout, input.device(), None, memory_format)
    }

    /// The numbers from `start` up to `end`, `step` apart.
    "aten.arange.start_step" =>
    fn arange_by(
        start: Literal,
        end: Literal,
        step: Literal,
        dtype: Option<DType>,
        layout: Option<Layout>,
        device: &Device,
        _pin_memory: Option<bool>,
    ) -> Tensor {
        let len = ((end.to_f64() - start.to_f64()) / step.to_f64()).ceil();
        if !(0.0..=shape::MAX_EXTENT as f64).contains(&len) {
            return Err(Error::invalid("step", "does not lead from `start` to `end` within the elements of a tensor"));
        }
        let is_whole = [start, end, step].iter().all(|number| matches!(number, Literal::Int(_)));
        let dtype = strided(layout, dtype.unwrap_or(if is_whole { DType::I64 } else { DType::F32 }))?;
        ramp(device, len as usize, [start, step], dtype)
    }

    /// The numbers from `start` up to `end`.
    "aten.arange.start" =>
    fn arange_from(
        start: Literal,
        end: Literal,
        dtype: Option<DType>,
        layout: Option<Layout>,
        device: &Device,
        _pin_memory: Option<bool>,
    ) -> Tensor {
        arange_by(start, end, 1, dtype, layout, device, None)
    }

    /// The numbers from 0 up to `end`.
    "aten.arange.default" =>
    fn arange(
        end: Literal,
        dtype: Option<DType>,
        layout: Option<Layout>,
        device: &Device,
        _pin_memory: Option<bool>,
    ) -> Tensor {
        arange_by(0, end, 1, dtype, layout, device, None)
    }

    /// `steps` numbers from `start` to `end`.
    "aten.linspace.default" =>
    fn linspace(
        start: f64,
        end: f64,
        steps: i64,
        dtype: Option<DType>,
        layout: Option<Layout>,
        device: &Device,
        _pin_memory: Option<bool>,
    ) -> Tensor {
        let len = count("steps", steps, 0)?;
        let step = (end - start) / (len.max(2) - 1) as f64;
        ramp(device, len, [start.into(), step.into()], strided(layout, dtype.unwrap_or(DType::F32))?)
    }

    /// An `n` by `m` matrix with ones on its diagonal.
    "aten.eye.m" =>
    fn eye_of(
        n: i64,
        m: i64,
        dtype: Option<DType>,
        layout: Option<Layout>,
        device: &Device,
        _pin_memory: Option<bool>,
    ) -> Tensor {
        let (rows, columns) = (positions(device, count("n", n, 0)?)?, positions(device, count("m", m, 0)?)?);
        converted(&crate::eq(&rows.unsqueeze(1)?, &columns)?, strided(layout, dtype.unwrap_or(DType::F32))?)
    }

    /// The identity matrix.
    "aten.eye.default" =>
    fn eye(
        n: i64,
        dtype: Option<DType>,
        layout: Option<Layout>,
        device: &Device,
        _pin_memory: Option<bool>,
    ) -> Tensor {
        eye_of(n, n, dtype, layout, device, None)
    }

    /// A constant of the text, which is uploaded in each run.
    "prim.tensor.default" =>
    fn tensor(values: &[f64], size: &[i64], dtype: DType, device: &Device) -> Tensor {
        let sizes = counts("size", size, 0)?;
        let uploaded = match dtype {
            DType::F64 => Tensor::from_slice(device, values, &sizes),
            DType::I64 | DType::I32 => Tensor::from_slice(device, &Vec::from_iter(values.iter().map(|&x| x as i64)), &sizes),
            _ => Tensor::from_slice(device, &Vec::from_iter(values.iter().map(|&x| x as f32)), &sizes),
        };
        converted(&uploaded?, dtype)
    }
}
