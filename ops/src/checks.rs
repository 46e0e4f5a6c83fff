//! What operators ask of their arguments.

use crate::shape;
use tilewright_runtime::{DType, Error, Result, Tensor};

/// An empty tensor holds no index, so it may have any dtype.
pub(crate) fn integers(argument: &str, tensor: &Tensor) -> Result<()> {
    if matches!(tensor.dtype(), DType::I32 | DType::I64) || tensor.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(argument, format!("has dtype {}, but indices must be i32 or i64", tensor.dtype())))
}

pub(crate) fn has_dtype(argument: &str, tensor: &Tensor, dtype: DType) -> Result<()> {
    if tensor.dtype() == dtype {
        return Ok(());
    }
    Err(Error::invalid(argument, format!("has dtype {}, but must have {dtype}", tensor.dtype())))
}

pub(crate) fn has_rank(argument: &str, tensor: &Tensor, rank: usize) -> Result<()> {
    if tensor.rank() == rank {
        return Ok(());
    }
    Err(Error::invalid(argument, format!("has sizes {:?}, but must have rank {rank}", tensor.sizes())))
}

pub(crate) fn has_sizes(argument: &str, tensor: &Tensor, sizes: &[usize]) -> Result<()> {
    if tensor.sizes() == sizes {
        return Ok(());
    }
    Err(Error::invalid(argument, format!("has sizes {:?}, but must have {sizes:?}", tensor.sizes())))
}

/// The tensor, with one axis if it has none.
pub(crate) fn with_an_axis(tensor: &Tensor) -> Result<Tensor> {
    if tensor.rank() == 0 { tensor.unsqueeze(0) } else { Ok(tensor.clone()) }
}

/// For an operator that passes its argument `own` to another's parameter `theirs`: an error names the first.
pub(crate) fn renaming<'a>(theirs: &'a str, own: &'a str) -> impl Fn(Error) -> Error + 'a {
    move |error| if error.argument() == Some(theirs) { error.for_argument(own) } else { error }
}

/// Checks that an argument broadcasts with `other`.
pub(crate) fn broadcasts(argument: &str, tensor: &Tensor, other: &Tensor) -> Result<()> {
    shape::broadcast(argument, &mut other.sizes().into(), tensor.sizes())
}
