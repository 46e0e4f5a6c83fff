//! Normalisation layers, and norms of vectors.

use super::{converted, volume, widened};
use tilewright_runtime::{DType, Error, Tensor};

ops! {
    /// The first result of `native_layer_norm`.
    "aten.layer_norm.default" =>
    fn layer_norm(
        input: &Tensor,
        normalized_shape: &[i64],
        weight: Option<&Tensor> = None,
        bias: Option<&Tensor> = None,
        eps: f64 = 1e-5,
        _cudnn_enable: bool = true,
    ) -> Tensor {
        Ok(crate::native_layer_norm(input, normalized_shape, weight, bias, eps)?.0)
    }

    /// The first result of `native_batch_norm`.
    "aten.batch_norm.default" =>
    fn batch_norm(
        input: &Tensor,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        running_mean: Option<&Tensor>,
        running_var: Option<&Tensor>,
        training: bool,
        momentum: f64,
        eps: f64,
        _cudnn_enabled: bool = true,
    ) -> Tensor {
        Ok(crate::native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)?.0)
    }

    /// The first result of `native_group_norm`.
    "aten.group_norm.default" =>
    fn group_norm(
        input: &Tensor,
        num_groups: i64,
        weight: Option<&Tensor> = None,
        bias: Option<&Tensor> = None,
        eps: f64 = 1e-5,
        _cudnn_enabled: bool = true,
    ) -> Tensor {
        let [samples, channels, positions @ ..] = input.sizes() else {
            return Err(Error::invalid("input", "must have 2 axes or more"));
        };
        let [samples, channels, positions] = [*samples, *channels, volume(positions)].map(|size| size as i64);
        Ok(crate::native_group_norm(input, weight, bias, samples, channels, positions, num_groups, eps)?.0)
    }

    /// `group_norm` with a group for each channel, or `batch_norm` by running statistics, which it does not update.
    "aten.instance_norm.default" =>
    fn instance_norm(
        input: &Tensor,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        running_mean: Option<&Tensor>,
        running_var: Option<&Tensor>,
        use_input_stats: bool,
        momentum: f64,
        eps: f64,
        _cudnn_enabled: bool = true,
    ) -> Tensor {
        match (use_input_stats, running_mean.or(running_var)) {
            (false, _) => batch_norm(input, weight, bias, running_mean, running_var, false, momentum, eps),
            (true, None) => group_norm_with(input, input.sizes().get(1).map_or(1, |&size| size as i64), weight, bias, eps, true),
            (true, Some(_)) => Err(Error::unsupported("running_mean", "cannot be updated: trace the model in `eval()`")),
        }
    }

    /// `input` over the root of its mean square along the last axes, times `weight`.
    "aten.rms_norm.default" =>
    fn rms_norm(input: &Tensor, normalized_shape: &[i64], weight: Option<&Tensor> = None, eps: Option<f64> = None) -> Tensor {
        if normalized_shape.is_empty() || !super::signed(input.sizes()).ends_with(normalized_shape) {
            return Err(Error::invalid("normalized_shape", format!("is not the end of the sizes {:?}", input.sizes())));
        }
        let (wide, axes) = (widened(input)?, Vec::from_iter(-(normalized_shape.len() as i64)..0));
        let eps = eps.unwrap_or(if wide.dtype() == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() });
        let mean = crate::mean_dim_with(&crate::pow(&wide, 2)?, Some(&axes), true, None)?;
        let out = crate::mul(&wide, &crate::rsqrt(&crate::add(&mean, eps)?)?)?;
        converted(&weight.map_or(Ok(out.clone()), |weight| crate::mul(&out, weight))?, input.dtype())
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
        let pair = super::shapes::broadcast_tensors(&[widened(x1)?, widened(x2)?])?;
        let unit = |x| crate::div(x, &crate::clamp_min(&crate::norm_dim_with(x, None, &[dim], true)?, eps)?);
        let cosine = crate::sum_dim(&crate::mul(&unit(&pair[0])?, &unit(&pair[1])?)?, Some(&[dim]))?;
        converted(&cosine, crate::promotion::promote("x2", x1.dtype(), x2.dtype())?)
    }
}
