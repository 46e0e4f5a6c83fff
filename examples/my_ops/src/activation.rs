//! Elementwise operators, each from one expression.

use tilewright::Tensor;
use tilewright::ops::{elementwise, step};

elementwise! {
    /// A smooth `relu`, which is `sqrt(b) / 2` at zero.
    "my_ops.squareplus.default", "my_ops.squareplus_.default" =>
    fn squareplus(input: &Tensor, b: Literal = 4) {
        step!(Common, FLOATS, |input, b| 0.5 * (input + (input * input + b).sqrt()))
    }

    /// The gradient of `squareplus`.
    "my_ops.squareplus_backward.default" =>
    fn squareplus_backward(grad: &Tensor, input: &Tensor, b: Literal) {
        step!(Common, FLOATS, |grad, input, b| 0.5 * grad * (1.0 + input / (input * input + b).sqrt()))
    }
}
