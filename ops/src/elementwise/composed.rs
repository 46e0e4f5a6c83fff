//! Functions that are made of others.

use crate::{
    chunk_with,
    copy::{converted, widened},
    shape::Dims,
};
use tilewright_runtime::{Error, Tensor};

ops! {
    #![effects(Composite, IgnoresModes)]

    /// `pow` with the exponent 2.
    "aten.square.default" =>
    fn square(input: &Tensor) -> Tensor {
        crate::pow(input, 2)
    }

    /// `hardtanh` from 0 to 6.
    "aten.relu6.default" =>
    fn relu6(input: &Tensor) -> Tensor {
        crate::hardtanh_with(input, 0, 6)
    }

    /// `relu6` in place.
    "aten.relu6_.default" =>
    fn relu6_(input: &Tensor) -> Tensor {
        crate::hardtanh_with_(input, 0, 6)
    }

    /// `elu` with the constants that keep mean 0 and variance 1.
    "aten.selu.default" =>
    fn selu(input: &Tensor) -> Tensor {
        crate::elu_with(input, 1.673_263_242_354_377_2, 1.050_700_987_355_480_5, 1)
    }

    /// `elu` with a continuous slope.
    "aten.celu.default" =>
    fn celu(input: &Tensor, alpha: f64 = 1.0) -> Tensor {
        crate::elu_with(input, alpha, 1, alpha.recip())
    }

    /// `leaky_relu` with a slope for each channel.
    "aten.prelu.default" =>
    fn prelu(input: &Tensor, weight: &Tensor) -> Tensor {
        if weight.len() != 1 && input.sizes().get(1) != Some(&weight.len()) {
            return Err(Error::invalid(
                "weight",
                format!("has {} elements, but must have 1 or one for each channel", weight.len()),
            ));
        }
        let sizes: Dims = (0..input.rank()).map(|axis| if axis == 1 { weight.len() } else { 1 }).collect();
        crate::where_else(&crate::gt(input, 0)?, input, &crate::mul(input, &weight.view(&sizes)?)?)
    }

    /// The first half of an axis, times the sigmoid of the second.
    "aten.glu.default" =>
    fn glu(input: &Tensor, dim: i64 = -1) -> Tensor {
        match &chunk_with(input, 2, dim)?[..] {
            [values, gates] if values.sizes() == gates.sizes() => {
                converted(&crate::mul(values, &crate::sigmoid(&widened(gates)?)?)?, input.dtype())
            }
            _ => Err(Error::invalid("dim", "names an axis of odd size")),
        }
    }

    /// `round` to so many decimal places.
    "aten.round.decimals" =>
    fn round_to(input: &Tensor, decimals: i64) -> Tensor {
        let scale = 10_f64.powf(decimals as f64);
        converted(&crate::div(&crate::round(&crate::mul(&widened(input)?, scale)?)?, scale)?, input.dtype())
    }
}
