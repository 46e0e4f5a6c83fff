//! Activation functions.

use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};
use tilewright_runtime::{Error, Result, prelude::*};

/// The approximate GELU is `x * (1 + tanh(u)) / 2`, which is `x * sigmoid(2u)`. This is `2u / x` as a line in `x²`.
pub(super) const GELU_LINE: [f64; 2] = [SQRT_2 * FRAC_2_SQRT_PI, SQRT_2 * FRAC_2_SQRT_PI * 0.044715];

/// Whether `approximate` asks for the approximate GELU.
pub(super) fn is_tanh(approximate: &str) -> Result<bool> {
    match approximate {
        "none" => Ok(false),
        "tanh" => Ok(true),
        other => Err(Error::invalid("approximate", format!("is {other:?}, but must be \"none\" or \"tanh\""))),
    }
}

#[device]
pub(super) fn gelu_gate(x: Dyn) -> Dyn {
    (x * (Dyn::of(GELU_LINE[0]) + Dyn::of(GELU_LINE[1]) * x * x)).sigmoid()
}

#[device]
pub(super) fn mish_gate(x: Dyn) -> Dyn {
    x.exp().ln_1p().tanh()
}

#[device]
fn hard_gate(x: Dyn) -> Dyn {
    (x + 3.0).clamp(0.0, 6.0) * (1.0 / 6.0)
}

elementwise! {
    /// `maximum(input, 0)`.
    "aten.relu.default", "aten.relu_.default" =>
    fn relu(input: &Tensor) { step!(Common, REALS, |input| input.maximum(Dyn::zero())) }

    /// `value` where `input` is at most `threshold`, and `input` elsewhere.
    "aten.threshold.default", "aten.threshold_.default" =>
    fn threshold(input: &Tensor, threshold: Literal, value: Literal) {
        step!(Common, REALS, |input, threshold, value| select(input <= threshold, value, input))
    }

    /// `input`, times `negative_slope` where it is negative.
    "aten.leaky_relu.default", "aten.leaky_relu_.default" =>
    fn leaky_relu(input: &Tensor, negative_slope: Literal = 0.01) {
        step!(Common, FLOATS, |input, negative_slope| select(input > 0.0, input, input * negative_slope))
    }

    /// `scale * input` where that is positive, and `scale * alpha * expm1(input_scale * input)` elsewhere.
    "aten.elu.default", "aten.elu_.default" =>
    fn elu(input: &Tensor, alpha: Literal = 1, scale: Literal = 1, input_scale: Literal = 1) {
        step!(Common, FLOATS, |input, alpha, scale, input_scale| {
            scale * select(input > 0.0, input, alpha * (input * input_scale).exp_m1())
        })
    }

    /// The nearest value from `min_val` to `max_val`, in the dtype of `input`.
    "aten.hardtanh.default", "aten.hardtanh_.default" =>
    fn hardtanh(input: &Tensor, min_val: Literal = -1, max_val: Literal = 1) {
        for (name, bound) in [("min_val", min_val), ("max_val", max_val)] {
            if input.dtype() == DType::U8 && bound.to_i64() < 0 {
                return Err(Error::invalid(name, "is negative, but `input` is unsigned"));
            }
        }
        step!(Common, REALS, |input, min_val, max_val| input.maximum(min_val).minimum(max_val))
    }

    /// `clamp(input + 3, 0, 6) / 6`.
    "aten.hardsigmoid.default", "aten.hardsigmoid_.default" =>
    fn hardsigmoid(input: &Tensor) { step!(Common, FLOATS, |input| hard_gate(input)) }

    /// `input * hardsigmoid(input)`.
    "aten.hardswish.default", "aten.hardswish_.default" =>
    fn hardswish(input: &Tensor) { step!(Common, FLOATS, |input| input * hard_gate(input)) }

    /// `input * sigmoid(input)`. Complex numbers are not supported.
    "aten.silu.default", "aten.silu_.default" =>
    fn silu(input: &Tensor) { step!(Common, FLOATS, |input| input * input.sigmoid()) }

    /// The Gaussian error linear unit or, with `approximate = "tanh"`, its usual approximation.
    "aten.gelu.default", "aten.gelu_.default" =>
    fn gelu(input: &Tensor, approximate: &str = "none") {
        match is_tanh(approximate)? {
            true => step!(Common, FLOATS, |input| input * gelu_gate(input)),
            false => step!(Common, FLOATS, |input| input.gelu()),
        }
    }

    /// `log1p(exp(beta * input)) / beta`, or `input` where `beta * input` is above `threshold`.
    "aten.softplus.default" =>
    fn softplus(input: &Tensor, beta: Literal = 1, threshold: Literal = 20) {
        step!(Common, FLOATS, |input, beta, threshold| {
            select(input * beta > threshold, input, (input * beta).exp().ln_1p() / beta)
        })
    }

    /// The logarithm of the sigmoid.
    "aten.log_sigmoid.default" =>
    fn log_sigmoid(input: &Tensor) {
        step!(Common, FLOATS, |input| input.minimum(Dyn::zero()) - (-input.abs()).exp().ln_1p())
    }

    /// `input * tanh(softplus(input))`.
    "aten.mish.default", "aten.mish_.default" =>
    fn mish(input: &Tensor) { step!(Common, FLOATS, |input| input * mish_gate(input)) }

    /// `input`, or 0 where that is within `lambd` of 0.
    "aten.hardshrink.default" =>
    fn hardshrink(input: &Tensor, lambd: Literal = 0.5) {
        step!(Common, FLOATS, |input, lambd| select(input.abs() <= lambd, 0.0, input))
    }

    /// `input`, moved towards 0 by as much as `lambd`.
    "aten.softshrink.default" =>
    fn softshrink(input: &Tensor, lambd: Literal = 0.5) {
        if lambd.to_f64().is_nan() || lambd.to_f64() < 0.0 {
            return Err(Error::invalid("lambd", format!("is {}, but must be 0 or more", lambd.to_f64())));
        }
        step!(Common, FLOATS, |input, lambd| select(input.abs() <= lambd, 0.0, input - lambd.copysign(input)))
    }
}
