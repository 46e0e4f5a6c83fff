//! The map's usual kernel, in which a thread takes elements that are consecutive in the output.
//!
//! Each operand merges its own axes. So one without gaps is a flat array with wide loads, however the others are
//! broadcast or strided.

use super::{
    GRID_WORDS, Operands,
    lanes::{Body, Rows, ideal_lanes, run_length},
};
use crate::engines::formula::Scalarwise;
use smallvec::SmallVec;
use tilewright_runtime::{Result, prelude::*};

/// From this many elements on, wide accesses save more than a second launch for the odd ones at the end costs.
pub(super) const SPLIT_ODD_FROM: usize = 1 << 21;

#[derive(Clone, PartialEq, Eq, Hash)]
struct MapPlan {
    /// Consecutive elements that one thread computes.
    lanes: usize,
    /// For each input and then each output.
    rows: SmallVec<[Rows; 8]>,
}

#[kernel]
fn strided_map<B: Scalarwise>(
    inputs: &[View<Any, DYN>],
    numbers: &[Any],
    outputs: &mut [View<Any, DYN>],
    skipped: usize,
    threads: usize,
    #[comptime] plan: MapPlan,
    #[comptime] body: Body<B>,
) {
    if global_id() >= threads {
        return;
    }
    let first = (skipped + global_id()) * plan.lanes;
    comptime! {
        // SAFETY: every view has `(skipped + threads) * lanes` elements or more, and no run crosses the end of a row.
        let unchecked = |view: &View<Any, DYN>| unsafe { view.unchecked() };
        let load = |(input, rows): (_, &Rows)| rows.load(&unchecked(input), first, plan.lanes);
        let loaded: Vec<_> = inputs.iter().zip(&plan.rows).map(load).collect();
        let results = body.apply(&loaded, numbers, plan.lanes);
        for ((output, rows), values) in outputs.iter().zip(&plan.rows[inputs.len()..]).zip(results) {
            rows.store(&mut unchecked(output), first, values);
        }
    };
}

/// At most how many launch-time words the kernel takes.
pub(super) fn words(operands: &Operands) -> usize {
    GRID_WORDS + 2 + 2 * operands.numbers.len() + operands.views.iter().map(view_words).sum::<usize>()
}

/// An offset and a stride, and for each further axis a stride and what it takes to divide by its size.
pub(super) fn view_words(view: &Tensor) -> usize {
    2 + 4 * (view.rank() - 1) - usize::from(view.stride(view.rank() - 1) <= 1)
}

pub(super) fn launch<B: Scalarwise>(operands: &Operands, body: Body<B>) -> Result<()> {
    let (len, ideal) = (operands.views[0].len(), ideal_lanes(&operands.views, operands.outputs()));
    let lanes = run_length(len, ideal, len);
    if 2 * lanes >= ideal || len < SPLIT_ODD_FROM {
        return launch_part(operands, 0..len, lanes, body);
    }
    let even = len - len % ideal;
    let cut = |view: &Tensor| if view.rank() == 1 { view.narrow(0, 0, even) } else { Ok(view.clone()) };
    let views = operands.views.iter().map(cut).collect::<Result<_>>()?;
    launch_part(&Operands { views, ..operands.clone() }, 0..even, ideal, body.clone())?;
    launch_part(operands, even..len, 1, body)
}

fn launch_part<B: Scalarwise>(
    operands: &Operands,
    part: std::ops::Range<usize>,
    lanes: usize,
    body: Body<B>,
) -> Result<()> {
    let plan = MapPlan { lanes, rows: operands.views.iter().map(|view| Rows::of(view, lanes)).collect() };
    let views: SmallVec<[&Tensor; 4]> = operands.views.iter().collect();
    let (inputs, outputs) = views.split_at(operands.input_count);
    let (skipped, threads) = (part.start / lanes, part.len() / lanes);
    strided_map::launch(Grid::covering(threads), inputs, &operands.numbers, outputs, skipped, threads, plan, body)
}
