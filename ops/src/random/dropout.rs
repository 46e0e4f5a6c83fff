//! Dropout.

use super::{
    discrete::{happens, require_probability, threshold},
    draw::{Noise, draw},
};
use crate::{
    engines::map::Source,
    promotion::floating,
    shape::{Dims, empty_like},
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// What the elements that are kept are multiplied by.
fn scale(p: f64) -> f64 {
    if p < 1.0 { 1.0 / (1.0 - p) } else { 0.0 }
}

/// Zeros each element of `input` with probability `p`, by a mask of these sizes. Unlike `native_dropout`, its product
/// fuses with what follows.
fn dropped(input: &Tensor, p: f64, sizes: &[usize]) -> Result<Tensor> {
    require_probability(p)?;
    let is_kept = crate::bernoulli_with_(&Tensor::empty(input.device(), sizes, DType::Bool)?, 1.0 - p, None)?;
    crate::native_dropout_backward(input, &is_kept, scale(p)).map_err(|error: Error| error.for_argument("input"))
}

ops! {
    /// Zeros each element with probability `p` and scales the rest up, unless `train` is false. Also gives the mask of
    /// those that are kept.
    "aten.native_dropout.default" =>
    fn native_dropout(input: &Tensor, p: f64, train: Option<bool>) -> (Tensor, Tensor) {
        let wide = if input.dtype().is_complex() { input.dtype() } else { floating("input", input)? }.wide();
        require_probability(p)?;
        let mask = empty_like(input, DType::Bool, None)?;
        if train == Some(false) {
            return Ok((crate::clone(input)?, crate::fill_(&mask, true)?));
        }
        let out = empty_like(input, input.dtype(), None)?;
        let both = formulas!(wide, |word: u32, x, threshold: u32, scale| {
            let is_kept = happens(word, threshold);
            [(x * (is_kept as Dyn * scale)) as Any, is_kept as Any]
        });
        let sources = [Source::Tensor(input), threshold(1.0 - p), Source::Number(scale(p).into(), wide)];
        draw(Noise::WORD, both, &sources, &[&out, &mask], None).map(|()| (out, mask))
    }

    /// In training, zeros each element with probability `p`, and scales the rest up.
    #[effects(Composite)]
    "aten.dropout.default" =>
    fn dropout(input: &Tensor, p: f64, train: bool) -> Tensor {
        if train && p != 0.0 { dropped(input, p, input.sizes()) } else { Ok(input.clone()) }
    }

    /// `dropout` in place.
    #[effects(Composite)]
    "aten.dropout_.default" =>
    fn dropout_(input: &Tensor, p: f64, train: bool) -> Tensor {
        if train && p != 0.0 { crate::copy_(input, &dropout(input, p, train)?) } else { Ok(input.clone()) }
    }

    /// `dropout` of whole channels.
    #[effects(Composite)]
    "aten.feature_dropout.default" =>
    fn feature_dropout(input: &Tensor, p: f64, train: bool) -> Tensor {
        let sizes: Dims = (0..input.rank()).map(|axis| if axis < 2 { input.size(axis) } else { 1 }).collect();
        if train && p != 0.0 { dropped(input, p, &sizes) } else { Ok(input.clone()) }
    }
}
