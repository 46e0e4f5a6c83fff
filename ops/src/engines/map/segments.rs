//! Pads, flips and rolls of tensors past a binding, as copies of slices, one axis at a time.

use super::moves::{Axis, Move, move_whole};
use crate::{
    engines::copy::{copy_into, fill},
    engines::split::{Cut, in_parts},
    shape::{self, Dims},
};
use tilewright_runtime::{Literal, Result, Tensor};

/// What [`move_axes`](super::moves::move_axes) gives, if at least one axis moves.
pub(super) fn move_large(input: &Tensor, axes: &[Axis], filler: Literal, order: &[usize]) -> Result<Tensor> {
    let empty = |sizes: &[usize]| shape::empty_in_order(input.device(), sizes, order, input.dtype());
    // First, so that a result past the limits is refused at once.
    let result = empty(&axes.iter().map(|along| along.size).collect::<Dims>())?;
    let mut moving = axes.iter().enumerate().filter(|&(axis, along)| !along.keeps(input.size(axis))).peekable();
    let mut moved = input.clone();
    while let Some((axis, along)) = moving.next() {
        let mut sizes = Dims::from_slice(moved.sizes());
        sizes[axis] = along.size;
        let out = if moving.peek().is_some() { empty(&sizes)? } else { result.clone() };
        if matches!(along.how, Move::Shift | Move::Spread) {
            fill(&out, filler)?;
        }
        move_along(&out, &moved, axis, along, order)?;
        moved = out;
    }
    Ok(result)
}

fn move_along(out: &Tensor, input: &Tensor, axis: usize, along: &Axis, order: &[usize]) -> Result<()> {
    let (size, amount, step) = (input.size(axis) as i64, along.amount, along.step as i64);
    // Where a whole image of the input starts in the result, and whether it is reversed.
    let images: &[(i64, bool)] = match along.how {
        Move::Keep | Move::Shift | Move::Spread => &[(amount, false)],
        Move::Reverse => &[(0, true)],
        Move::Rotate => &[(amount - size, false), (amount, false)],
        Move::Reflect => &[(amount + 1 - size, true), (amount, false), (amount + size - 1, true)],
    };
    let step = if along.how == Move::Spread { step } else { 1 };
    for &(start, is_reversed) in images {
        let (skipped, first) = ((-start).max(0), start.max(0));
        let count = (size - skipped).min((along.size as i64 - first + step - 1) / step);
        if count <= 0 {
            continue;
        }
        let to = out.slice(axis, first as usize..(first + (count - 1) * step + 1) as usize, step as usize)?;
        let from = if is_reversed { size - skipped - count } else { skipped };
        let from = input.narrow(axis, from as usize, count as usize)?;
        if is_reversed && count > 1 { copy_reversed(&to, &from, axis, order)? } else { copy_into(&to, &from)? }
    }
    Ok(())
}

fn copy_reversed(out: &Tensor, input: &Tensor, axis: usize, order: &[usize]) -> Result<()> {
    in_parts(input.sizes(), &[Cut::broadcast(input, input.rank()).copied(1.0)], &|part| {
        let mut starts = part.starts.clone();
        starts[axis] = input.size(axis) - starts[axis] - part.extents[axis];
        let mirrored = (0..out.rank()).try_fold(out.clone(), |out, at| out.narrow(at, starts[at], part.extents[at]))?;
        let mut axes = Axis::all_kept(&part.tensors[0]);
        axes[axis].how = Move::Reverse;
        copy_into(&mirrored, &move_whole(&part.tensors[0], &axes, 0.into(), order)?)
    })
}
