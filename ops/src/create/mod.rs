//! New tensors that are made from numbers.

mod constant;
mod empty;
mod ranges;

use crate::Layout;
use tilewright_runtime::{DType, Error, Result};

operators_in! { #![effects(IgnoresModes)] constant, ranges, empty }

/// Checks the layout.
pub(crate) fn strided(layout: Option<Layout>, dtype: DType) -> Result<DType> {
    match layout {
        None | Some(Layout::Strided) => Ok(dtype),
        Some(other) => Err(Error::unsupported("layout", format!("is {other:?}, but only strided tensors can be made"))),
    }
}
