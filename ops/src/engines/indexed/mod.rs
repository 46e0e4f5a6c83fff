//! Gather and scatter: moves elements between a dense tensor and the places in a table that index tensors name.

mod gather;
mod kernels;
mod ordered;
mod parts;
mod row_sums;
mod scatter;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use gather::gather;
pub(crate) use ordered::{Terms, add_in_order, needs_order};
pub(crate) use scatter::{Addends, scatter, scatter_add, sum_by_row};
pub(crate) use walk::{Selection, checked_slot};

use super::map::common_power_of_two;
use tilewright_runtime::DType;

/// How many consecutive elements of a row one thread moves.
pub(crate) fn row_lanes(len: usize, dtype: DType) -> usize {
    common_power_of_two(len, (16 / dtype.size()).min(8))
}
