//! Numbers that count up.

use super::strided;
use crate::{
    Layout,
    copy::{converted, element},
    engines::{
        formula::Formula,
        split::{Cut, in_parts},
    },
    promotion::{default_dtype, default_float},
    shape::{self, count},
};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tilewright_runtime::{Error, Literal, Result, prelude::*};

static COUNTS_FRACTIONS: AtomicBool = AtomicBool::new(false);

/// From now on the fractions of its bounds count towards the length of a range of `i64`, as in newer PyTorch.
#[doc(hidden)]
pub fn count_fractions_in_ranges() {
    COUNTS_FRACTIONS.store(true, Relaxed);
}

pub(crate) fn ranges_count_fractions() -> bool {
    COUNTS_FRACTIONS.load(Relaxed)
}

#[kernel]
fn tabulate(out: &mut View<Any>, first: usize, numbers: &[Any], #[comptime] formula: Formula) {
    if global_id() < out.len() {
        let position = (first + global_id()) as u32 as Any;
        let value = comptime! { formula.evaluate([position].iter().chain(numbers).copied().collect()) };
        out.store(global_id(), Vector::from([value]));
    }
}

/// A vector whose elements are a formula of their position and of these numbers.
fn tabulated(
    device: &Device,
    len: usize,
    dtype: DType,
    formula: Formula,
    numbers: &[(Literal, DType)],
) -> Result<Tensor> {
    let out = Tensor::empty(device, &[len], dtype)?;
    if len > 0 {
        in_parts(&[len], &[Cut::broadcast(&out, 1).written()], &|part| {
            tabulate::launch(Grid::covering(part.extents[0]), &part.tensors[0], part.starts[0], numbers, formula)
        })?;
    }
    Ok(out)
}

/// `start + i * step` for each of `len` positions. For integers, the two are first rounded towards zero.
fn ramp(device: &Device, len: usize, [start, step]: [Literal; 2], dtype: DType) -> Result<Tensor> {
    let compute = if dtype.is_float() { dtype.wide() } else { DType::I64 };
    let formula = formula!(compute, |position, start, step| start + position * step);
    tabulated(device, len, dtype, formula, &[(start, compute), (step, compute)])
}

/// The integers from 0 up to `len`.
pub(crate) fn positions(device: &Device, len: usize) -> Result<Tensor> {
    positions_as(device, len, DType::I64)
}

pub(crate) fn positions_as(device: &Device, len: usize, dtype: DType) -> Result<Tensor> {
    ramp(device, len, [0.into(), 1.into()], dtype)
}

/// How many steps start before `end`, if they lead there.
fn step_count([start, end, step]: [Literal; 3], are_whole: bool) -> Option<f64> {
    if !are_whole {
        let steps = (end.to_f64() - start.to_f64()) / step.to_f64();
        return (steps.is_finite() && steps >= 0.0).then(|| steps.ceil());
    }
    let [start, end, step] = [start, end, step].map(|number| i128::from(number.to_i64()));
    let leads = step != 0 && (end - start).signum() * step.signum() >= 0;
    leads.then(|| (end - start).unsigned_abs().div_ceil(step.unsigned_abs()) as f64)
}

ops! {
    /// The numbers from `start` up to `end`, `step` apart. For `i64`, the fractions of all three are dropped first.
    /// Where `tilewright.torch` finds that its PyTorch takes the length from the numbers as they are, so does this.
    "aten.arange.start_step" =>
    fn arange_by(
        start: Literal,
        end: Literal,
        step: Literal = 1,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        let numbers = [start, end, step];
        for (name, number) in ["start", "end", "step"].into_iter().zip(numbers) {
            if number.imaginary() != 0.0 || !number.to_f64().is_finite() {
                return Err(Error::invalid(name, "must be a finite real number"));
            }
        }
        let are_whole = numbers.iter().all(|number| matches!(number, Literal::Int(_) | Literal::Bool(_)));
        let dtype = strided(layout, dtype.unwrap_or(if are_whole { DType::I64 } else { default_float() }))?;
        if dtype == DType::Bool || dtype.is_complex() {
            return Err(Error::invalid("dtype", format!("is {dtype}, which cannot count")));
        }
        let has_fractions = ranges_count_fractions() && numbers.iter().any(|number| number.to_f64().fract() != 0.0);
        let Some(len) = step_count(numbers, are_whole || dtype == DType::I64 && !has_fractions) else {
            let [start, end, step] = numbers.map(Literal::to_f64);
            return Err(Error::invalid("end", format!("steps of {step} do not lead from {start} to {end}")));
        };
        if len > shape::MAX_EXTENT as f64 {
            return Err(Error::invalid("end", format!("is {len} steps away, past the limit of {}", shape::MAX_EXTENT)));
        }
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

    /// `steps` numbers from `start` to `end`. For integers, the fractions of the two are dropped first.
    "aten.linspace.default" =>
    fn linspace(
        start: Literal,
        end: Literal,
        steps: i64,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        let complex = [start, end].into_iter().map(default_dtype).find(|dtype| dtype.is_complex());
        let (len, dtype) = (count("steps", steps, 0)?, strided(layout, dtype.or(complex).unwrap_or(default_float()))?);
        if dtype == DType::Bool && len > 1 || complex.is_some() && !dtype.is_complex() {
            return Err(Error::invalid("dtype", format!("is {dtype}, which cannot hold the numbers")));
        }
        let is_inexact = dtype.is_float() || dtype.is_complex();
        let rounded =
            |name, end: Literal| element(name, end, dtype).map(|_| if is_inexact { end } else { end.to_i64().into() });
        let (start, end, gaps) = (rounded("start", start)?, rounded("end", end)?, (len.max(2) - 1) as f64);
        let step =
            Literal::Complex((end.to_f64() - start.to_f64()) / gaps, (end.imaginary() - start.imaginary()) / gaps);
        // Each half counts from its own end, so both ends are exact.
        let compute = if is_inexact { dtype.wide() } else { DType::F32 };
        let formula = formula!(compute, |position: u32, len: u32, start, end, step| {
            let from_end = end - (len - 1 - position) as Dyn * step;
            select((position < len / 2) | (len == 1), start + position as Dyn * step, from_end)
        });
        let numbers = [((len as i64).into(), DType::U32), (start, compute), (end, compute), (step, compute)];
        tabulated(device, len, dtype, formula, &numbers)
    }

    /// An `n` by `m` matrix with ones on its diagonal.
    #[effects(Composite)]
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
        converted(&crate::eq(&rows.unsqueeze(1)?, &columns)?, strided(layout, dtype.unwrap_or(default_float()))?)
    }

    /// The identity matrix.
    #[effects(Composite)]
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
