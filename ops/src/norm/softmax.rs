//! Softmax, its logarithm, and their gradients.

use super::arguments::require_like;
use crate::{
    engines::{
        formula::Formulas,
        map::Source,
        reduce::{Fold, Output, Reduction, unchanged},
    },
    promotion::floating,
    shape,
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// A new row-major tensor, from the statistics of the rows along `dim`.
fn along<const N: usize>(
    dim: i64,
    tensors: [&Tensor; N],
    fold: Fold,
    [terms, results]: [Formulas; 2],
    dtype: DType,
) -> Result<Tensor> {
    let (sizes, axis) = (tensors[0].sizes(), shape::axis("dim", dim, tensors[0].rank())?);
    let (out, sources) = (Tensor::empty(tensors[0].device(), sizes, dtype)?, &tensors.map(Source::Tensor));
    let (axes, dtype, outputs) = ([axis].into_iter().collect(), results.compute(), &[Output::Element(&out)]);
    Reduction { sizes, axes, sources, terms, fold, dtype, later_sources: &[], results, outputs }.run()?;
    Ok(out)
}

/// `result` is made from a row's greatest element, its sum of exponentials, and an element.
fn forward(input: &Tensor, dim: i64, half_to_float: bool, result: fn(DType) -> Formulas) -> Result<Tensor> {
    let dtype = floating("input", input)?;
    if half_to_float && dtype != DType::F16 {
        return Err(Error::invalid("half_to_float", format!("is for f16, but `input` has dtype {dtype}")));
    }
    let compute = dtype.wide();
    along(
        dim,
        [input],
        Fold::Exponentials,
        [unchanged(compute), result(compute)],
        if half_to_float { compute } else { dtype },
    )
}

/// `formulas` gives the terms of a row's sum, and the result.
fn backward(
    grad: &Tensor,
    output: &Tensor,
    dim: i64,
    dtype: DType,
    formulas: fn(DType) -> [Formulas; 2],
) -> Result<Tensor> {
    let own = floating("output", output)?;
    require_like("grad_output", grad, output)?;
    if dtype != own && (own, dtype) != (DType::F32, DType::F16) {
        return Err(Error::invalid("input_dtype", format!("is {dtype}, but `output` has dtype {own}")));
    }
    along(dim, [grad, output], Fold::Sums(1), formulas(own.wide()), dtype)
}

ops! {
    /// `exp(input)` over its sum along an axis. With `half_to_float`, f16 gives f32.
    "aten._softmax.default" =>
    fn softmax(input: &Tensor, dim: i64, half_to_float: bool = false) -> Tensor {
        let result = |compute| formulas!(compute, |peak, sum, x| [(x - peak).exp() * sum.recip()]);
        forward(input, dim, half_to_float, result)
    }

    /// The logarithm of [`softmax`].
    "aten._log_softmax.default" =>
    fn log_softmax(input: &Tensor, dim: i64, half_to_float: bool = false) -> Tensor {
        forward(input, dim, half_to_float, |compute| formulas!(compute, |peak, sum, x| [x - peak - sum.ln()]))
    }

    /// The gradient of [`softmax`], from its result.
    "aten._softmax_backward_data.default" =>
    fn softmax_backward_data(grad_output: &Tensor, output: &Tensor, dim: i64, input_dtype: DType) -> Tensor {
        backward(grad_output, output, dim, input_dtype, |compute| {
            [formulas!(compute, |grad, y| [grad * y]), formulas!(compute, |sum, grad, y| [y * (grad - sum)])]
        })
    }

    /// The gradient of [`log_softmax`], from its result.
    "aten._log_softmax_backward_data.default" =>
    fn log_softmax_backward_data(grad_output: &Tensor, output: &Tensor, dim: i64, input_dtype: DType) -> Tensor {
        backward(grad_output, output, dim, input_dtype, |compute| {
            [unchanged(compute), formulas!(compute, |sum, grad, y| [grad - y.exp() * sum])]
        })
    }

    /// `softmax` after a conversion, in which a row of nothing but negative infinity gives zeros.
    "aten._safe_softmax.default" =>
    fn safe_softmax(input: &Tensor, dim: i64, dtype: Option<DType> = None) -> Tensor {
        let shares = crate::softmax_as_with(input, dim, dtype)?;
        let is_masked = crate::all_dim_with(&crate::eq(input, f64::NEG_INFINITY)?, dim, true)?;
        crate::masked_fill_(&shares, &is_masked, 0)
    }
}
