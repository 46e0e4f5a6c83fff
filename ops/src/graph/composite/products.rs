//! Products of vectors, matrices and batches of them.

use super::{converted, factories::positions, functions::dropout, shapes::repeat_interleave_with, volume, widened};
use crate::{
    shape::{self, Dims},
    view::reshaped,
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// `(.., m, k) @ (.., k, n)`, with the batch axes broadcast.
fn batched_product(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    let (left_batch, left_matrix) = left.sizes().split_at(left.rank() - 2);
    let (right_batch, right_matrix) = right.sizes().split_at(right.rank() - 2);
    let mut batch = Dims::from(left_batch);
    shape::broadcast("other", &mut batch, right_batch)?;
    let as_one_batch = |factor: &Tensor, matrix: &[usize]| {
        reshaped(&factor.expand(&[&batch, matrix].concat())?, &[volume(&batch), matrix[0], matrix[1]])
    };
    let out = match right_batch {
        [] => crate::mm(&reshaped(left, &[volume(&batch) * left_matrix[0], left_matrix[1]])?, right)?,
        _ => crate::bmm(&as_one_batch(left, left_matrix)?, &as_one_batch(right, right_matrix)?)?,
    };
    out.view(&[&batch, &[left_matrix[0], right_matrix[1]][..]].concat())
}

/// Repeats the heads of a key or a value for each group of the query's.
fn for_each_head(input: &Tensor, query: &Tensor) -> Result<Tensor> {
    let heads = |tensor: &Tensor| shape::axis("query", -3, tensor.rank()).map(|axis| tensor.size(axis));
    repeat_interleave_with(input, (heads(query)? / heads(input)?.max(1)) as i64, Some(-3), None)
}

ops! {
    /// `input @ weight.t() + bias`, along the last axis.
    "aten.linear.default" =>
    fn linear(input: &Tensor, weight: &Tensor, bias: Option<&Tensor> = None) -> Tensor {
        if weight.rank() == 1 {
            let out = matmul(input, weight)?;
            return bias.map_or(Ok(out.clone()), |bias| crate::add(&out, bias));
        }
        let (&depth, batch) = input.sizes().split_last().ok_or_else(|| Error::invalid("input", "has no axis"))?;
        let (rows, weight) = (reshaped(input, &[volume(batch), depth])?, crate::t(weight)?);
        let out = bias.map_or_else(|| crate::mm(&rows, &weight), |bias| crate::addmm(bias, &rows, &weight))?;
        out.view(&[batch, &[out.size(1)]].concat())
    }

    /// Python's `input @ other`.
    "aten.matmul.default" | "aten.linalg_matmul.default" | "aten.mv.default" | "aten.dot.default" =>
    fn matmul(input: &Tensor, other: &Tensor) -> Tensor {
        match (input.rank(), other.rank()) {
            (0, _) => Err(Error::invalid("input", "has no axis")),
            (_, 0) => Err(Error::invalid("other", "has no axis")),
            (_, 1) => crate::squeeze_dim(&matmul(input, &other.unsqueeze(1)?)?, -1),
            (1, _) => crate::squeeze_dim(&batched_product(&input.unsqueeze(0)?, other)?, -2),
            _ => batched_product(input, other),
        }
    }

    /// The product of each element of one vector with each of another.
    "aten.outer.default" =>
    fn outer(input: &Tensor, vec2: &Tensor) -> Tensor {
        crate::mul(&input.unsqueeze(1)?, vec2)
    }

    /// `softmax(scale * query @ key.mT + attn_mask) @ value`. A query that may attend to no key gives zeros.
    "aten.scaled_dot_product_attention.default" =>
    fn attention(
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        attn_mask: Option<&Tensor> = None,
        dropout_p: f64 = 0.0,
        is_causal: bool = false,
        scale: Option<f64> = None,
        enable_gqa: bool = false,
    ) -> Tensor {
        if let Some((name, _)) = [("query", query), ("key", key), ("value", value)].iter().find(|(_, own)| own.rank() < 2) {
            return Err(Error::invalid(name, "must have 2 axes or more"));
        }
        let [key, value] = [key, value].map(|own| if enable_gqa { for_each_head(own, query) } else { Ok(own.clone()) });
        let scale = scale.unwrap_or((query.size(query.rank() - 1) as f64).sqrt().recip());
        let mut scores = crate::mul(&matmul(&widened(query)?, &crate::transpose(&widened(&key?)?, -2, -1)?)?, scale)?;
        if is_causal {
            let [rows, columns] = [2, 1].map(|back| positions(query.device(), scores.size(scores.rank() - back)));
            scores = crate::where_else(&crate::ge(&rows?.unsqueeze(1)?, &columns?)?, &scores, f64::NEG_INFINITY)?;
        }
        let weights = match attn_mask {
            None => crate::softmax(&scores, -1)?,
            Some(mask) => {
                let scores = match mask.dtype() {
                    DType::Bool => crate::where_else(mask, &scores, f64::NEG_INFINITY)?,
                    _ => crate::add(&scores, mask)?,
                };
                let sees_a_key = crate::any_dim_with(&crate::ne(&scores, f64::NEG_INFINITY)?, -1, true)?;
                crate::where_else(&sees_a_key, &crate::softmax(&scores, -1)?, 0.0)?
            }
        };
        converted(&matmul(&dropout(&weights, dropout_p, true)?, &widened(&value?)?)?, query.dtype())
    }
}
