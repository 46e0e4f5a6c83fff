//! Functions of each element, and reductions.

use super::{converted, factories::positions, shapes::chunk_with, widened};
use crate::{
    engines::{formula::Formula, map::map},
    shape::{Dims, count},
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// A real function, which makes floats of integers.
fn real_function(input: &Tensor, formula: fn(DType) -> Formula) -> Result<Tensor> {
    if input.dtype().is_complex() {
        return Err(Error::unsupported("input", "is complex"));
    }
    let dtype = if input.dtype().is_float() { input.dtype() } else { DType::F32 };
    map(formula(dtype.wide()), &[("input", input.into())], dtype)
}

/// Zeros each element of `input` with probability `p`, by a mask of these sizes.
fn dropped(input: &Tensor, p: f64, sizes: &[usize]) -> Result<Tensor> {
    let is_kept = crate::bernoulli_with_(&Tensor::empty(input.device(), sizes, DType::Bool)?, 1.0 - p, None)?;
    crate::mul(&crate::mul(input, &is_kept)?, if p < 1.0 { 1.0 / (1.0 - p) } else { 0.0 })
}

fn correction(unbiased: bool) -> Option<f64> {
    Some(unbiased.into())
}

ops! {
    /// `_softmax`, after a conversion.
    "aten.softmax.int" =>
    fn softmax(input: &Tensor, dim: i64, dtype: Option<DType> = None) -> Tensor {
        crate::softmax(&converted(input, dtype)?, dim)
    }

    /// `_log_softmax`, after a conversion.
    "aten.log_softmax.int" =>
    fn log_softmax(input: &Tensor, dim: i64, dtype: Option<DType> = None) -> Tensor {
        crate::log_softmax(&converted(input, dtype)?, dim)
    }

    /// `pow` with the exponent 2.
    "aten.square.default" =>
    fn square(input: &Tensor) -> Tensor {
        crate::pow(input, 2)
    }

    /// In training, zeros each element with probability `p`, and scales the rest up.
    "aten.dropout.default" =>
    fn dropout(input: &Tensor, p: f64, train: bool) -> Tensor {
        if train && p != 0.0 { dropped(input, p, input.sizes()) } else { Ok(input.clone()) }
    }

    /// `dropout` in place.
    "aten.dropout_.default" =>
    fn dropout_(input: &Tensor, p: f64, train: bool) -> Tensor {
        if train && p != 0.0 { crate::copy_(input, &dropout(input, p, train)?) } else { Ok(input.clone()) }
    }

    /// `dropout` of whole channels.
    "aten.feature_dropout.default" =>
    fn feature_dropout(input: &Tensor, p: f64, train: bool) -> Tensor {
        let sizes: Dims = (0..input.rank()).map(|axis| if axis < 2 { input.size(axis) } else { 1 }).collect();
        if train && p != 0.0 { dropped(input, p, &sizes) } else { Ok(input.clone()) }
    }

    /// `hardtanh` from 0 to 6.
    "aten.relu6.default" =>
    fn relu6(input: &Tensor) -> Tensor {
        crate::hardtanh_with(input, 0, 6)
    }

    /// `relu6` in place.
    "aten.relu6_.default" =>
    fn relu6_(input: &Tensor) -> Tensor {
        crate::hardtanh_with_(input, 0, 6)
    }

    /// `elu` with the constants that keep mean 0 and variance 1.
    "aten.selu.default" =>
    fn selu(input: &Tensor) -> Tensor {
        crate::elu_with(input, 1.673_263_242_354_377_2, 1.050_700_987_355_480_5, 1)
    }

    /// `elu` with a continuous slope.
    "aten.celu.default" =>
    fn celu(input: &Tensor, alpha: f64 = 1.0) -> Tensor {
        crate::elu_with(input, alpha, 1, alpha.recip())
    }

    /// `leaky_relu` with a slope for each channel.
    "aten.prelu.default" =>
    fn prelu(input: &Tensor, weight: &Tensor) -> Tensor {
        let sizes: Dims = (0..input.rank()).map(|axis| if axis == 1 { weight.len() } else { 1 }).collect();
        crate::where_else(&crate::gt(input, 0)?, input, &crate::mul(input, &weight.view(&sizes)?)?)
    }

    /// The first half of an axis, times the sigmoid of the second.
    "aten.glu.default" =>
    fn glu(input: &Tensor, dim: i64 = -1) -> Tensor {
        match &chunk_with(input, 2, dim)?[..] {
            [values, gates] if values.sizes() == gates.sizes() => {
                converted(&crate::mul(values, &crate::sigmoid(&widened(gates)?)?)?, input.dtype())
            }
            _ => Err(Error::invalid("dim", "names an axis of odd size")),
        }
    }

    /// The logarithm of the sigmoid.
    "aten.log_sigmoid.default" =>
    fn log_sigmoid(input: &Tensor) -> Tensor {
        real_function(input, |wide| formula!(wide, |x| x.minimum(Dyn::zero()) - (-x.abs()).exp().ln_1p()))
    }

    /// The hyperbolic sine.
    "aten.sinh.default" =>
    fn sinh(input: &Tensor) -> Tensor {
        // By halves, so that no part overflows before the result does.
        real_function(input, |wide| formula!(wide, |x| {
            let half = x * 0.5;
            (half.exp_m1() - (-half).exp_m1()) * (0.5 * half.exp() + 0.5 * (-half).exp())
        }))
    }

    /// The hyperbolic cosine.
    "aten.cosh.default" =>
    fn cosh(input: &Tensor) -> Tensor {
        real_function(input, |wide| formula!(wide, |x| 0.5 * (x.abs() * 0.5).exp() * (x.abs() * 0.5).exp() + 0.5 * (-x.abs()).exp()))
    }

    /// The inverse of the sine.
    "aten.asin.default" =>
    fn asin(input: &Tensor) -> Tensor {
        real_function(input, |wide| formula!(wide, |x| x.atan2(((1.0 - x) * (1.0 + x)).sqrt())))
    }

    /// The inverse of the cosine.
    "aten.acos.default" =>
    fn acos(input: &Tensor) -> Tensor {
        real_function(input, |wide| formula!(wide, |x| ((1.0 - x) * (1.0 + x)).sqrt().atan2(x)))
    }

    /// `round` to so many decimal places.
    "aten.round.decimals" =>
    fn round_to(input: &Tensor, decimals: i64) -> Tensor {
        let scale = 10_f64.powf(decimals as f64);
        converted(&crate::div(&crate::round(&crate::mul(&widened(input)?, scale)?)?, scale)?, input.dtype())
    }

    /// Along a new last axis, 1 at each index and 0 elsewhere. Without `num_classes` it waits for the greatest index.
    "aten.one_hot.default" =>
    fn one_hot(input: &Tensor, num_classes: i64 = -1) -> Tensor {
        let classes = if num_classes == -1 { crate::max(input)?.to_vec::<i64>()?[0].saturating_add(1) } else { num_classes };
        let classes = positions(input.device(), count("num_classes", classes, 1)?)?;
        // The look-up reports an index that is out of range.
        converted(&crate::eq(&crate::embedding(&classes.unsqueeze(1)?, input)?, &classes)?, DType::I64)
    }

    /// `log(sum(exp(input)))`, with no overflow on the way.
    "aten.logsumexp.default" =>
    fn logsumexp(input: &Tensor, dim: &[i64], keepdim: bool = false) -> Tensor {
        let dtype = if input.dtype().is_float() { input.dtype() } else { DType::F32 };
        let input = converted(input, dtype.wide())?;
        let peak = crate::nan_to_num_with(&crate::amax_with(&input, dim, true)?, None, Some(0.0), Some(0.0))?;
        let sum = crate::sum_dim_with(&crate::exp(&crate::sub(&input, &peak)?)?, Some(dim), keepdim, None)?;
        converted(&crate::add(&crate::log(&sum)?, &peak.view(sum.sizes())?)?, dtype)
    }

    /// The second result of `sort`.
    "aten.argsort.default" =>
    fn argsort(input: &Tensor, dim: i64 = -1, descending: bool = false) -> Tensor {
        Ok(crate::sort_with(input, dim, descending)?.1)
    }

    /// `argsort`, which is always stable.
    "aten.argsort.stable" =>
    fn argsort_stable(input: &Tensor, _stable: bool, dim: i64, descending: bool) -> Tensor {
        argsort_with(input, dim, descending)
    }

    /// `var` of all the elements.
    "aten.var.default" =>
    fn var(input: &Tensor, unbiased: bool) -> Tensor {
        crate::var_with(input, None, correction(unbiased), false)
    }

    /// `std` of all the elements.
    "aten.std.default" =>
    fn std(input: &Tensor, unbiased: bool) -> Tensor {
        crate::std_with(input, None, correction(unbiased), false)
    }

    /// `var_mean` of all the elements.
    "aten.var_mean.default" =>
    fn var_mean(input: &Tensor, unbiased: bool) -> (Tensor, Tensor) {
        crate::var_mean_with(input, None, correction(unbiased), false)
    }

    /// `std_mean` of all the elements.
    "aten.std_mean.default" =>
    fn std_mean(input: &Tensor, unbiased: bool) -> (Tensor, Tensor) {
        crate::std_mean_with(input, None, correction(unbiased), false)
    }
}
