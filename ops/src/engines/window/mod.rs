//! The window engine: each result combines a rectangle of one plane of the input.
//!
//! A [`Rule`] says which positions of a signal belong to which window along one axis, and with what weight. Read
//! forwards it pools or resamples. Read backwards it is the gradient, again as a gather.

mod axis;
mod blocks;
mod fold;
mod resample;
mod slide;
mod strip;
mod teams;

pub(crate) use axis::{Axis, Direction, Rule};
pub(crate) use fold::Fold;
pub(crate) use resample::{Filter, Resample};
pub(crate) use slide::{Slide, Weight};

use super::split::along_leading;
use axis::Course;
use tilewright_runtime::prelude::*;
use tilewright_runtime::{Literal, Result};

/// Threads that keep one of the device's processors busy.
const THREADS_PER_PROCESSOR: usize = 1024;

/// What both kernels are specialised on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Task {
    fold: Fold,
    courses: [Course; 2],
    /// Neighbouring threads take neighbouring channels, not columns.
    channels_last: bool,
}

/// A task with its launch-time arguments.
struct Job<'a> {
    task: Task,
    inputs: &'a [&'a Tensor],
    outputs: &'a [&'a Tensor],
    /// For each axis, its scale and what rounding took from that.
    scales: [(Literal, DType); 4],
    /// For each axis, a bound on the taps of one result.
    taps: [usize; 2],
    /// How many threads fill the device.
    busy: usize,
}

/// Fills `outputs`, which are (batch, channel, row, column), as `inputs` are.
///
/// An input may instead hold the windows themselves, as (batch, channel, tap row, tap column, row, column). Then each
/// tap of a [`Slide`] reads a plane of its own.
pub(crate) fn run(
    fold: Fold,
    axes: [Axis; 2],
    direction: Direction,
    inputs: &[&Tensor],
    outputs: &[&Tensor],
) -> Result<()> {
    if outputs[0].is_empty() {
        return Ok(());
    }
    along_leading(&outputs[0].sizes()[..2], inputs, outputs, |inputs, outputs| {
        run_whole(fold, axes, direction, inputs, outputs)
    })
}

fn run_whole(fold: Fold, axes: [Axis; 2], direction: Direction, inputs: &[&Tensor], outputs: &[&Tensor]) -> Result<()> {
    let (input, out) = (inputs[0], outputs[0]);
    let sources = &input.sizes()[input.rank() - 2..];
    let courses = axes.map(|axis| Course { rule: axis.rule, direction });
    let [rows, columns] = axes.map(|axis| axis.split_scale(out.dtype()));
    let job = Job {
        task: Task { fold, courses, channels_last: out.size(1) > 1 && out.stride(1) < out.stride(3) },
        inputs,
        outputs,
        scales: [rows[0], rows[1], columns[0], columns[1]],
        taps: [0, 1].map(|axis| axes[axis].most_taps(direction, sources[axis], out.size(2 + axis))),
        busy: out.device().target().costs.processors * THREADS_PER_PROCESSOR,
    };
    if blocks::suits(&job) { blocks::launch(&job) } else { teams::launch(&job) }
}

#[device]
impl Task {
    fn lines(&self, input: &View<Any, DYN>, out: &View<Any, DYN>, scales: &[Any]) -> [axis::Line; 2] {
        let line = |axis: usize| {
            let course = comptime! { self.courses[axis.constant()] };
            let (sources, results) = (input.size(input.rank() - 2 + axis), out.size(2 + axis));
            axis::Line::new(course, sources, results, [scales[2 * axis], scales[2 * axis + 1]])
        };
        [line(0), line(1)]
    }

    /// The batch, channel, row and column of the `position`th item, in the order of the result's memory.
    fn place(&self, position: usize, sizes: [usize; 4]) -> [usize; 4] {
        let [batches, channels, rows, columns] = sizes;
        if self.channels_last {
            let at = unravel(position, [batches, rows, columns, channels]);
            [at[0], at[3], at[1], at[2]]
        } else {
            let at = unravel(position, sizes);
            [at[0], at[1], at[2], at[3]]
        }
    }
}
