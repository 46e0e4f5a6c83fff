//! The gradients of activation functions.

use super::activations::{GELU_LINE, gelu_gate, is_tanh, mish_gate};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use tilewright_runtime::{Error, Literal, Result, prelude::*};

/// With a negative slope, the result does not tell on which side of zero the input was.
fn require_invertible(name: &str, slope: Literal, is_result: bool) -> Result<()> {
    if is_result && (slope.to_f64() < 0.0 || slope.to_f64().is_nan()) {
        return Err(Error::invalid(name, "is negative or NaN, so the gradient needs the input and not the result"));
    }
    Ok(())
}

#[device]
fn gelu_slope(x: Dyn) -> Dyn {
    let z = x * -Dyn::of(FRAC_1_SQRT_2);
    0.5 * (z.erfc() - z * Dyn::of(FRAC_2_SQRT_PI) * (-z * z).exp())
}

/// The slope of `x * gate`, where the gate is the sigmoid of something with the slope `inner`.
#[device]
fn gated_slope(x: Dyn, gate: Dyn, inner: Dyn) -> Dyn {
    gate * (1.0 + x * inner * (1.0 - gate))
}

elementwise! {
    /// The gradient of `threshold` and of `relu`.
    "aten.threshold_backward.default" =>
    fn threshold_backward(grad_output: &Tensor, input: &Tensor, threshold: Literal) {
        step!(Common, REALS, |input, grad_output, threshold| select(input <= threshold, Dyn::zero(), grad_output))
    }

    /// The gradient of `leaky_relu`, from its input or its result.
    "aten.leaky_relu_backward.default" =>
    fn leaky_relu_backward(grad_output: &Tensor, input: &Tensor, negative_slope: Literal, self_is_result: bool) {
        require_invertible("negative_slope", negative_slope, self_is_result)?;
        step!(Common, FLOATS, |input, grad_output, negative_slope| {
            select(input > 0.0, grad_output, grad_output * negative_slope)
        })
    }

    /// The gradient of `elu`, from its input or its result.
    "aten.elu_backward.default" =>
    fn elu_backward(
        grad_output: &Tensor,
        alpha: Literal,
        scale: Literal,
        input_scale: Literal,
        is_result: bool,
        self_or_result: &Tensor
    ) {
        require_invertible("alpha", alpha, is_result)?;
        match is_result {
            true => step!(Common, FLOATS, |grad_output, self_or_result, alpha, scale, input_scale| {
                grad_output * select(self_or_result <= 0.0, input_scale * (self_or_result + alpha * scale), scale)
            }),
            false => step!(Common, FLOATS, |grad_output, self_or_result, alpha, scale, input_scale| {
                let curved = input_scale * alpha * scale * (self_or_result * input_scale).exp();
                grad_output * select(self_or_result <= 0.0, curved, scale)
            }),
        }
    }

    /// The gradient of `hardtanh`.
    "aten.hardtanh_backward.default" =>
    fn hardtanh_backward(grad_output: &Tensor, input: &Tensor, min_val: Literal, max_val: Literal) {
        step!(Common, FLOATS, |grad_output, input, min_val, max_val| {
            select((input <= min_val) | (input >= max_val), 0.0, grad_output)
        })
    }

    /// The gradient of `hardsigmoid`.
    "aten.hardsigmoid_backward.default" =>
    fn hardsigmoid_backward(grad_output: &Tensor, input: &Tensor) {
        step!(Common, FLOATS, |grad_output, input| select(input.abs() < 3.0, grad_output * (1.0 / 6.0), 0.0))
    }

    /// The gradient of `hardswish`.
    "aten.hardswish_backward.default" =>
    fn hardswish_backward(grad_output: &Tensor, input: &Tensor) {
        step!(Common, FLOATS, |grad_output, input| {
            select(input <= -3.0, 0.0, select(input < 3.0, grad_output * (input * (1.0 / 3.0) + 0.5), grad_output))
        })
    }

    /// The gradient of `sigmoid`, from its result. Complex numbers are not supported.
    "aten.sigmoid_backward.default" =>
    fn sigmoid_backward(grad_output: &Tensor, output: &Tensor) {
        step!(Common, FLOATS, |grad_output, output| grad_output * (1.0 - output) * output)
    }

    /// The gradient of `tanh`, from its result. Complex numbers are not supported.
    "aten.tanh_backward.default" =>
    fn tanh_backward(grad_output: &Tensor, output: &Tensor) {
        step!(Common, FLOATS, |grad_output, output| grad_output * (1.0 - output * output))
    }

    /// The gradient of `silu`. Complex numbers are not supported.
    "aten.silu_backward.default" =>
    fn silu_backward(grad_output: &Tensor, input: &Tensor) {
        step!(Common, FLOATS, |grad_output, input| grad_output * gated_slope(input, input.sigmoid(), 1.0))
    }

    /// The gradient of `gelu`.
    "aten.gelu_backward.default" =>
    fn gelu_backward(grad_output: &Tensor, input: &Tensor, approximate: &str = "none") {
        match is_tanh(approximate)? {
            true => step!(Common, FLOATS, |grad_output, input| {
                let inner = Dyn::of(GELU_LINE[0]) + 3.0 * Dyn::of(GELU_LINE[1]) * input * input;
                grad_output * gated_slope(input, gelu_gate(input), inner)
            }),
            false => step!(Common, FLOATS, |grad_output, input| grad_output * gelu_slope(input)),
        }
    }

    /// The gradient of `softplus`.
    "aten.softplus_backward.default" =>
    fn softplus_backward(grad_output: &Tensor, input: &Tensor, beta: Literal, threshold: Literal) {
        step!(Common, FLOATS, |grad_output, input, beta, threshold| {
            select(input * beta > threshold, grad_output, grad_output * (input * beta).sigmoid())
        })
    }

    /// The gradient of `mish`.
    "aten.mish_backward.default" =>
    fn mish_backward(grad_output: &Tensor, input: &Tensor) {
        step!(Common, FLOATS, |grad_output, input| {
            let gate = mish_gate(input);
            grad_output * (gate + input * input.sigmoid() * (1.0 - gate * gate))
        })
    }

    /// The gradient of `hardshrink` and of `softshrink`.
    "aten.hardshrink_backward.default" | "aten.softshrink_backward.default" =>
    fn shrink_backward(grad_output: &Tensor, input: &Tensor, lambd: Literal) {
        step!(Common, FLOATS, |grad_output, input, lambd| select(input.abs() <= lambd, 0.0, grad_output))
    }

    /// The gradient of `native_dropout`: `grad_output * mask * scale`.
    "aten.native_dropout_backward.default" =>
    fn native_dropout_backward(grad_output: &Tensor, mask: &Tensor, scale: Literal) {
        step!(ToFloat, ALL, |grad_output, mask, scale| grad_output * (mask * scale))
    }
}
