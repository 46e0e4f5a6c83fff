//! Transforms of real signals, by way of the complex one.

use super::complex::{distinct_axes, fft_c2c};
use crate::{
    copy::converted,
    create::positions,
    elementwise::complex_dtype,
    engines::{
        copy::zeros,
        map::{map, map_into},
    },
    shape::{Dims, count},
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// The last of the axes `dim`, along which half of the frequencies are kept.
fn halved_axis(input: &Tensor, dim: &[i64]) -> Result<usize> {
    let last = distinct_axes(dim, input.rank())?.last().copied();
    last.filter(|&axis| axis < input.rank()).ok_or_else(|| Error::invalid("dim", "must name an axis"))
}

ops! {
    /// `fft_c2c` of a real tensor. With `onesided`, the last of the axes `dim` leaves out the frequencies that mirror
    /// others.
    "aten._fft_r2c.default" =>
    fn fft_r2c(input: &Tensor, dim: &[i64], normalization: i64, onesided: bool) -> Tensor {
        let axis = halved_axis(input, dim)?;
        let whole = fft_c2c(&converted(input, complex_dtype("input", input)?)?, dim, normalization, true)?;
        let len = input.size(axis);
        if onesided { crate::clone(&whole.narrow(axis, 0, len.min(len / 2 + 1))?) } else { Ok(whole) }
    }

    /// The inverse of a one-sided `fft_r2c`, whose last axis had `last_dim_size` points.
    "aten._fft_c2r.default" =>
    fn fft_c2r(input: &Tensor, dim: &[i64], normalization: i64, last_dim_size: i64) -> Tensor {
        let (axis, len, dtype) = (halved_axis(input, dim)?, count("last_dim_size", last_dim_size, 1)?, input.dtype());
        if !dtype.is_complex() {
            return Err(Error::invalid("input", format!("has dtype {dtype}, but must be complex")));
        }
        let (mut sizes, kept) = (Dims::from(input.sizes()), input.size(axis).min(len / 2 + 1));
        sizes[axis] = len;
        let along: Dims = (axis..input.rank()).map(|own| if own == axis { kept } else { 1 }).collect();
        let (half, frequencies) = (input.narrow(axis, 0, kept)?, positions(input.device(), kept)?.view(&along)?);
        // Each frequency that has a mirror image counts twice, and the real part of the sum is the same.
        let is_mirrored =
            crate::logical_and(&crate::gt(&frequencies, 0)?, &crate::lt(&frequencies, len.div_ceil(2) as i64)?)?;
        let doubled = formula!(DType::Complex64, |x, is_mirrored: bool| select(is_mirrored, x + x, x));
        let whole = zeros(input.device(), &sizes, DType::Complex64)?;
        map_into(doubled, &[("input", (&half).into()), ("dim", (&is_mirrored).into())], &whole.narrow(axis, 0, kept)?)?;
        let signal = fft_c2c(&whole, dim, normalization, false)?;
        map(formula!(DType::Complex64, |x| x.re()), &[("input", (&signal).into())], dtype.real())
    }
}
