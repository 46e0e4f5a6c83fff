//! Normalisation by the root mean square.

use super::{
    arguments::{companion, or_number, require_like},
    layer::last_axes,
};
use crate::{
    engines::{
        map::Source,
        reduce::{Fold, Output, Reduction},
    },
    promotion::floating,
};
use tilewright_runtime::{DType, Error, Result, Tensor};

fn checked(weight: Option<&Tensor>) -> Result<Option<Tensor>> {
    weight.map(|weight| floating("weight", weight).map(|_| weight.clone())).transpose()
}

ops! {
    /// `input` over the root of its mean square along the last axes, times `weight`.
    #[effects(Composite)]
    "aten.rms_norm.default" =>
    fn rms_norm(input: &Tensor, normalized_shape: &[i64], weight: Option<&Tensor> = None, eps: Option<f64> = None) -> Tensor {
        Ok(fused_rms_norm(input, normalized_shape, weight, eps)?.0)
    }

    /// [`rms_norm`], and the reciprocals of the roots, which are f32 for f16 and bf16.
    "aten._fused_rms_norm.default" =>
    fn fused_rms_norm(input: &Tensor, normalized_shape: &[i64], weight: Option<&Tensor>, eps: Option<f64>) -> (Tensor, Tensor) {
        let (axes, _) = last_axes(input, normalized_shape, [("weight", weight), ("bias", None)])?;
        let (sizes, dtype, weight) = (input.sizes(), input.dtype().wide(), checked(weight)?);
        let eps = eps.unwrap_or(if dtype == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() });
        let out = Tensor::empty(input.device(), sizes, input.dtype())?;
        let rstd = Tensor::empty(input.device(), &axes.reduce(sizes, true), dtype)?;
        let [share, eps] = [1.0 / axes.length(sizes) as f64, eps].map(|number| Source::Number(number.into(), dtype));
        Reduction {
            sizes,
            axes,
            sources: &[Source::Tensor(input)],
            terms: formulas!(dtype, |x| [x * x]),
            fold: Fold::Sums(1),
            dtype,
            later_sources: &[or_number(&weight, 1.0, dtype), share, eps],
            results: formulas!(dtype, |squares, x, weight, share, eps| {
                let rstd = (squares * share + eps).rsqrt();
                [x * rstd * weight, rstd]
            }),
            outputs: &[Output::Element(&out), Output::Row(&rstd)],
        }
        .run()?;
        Ok((out, rstd))
    }

    /// The gradients of [`fused_rms_norm`] with respect to `input` and `weight`, as `output_mask` asks.
    "aten._fused_rms_norm_backward.default" =>
    fn fused_rms_norm_backward(
        grad_out: &Tensor,
        input: &Tensor,
        normalized_shape: &[i64],
        rstd: &Tensor,
        weight: Option<&Tensor>,
        output_mask: &[bool],
    ) -> (Option<Tensor>, Option<Tensor>) {
        let &[for_input, for_weight] = output_mask else {
            return Err(Error::invalid("output_mask", format!("has {} values, but must have 2", output_mask.len())));
        };
        let (axes, own) = last_axes(input, normalized_shape, [("weight", weight), ("bias", None)])?;
        require_like("grad_out", grad_out, input)?;
        let (device, sizes, dtype, weight) = (input.device(), input.sizes(), input.dtype().wide(), checked(weight)?);
        let rstd = companion("rstd", rstd, input, &axes.reduce(sizes, true))?;
        let [grad, x, rstd] = [grad_out, input, &rstd].map(Source::Tensor);

        let to_input = for_input.then(|| Tensor::empty(device, sizes, input.dtype())).transpose()?;
        if let Some(to_input) = &to_input {
            Reduction {
                sizes,
                axes,
                sources: &[grad, x, rstd, or_number(&weight, 1.0, dtype)],
                terms: formulas!(dtype, |grad, x, rstd, weight| [grad * weight * (x * rstd)]),
                fold: Fold::Sums(1),
                dtype,
                later_sources: &[Source::Number((1.0 / axes.length(sizes) as f64).into(), dtype)],
                results: formulas!(dtype, |slope, grad, x, rstd, weight, share| [(grad * weight - x * rstd * (slope * share)) * rstd]),
                outputs: &[Output::Element(to_input)],
            }
            .run()?;
        }
        let to_weight = weight.filter(|_| for_weight).map(|weight| Tensor::empty(device, &own, weight.dtype())).transpose()?;
        if let Some(to_weight) = &to_weight {
            Reduction {
                sizes,
                axes: axes.complement(),
                sources: &[grad, x, rstd],
                terms: formulas!(dtype, |grad, x, rstd| [grad * (x * rstd)]),
                fold: Fold::Sums(1),
                dtype,
                later_sources: &[],
                results: formulas!(dtype, |sum| [sum]),
                outputs: &[Output::Row(to_weight)],
            }
            .run()?;
        }
        Ok((to_input, to_weight))
    }
}
