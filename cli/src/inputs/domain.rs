//! Which values an operator accepts in each of its tensors.

use crate::case::{Argument, Case, stem};
use tilewright::DType;

pub const INTEGERS_BELOW: usize = 10;

pub enum Domain {
    Any,
    /// Variances, divisors, and what goes under a root or a logarithm. Integers are `below` a bound: those of a graph
    /// may be divisors, or indices into any axis of its inputs.
    Positive {
        below: usize,
    },
    /// Indices into an axis of this size.
    Below(usize),
    Computed(Box<ValueAt>),
}

/// An element's value, from its coordinates.
pub type ValueAt = dyn Fn(&[usize]) -> usize;

impl Domain {
    /// The domain of the positional argument, or of its `item` if it is a list.
    pub fn of(op: &str, case: &Case, position: usize, item: usize) -> Self {
        if case.graph.is_some() {
            let sizes = case.tensors().into_iter().flat_map(|spec| spec.sizes()).copied();
            return Self::Positive { below: sizes.filter(|&size| size > 1).fold(INTEGERS_BELOW, usize::min) };
        }
        // Where the other arguments give no bound the call is malformed, and the operator will say how.
        restricted(stem(op), case, position, item).unwrap_or(Self::Any)
    }
}

fn restricted(op: &str, case: &Case, position: usize, item: usize) -> Option<Domain> {
    let size = |position: usize, axis: i64| case.arg(position).tensor()?.size_of(axis);
    Some(match (op.trim_end_matches('_'), position) {
        ("sqrt" | "rsqrt" | "log" | "log2" | "reciprocal" | "pow", 0)
        | ("div" | "floor_divide" | "remainder" | "fmod", 1)
        | ("native_batch_norm" | "native_layer_norm_backward", 4)
        | ("native_batch_norm_backward", 4 | 6)
        | ("native_group_norm_backward", 3)
        | ("nll_loss_forward", 2)
        | ("nll_loss_backward", 3 | 6) => Domain::Positive { below: INTEGERS_BELOW },
        ("embedding" | "_embedding_bag", 1) => Domain::Below(size(0, 0)?),
        ("embedding_dense_backward", 1) => Domain::Below(case.arg(2).count()?),
        ("gather" | "index_select" | "index_add" | "scatter" | "scatter_add", 2) => {
            Domain::Below(size(0, case.arg(1).int()?).unwrap_or(1))
        }
        ("index" | "index_put" | "_index_put_impl", 1) => index(case, item)?,
        ("nll_loss_forward", 1) => Domain::Below(size(0, -1)?),
        ("nll_loss_backward", 2) => Domain::Below(size(1, -1)?),
        ("_embedding_bag", 2) => bag_starts(size(1, 0)?, size(2, 0)?.saturating_sub(case.arg(7).is_true().into())),
        ("_embedding_bag_per_sample_weights_backward", 2) => Domain::Below(size(1, 0)?),
        ("_embedding_bag_per_sample_weights_backward", 3) => bag_starts(size(2, 0)?, size(0, 0)?),
        ("_embedding_bag_per_sample_weights_backward", 4) => bag_of_each(size(2, 0)?, size(0, 0)?),
        ("_sparse_coo_tensor_with_dims_and_tensors", 3) => {
            let sparse_sizes = case.arg(2).items().iter().take(case.arg(0).count()?);
            Domain::Below(sparse_sizes.filter_map(Argument::count).min()?)
        }
        ("max_pool2d_with_indices_backward", 7) => window_corners(case, [size(1, -2)?, size(1, -1)?])?,
        _ => return None,
    })
}

/// A mask covers as many axes as it has, and every other index covers one.
fn index(case: &Case, item: usize) -> Option<Domain> {
    let mask_rank = |index: &Argument| {
        index.tensor().filter(|spec| matches!(spec.dtype(), DType::Bool | DType::U8)).map(|spec| spec.rank())
    };
    let indices = case.arg(1).items();
    if mask_rank(indices.get(item)?).is_some() {
        return Some(Domain::Below(2));
    }
    let axis: usize = indices[..item].iter().map(|index| mask_rank(index).unwrap_or(1)).sum();
    case.arg(0).tensor()?.size_of(axis as i64).map(Domain::Below)
}

/// Where each bag starts, if the entries are shared out evenly.
fn bag_starts(entries: usize, bags: usize) -> Domain {
    Domain::Computed(Box::new(move |at| entries.saturating_mul(from_last(at, 0)).div_ceil(bags.max(1))))
}

/// The inverse of [`bag_starts`].
fn bag_of_each(entries: usize, bags: usize) -> Domain {
    Domain::Computed(Box::new(move |at| bags.saturating_mul(from_last(at, 0)) / entries.max(1)))
}

/// The first element of each pooling window that lies inside the input's plane, as pooling a constant would give.
fn window_corners(case: &Case, [height, width]: [usize; 2]) -> Option<Domain> {
    let pair = |position: usize| {
        let items = case.arg(position).items();
        Some([items.first()?.count()?, items.last()?.count()?])
    };
    let (stride, padding, dilation) = (pair(3).or_else(|| pair(2))?, pair(4)?, pair(5)?);
    let first_inside = move |axis: usize, window: usize, size: usize| {
        let (start, step) = (window.saturating_mul(stride[axis]), dilation[axis].max(1));
        let skipped = padding[axis].saturating_sub(start).next_multiple_of(step);
        (start.saturating_add(skipped) - padding[axis]).min(size.saturating_sub(1))
    };
    Some(Domain::Computed(Box::new(move |at| {
        let (row, column) = (first_inside(0, from_last(at, 1), height), first_inside(1, from_last(at, 0), width));
        row.saturating_mul(width).saturating_add(column)
    })))
}

fn from_last(coordinates: &[usize], back: usize) -> usize {
    coordinates.iter().rev().nth(back).copied().unwrap_or(0)
}
