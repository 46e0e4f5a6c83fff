//! Views that are made of others.

use super::{existing_axis, reshaped};
use crate::checks::renaming;
use crate::shape::{self, Dims, axis, count, distinct_axes, signed, volume};
use tilewright_runtime::{Error, Result, Tensor};

/// The most parts that a list in a graph's text can be unpacked into.
const MOST_PARTS: i64 = 1024;

fn part_count(argument: &str, parts: i64) -> Result<usize> {
    match parts {
        1..=MOST_PARTS => Ok(parts as usize),
        _ => Err(Error::invalid(argument, format!("is {parts}, but must be from 1 to {MOST_PARTS}"))),
    }
}

ops! {
    #![effects(Composite)]

    /// `input` itself.
    "aten.detach.default" | "aten.alias.default" | "aten.lift_fresh.default" | "aten.resolve_conj.default"
        | "aten.resolve_neg.default" =>
    fn detach(input: &Tensor) -> Tensor {
        Ok(input.clone())
    }

    /// `reshape`, with a run of axes as one.
    "aten.flatten.using_ints" | "aten.ravel.default" =>
    fn flatten(input: &Tensor, start_dim: i64 = 0, end_dim: i64 = -1) -> Tensor {
        let (first, last) = (axis("start_dim", start_dim, input.rank())?, axis("end_dim", end_dim, input.rank())?);
        let sizes = if input.rank() == 0 { &[1] } else { input.sizes() };
        if first > last {
            return Err(Error::invalid("start_dim", "comes after `end_dim`"));
        }
        reshaped(input, &[&sizes[..first], &[volume(&sizes[first..=last])], &sizes[last + 1..]].concat())
    }

    /// `view`, with the sizes of `other`.
    "aten.view_as.default" =>
    fn view_as(input: &Tensor, other: &Tensor) -> Tensor {
        crate::view(input, &signed(other.sizes())).map_err(renaming("size", "other"))
    }

    /// `expand`, to the sizes of `other`.
    "aten.expand_as.default" =>
    fn expand_as(input: &Tensor, other: &Tensor) -> Tensor {
        crate::expand(input, &signed(other.sizes())).map_err(renaming("size", "other"))
    }

    /// `reshape`, with the sizes of `other`.
    "aten.reshape_as.default" =>
    fn reshape_as(input: &Tensor, other: &Tensor) -> Tensor {
        crate::reshape(input, &signed(other.sizes())).map_err(renaming("shape", "other"))
    }

    /// `view`, with one axis as several.
    "aten.unflatten.int" =>
    fn unflatten(input: &Tensor, dim: i64, sizes: &[i64]) -> Tensor {
        let (axis, own) = (existing_axis("dim", dim, input.rank())?, signed(input.sizes()));
        crate::view(input, &[&own[..axis], sizes, &own[axis + 1..]].concat()).map_err(renaming("size", "sizes"))
    }

    /// The axes in reverse order.
    "aten.numpy_T.default" =>
    fn reverse_axes(input: &Tensor) -> Tensor {
        input.permute(&(0..input.rank()).rev().collect::<Dims>())
    }

    /// The last two axes swapped.
    "aten.mT.default" =>
    fn transpose_matrices(input: &Tensor) -> Tensor {
        crate::transpose(input, -2, -1).map_err(renaming("dim0", "input"))
    }

    /// Some axes at other places, and the rest in their order.
    "aten.movedim.intlist" | "aten.movedim.int" | "aten.moveaxis.int" =>
    fn movedim(input: &Tensor, source: &[i64], destination: &[i64]) -> Tensor {
        let (from, to) =
            (distinct_axes("source", source, input.rank())?, distinct_axes("destination", destination, input.rank())?);
        if from.len() != to.len() {
            return Err(Error::invalid(
                "destination",
                format!("has {} axes, but `source` has {}", to.len(), from.len()),
            ));
        }
        let mut rest = (0..input.rank()).filter(|axis| !from.contains(axis));
        let axis_at = |place| to.iter().position(|&to| to == place).map(|moved| from[moved]).or_else(|| rest.next());
        input.permute(&(0..input.rank()).filter_map(axis_at).collect::<Dims>())
    }

    /// `length` positions of an axis.
    "aten.narrow.default" =>
    fn narrow(input: &Tensor, dim: i64, start: i64, length: i64) -> Tensor {
        let axis = existing_axis("dim", dim, input.rank())?;
        let start = if start < 0 { start + input.size(axis) as i64 } else { start };
        let (start, len) = (count("start", start, 0)?, count("length", length, 0)?);
        input.narrow(axis, start, len).map_err(|error| error.for_argument("length"))
    }

    /// Windows of `size` along an axis, `step` apart, each along a new last axis.
    "aten.unfold.default" =>
    fn unfold(input: &Tensor, dimension: i64, size: i64, step: i64) -> Tensor {
        let (axis, size, step) =
            (existing_axis("dimension", dimension, input.rank())?, count("size", size, 0)?, count("step", step, 1)?);
        let room =
            input.size(axis).checked_sub(size).ok_or_else(|| Error::invalid("size", "is longer than the axis"))?;
        let (mut sizes, mut strides) =
            ([input.sizes(), &[size]].concat(), [input.strides(), &[input.stride(axis)]].concat());
        (sizes[axis], strides[axis]) = (room / step + 1, strides[axis] * step);
        input.as_strided(&sizes, &strides, input.offset())
    }

    /// A diagonal of two axes, along a new last one.
    "aten.diagonal.default" =>
    fn diagonal(input: &Tensor, offset: i64 = 0, dim1: i64 = 0, dim2: i64 = 1) -> Tensor {
        let rank = input.rank();
        if existing_axis("dim1", dim1, rank)? == existing_axis("dim2", dim2, rank)? {
            return Err(Error::invalid("dim2", "names the same axis as `dim1`"));
        }
        let moved = movedim(input, &[dim1, dim2], &[-2, -1])?;
        let corner =
            crate::slice_with(&moved, if offset < 0 { -2 } else { -1 }, Some(offset.saturating_abs()), None, 1)?;
        let (mut sizes, mut strides) =
            (Dims::from(&corner.sizes()[..rank - 1]), Dims::from(&corner.strides()[..rank - 1]));
        sizes[rank - 2] = sizes[rank - 2].min(corner.size(rank - 1));
        strides[rank - 2] += corner.stride(rank - 1);
        corner.as_strided(&sizes, &strides, corner.offset())
    }

    /// At most `chunks` parts of one size along an axis. The last may be shorter.
    "aten.chunk.default" | "aten.unsafe_chunk.default" =>
    fn chunk(input: &Tensor, chunks: i64, dim: i64 = 0) -> Vec<Tensor> {
        match input.size(existing_axis("dim", dim, input.rank())?) {
            0 => Ok(vec![input.clone(); part_count("chunks", chunks)?]),
            len => crate::split_with(input, len.div_ceil(count("chunks", chunks, 1)?) as i64, dim),
        }
    }

    /// `split_with_sizes`.
    "aten.split.sizes" =>
    fn split_sizes(input: &Tensor, split_size: &[i64], dim: i64 = 0) -> Vec<Tensor> {
        crate::split_with_sizes_with(input, split_size, dim).map_err(renaming("split_sizes", "split_size"))
    }

    /// Exactly `sections` parts along an axis. The first ones may be longer by one.
    "aten.tensor_split.sections" =>
    fn tensor_split(input: &Tensor, sections: i64, dim: i64 = 0) -> Vec<Tensor> {
        let (len, parts) = (input.size(existing_axis("dim", dim, input.rank())?), part_count("sections", sections)?);
        let sizes: Dims = (0..parts).map(|part| len / parts + usize::from(part < len % parts)).collect();
        split_sizes_with(input, &signed(&sizes), dim)
    }

    /// Each tensor with the sizes that all broadcast to.
    "aten.broadcast_tensors.default" =>
    fn broadcast_tensors(tensors: &[Tensor]) -> Vec<Tensor> {
        let mut sizes = Dims::new();
        tensors.iter().try_for_each(|tensor| shape::broadcast("tensors", &mut sizes, tensor.sizes()))?;
        tensors.iter().map(|tensor| tensor.expand(&sizes)).collect()
    }

    /// Each vector along an axis of its own, and repeated along the others'. With `"xy"` the first two axes swap.
    "aten.meshgrid.indexing" =>
    fn meshgrid(tensors: &[Tensor], indexing: &str = "ij") -> Vec<Tensor> {
        let along = |(at, vector): (usize, &Tensor)| {
            let axis = if indexing == "xy" && at < 2 && tensors.len() > 1 { 1 - at } else { at };
            vector.view(&(0..tensors.len()).map(|own| if own == axis { vector.len() } else { 1 }).collect::<Dims>())
        };
        broadcast_tensors(&tensors.iter().enumerate().map(along).collect::<Result<Vec<_>>>()?)
    }

    /// The items of a list of tensors.
    "prim.ListUnpack.tensors" | "prim.TupleUnpack.tensors" =>
    fn unpack_tensors(items: &[Tensor]) -> Vec<Tensor> {
        Ok(items.to_vec())
    }
}
