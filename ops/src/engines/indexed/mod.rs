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

use super::map::run_length;
use tilewright_runtime::DType;

/// How many consecutive elements of a row one thread moves, of so many `elements` in all.
pub(crate) fn row_lanes(len: usize, dtype: DType, elements: usize) -> usize {
    run_length(len, (16 / dtype.size()).min(8), elements)
}
