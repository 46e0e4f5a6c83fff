//! Operators that give the positions of elements.

use crate::{
    checks::with_an_axis,
    engines::{
        sort::{first_sorted, nonzero_coordinates},
        split::along_leading,
    },
    shape::{Dims, axis, empty_in_order, memory_order},
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// The first `count` elements along `dim` in sorted order, or all of them, and their positions.
fn sorted_along(input: &Tensor, dim: i64, count: Option<i64>, descending: bool) -> Result<(Tensor, Tensor)> {
    if input.dtype().is_complex() {
        return Err(Error::invalid("input", "is complex, and complex numbers have no order"));
    }
    let (along, mut sizes) = (axis("dim", dim, input.rank())?, Dims::from(input.sizes()));
    let len = sizes.get(along).map_or(1, |&len| len as i64);
    // As in PyTorch, a whole sort keeps the layout of its input.
    let order = memory_order(input.rank(), count.is_none().then_some(input).into_iter());
    let count = count.unwrap_or(len);
    if !(0..=len).contains(&count) {
        return Err(Error::invalid("k", format!("is {count}, but must be from 0 to {len}")));
    }
    if let Some(size) = sizes.get_mut(along) {
        *size = count as usize;
    }
    let empty = |dtype| empty_in_order(input.device(), &sizes, &order, dtype);
    let (values, positions) = (empty(input.dtype())?, empty(DType::I64)?);
    if !values.is_empty() {
        let rows = |tensor: &Tensor| with_an_axis(tensor)?.transpose(along, input.rank().max(1) - 1);
        let (input, outputs) = (rows(input)?, [&rows(&values)?, &rows(&positions)?]);
        along_leading(&input.sizes()[..input.rank() - 1], &[&input], &outputs, |input, outputs| {
            first_sorted(input[0], descending, outputs[0], outputs[1])
        })?;
    }
    Ok((values, positions))
}

ops! {
    /// The `k` greatest or least elements along `dim`, and their indices. NaN is the greatest. They are always sorted, and
    /// of equal elements the earlier comes first.
    "aten.topk.default" =>
    fn topk(input: &Tensor, k: i64, dim: i64 = -1, largest: bool = true, _sorted: bool = true) -> (Tensor, Tensor) {
        if input.dtype() == DType::Bool {
            return Err(Error::invalid("input", "is bool: convert it to a number first"));
        }
        sorted_along(input, dim, Some(k), largest)
    }

    /// The elements in order along `dim`, and their indices. NaN is the greatest, and equal elements keep their order.
    "aten.sort.default" =>
    fn sort(input: &Tensor, dim: i64 = -1, descending: bool = false) -> (Tensor, Tensor) {
        sorted_along(input, dim, None, descending)
    }

    /// [`sort`], which is stable whatever `stable` says.
    "aten.sort.stable" =>
    fn sort_stable(input: &Tensor, _stable: Option<bool>, dim: i64 = -1, descending: bool = false) -> (Tensor, Tensor) {
        sorted_along(input, dim, None, descending)
    }

    /// A row of coordinates for each element that is not zero, in row-major order. The call waits for the device.
    #[effects(ReadsBack)]
    "aten.nonzero.default" =>
    fn nonzero(input: &Tensor) -> Tensor {
        nonzero_coordinates(input)
    }
}
