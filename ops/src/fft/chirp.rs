//! A transform of any length, as a convolution with a chirp.

use super::stockham::{scaled, twiddle};
use crate::engines::map::map;
use tilewright_runtime::{Result, prelude::*};

pub(super) fn transform(input: &Tensor, forward: bool, scale: f64, dtype: DType) -> Result<Tensor> {
    let (device, len) = (input.device(), input.size(1));
    let padded_len = (2 * len - 1).next_power_of_two();
    let padded = Tensor::empty(device, &[input.size(0), padded_len, input.size(2)], DType::Complex64)?;
    modulate::launch(Grid::covering(padded.len()), input, &padded, len, 1.0, forward)?;
    let filter = Tensor::empty(device, &[1, padded_len, 1], DType::Complex64)?;
    circular_chirp::launch(Grid::covering(padded_len), &filter, len, !forward)?;

    let signal = super::complex::transform(&padded, true, 1.0, DType::Complex64)?;
    let filter = super::complex::transform(&filter, true, (padded_len as f64).recip(), DType::Complex64)?;
    let operands = [("input", (&signal).into()), ("input", (&filter).into())];
    let product = map(formula!(DType::Complex64, |a, b| a * b), &operands, DType::Complex64)?;
    let convolved = super::complex::transform(&product, false, 1.0, DType::Complex64)?;

    let out = Tensor::empty(device, input.sizes(), dtype)?;
    modulate::launch(Grid::covering(out.len()), &convolved, &out, len, scale as f32, forward)?;
    Ok(out)
}

/// The phase is reduced in whole numbers, since the square of a position is too large for a float.
#[device]
fn chirp(position: usize, len: usize, forward: bool) -> Complex64 {
    twiddle((position as u64 * position as u64 % (2 * len) as u64) as usize, 2 * len, forward)
}

/// `input` times the chirp, cut or padded with zeros to the length of `out`.
#[kernel]
fn modulate(input: &View<Any, 3>, out: &mut View<Any, 3>, len: usize, scale: f32, #[comptime] forward: bool) {
    if global_id() < out.len() {
        let at = out.unravel(global_id());
        out[at] = scaled(input.get(at) as Complex64 * chirp(at[1], len, forward), scale) as Any;
    }
}

/// The chirp from `1 - len` to `len - 1`, with negative positions counted from the end.
#[kernel]
fn circular_chirp(out: &mut View<Complex64, 3>, len: usize, #[comptime] forward: bool) {
    let position = global_id();
    if position < out.len() {
        let distance = position.min(out.len() - position);
        out[[0, position, 0]] = select(distance < len, chirp(distance, len, forward), Complex64::zero());
    }
}
