//! Dropout.

use crate::shape::Dims;
use tilewright_runtime::{DType, Result, Tensor};

/// Zeros each element of `input` with probability `p`, by a mask of these sizes.
fn dropped(input: &Tensor, p: f64, sizes: &[usize]) -> Result<Tensor> {
    let is_kept = crate::bernoulli_with_(&Tensor::empty(input.device(), sizes, DType::Bool)?, 1.0 - p, None)?;
    crate::mul(&crate::mul(input, &is_kept)?, if p < 1.0 { 1.0 / (1.0 - p) } else { 0.0 })
}

ops! {
    #![effects(Composite)]

    /// In training, zeros each element with probability `p`, and scales the rest up.
    "aten.dropout.default" =>
    fn dropout(input: &Tensor, p: f64, train: bool) -> Tensor {
        if train && p != 0.0 { dropped(input, p, input.sizes()) } else { Ok(input.clone()) }
    }

    /// `dropout` in place.
    "aten.dropout_.default" =>
    fn dropout_(input: &Tensor, p: f64, train: bool) -> Tensor {
        if train && p != 0.0 { crate::copy_(input, &dropout(input, p, train)?) } else { Ok(input.clone()) }
    }

    /// `dropout` of whole channels.
    "aten.feature_dropout.default" =>
    fn feature_dropout(input: &Tensor, p: f64, train: bool) -> Tensor {
        let sizes: Dims = (0..input.rank()).map(|axis| if axis < 2 { input.size(axis) } else { 1 }).collect();
        if train && p != 0.0 { dropped(input, p, &sizes) } else { Ok(input.clone()) }
    }
}
