//! Layer normalisation.

use super::{
    arguments::{companion, companions, gradients, parameter_gradients, require_like, wanted},
    standardise::Standardisation,
};
use crate::{engines::reduce::Axes, promotion::floating, shape};
use tilewright_runtime::{Error, Result, Tensor};

/// Checks the arguments, and gives the normalised axes and their sizes.
pub(super) fn last_axes(
    input: &Tensor,
    normalized_shape: &[i64],
    parameters: [(&str, Option<&Tensor>); 2],
) -> Result<(Axes, shape::Dims)> {
    floating("input", input)?;
    let sizes = shape::counts("normalized_shape", normalized_shape, 0)?;
    if sizes.is_empty() || !input.sizes().ends_with(&sizes) {
        let cause = format!("is {sizes:?}, but must be one or more of the last sizes of `input`, {:?}", input.sizes());
        return Err(Error::invalid("normalized_shape", cause));
    }
    for (argument, tensor) in parameters {
        if let Some(tensor) = tensor.filter(|tensor| *tensor.sizes() != *sizes) {
            return Err(Error::invalid(argument, format!("has sizes {:?}, but must have {sizes:?}", tensor.sizes())));
        }
    }
    Ok(((input.rank() - sizes.len()..input.rank()).collect(), sizes))
}

ops! {
    /// Brings the last axes, whose sizes are `normalized_shape`, to mean 0 and variance 1, then scales and shifts them.
    ///
    /// Also gives the means and the reciprocal standard deviations, which are f32 for f16 and bf16.
    "aten.native_layer_norm.default" =>
    fn native_layer_norm(
        input: &Tensor,
        normalized_shape: &[i64],
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        eps: f64,
    ) -> (Tensor, Tensor, Tensor) {
        let parameters = [("weight", weight), ("bias", bias)];
        let (axes, sizes) = last_axes(input, normalized_shape, parameters)?;
        let [weight, bias] = &companions(parameters, input, &sizes)?;
        let out = Tensor::empty(input.device(), input.sizes(), input.dtype())?;
        let statistic = || Tensor::empty(input.device(), &axes.reduce(input.sizes(), true), input.dtype().wide());
        let statistics = [statistic()?, statistic()?];
        Standardisation { input, axes, weight, statistics: &statistics }.forward(bias, eps, &out)?;
        let [mean, rstd] = statistics;
        Ok((out, mean, rstd))
    }

    /// The gradients of [`native_layer_norm`] with respect to `input`, `weight` and `bias`, as `output_mask` asks.
    "aten.native_layer_norm_backward.default" =>
    fn native_layer_norm_backward(
        grad_out: &Tensor,
        input: &Tensor,
        normalized_shape: &[i64],
        mean: &Tensor,
        rstd: &Tensor,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        output_mask: &[bool],
    ) -> (Option<Tensor>, Option<Tensor>, Option<Tensor>) {
        let (mask, parameters) = (wanted(output_mask)?, [("weight", weight), ("bias", bias)]);
        let (axes, sizes) = last_axes(input, normalized_shape, parameters)?;
        require_like("grad_out", grad_out, input)?;
        let ([weight, bias], rows) = (&companions(parameters, input, &sizes)?, axes.reduce(input.sizes(), true));
        let statistics = &[companion("mean", mean, input, &rows)?, companion("rstd", rstd, input, &rows)?];
        let norm = Standardisation { input, axes, weight, statistics };

        let out = mask[0].then(|| Tensor::empty(input.device(), input.sizes(), input.dtype())).transpose()?;
        out.iter().try_for_each(|out| norm.backward(grad_out, out))?;
        let parameters = parameter_gradients(weight.as_ref().or(bias.as_ref()).unwrap_or(input), &sizes, mask)?;
        norm.backward_to_parameters(grad_out, axes.complement(), &parameters)?;
        gradients(out, parameters, &sizes)
    }
}
