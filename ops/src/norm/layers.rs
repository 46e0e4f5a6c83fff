//! Normalisation layers, which give the result alone.

use crate::{checks::renaming, copy::converted, shape::volume};
use tilewright_runtime::{DType, Error, Tensor};

ops! {
    #![effects(Composite)]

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
        let results = crate::native_group_norm(input, weight, bias, samples, channels, positions, num_groups, eps);
        Ok(results.map_err(renaming("group", "num_groups"))?.0)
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
            (true, None) => group_norm_with(
                input,
                input.sizes().get(1).map_or(1, |&size| size.max(1) as i64),
                weight,
                bias,
                eps,
                true,
            ),
            (true, Some(_)) => {
                Err(Error::unsupported("running_mean", "cannot be updated: trace the model in `eval()`"))
            }
        }
    }

    /// `_softmax`, after a conversion.
    "aten.softmax.int" =>
    fn softmax_as(input: &Tensor, dim: i64, dtype: Option<DType> = None) -> Tensor {
        crate::softmax(&converted(input, dtype)?, dim)
    }

    /// `_log_softmax`, after a conversion.
    "aten.log_softmax.int" =>
    fn log_softmax_as(input: &Tensor, dim: i64, dtype: Option<DType> = None) -> Tensor {
        crate::log_softmax(&converted(input, dtype)?, dim)
    }
}
