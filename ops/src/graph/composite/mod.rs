//! Operators that TorchScript names, and that PyTorch builds from others.
//!
//! Their parameters are those of PyTorch's schemas, so that a printed call fits them by position.

mod conversions;
mod einsum;
mod factories;
mod functions;
mod images;
mod losses;
mod norms;
mod numbers;
mod products;
mod shapes;

use crate::Operator;
use tilewright_runtime::{DType, Result, Tensor};

pub(super) fn register_operators(all: &mut Vec<&'static Operator>) {
    conversions::register_operators(all);
    einsum::register_operators(all);
    factories::register_operators(all);
    functions::register_operators(all);
    images::register_operators(all);
    losses::register_operators(all);
    norms::register_operators(all);
    numbers::register_operators(all);
    products::register_operators(all);
    shapes::register_operators(all);
}

/// The tensor itself if it has this dtype, or else a copy that has.
fn converted(input: &Tensor, dtype: impl Into<Option<DType>>) -> Result<Tensor> {
    match dtype.into().filter(|&dtype| dtype != input.dtype()) {
        None => Ok(input.clone()),
        dtype => crate::to_copy_with(input, dtype, None, false, None),
    }
}

/// For work of several steps, which PyTorch rounds once.
fn widened(input: &Tensor) -> Result<Tensor> {
    converted(input, input.dtype().wide())
}

fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

/// The product of some sizes. One that overflows is too large for any tensor all the same.
fn volume(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |volume, &size| volume.saturating_mul(size))
}
