//! Tensors put side by side.

use super::copy_into;
use crate::{
    engines::map::join::join,
    promotion::promote,
    shape::{self, Dims},
};
use tilewright_runtime::{DType, Error, Result, Tensor};

fn common_dtype(tensors: &[Tensor]) -> Result<DType> {
    let first = tensors.first().ok_or_else(|| Error::invalid("tensors", "is an empty list"))?;
    tensors.iter().try_fold(first.dtype(), |dtype, tensor| promote("tensors", dtype, tensor.dtype()))
}

fn mismatch(item: usize, tensor: &Tensor, first: &Tensor) -> Error {
    let (sizes, wanted) = (tensor.sizes(), first.sizes());
    Error::invalid("tensors", format!("item {item} has sizes {sizes:?}, which do not go with {wanted:?}"))
}

/// PyTorch lets a tensor with sizes `[0]` join any other.
fn is_placeholder(tensor: &Tensor) -> bool {
    tensor.sizes() == [0]
}

/// Channels-last only if every tensor is.
fn common_order(tensors: &[Tensor], rank: usize) -> Dims {
    let is_channels_last = |tensor: &Tensor| !shape::suggested_order(tensor).is_sorted();
    if tensors.iter().all(is_channels_last) { shape::channels_last(rank) } else { (0..rank).collect() }
}

ops! {
    /// The tensors one after another along the axis `dim`, in their common dtype.
    "aten.cat.default" | "aten.concat.default" | "aten.concatenate.default" =>
    fn cat(tensors: &[Tensor], dim: i64 = 0) -> Tensor {
        let dtype = common_dtype(tensors)?;
        if let Some(item) = tensors.iter().position(|tensor| tensor.rank() == 0) {
            return Err(Error::invalid("tensors", format!("item {item} has rank 0, so no axis to join along")));
        }
        let Some(first) = tensors.iter().find(|tensor| !is_placeholder(tensor)) else {
            return Tensor::empty(tensors[0].device(), &[0], dtype);
        };
        let (rank, axis) = (first.rank(), shape::axis("dim", dim, first.rank())?);
        let mut sizes = Dims::from_slice(first.sizes());
        sizes[axis] = 0;
        for (item, tensor) in tensors.iter().enumerate().filter(|(_, tensor)| !is_placeholder(tensor)) {
            if tensor.rank() != rank || (0..rank).any(|other| other != axis && tensor.size(other) != sizes[other]) {
                return Err(mismatch(item, tensor, first));
            }
            sizes[axis] += tensor.size(axis);
        }
        let order = common_order(tensors, rank);
        let out = shape::empty_in_order(first.device(), &sizes, &order, dtype)?;
        join(tensors, axis, &out, &order)?;
        Ok(out)
    }

    /// Tensors of the same sizes, one after another along a new axis `dim`.
    "aten.stack.default" =>
    fn stack(tensors: &[Tensor], dim: i64 = 0) -> Tensor {
        common_dtype(tensors)?;
        let axis = shape::axis("dim", dim, tensors[0].rank() + 1)?;
        if let Some(item) = tensors.iter().position(|tensor| tensor.sizes() != tensors[0].sizes()) {
            return Err(mismatch(item, &tensors[item], &tensors[0]));
        }
        cat_with(&tensors.iter().map(|tensor| tensor.unsqueeze(axis)).collect::<Result<Vec<_>>>()?, dim)
    }

    /// `input` repeated along each axis. Further counts add leading axes.
    "aten.repeat.default" =>
    fn repeat(input: &Tensor, repeats: &[i64]) -> Tensor {
        let (repeats, rank) = (shape::counts("repeats", repeats, 0)?, repeats.len());
        let Some(added) = rank.checked_sub(input.rank()) else {
            return Err(Error::invalid("repeats", format!("has {rank} counts for a tensor of rank {}", input.rank())));
        };
        let size = |axis: usize| axis.checked_sub(added).map_or(1, |own| input.size(own));
        let sizes: Dims = (0..rank).map(|axis| repeats[axis] * size(axis)).collect();
        let out = Tensor::empty(input.device(), &sizes, input.dtype())?;
        if !out.is_empty() {
            // Each axis becomes two, and the input is broadcast along the first of them.
            let pair = |axis| [(repeats[axis], 0), (size(axis), shape::broadcast_stride(input, rank, axis))];
            let (sizes, strides) = shape::merge_axes((0..rank).flat_map(pair));
            copy_into(&out.view(&sizes)?, &input.as_strided(&sizes, &strides, input.offset())?)?;
        }
        Ok(out)
    }
}
