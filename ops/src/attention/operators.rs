//! Attention and its gradients, as operators.

use super::{
    backward, forward,
    problem::{Attention, by_heads, empty_with_depth, score_sizes},
};
use crate::copy::{fill, zeros};
use tilewright_runtime::{DType, Error, Result, Tensor};

fn depth(tensor: &Tensor) -> usize {
    tensor.size(tensor.rank() - 1)
}

pub(super) fn require(name: &str, tensor: &Tensor, sizes: &[usize], dtype: DType) -> Result<()> {
    if tensor.sizes() == sizes && tensor.dtype() == dtype {
        return Ok(());
    }
    let cause = format!("is {} of sizes {:?}, but must be {dtype} of sizes {sizes:?}", tensor.dtype(), tensor.sizes());
    Err(Error::invalid(name, cause))
}

ops! {
    /// The kernel behind `scaled_dot_product_attention`, for f16, bf16 or f32, depths of up to 256, and batches that are not
    /// broadcast. `seed` is one i64, which decides what is dropped.
    ///
    /// Also gives what [`attention_backward`] needs: for each query, the logarithm of its sum of exponentials, less the
    /// greatest element of its additive mask.
    "tilewright.attention.default" =>
    fn attention(
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        attn_mask: Option<&Tensor>,
        dropout_p: f64,
        seed: Option<&Tensor>,
        is_causal: bool,
        scale: Option<f64>,
    ) -> (Tensor, Tensor) {
        let problem = Attention::new([query, key, value], attn_mask, (dropout_p, seed), is_causal, scale)?;
        let out = empty_with_depth(query, depth(value))?;
        let log_sums = Tensor::empty(query.device(), &query.sizes()[..query.rank() - 1], DType::F32)?;
        if out.is_empty() || value.is_empty() {
            fill(&out, 0)?;
            fill(&log_sums, f64::NEG_INFINITY)?;
        } else {
            let results = [&by_heads(&out, 2)?, &by_heads(&log_sums, 1)?];
            problem.in_parts(&[], &results, &|problem, results| forward::run(problem, results[0], results[1]))?;
        }
        Ok((out, log_sums))
    }

    /// The gradients of [`attention`] with respect to `query`, `key`, `value` and the scores, as `output_mask` asks.
    "tilewright.attention_backward.default" =>
    fn attention_backward(
        grad: &Tensor,
        out: &Tensor,
        log_sums: &Tensor,
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        attn_mask: Option<&Tensor>,
        dropout_p: f64,
        seed: Option<&Tensor>,
        is_causal: bool,
        scale: Option<f64>,
        output_mask: &[bool],
    ) -> Vec<Tensor> {
        let problem = Attention::new([query, key, value], attn_mask, (dropout_p, seed), is_causal, scale)?;
        let &[for_query, for_key, for_value, for_scores] = output_mask else {
            return Err(Error::invalid("output_mask", format!("has {} elements, but must have 4", output_mask.len())));
        };
        let rows = &query.sizes()[..query.rank() - 1];
        require("log_sums", log_sums, rows, DType::F32)?;
        require("out", out, &[rows, &[depth(value)]].concat(), query.dtype())?;
        require("grad", grad, out.sizes(), query.dtype())?;

        let factors = [(query, for_query), (key, for_key), (value, for_value)].into_iter().filter(|&(_, is_wanted)| is_wanted);
        let mut gradients = factors.map(|(factor, _)| empty_with_depth(factor, depth(factor))).collect::<Result<Vec<_>>>()?;
        if for_scores {
            let dtype = attn_mask.map(Tensor::dtype).filter(|dtype| dtype.is_float()).unwrap_or(query.dtype());
            gradients.push(zeros(query.device(), &score_sizes(query, key), dtype)?);
        }
        if out.is_empty() || value.is_empty() {
            return gradients.iter().try_for_each(|gradient| fill(gradient, 0)).map(|()| gradients);
        }
        let saved = [&by_heads(grad, 2)?, &by_heads(out, 2)?, &by_heads(log_sums, 1)?];
        let written = gradients.iter().map(|gradient| by_heads(gradient, 2)).collect::<Result<Vec<_>>>()?;
        problem.in_parts(&saved, &Vec::from_iter(&written), &|problem, tensors| {
            let mut written = tensors[3..].iter().copied();
            let wanted = std::array::from_fn(|at| output_mask[at].then(|| written.next()).flatten());
            backward::run(problem, [tensors[0], tensors[1], tensors[2]], wanted)
        })?;
        Ok(gradients)
    }
}
