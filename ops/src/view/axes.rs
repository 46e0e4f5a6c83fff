//! Views that add, remove or reorder axes.

use crate::shape::{Dims, axis, distinct_axes};
use tilewright_runtime::{Result, Tensor};

/// Without the chosen axes that have size 1.
fn squeezed(input: &Tensor, is_chosen: impl Fn(usize) -> bool) -> Result<Tensor> {
    let kept = (0..input.rank()).filter(|&axis| input.size(axis) != 1 || !is_chosen(axis));
    let (sizes, strides): (Dims, Dims) = kept.map(|axis| (input.size(axis), input.stride(axis))).unzip();
    input.as_strided(&sizes, &strides, input.offset())
}

ops! {
    /// `input` with a new axis of size 1.
    "aten.unsqueeze.default" =>
    fn unsqueeze(input: &Tensor, dim: i64) -> Tensor {
        input.unsqueeze(axis("dim", dim, input.rank() + 1)?)
    }

    /// `unsqueeze` in place. In Rust, only the handle that is returned has the new axis.
    "aten.unsqueeze_.default" =>
    fn unsqueeze_(input: &Tensor, dim: i64) -> Tensor {
        unsqueeze(input, dim)
    }

    /// `input` without its axes of size 1.
    "aten.squeeze.default" =>
    fn squeeze(input: &Tensor) -> Tensor {
        squeezed(input, |_| true)
    }

    /// `input` without the axis `dim`, if that has size 1.
    "aten.squeeze.dim" =>
    fn squeeze_dim(input: &Tensor, dim: i64) -> Tensor {
        squeeze_dims(input, &[dim])
    }

    /// `input` without those of the axes `dim` that have size 1.
    "aten.squeeze.dims" =>
    fn squeeze_dims(input: &Tensor, dim: &[i64]) -> Tensor {
        let axes = distinct_axes("dim", dim, input.rank())?;
        squeezed(input, |axis| axes.contains(&axis))
    }

    /// Axis `i` of the result is axis `dims[i]` of `input`.
    "aten.permute.default" =>
    fn permute(input: &Tensor, dims: &[i64]) -> Tensor {
        input.permute(&distinct_axes("dims", dims, input.rank())?).map_err(|error| error.for_argument("dims"))
    }

    /// `input` with two axes swapped.
    "aten.transpose.int" | "aten.swapaxes.default" | "aten.swapdims.default" =>
    fn transpose(input: &Tensor, dim0: i64, dim1: i64) -> Tensor {
        match (axis("dim0", dim0, input.rank())?, axis("dim1", dim1, input.rank())?) {
            (a, b) if a == b => Ok(input.clone()),
            (a, b) => input.transpose(a, b),
        }
    }

    /// The transpose of a matrix. A tensor of rank 0 or 1 stays as it is.
    "aten.t.default" =>
    fn t(input: &Tensor) -> Tensor {
        input.t().map_err(|error| error.for_argument("input"))
    }
}
