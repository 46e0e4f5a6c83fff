//! Looks up rows of a table, and sends their gradients back.

use crate::{
    checks::{has_rank, integers},
    copy::{contiguous_as, full},
    engines::{
        indexed::{self, Selection},
        map::map_into,
    },
    shape::{Dims, count},
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// Like [`indexed::sum_by_row`], with each row divided by the number of its terms.
fn mean_by_row(table: &Tensor, indices: &Tensor, values: &Tensor, skipped: Option<usize>) -> Result<()> {
    let (device, wide) = (table.device(), table.dtype().wide());
    let sums = Tensor::empty(device, table.sizes(), wide)?;
    let counts = Tensor::empty(device, &[table.size(0), 1], DType::I32)?;
    indexed::sum_by_row(&sums, indices, values, skipped)?;
    indexed::sum_by_row(&counts, indices, &full(device, &[], DType::I32, 1)?, skipped)?;
    let mean = formula!(wide, |sum, count: i32| sum / count.max(1) as Dyn);
    map_into(mean, &[("grad_output", (&sums).into()), ("indices", (&counts).into())], table)
}

ops! {
    /// Scales down each row of `input` that `indices` names, if its norm is more than `max_norm`.
    "aten.embedding_renorm_.default" =>
    fn embedding_renorm_(input: &Tensor, indices: &Tensor, max_norm: f64, norm_type: f64) -> Tensor {
        has_rank("input", input, 2)?;
        integers("indices", indices)?;
        if indices.is_empty() {
            return Ok(input.clone());
        }
        let (places, wide) = ([Some(indices.clone())], input.dtype().wide());
        let rows = crate::index(input, &places)?;
        let norms = crate::linalg_vector_norm_with(&rows, norm_type, Some(&[-1]), true, Some(wide))?;
        let shrunk = formula!(wide, |x, norm, most| select(norm > most, x * (most / (norm + 1e-7)), x));
        map_into(shrunk, &[("input", (&rows).into()), ("input", (&norms).into()), ("max_norm", max_norm.into())], &rows)?;
        crate::index_put_(input, &places, &rows)
    }

    /// The rows of `weight` that `indices` names. The other parameters concern only the gradient.
    "aten.embedding.default" =>
    fn embedding(
        weight: &Tensor,
        indices: &Tensor,
        _padding_idx: i64 = -1,
        _scale_grad_by_freq: bool = false,
        _sparse: bool = false,
    ) -> Tensor {
        has_rank("weight", weight, 2)?;
        integers("indices", indices)?;
        indexed::gather(weight, &Selection::along(weight, 0, indices)?)
    }

    /// The gradient of [`embedding`] for its weight. Row `padding_idx` is zero, and `scale_grad_by_freq` divides each row by
    /// how often it was looked up.
    "aten.embedding_dense_backward.default" =>
    fn embedding_dense_backward(
        grad_output: &Tensor,
        indices: &Tensor,
        num_weights: i64,
        padding_idx: i64,
        scale_grad_by_freq: bool,
    ) -> Tensor {
        integers("indices", indices)?;
        if scale_grad_by_freq && grad_output.dtype() == DType::Bool {
            return Err(Error::unsupported("grad_output", "is bool, which `scale_grad_by_freq` cannot divide"));
        }
        let width = grad_output.sizes().last().copied().unwrap_or(1);
        let rows: Dims = indices.sizes().iter().copied().chain([width]).collect();
        if grad_output.rank() == 0 || Some(grad_output.len()) != indices.len().checked_mul(width) {
            let cause = format!("has sizes {:?}, but must have a row for each of {} indices", grad_output.sizes(), indices.len());
            return Err(Error::invalid("grad_output", cause));
        }
        let values = match grad_output.sizes() == &rows[..] {
            true => grad_output.clone(),
            false => contiguous_as(grad_output, grad_output.dtype())?.view(&rows)?,
        };
        let table = Tensor::empty(values.device(), &[count("num_weights", num_weights, 0)?, width], values.dtype())?;
        let padding = (0..num_weights).contains(&padding_idx).then_some(padding_idx as usize);
        let combine = if scale_grad_by_freq { mean_by_row } else { indexed::sum_by_row };
        combine(&table, indices, &values, padding)?;
        Ok(table)
    }
}
