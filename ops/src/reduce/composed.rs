//! Reductions that are made of others.

use crate::{
    checks::broadcasts,
    copy::{converted, widened},
    promotion::floating,
};
use tilewright_runtime::{DType, Error, Tensor};

fn correction(unbiased: bool) -> Option<f64> {
    Some(unbiased.into())
}

ops! {
    #![effects(Composite)]

    /// `log(sum(exp(input)))`, with no overflow on the way.
    "aten.logsumexp.default" =>
    fn logsumexp(input: &Tensor, dim: &[i64], keepdim: bool = false) -> Tensor {
        let dtype = if input.dtype().is_float() { input.dtype() } else { DType::F32 };
        let input = converted(input, dtype.wide())?;
        let peak = crate::nan_to_num_with(&crate::amax_with(&input, dim, true)?, None, Some(0.0), Some(0.0))?;
        let sum = crate::sum_dim_with(&crate::exp(&crate::sub(&input, &peak)?)?, Some(dim), keepdim, None)?;
        converted(&crate::add(&crate::log(&sum)?, &peak.view(sum.sizes())?)?, dtype)
    }

    /// `var` of all the elements.
    "aten.var.default" =>
    fn var_of_all(input: &Tensor, unbiased: bool) -> Tensor {
        crate::var_with(input, None, correction(unbiased), false)
    }

    /// `std` of all the elements.
    "aten.std.default" =>
    fn std_of_all(input: &Tensor, unbiased: bool) -> Tensor {
        crate::std_with(input, None, correction(unbiased), false)
    }

    /// `var_mean` of all the elements.
    "aten.var_mean.default" =>
    fn var_mean_of_all(input: &Tensor, unbiased: bool) -> (Tensor, Tensor) {
        crate::var_mean_with(input, None, correction(unbiased), false)
    }

    /// `std_mean` of all the elements.
    "aten.std_mean.default" =>
    fn std_mean_of_all(input: &Tensor, unbiased: bool) -> (Tensor, Tensor) {
        crate::std_mean_with(input, None, correction(unbiased), false)
    }

    /// `linalg_vector_norm`. Of the norms of matrices, only Frobenius's is supported.
    "aten.linalg_norm.default" =>
    fn linalg_norm(
        input: &Tensor,
        ord: Option<f64> = None,
        dim: Option<&[i64]> = None,
        keepdim: bool = false,
        dtype: Option<DType> = None,
    ) -> Tensor {
        if ord.is_some() && dim.map_or(input.rank(), <[i64]>::len) != 1 {
            return Err(Error::unsupported("ord", "asks for a norm of matrices"));
        }
        crate::linalg_vector_norm_with(input, ord.unwrap_or(2.0), dim, keepdim, dtype)
    }

    /// The cosine of the angle between vectors along an axis.
    "aten.cosine_similarity.default" =>
    fn cosine_similarity(x1: &Tensor, x2: &Tensor, dim: i64 = 1, eps: f64 = 1e-8) -> Tensor {
        broadcasts("x2", x2, x1)?;
        crate::copy::element("eps", eps.into(), floating("x1", x1).or(floating("x2", x2))?.wide())?;
        let pair = crate::broadcast_tensors(&[widened(x1)?, widened(x2)?])?;
        let unit = |x| crate::div(x, &crate::clamp_min(&crate::norm_dim_with(x, None, &[dim], true)?, eps)?);
        let cosine = crate::sum_dim(&crate::mul(&unit(&pair[0])?, &unit(&pair[1])?)?, Some(&[dim]))?;
        converted(&cosine, crate::promotion::promote("x2", x1.dtype(), x2.dtype())?)
    }
}
