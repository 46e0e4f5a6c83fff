//! Adam and AdamW.

use super::lists::{Lists, Rule};
use tilewright_runtime::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Decay {
    None,
    /// Added to the gradient, as Adam does.
    Coupled,
    /// Taken off the parameter, as AdamW does.
    Decoupled,
}

impl Decay {
    /// Zero times an infinite parameter would be NaN.
    fn unless_zero(self, weight_decay: f64) -> Self {
        if weight_decay == 0.0 { Self::None } else { self }
    }
}

/// A beta is near 1, so f32 holds its complement and its logarithm far better than itself.
fn numbers([beta1, beta2]: [f64; 2], weight_decay: f64, eps: f64) -> [f64; 6] {
    [1.0 - beta1, 1.0 - beta2, beta1.ln(), beta2.ln(), weight_decay, eps]
}

impl Rule for Decay {
    fn update(&self, state: Vector<Dyn>, grad: Val<Dyn>, rest: Vector<Dyn>) -> Vector<Dyn> {
        adam(state, grad, rest, [Self::Coupled, Self::Decoupled].map(|decay| (*self == decay).into()))
    }
}

#[device]
fn adam(state: Vector<Dyn>, grad: Dyn, rest: Vector<Dyn>, [is_coupled, is_decoupled]: [bool; 2]) -> Vector<Dyn> {
    let (param, count, lr, decay, eps) = (state[0], rest[0], rest[1], rest[6], rest[7]);
    let (shares, corrections) = ([rest[2], rest[3]], [-(count * rest[4]).exp_m1(), -(count * rest[5]).exp_m1()]);
    let grad = if is_coupled { grad + decay * param } else { grad };
    let param = if is_decoupled { param - lr * decay * param } else { param };
    let mean = state[1] + shares[0] * (grad - state[1]);
    let square = (Dyn::one() - shares[1]) * state[2] + shares[1] * grad * grad;
    let is_amsgrad = state.len() > 3;
    let greatest = if is_amsgrad { state[state.len() - 1].max(square) } else { square };
    let param = param - lr / corrections[0] * mean / (greatest.sqrt() / corrections[1].sqrt() + eps);
    Vector::from([param, mean, square, greatest]).slice(0, state.len())
}

fn states([means, squares, greatest]: [&[Tensor]; 3]) -> [(&'static str, &[Tensor]); 3] {
    [("exp_avgs", means), ("exp_avg_sqs", squares), ("max_exp_avg_sqs", greatest)]
}

ops! {
    /// A step of Adam for each parameter in `input`, in place. `state_steps` count this step already.
    ///
    /// The gradients are first divided by `grad_scale`, in place. Nothing changes unless `found_inf` is 0 or absent.
    "aten._fused_adam_.default" | "aten._fused_adam_.tensor_lr" =>
    fn fused_adam_(
        input: &[Tensor],
        grads: &[Tensor],
        exp_avgs: &[Tensor],
        exp_avg_sqs: &[Tensor],
        max_exp_avg_sqs: &[Tensor],
        state_steps: &[Tensor],
        lr: Operand<'_>,
        beta1: f64,
        beta2: f64,
        weight_decay: f64,
        eps: f64,
        amsgrad: bool,
        maximize: bool,
        grad_scale: Option<&Tensor> = None,
        found_inf: Option<&Tensor> = None,
    ) -> Vec<Tensor> {
        let states = &states([exp_avgs, exp_avg_sqs, max_exp_avg_sqs])[..2 + usize::from(amsgrad)];
        let lists = Lists { params: input, grads, states, counts: Some(state_steps), maximize, grad_scale, found_inf };
        lists.step(Decay::Coupled.unless_zero(weight_decay), lr, &numbers([beta1, beta2], weight_decay, eps))
    }

    /// As [`fused_adam_`], for AdamW.
    "aten._fused_adamw_.default" | "aten._fused_adamw_.tensor_lr" =>
    fn fused_adamw_(
        input: &[Tensor],
        grads: &[Tensor],
        exp_avgs: &[Tensor],
        exp_avg_sqs: &[Tensor],
        max_exp_avg_sqs: &[Tensor],
        state_steps: &[Tensor],
        lr: Operand<'_>,
        beta1: f64,
        beta2: f64,
        weight_decay: f64,
        eps: f64,
        amsgrad: bool,
        maximize: bool,
        grad_scale: Option<&Tensor> = None,
        found_inf: Option<&Tensor> = None,
    ) -> Vec<Tensor> {
        let states = &states([exp_avgs, exp_avg_sqs, max_exp_avg_sqs])[..2 + usize::from(amsgrad)];
        let lists = Lists { params: input, grads, states, counts: Some(state_steps), maximize, grad_scale, found_inf };
        lists.step(Decay::Decoupled.unless_zero(weight_decay), lr, &numbers([beta1, beta2], weight_decay, eps))
    }
}
