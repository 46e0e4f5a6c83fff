//! Batch normalisation.

use super::{
    arguments::{companions, gradients, or_number, parameter_gradients, require_like, wanted},
    standardise::{gradient_terms, input_gradient, parameter_terms, standardised},
};
use crate::{
    Operand,
    engines::{
        formula::Formulas,
        map::{Source, map, run},
        reduce::{Axes, Fold, Output, Reduction, unchanged},
    },
    promotion::floating,
    shape::{self, Dims},
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// The weight, the bias, the running mean and the running variance.
type Parameters = [Option<Tensor>; 4];

fn all_but_channels() -> Axes {
    [1].into_iter().collect::<Axes>().complement()
}

/// The sizes under which one value for each channel broadcasts to the input.
fn channel_sizes(input: &Tensor) -> Result<Dims> {
    floating("input", input)?;
    if input.rank() < 2 {
        return Err(Error::invalid("input", format!("has sizes {:?}, but must have at least 2 axes", input.sizes())));
    }
    Ok(all_but_channels().reduce(input.sizes(), true))
}

fn required<'a>(argument: &str, tensor: &'a Option<Tensor>, is_training: bool) -> Result<&'a Tensor> {
    let when = if is_training { "in training" } else { "outside training" };
    tensor.as_ref().ok_or_else(|| Error::invalid(argument, format!("is needed {when}")))
}

/// The running statistics, which come last, are written in place while the other tensors are read.
fn require_updatable(input: &Tensor, named: [(&str, Option<&Tensor>); 4]) -> Result<()> {
    for (place, (argument, tensor)) in named.into_iter().enumerate().skip(2) {
        let mut others = named[..place].iter().filter_map(|(_, other)| *other).chain([input]);
        let is_shared = |tensor: &Tensor| tensor.overlaps_itself() || others.any(|other| other.may_overlap(tensor));
        if tensor.is_some_and(|tensor| tensor.rank() != 1) || tensor.is_some_and(is_shared) {
            return Err(Error::invalid(argument, "is updated, so it must have one axis, and memory of its own"));
        }
    }
    Ok(())
}

fn infer(input: &Tensor, [weight, bias, mean, variance]: &Parameters, eps: f64) -> Result<Tensor> {
    let formula = formula!(input.dtype().wide(), |x, mean, variance, weight, bias, eps| {
        standardised(x, mean, (variance + eps).rsqrt(), weight, bias)
    });
    let operands = [
        ("input", input.into()),
        ("running_mean", required("running_mean", mean, false)?.into()),
        ("running_var", required("running_var", variance, false)?.into()),
        ("weight", weight.as_ref().map_or(1.0.into(), Operand::from)),
        ("bias", bias.as_ref().map_or(0.0.into(), Operand::from)),
        ("eps", eps.into()),
    ];
    map(formula, &operands, input.dtype())
}

/// The running means and reciprocal standard deviations.
fn statistics_used(input: &Tensor, [.., mean, variance]: &Parameters, eps: f64) -> Result<[Tensor; 2]> {
    let (mean, variance) = (required("running_mean", mean, false)?, required("running_var", variance, false)?);
    let dtype = input.dtype().wide();
    let [used_mean, rstd] = [(); 2].map(|()| Tensor::empty(input.device(), mean.sizes(), dtype));
    let (used_mean, rstd) = (used_mean?, rstd?);
    let sources = [Source::Tensor(mean), Source::Tensor(variance), Source::Number(eps.into(), dtype)];
    run(formulas!(dtype, |mean, variance, eps| [mean, (variance + eps).rsqrt()]), &sources, &[&used_mean, &rstd])?;
    Ok([used_mean.view(&input.sizes()[1..2])?, rstd.view(&input.sizes()[1..2])?])
}

fn train(input: &Tensor, parameters: &Parameters, momentum: f64, eps: f64) -> Result<(Tensor, Tensor, Tensor)> {
    if input.is_empty() {
        return Err(Error::invalid("input", format!("has sizes {:?}, so no statistics to train on", input.sizes())));
    }
    let ([weight, bias, running_mean, running_var], axes) = (parameters, all_but_channels());
    let (sizes, dtype, count) = (input.sizes(), input.dtype().wide(), axes.length(input.sizes()) as f64);
    let statistic = || Tensor::empty(input.device(), &axes.reduce(sizes, true), dtype);
    let (out, mean, rstd) = (shape::empty_like(input, input.dtype(), None)?, statistic()?, statistic()?);
    let number = |number: f64| Source::Number(number.into(), dtype);
    Reduction {
        sizes,
        axes,
        sources: &[Source::Tensor(input)],
        terms: unchanged(dtype),
        fold: Fold::Moments,
        dtype,
        later_sources: &[
            or_number(weight, 1.0, dtype),
            or_number(bias, 0.0, dtype),
            or_number(running_mean, 0.0, dtype),
            or_number(running_var, 0.0, dtype),
            number(eps),
            number(momentum),
            number(count / (count - 1.0)),
        ],
        results: formulas!(dtype, |mean, variance, x, weight, bias, old_mean, old_variance, eps, momentum, unbias| {
            let rstd = (variance + eps).rsqrt();
            let blend = |old: Dyn, new: Dyn| old * (Dyn::one() - momentum) + new * momentum;
            let y = standardised(x, mean, rstd, weight, bias);
            [y, mean, rstd, blend(old_mean, mean), blend(old_variance, variance * unbias)]
        }),
        outputs: &[
            Output::Element(&out),
            Output::Row(&mean),
            Output::Row(&rstd),
            Output::row(running_mean),
            Output::row(running_var),
        ],
    }
    .run()?;
    Ok((out, mean.view(&sizes[1..2])?, rstd.view(&sizes[1..2])?))
}

/// The terms and the results. Only in training do the statistics depend on the input.
fn backward_formulas(compute: DType, is_training: bool) -> [Formulas; 2] {
    if is_training {
        let results = formulas!(compute, |shift, slope, grad, x, mean, rstd, _eps, weight, share| {
            [input_gradient(grad, x, mean, rstd, [shift * share, slope * share]) * weight, slope, shift]
        });
        return [parameter_terms(compute), results];
    }
    [
        formulas!(compute, |grad, x, mean, variance, eps| gradient_terms(grad, x, mean, (variance + eps).rsqrt())),
        formulas!(compute, |shift, slope, grad, _x, _mean, variance, eps, weight| {
            [grad * ((variance + eps).rsqrt() * weight), slope, shift]
        }),
    ]
}

ops! {
    /// Brings each channel (the second axis) to mean 0 and variance 1, then scales and shifts it.
    ///
    /// In training this uses the statistics of `input`, and moves the running ones towards them by `momentum`. Otherwise it
    /// uses the running ones. Either way, like PyTorch on CUDA, it also gives the means and the reciprocal standard
    /// deviations that it used, which are f32 for f16 and bf16.
    "aten.native_batch_norm.default" | "aten._native_batch_norm_legit.default" =>
    fn native_batch_norm(
        input: &Tensor,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        running_mean: Option<&Tensor>,
        running_var: Option<&Tensor>,
        training: bool,
        momentum: f64,
        eps: f64,
    ) -> (Tensor, Tensor, Tensor) {
        let named = [("weight", weight), ("bias", bias), ("running_mean", running_mean), ("running_var", running_var)];
        let parameters = companions(named, input, &channel_sizes(input)?)?;
        if training {
            require_updatable(input, named)?;
            return train(input, &parameters, momentum, eps);
        }
        let out = infer(input, &parameters, eps)?;
        let [mean, rstd] = statistics_used(input, &parameters, eps)?;
        Ok((out, mean, rstd))
    }

    /// The gradients of [`native_batch_norm`] with respect to `input`, `weight` and `bias`, as `output_mask` asks.
    "aten.native_batch_norm_backward.default" =>
    fn native_batch_norm_backward(
        grad_out: &Tensor,
        input: &Tensor,
        weight: Option<&Tensor>,
        running_mean: Option<&Tensor>,
        running_var: Option<&Tensor>,
        save_mean: Option<&Tensor>,
        save_invstd: Option<&Tensor>,
        train: bool,
        eps: f64,
        output_mask: &[bool],
    ) -> (Option<Tensor>, Option<Tensor>, Option<Tensor>) {
        let (mask, channels, axes) = (wanted(output_mask)?, channel_sizes(input)?, all_but_channels());
        require_like("grad_out", grad_out, input)?;
        let named = match train {
            true => [("save_mean", save_mean), ("save_invstd", save_invstd), ("weight", weight)],
            false => [("running_mean", running_mean), ("running_var", running_var), ("weight", weight)],
        };
        let [mean, spread, weight] = &companions(named, input, &channels)?;
        let (mean, spread) = (required(named[0].0, mean, train)?, required(named[1].0, spread, train)?);
        let out = mask[0].then(|| shape::empty_like(input, input.dtype(), None)).transpose()?;
        let parameters = parameter_gradients(weight.as_ref().unwrap_or(input), &channels, mask)?;

        let (sizes, dtype) = (input.sizes(), input.dtype().wide());
        let [terms, results] = backward_formulas(dtype, train);
        let [grad, x, mean, spread] = [grad_out, input, mean, spread].map(Source::Tensor);
        let [eps, share] = [eps, 1.0 / axes.length(sizes) as f64].map(|number| Source::Number(number.into(), dtype));
        let (sources, later_sources) = (&[grad, x, mean, spread, eps], &[or_number(weight, 1.0, dtype), share]);
        let to_input = out.as_ref().map_or(Output::Unwanted, Output::Element);
        let outputs = &[to_input, Output::row(&parameters[0]), Output::row(&parameters[1])];
        Reduction { sizes, axes, sources, terms, fold: Fold::Sums(2), dtype, later_sources, results, outputs }.run()?;
        gradients(out, parameters, &sizes[1..2])
    }
}
