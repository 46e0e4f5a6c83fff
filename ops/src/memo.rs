//! For operators whose planning takes longer than a small launch.

use std::hash::Hash;
use tilewright_runtime::{Result, Tensor, capture::memoized};

/// [`memoized`] for work with one result.
pub(crate) fn once_per_layout<const N: usize>(
    key: impl Hash,
    inputs: [&Tensor; N],
    work: impl Fn([&Tensor; N]) -> Result<Tensor>,
) -> Result<Tensor> {
    Ok(memoized(key, &inputs, |inputs| Ok(vec![work(std::array::from_fn(|at| inputs[at]))?]))?.remove(0))
}

/// [`once_per_layout`] for two factors and perhaps a bias.
pub(crate) fn once_per_layout_with_bias(
    key: impl Hash,
    [left, right]: [&Tensor; 2],
    bias: Option<&Tensor>,
    work: impl Fn([&Tensor; 2], Option<&Tensor>) -> Result<Tensor>,
) -> Result<Tensor> {
    match bias {
        Some(bias) => once_per_layout(key, [left, right, bias], |[left, right, bias]| work([left, right], Some(bias))),
        None => once_per_layout(key, [left, right], |factors| work(factors, None)),
    }
}
