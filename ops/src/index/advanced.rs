//! Advanced indexing: `input[indices]`, to read and to write.

use crate::{
    checks::has_dtype,
    copy::copy_into,
    engines::{
        indexed::{self, Addends, Selection},
        map::map_into,
        sort::nonzero_coordinates,
    },
    shape::{Dims, broadcast, empty_like},
    view::reshaped,
};
use smallvec::SmallVec;
use tilewright_runtime::{DType, Error, Result, Tensor};

fn is_mask(index: &Tensor) -> bool {
    matches!(index.dtype(), DType::Bool | DType::U8)
}

/// Each index with the first axis of `input` that it applies to. A mask covers as many axes as it has.
fn placed<'a>(input: &Tensor, indices: &'a [Option<Tensor>]) -> Result<SmallVec<[(usize, &'a Tensor); 4]>> {
    let (mut placed, mut axis) = (SmallVec::new(), 0);
    for (item, index) in indices.iter().enumerate() {
        let refusal = |cause: String| Err(Error::invalid("indices", format!("item {item} {cause}")));
        let end = axis + index.as_ref().filter(|index| is_mask(index)).map_or(1, Tensor::rank);
        let Some(covered) = input.sizes().get(axis..end) else {
            return refusal(format!("is too many for a tensor of rank {}", input.rank()));
        };
        match index {
            Some(mask) if is_mask(mask) && mask.rank() == 0 => {
                return Err(Error::unsupported("indices", format!("item {item} is a mask of rank 0")));
            }
            Some(mask) if is_mask(mask) && mask.sizes() != covered => {
                return refusal(format!("is a mask of sizes {:?} for axes of sizes {covered:?}", mask.sizes()));
            }
            Some(index) if !is_mask(index) && !matches!(index.dtype(), DType::I32 | DType::I64) => {
                return refusal(format!("has dtype {}, but must have i32, i64, u8 or bool", index.dtype()));
            }
            _ => placed.extend(index.iter().map(|index| (axis, index))),
        }
        axis = end;
    }
    if placed.is_empty() { Err(Error::invalid("indices", "must hold at least one tensor")) } else { Ok(placed) }
}

/// The broadcast axes of the indices stand where the indexed axes were if those are neighbours, and else come first.
fn selection(input: &Tensor, placed: &[(usize, &Tensor)]) -> Result<Selection> {
    let (mut integers, mut sizes) = (SmallVec::<[(usize, Tensor); 2]>::new(), Dims::new());
    for &(first, index) in placed {
        if is_mask(index) {
            let coordinates = nonzero_coordinates(index)?;
            for axis in 0..index.rank() {
                integers.push((first + axis, coordinates.select(1, axis)?));
            }
        } else {
            integers.push((first, index.clone()));
        }
    }
    integers.iter().try_for_each(|(_, index)| broadcast("indices", &mut sizes, index.sizes()))?;
    let are_neighbours = integers.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
    let outer = if are_neighbours { integers[0].0 } else { 0 };
    let is_distinct = matches!(placed, [(_, only)] if is_mask(only));
    let mut selection = Selection { wraps: true, is_distinct, ..Selection::default() };
    selection.follow(input, 0..outer);
    selection.list(&sizes);
    selection.follow(input, (outer..input.rank()).filter(|&axis| integers.iter().all(|(indexed, _)| *indexed != axis)));
    for (axis, index) in &integers {
        selection.index(*axis, index, input.rank() - outer - integers.len())?;
    }
    Ok(selection)
}

/// `out` is `input`, or is new.
fn put(out: Tensor, input: &Tensor, indices: &[Option<Tensor>], values: &Tensor, accumulate: bool) -> Result<Tensor> {
    has_dtype("values", values, input.dtype())?;
    let placed = placed(input, indices)?;
    match placed[..] {
        // One value under one mask needs no count, and so no wait.
        [(first, mask)] if is_mask(mask) && values.len() == 1 && !accumulate => {
            let mask =
                (first + mask.rank()..input.rank()).try_fold(mask.clone(), |mask, _| mask.unsqueeze(mask.rank()))?;
            let value = values.view(&[])?;
            let operands = [("indices", (&mask).into()), ("values", (&value).into()), ("input", input.into())];
            map_into(formula!(input.dtype(), |is_set: bool, new, old| select(is_set, new, old)), &operands, &out)?;
        }
        _ => {
            let selection = selection(input, &placed)?;
            let values = &values.expand(&selection.sizes).map_err(|error| error.for_argument("values"))?;
            if accumulate {
                indexed::scatter_add(&out, input, &selection, Addends { values, alpha: 1.into() })?;
            } else {
                if !out.shares_storage(input) {
                    copy_into(&out, input)?;
                }
                indexed::scatter(&out, &selection, values)?;
            }
        }
    }
    Ok(out)
}

ops! {
    /// `input[indices]`, where each item is `None` for a whole axis, integers, or a mask. A mask makes the call wait for
    /// the device, and one of rank 0 is not supported. A portable device has buffers for four indexed axes.
    "aten.index.Tensor" | "aten._unsafe_index.Tensor" =>
    fn index(input: &Tensor, indices: &[Option<Tensor>]) -> Tensor {
        indexed::gather(input, &selection(input, &placed(input, indices)?)?)
    }

    /// `input`, with `values` written or added where [`index`] would read. Of several written to one place, the last stays.
    "aten.index_put.default" | "aten._unsafe_index_put.default" =>
    fn index_put(input: &Tensor, indices: &[Option<Tensor>], values: &Tensor, accumulate: bool = false) -> Tensor {
        put(empty_like(input, input.dtype(), None)?, input, indices, values, accumulate)
    }

    /// [`index_put`] in place.
    "aten.index_put_.default" =>
    fn index_put_(input: &Tensor, indices: &[Option<Tensor>], values: &Tensor, accumulate: bool = false) -> Tensor {
        put(input.clone(), input, indices, values, accumulate)
    }

    /// [`index_put_`]. Indices are checked whatever `unsafe` says.
    "aten._index_put_impl_.default" =>
    fn index_put_impl_(
        input: &Tensor,
        indices: &[Option<Tensor>],
        values: &Tensor,
        accumulate: bool = false,
        _unsafe: bool = false,
    ) -> Tensor {
        put(input.clone(), input, indices, values, accumulate)
    }

    /// Writes or adds the elements of `source` to the places that `index` counts in row-major order.
    "aten.put_.default" =>
    fn put_(input: &Tensor, index: &Tensor, source: &Tensor, accumulate: bool = false) -> Tensor {
        crate::checks::has_dtype("index", index, DType::I64)?;
        crate::checks::has_dtype("source", source, input.dtype())?;
        if source.len() != index.len() {
            return Err(Error::invalid("source", format!("has {} elements, but `index` has {}", source.len(), index.len())));
        }
        let flat = |tensor: &Tensor| reshaped(tensor, &[tensor.len()]);
        let line = flat(input)?;
        put(line.clone(), &line, &[Some(flat(index)?)], &flat(source)?, accumulate)?;
        if !line.shares_storage(input) {
            copy_into(input, &line.view(input.sizes())?)?;
        }
        Ok(input.clone())
    }
}
