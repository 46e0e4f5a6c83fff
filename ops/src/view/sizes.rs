//! Views with other sizes.

use crate::{
    copy::contiguous_as,
    shape::{Dims, count, counts},
};
use tilewright_runtime::{Error, Result, Tensor};

/// The arguments `size` and `stride`.
pub(crate) fn layout(size: &[i64], stride: &[i64]) -> Result<(Dims, Dims)> {
    if size.len() != stride.len() {
        return Err(Error::invalid("stride", format!("has {} values, but `size` has {}", stride.len(), size.len())));
    }
    Ok((counts("size", size, 0)?, counts("stride", stride, 0)?))
}

/// A view with these sizes if there is one, or else a copy.
pub(crate) fn reshaped(input: &Tensor, sizes: &[usize]) -> Result<Tensor> {
    input.view(sizes).or_else(|_| contiguous_as(input, input.dtype())?.view(sizes))
}

/// Sizes for `len` elements. One may be -1, and takes what the others leave.
fn inferred(argument: &str, size: &[i64], len: usize) -> Result<Dims> {
    let known = |&size: &i64| if size == -1 { Ok(1) } else { count(argument, size, 0) };
    let mut sizes = size.iter().map(known).collect::<Result<Dims>>()?;
    let product = sizes.iter().fold(1, |product: usize, &size| product.saturating_mul(size));
    let mut unknown = (0..size.len()).filter(|&axis| size[axis] == -1);
    match (unknown.next(), unknown.next()) {
        (None, _) if product == len => {}
        (Some(axis), None) if product != 0 && len.is_multiple_of(product) => sizes[axis] = len / product,
        _ => return Err(Error::invalid(argument, format!("{size:?} is not one shape of {len} elements"))),
    }
    Ok(sizes)
}

ops! {
    /// The same elements with other sizes, of which one may be -1. An error if that needs a copy.
    "aten.view.default" =>
    fn view(input: &Tensor, size: &[i64]) -> Tensor {
        input.view(&inferred("size", size, input.len())?).map_err(|error| error.for_argument("size"))
    }

    /// The same as `view`. Only PyTorch's autograd tells them apart.
    "aten._unsafe_view.default" =>
    fn unsafe_view(input: &Tensor, size: &[i64]) -> Tensor {
        view(input, size)
    }

    /// As `view`, but it copies if it must.
    "aten.reshape.default" =>
    fn reshape(input: &Tensor, shape: &[i64]) -> Tensor {
        reshaped(input, &inferred("shape", shape, input.len())?)
    }

    /// `input` broadcast to `size`, in which -1 keeps an axis as it is.
    "aten.expand.default" | "aten.broadcast_to.default" =>
    fn expand(input: &Tensor, size: &[i64], _implicit: bool = false) -> Tensor {
        let resolve = |(axis, &wanted): (usize, &i64)| match (axis + input.rank()).checked_sub(size.len()) {
            Some(own) if wanted == -1 => Ok(input.size(own)),
            _ => count("size", wanted, 0),
        };
        let sizes = size.iter().enumerate().map(resolve).collect::<Result<Dims>>()?;
        input.expand(&sizes).map_err(|error| error.for_argument("size"))
    }

    /// Any layout within the storage of `input`. The offset counts from the start of the storage.
    "aten.as_strided.default" =>
    fn as_strided(input: &Tensor, size: &[i64], stride: &[i64], storage_offset: Option<i64> = None) -> Tensor {
        let (sizes, strides) = layout(size, stride)?;
        let offset = storage_offset.map_or(Ok(input.offset()), |offset| count("storage_offset", offset, 0))?;
        input.as_strided(&sizes, &strides, offset).map_err(|error| error.for_argument("size"))
    }

    /// `as_strided` in place. In Rust, only the handle that is returned has the new layout.
    "aten.as_strided_.default" =>
    fn as_strided_(input: &Tensor, size: &[i64], stride: &[i64], storage_offset: Option<i64> = None) -> Tensor {
        as_strided_with(input, size, stride, storage_offset)
    }
}
