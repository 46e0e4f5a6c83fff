//! Transforms of complex signals.

use super::{chirp, stockham};
use crate::{
    copy::{contiguous_as, copy_into},
    shape::{Dims, axis},
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// Transforms the middle axis of three into a new tensor, and scales the result.
pub(super) fn transform(input: &Tensor, forward: bool, scale: f64, dtype: DType) -> Result<Tensor> {
    match stockham::radices(input.size(1)) {
        Some(radices) => stockham::transform(input, &radices, forward, scale, dtype),
        None => chirp::transform(input, forward, scale, dtype),
    }
}

pub(super) fn distinct_axes(dim: &[i64], rank: usize) -> Result<Dims> {
    let axes = dim.iter().map(|&dim| axis("dim", dim, rank)).collect::<Result<Dims>>()?;
    match (1..axes.len()).find(|&position| axes[..position].contains(&axes[position])) {
        Some(position) => Err(Error::invalid("dim", format!("names axis {} twice", axes[position]))),
        None => Ok(axes),
    }
}

ops! {
    /// The discrete Fourier transform of a complex tensor along the axes `dim`, or its inverse.
    ///
    /// `normalization` is 0 (none), 1 (by the root of the number of points) or 2 (by that number). The work is done in
    /// complex64.
    "aten._fft_c2c.default" =>
    fn fft_c2c(input: &Tensor, dim: &[i64], normalization: i64, forward: bool) -> Tensor {
        let (sizes, dtype) = (input.sizes(), input.dtype());
        if !dtype.is_complex() {
            return Err(Error::invalid("input", format!("has dtype {dtype}, but must be complex")));
        }
        if !(0..=2).contains(&normalization) {
            return Err(Error::invalid("normalization", format!("is {normalization}, but must be 0, 1 or 2")));
        }
        let mut axes = distinct_axes(dim, input.rank())?;
        axes.retain(|axis| sizes.get(*axis).is_some_and(|&len| len > 1));
        if axes.is_empty() || input.is_empty() {
            let out = Tensor::empty(input.device(), sizes, dtype)?;
            return copy_into(&out, input).map(|()| out);
        }
        let mut signal = contiguous_as(input, dtype)?;
        for (position, &axis) in axes.iter().enumerate() {
            let (outer, len) = (sizes[..axis].iter().product(), sizes[axis]);
            let scale = (len as f64).powf(normalization as f64 * -0.5);
            let result = if position + 1 == axes.len() { dtype } else { DType::Complex64 };
            signal = transform(&signal.view(&[outer, len, input.len() / outer / len])?, forward, scale, result)?;
        }
        signal.view(sizes)
    }
}
