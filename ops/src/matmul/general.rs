//! Products of vectors, matrices and batches of them.

use crate::{
    checks::{has_rank, renaming},
    shape::{self, Dims, volume},
    view::reshaped,
};
use tilewright_runtime::{Error, Result, Tensor};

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
        [] => crate::mm(&reshaped(left, &[volume(&batch) * left_matrix[0], left_matrix[1]])?, right),
        _ => crate::bmm(&as_one_batch(left, left_matrix)?, &as_one_batch(right, right_matrix)?),
    };
    out.map_err(renaming("mat2", "other"))?.view(&[&batch, &[left_matrix[0], right_matrix[1]][..]].concat())
}

ops! {
    #![effects(Composite)]

    /// `input @ weight.t() + bias`, along the last axis.
    "aten.linear.default" =>
    fn linear(input: &Tensor, weight: &Tensor, bias: Option<&Tensor> = None) -> Tensor {
        if weight.rank() == 1 {
            let out = matmul(input, weight).map_err(renaming("other", "weight"))?;
            return bias.map_or(Ok(out.clone()), |bias| crate::add(&out, bias).map_err(renaming("other", "bias")));
        }
        let (&depth, batch) = input.sizes().split_last().ok_or_else(|| Error::invalid("input", "has no axis"))?;
        has_rank("weight", weight, 2)?;
        let (rows, weight) = (reshaped(input, &[volume(batch), depth])?, weight.t()?);
        let biased = |bias| crate::addmm(bias, &rows, &weight).map_err(renaming("input", "bias"));
        let out = bias.map_or_else(|| crate::mm(&rows, &weight), biased);
        let out = out.map_err(renaming("mat1", "input")).map_err(renaming("mat2", "weight"))?;
        out.view(&[batch, &[out.size(1)]].concat())
    }

    /// Python's `input @ other`.
    "aten.matmul.default" | "aten.linalg_matmul.default" =>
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
        has_rank("input", input, 1)?;
        has_rank("vec2", vec2, 1)?;
        crate::mul(&input.unsqueeze(1)?, vec2).map_err(renaming("other", "vec2"))
    }
}
