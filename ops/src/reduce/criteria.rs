//! Losses that are made of other operators. A `reduction` of 0 gives each term, 1 their mean, and 2 their sum.

use crate::{
    checks::{broadcasts, has_sizes, renaming},
    copy::{converted, widened},
    log_sigmoid, movedim,
    promotion::floating,
    shape::volume,
    view::reshaped,
};
use tilewright_runtime::{Error, Result, Tensor};

/// The result has the dtype of `input`.
fn reduced(terms: &Tensor, reduction: i64, input: &Tensor) -> Result<Tensor> {
    let loss = match reduction {
        0 => terms.clone(),
        1 => crate::mean(terms)?,
        2 => crate::sum(terms)?,
        _ => return Err(Error::invalid("reduction", format!("is {reduction}, but must be 0, 1 or 2"))),
    };
    converted(&loss, input.dtype())
}

fn weighted(terms: Tensor, weight: Option<&Tensor>) -> Result<Tensor> {
    weight.map_or(Ok(terms.clone()), |weight| crate::mul(&terms, weight).map_err(renaming("other", "weight")))
}

fn class_axis(input: &Tensor) -> i64 {
    (input.rank() > 1).into()
}

fn classes_last(input: &Tensor) -> Result<Tensor> {
    movedim(input, &[class_axis(input)], &[-1])
}

/// The loss, and the sum of the weights of the targets that count.
fn likelihood(
    input: &Tensor,
    target: &Tensor,
    weight: Option<&Tensor>,
    reduction: i64,
    ignored: i64,
) -> Result<(Tensor, Tensor)> {
    if input.rank() <= 2 {
        return crate::nll_loss_forward(input, target, weight, reduction, ignored);
    }
    let input = classes_last(input)?;
    let (samples, classes) = input.sizes().split_at(input.rank() - 1);
    if samples != target.sizes() {
        return Err(Error::invalid("target", format!("has sizes {:?}, but must have {samples:?}", target.sizes())));
    }
    let (rows, targets) = (reshaped(&input, &[volume(samples), classes[0]])?, reshaped(target, &[target.len()])?);
    let (loss, total) = crate::nll_loss_forward(&rows, &targets, weight, reduction, ignored)?;
    Ok((if reduction == 0 { loss.view(samples)? } else { loss }, total))
}

ops! {
    #![effects(Composite)]

    /// `abs(input - target)`.
    "aten.l1_loss.default" =>
    fn l1_loss(input: &Tensor, target: &Tensor, reduction: i64 = 1) -> Tensor {
        reduced(&crate::abs(&crate::sub(input, target).map_err(renaming("other", "target"))?)?, reduction, input)
    }

    /// `l1_loss`, with a parabola where the difference is less than `beta`.
    "aten.smooth_l1_loss.default" =>
    fn smooth_l1_loss(input: &Tensor, target: &Tensor, reduction: i64 = 1, beta: f64 = 1.0) -> Tensor {
        let distance = crate::abs(&crate::sub(&widened(input)?, target).map_err(renaming("other", "target"))?)?;
        let (near, far) = (crate::mul(&crate::pow(&distance, 2)?, 0.5 / beta)?, crate::sub(&distance, 0.5 * beta)?);
        reduced(&crate::where_else(&crate::lt(&distance, beta)?, &near, &far)?, reduction, input)
    }

    /// The cross entropy of `sigmoid(input)` and `target`.
    "aten.binary_cross_entropy_with_logits.default" =>
    fn binary_cross_entropy_with_logits(
        input: &Tensor,
        target: &Tensor,
        weight: Option<&Tensor> = None,
        pos_weight: Option<&Tensor> = None,
        reduction: i64 = 1,
    ) -> Tensor {
        broadcasts("target", target, input)?;
        floating("input", input)?;
        let (logits, target) = (widened(input)?, widened(target)?);
        let of_true = weighted(crate::mul(&target, &log_sigmoid(&logits)?)?, pos_weight);
        let of_true = of_true.map_err(renaming("weight", "pos_weight"))?;
        let of_false = crate::mul(&crate::rsub(&target, 1)?, &log_sigmoid(&crate::neg(&logits)?)?)?;
        reduced(&weighted(crate::neg(&crate::add(&of_true, &of_false)?)?, weight)?, reduction, input)
    }

    /// `nll_loss_forward`, with any axes after that of the classes.
    "aten.nll_loss_nd.default" | "aten.nll_loss.default" =>
    fn nll_loss(
        input: &Tensor,
        target: &Tensor,
        weight: Option<&Tensor> = None,
        reduction: i64 = 1,
        ignore_index: i64 = -100,
    ) -> Tensor {
        Ok(likelihood(input, target, weight, reduction, ignore_index)?.0)
    }

    /// The cross entropy of `softmax(input)` and `target`, which holds classes or their probabilities.
    "aten.cross_entropy_loss.default" =>
    fn cross_entropy(
        input: &Tensor,
        target: &Tensor,
        weight: Option<&Tensor> = None,
        reduction: i64 = 1,
        ignore_index: i64 = -100,
        label_smoothing: f64 = 0.0,
    ) -> Tensor {
        let logs = crate::log_softmax(input, class_axis(input))?;
        let surprises = || weighted(crate::neg(&classes_last(&logs)?)?, weight);
        let (kept, spread) = (
            1.0 - label_smoothing,
            label_smoothing / logs.sizes().get(class_axis(input) as usize).map_or(1.0, |&classes| classes as f64),
        );
        if target.dtype().is_float() {
            has_sizes("target", target, input.sizes())?;
            let smoothed = crate::add(&crate::mul(&classes_last(target)?, kept)?, spread)?;
            return reduced(&crate::sum_dim(&crate::mul(&surprises()?, &smoothed)?, Some(&[-1]))?, reduction, input);
        }
        let (loss, total) = likelihood(&logs, target, weight, reduction, ignore_index)?;
        if label_smoothing == 0.0 {
            return Ok(loss);
        }
        let of_all =
            crate::masked_fill(&crate::sum_dim(&surprises()?, Some(&[-1]))?, &crate::eq(target, ignore_index)?, 0)?;
        let of_all = if reduction == 1 {
            crate::div(&crate::sum(&of_all)?, &total)?
        } else {
            reduced(&of_all, reduction, input)?
        };
        crate::add_with(&crate::mul(&loss, kept)?, &of_all, spread)
    }
}
