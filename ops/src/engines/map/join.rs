//! Concatenation, with many inputs to a launch.
//!
//! The output is seen as a matrix in which each input has some columns. A thread finds the input that has its column.

use super::{
    GRID_WORDS, MOST_WORDS, Rows, Source, common_power_of_two, flat::view_words, is_large_transpose, merged,
    run_length, widest,
};
use crate::engines::{copy::copy_into, recorded, split::is_large};
use smallvec::SmallVec;
use tilewright_runtime::{Result, prelude::*};

/// The grid, the thread count, the division by the row's length, and an output of two axes.
const FIXED_WORDS: usize = GRID_WORDS + 1 + 3 + 5;
/// Inputs times pieces: how often the kernel's source repeats a load.
const MOST_LOADS: usize = 32;

#[derive(Clone, PartialEq, Eq, Hash)]
struct JoinPlan {
    /// Elements that are sure to come from one input. Widths count in these.
    unit: usize,
    /// Units for each thread.
    pieces: usize,
    /// For each input and then the output.
    rows: SmallVec<[Rows; 32]>,
}

#[kernel]
fn joined(
    inputs: &[View<Any, DYN>],
    out: &mut View<Any, DYN>,
    widths: &[usize],
    total_width: usize,
    threads: usize,
    #[comptime] plan: JoinPlan,
) {
    if global_id() >= threads {
        return;
    }
    let piece = |position: usize| {
        let (row, column) = (position / total_width, position % total_width);
        let (mut values, mut own) = (Vector::splat(0.cast_to(out.dtype()), plan.unit), column);
        #[unroll]
        for input in 0..inputs.len() {
            if own < widths[input] {
                let first = (row * widths[input] + own) * plan.unit;
                // SAFETY: the input has `widths[input]` units in each row of the output.
                let view = unsafe { inputs[input].unchecked() };
                let loaded = comptime! { plan.rows[input.constant()].load(&view, first, plan.unit) };
                values = loaded.map(|value| value.cast_to(out.dtype()));
            }
            // After its own input, a column wraps round to more than any width.
            own -= widths[input];
        }
        values
    };
    let first = global_id() * plan.pieces;
    comptime! {
        let values = (0..plan.pieces).flat_map(|step| piece(first + step.into())).collect();
        // SAFETY: the output has `threads * pieces` units.
        plan.rows[inputs.len()].store(&mut unsafe { out.unchecked() }, first * plan.unit.into(), values);
    };
}

/// An input that is not empty.
struct Part<'a> {
    tensor: &'a Tensor,
    /// Its elements in the output's order.
    view: Tensor,
}

/// Fills `out`, a new tensor with this order of axes in memory, with the inputs one after another along `axis`.
pub(crate) fn join(inputs: &[Tensor], axis: usize, out: &Tensor, order: &[usize]) -> Result<()> {
    if let [first, second] = inputs
        && recorded::is_on()
        && order.last() == Some(&axis)
        && inputs
            .iter()
            .all(|half| !half.is_empty() && half.dtype() == out.dtype() && 2 * half.size(axis) == out.size(axis))
    {
        return join_halves([first, second], axis, out);
    }
    // An input on its own is a plain copy, which splits.
    let is_split = inputs.iter().chain([out]).any(is_large);
    let most_inputs = if is_split { 1 } else { (out.device().target().max_buffers as usize - 1).min(MOST_LOADS) };
    let (mut group, mut start, mut words) = (Vec::<Part<'_>>::new(), 0, FIXED_WORDS);
    let mut flush = |group: &mut Vec<Part<'_>>| {
        let len = group.iter().map(|part| part.tensor.size(axis)).sum();
        let region = out.narrow(axis, start, len)?;
        start += len;
        let launched = launch(group, axis, &region, order);
        group.clear();
        launched
    };
    for tensor in inputs.iter().filter(|tensor| !tensor.is_empty()) {
        let view = merged(tensor, tensor.sizes(), order)?;
        let own_words = if is_large_transpose(&view) { MOST_WORDS } else { 1 + view_words(&view) };
        if group.len() == most_inputs || words + own_words > MOST_WORDS {
            flush(&mut group)?;
            words = FIXED_WORDS;
        }
        words += own_words;
        group.push(Part { tensor, view });
    }
    flush(&mut group)
}

#[kernel]
fn mark_second_half(is_second: &mut View<u32>) {
    is_second.store(global_id(), Vector::from([global_id() as u32]));
}

/// As a map, which fuses with its neighbours. A rotary embedding swaps the halves of each row so.
fn join_halves([first, second]: [&Tensor; 2], axis: usize, out: &Tensor) -> Result<()> {
    let is_second = Tensor::empty(out.device(), &[2], DType::U32)?;
    mark_second_half::launch(Grid::covering(2), &is_second)?;
    let is_second = (axis..out.rank()).try_fold(is_second, |view, _| view.unsqueeze(view.rank()))?;
    let (mut sizes, mut strides) = (out.sizes().to_vec(), out.strides().to_vec());
    sizes.splice(axis..=axis, [2, first.size(axis)]);
    strides.insert(axis, first.size(axis) * out.stride(axis));
    let halves = out.as_strided(&sizes, &strides, out.offset())?;
    let sources = [&is_second, &first.unsqueeze(axis)?, &second.unsqueeze(axis)?];
    let choice = formula!(out.dtype(), |is_second: bool, first: Any, second: Any| select(is_second, second, first));
    super::run(choice, &sources.map(Source::Tensor), &[&halves])
}

fn launch(group: &[Part<'_>], axis: usize, region: &Tensor, order: &[usize]) -> Result<()> {
    match group {
        [] => return Ok(()),
        [only] => return copy_into(region, only.tensor),
        _ => {}
    }
    let inner: usize =
        order.iter().rev().take_while(|&&other| other != axis).map(|&other| region.size(other)).product();
    let width = |part: &Part<'_>| part.tensor.size(axis) * inner;
    let ideal = widest(region.dtype());
    let unit = run_length(group.iter().map(width).fold(ideal, common_power_of_two), ideal, region.len());
    let most_pieces = (ideal / unit).min(1 << (MOST_LOADS / group.len()).ilog2());
    let pieces = run_length(region.len() / unit, most_pieces, region.len());
    let out = merged(region, region.sizes(), order)?;
    let rows = group.iter().map(|part| Rows::of(&part.view, unit)).chain([Rows::of(&out, unit * pieces)]).collect();
    let inputs: SmallVec<[_; 32]> = group.iter().map(|part| &part.view).collect();
    let widths: SmallVec<[_; 32]> = group.iter().map(|part| width(part) / unit).collect();
    let (threads, plan) = (region.len() / (unit * pieces), JoinPlan { unit, pieces, rows });
    joined::launch(Grid::covering(threads), &inputs, &out, &widths, widths.iter().sum(), threads, plan)
}
