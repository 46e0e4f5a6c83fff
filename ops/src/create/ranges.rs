//! Numbers that count up.

use super::strided;
use crate::{
    Layout,
    copy::converted,
    shape::{self, count},
};
use tilewright_runtime::{Error, Literal, Result, prelude::*};

#[kernel]
fn count_up(out: &mut View<i64>) {
    if global_id() < out.len() {
        out[global_id()] = global_id() as i64;
    }
}

/// The integers from 0 up to `len`.
pub(crate) fn positions(device: &Device, len: usize) -> Result<Tensor> {
    let out = Tensor::empty(device, &[len], DType::I64)?;
    count_up::launch(Grid::covering(len), &out).map(|()| out)
}

/// `start + i * step` for each of `len` positions.
fn ramp(device: &Device, len: usize, [start, step]: [Literal; 2], dtype: DType) -> Result<Tensor> {
    let positions = converted(&positions(device, len)?, (dtype == DType::F64).then_some(dtype))?;
    converted(&crate::add(&crate::mul(&positions, step)?, start)?, dtype)
}

ops! {
    #![effects(Composite)]

    /// The numbers from `start` up to `end`, `step` apart.
    "aten.arange.start_step" =>
    fn arange_by(
        start: Literal,
        end: Literal,
        step: Literal,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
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
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        arange_by_with(start, end, 1, dtype, layout, device, None)
    }

    /// The numbers from 0 up to `end`.
    "aten.arange.default" =>
    fn arange(
        end: Literal,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        arange_by_with(0, end, 1, dtype, layout, device, None)
    }

    /// `steps` numbers from `start` to `end`.
    "aten.linspace.default" =>
    fn linspace(
        start: f64,
        end: f64,
        steps: i64,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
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
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        let (rows, columns) = (positions(device, count("n", n, 0)?)?, positions(device, count("m", m, 0)?)?);
        converted(&crate::eq(&rows.unsqueeze(1)?, &columns)?, strided(layout, dtype.unwrap_or(DType::F32))?)
    }

    /// The identity matrix.
    "aten.eye.default" =>
    fn eye(
        n: i64,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        eye_of_with(n, n, dtype, layout, device, None)
    }
}
