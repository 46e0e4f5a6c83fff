//! Axes, broadcasting, and the layout of results.

use crate::MemoryFormat;
use smallvec::SmallVec;
use tilewright_runtime::{DType, Device, Error, Result, Tensor};

/// No tensor has more elements. A loop whose end is known to be below this needs no care for overflow.
pub(crate) const MAX_EXTENT: usize = i32::MAX as usize;

/// A number for each axis.
pub(crate) type Dims = SmallVec<[usize; 6]>;

/// An axis as PyTorch counts them: from the end if negative, and with one axis in a tensor of rank 0.
pub(crate) fn axis(argument: &str, dim: i64, rank: usize) -> Result<usize> {
    let axes = rank.max(1) as i64;
    if (-axes..axes).contains(&dim) {
        return Ok(dim.rem_euclid(axes) as usize);
    }
    Err(Error::invalid(argument, format!("is {dim}, but must be from {} to {}", -axes, axes - 1)))
}

/// A size or a count, which must be at least `least` and fit in a tensor.
pub(crate) fn count(argument: &str, value: i64, least: usize) -> Result<usize> {
    if (least as i64..=i32::MAX.into()).contains(&value) {
        return Ok(value as usize);
    }
    Err(Error::invalid(argument, format!("has {value}, but must be from {least} to {}", i32::MAX)))
}

/// [`count`] of each.
pub(crate) fn counts(argument: &str, values: &[i64], least: usize) -> Result<Dims> {
    values.iter().map(|&value| count(argument, value, least)).collect()
}

/// [`counts`] for `axes` axes, from a list that has one for each or one for all.
pub(crate) fn per_axis(argument: &str, values: &[i64], axes: usize, least: usize) -> Result<Dims> {
    match values {
        [all] => Ok(Dims::from_elem(count(argument, *all, least)?, axes)),
        each if each.len() == axes => counts(argument, each, least),
        _ => Err(Error::invalid(argument, format!("has {} values, but must have 1 or {axes}", values.len()))),
    }
}

/// Widens `sizes` to what they and `other` broadcast to.
pub(crate) fn broadcast(argument: &str, sizes: &mut Dims, other: &[usize]) -> Result<()> {
    if sizes.iter().rev().zip(other.iter().rev()).any(|(&a, &b)| a != b && a != 1 && b != 1) {
        return Err(Error::invalid(argument, format!("has sizes {other:?}, which do not broadcast with {sizes:?}")));
    }
    sizes.insert_from_slice(0, &other[..other.len().saturating_sub(sizes.len())]);
    for (size, &other) in sizes.iter_mut().rev().zip(other.iter().rev()) {
        *size = if *size == 1 { other } else { *size };
    }
    Ok(())
}

/// A tensor's stride along an axis of a shape of `rank` axes that it is broadcast to.
pub(crate) fn broadcast_stride(tensor: &Tensor, rank: usize, axis: usize) -> usize {
    let own = (axis + tensor.rank()).checked_sub(rank);
    own.filter(|&own| tensor.size(own) != 1).map_or(0, |own| tensor.stride(own))
}

/// The axes from the outermost in memory to the innermost. For each pair, the first tensor that tells them apart decides.
pub(crate) fn memory_order<'a>(rank: usize, tensors: impl Iterator<Item = &'a Tensor> + Clone) -> Dims {
    let mut order: Dims = (0..rank).collect();
    if tensors.clone().all(Tensor::is_contiguous) {
        return order;
    }
    let is_outside = |a: usize, b: usize| {
        let strides = tensors.clone().map(|tensor| [a, b].map(|axis| broadcast_stride(tensor, rank, axis)));
        strides.filter(|&[a, b]| a != 0 && b != 0 && a != b).map(|[a, b]| a > b).next()
    };
    // An insertion sort, since the order is only partial.
    for start in (0..rank).rev() {
        let mut moving = start;
        for other in start + 1..rank {
            match is_outside(order[other], order[moving]) {
                Some(true) => order.swap(std::mem::replace(&mut moving, other), other),
                Some(false) => break,
                None => {}
            }
        }
    }
    order
}

/// A new tensor without gaps, whose axes lie in memory in this order.
pub(crate) fn empty_in_order(device: &Device, sizes: &[usize], order: &[usize], dtype: DType) -> Result<Tensor> {
    if order.is_sorted() {
        return Tensor::empty(device, sizes, dtype);
    }
    Tensor::empty_strided(device, sizes, &strides_in_order(sizes, order), dtype)
}

/// The strides of a tensor without gaps, whose axes lie in memory in this order.
pub(crate) fn strides_in_order(sizes: &[usize], order: &[usize]) -> Dims {
    let (mut strides, mut next) = (Dims::from_elem(0, sizes.len()), 1_usize);
    for &axis in order.iter().rev() {
        strides[axis] = next;
        next = next.saturating_mul(sizes[axis].max(1));
    }
    strides
}

/// `torch.empty_like`.
pub(crate) fn empty_like(input: &Tensor, dtype: DType, format: Option<MemoryFormat>) -> Result<Tensor> {
    let order = match (format.unwrap_or(MemoryFormat::Preserve), input.rank()) {
        (MemoryFormat::Preserve, rank) => memory_order(rank, [input].into_iter()),
        (MemoryFormat::Contiguous, rank) => (0..rank).collect(),
        (MemoryFormat::ChannelsLast, rank @ 4) | (MemoryFormat::ChannelsLast3d, rank @ 5) => channels_last(rank),
        (format, rank) => {
            return Err(Error::invalid("memory_format", format!("{format:?} does not fit a tensor of rank {rank}")));
        }
    };
    empty_in_order(input.device(), input.sizes(), &order, dtype)
}

/// The order in which the second axis is innermost.
pub(crate) fn channels_last(rank: usize) -> Dims {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

/// Channels-last if the strides of an image or a volume suggest it, as PyTorch decides that, and else row-major.
pub(crate) fn suggested_order(tensor: &Tensor) -> Dims {
    let rank = tensor.rank();
    let follows = |least: usize, &axis: &usize| {
        let is_ambiguous = axis == 0 && least == tensor.stride(1);
        (tensor.stride(axis) >= least && !is_ambiguous).then(|| tensor.stride(axis) * tensor.size(axis))
    };
    let is_image = matches!(rank, 4 | 5) && !tensor.is_empty() && tensor.stride(1) != 0;
    if is_image && channels_last(rank).iter().rev().try_fold(tensor.stride(1), follows).is_some() {
        return channels_last(rank);
    }
    (0..rank).collect()
}

/// [`axis`] of each, none of which may be named twice.
pub(crate) fn distinct_axes(argument: &str, dims: &[i64], rank: usize) -> Result<Dims> {
    let mut axes = Dims::new();
    for &dim in dims {
        let axis = axis(argument, dim, rank)?;
        if axes.contains(&axis) {
            return Err(Error::invalid(argument, format!("names axis {axis} twice")));
        }
        axes.push(axis);
    }
    Ok(axes)
}

/// Joins neighbouring axes, given as size and stride, wherever one stride can serve both. Leaves at least one.
pub(crate) fn merge_axes(axes: impl IntoIterator<Item = (usize, usize)>) -> (Dims, Dims) {
    let (mut sizes, mut strides) = (Dims::new(), Dims::new());
    for (size, stride) in axes.into_iter().filter(|&(size, _)| size != 1) {
        match (sizes.last_mut(), strides.last_mut()) {
            (Some(outer_size), Some(outer_stride)) if *outer_stride == size * stride => {
                (*outer_size, *outer_stride) = (*outer_size * size, stride);
            }
            _ => {
                sizes.push(size);
                strides.push(stride);
            }
        }
    }
    if sizes.is_empty() { (Dims::from_elem(1, 1), Dims::from_elem(1, 1)) } else { (sizes, strides) }
}

/// Sizes as an operator takes them.
pub(crate) fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

/// The product of some sizes. One that overflows is too large for any tensor all the same.
pub(crate) fn volume(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |volume, &size| volume.saturating_mul(size))
}
