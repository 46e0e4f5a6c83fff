//! Stochastic gradient descent.

use super::lists::{Lists, Rule};
use crate::engines::copy::fill;
use tilewright_runtime::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Descent {
    decays: bool,
    is_nesterov: bool,
}

impl Rule for Descent {
    fn update(&self, state: Vector<Dyn>, grad: Val<Dyn>, rest: Vector<Dyn>) -> Vector<Dyn> {
        descend(state, grad, rest, self.decays.into(), self.is_nesterov.into())
    }
}

#[device]
fn descend(state: Vector<Dyn>, grad: Dyn, rest: Vector<Dyn>, decays: bool, is_nesterov: bool) -> Vector<Dyn> {
    let (param, lr, decay, momentum, share) = (state[0], rest[0], rest[1], rest[2], rest[3]);
    let grad = if decays { grad + decay * param } else { grad };
    let velocity = if state.len() > 1 { momentum * state[state.len() - 1] + share * grad } else { grad };
    let direction = if is_nesterov { grad + momentum * velocity } else { velocity };
    Vector::from([param - lr * direction, velocity]).slice(0, state.len())
}

ops! {
    /// A step of gradient descent for each parameter in `input`, in place. Without momentum the list of buffers is empty.
    ///
    /// `grad_scale` and `found_inf` are as for `fused_adam_`.
    "aten._fused_sgd_.default" | "aten._fused_sgd_.tensor_lr" =>
    fn fused_sgd_(
        input: &[Tensor],
        grads: &[Tensor],
        momentum_buffer_list: &[Tensor],
        weight_decay: f64,
        momentum: f64,
        lr: Operand<'_>,
        dampening: f64,
        nesterov: bool,
        maximize: bool,
        is_first_step: bool,
        grad_scale: Option<&Tensor> = None,
        found_inf: Option<&Tensor> = None,
    ) -> Vec<Tensor> {
        // The caller leaves them unset, and the next step reads them even if this one is skipped.
        momentum_buffer_list.iter().filter(|_| is_first_step).try_for_each(|buffer| fill(buffer, 0))?;
        let states = &[("momentum_buffer_list", momentum_buffer_list)][..usize::from(!momentum_buffer_list.is_empty())];
        let lists = Lists { params: input, grads, states, counts: None, maximize, grad_scale, found_inf };
        let rule = Descent { decays: weight_decay != 0.0, is_nesterov: nesterov && !states.is_empty() };
        lists.step(rule, lr, &[weight_decay, momentum, if is_first_step { 1.0 } else { 1.0 - dampening }])
    }
}
