//! The kernel for small windows: a thread takes a block of results, with every tap unrolled.

use super::{Direction, Fold, Job, Task, axis::Course, fold::Partial, strip::Strip};
use crate::engines::map::run_length;
use tilewright_runtime::{Result, prelude::*};

/// The most taps of one result that are unrolled.
const MOST_TAPS: usize = 36;

/// About how many results a thread takes, and how many taps of theirs in all.
const BLOCK_RESULTS: usize = 16;
const BLOCK_TAPS: usize = 144;
const MOST_ROWS: usize = 4;

/// Taps that differ from block to block cost arithmetic, so a thread uses them on up to this many channels.
const MOST_CHANNELS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct WindowPlan {
    task: Task,
    block: [usize; 2],
    taps: [usize; 2],
    /// A thread takes one channel only.
    is_periodic: bool,
}

fn period(course: Course) -> usize {
    course.period().map_or(1, |(_, period)| period)
}

pub(super) fn suits(job: &Job<'_>) -> bool {
    let taps = job.taps[0].saturating_mul(job.taps[1]);
    let periods = job.task.courses.map(period);
    taps <= MOST_TAPS && taps * periods[0] * periods[1] <= 2 * BLOCK_TAPS
}

pub(super) fn launch(job: &Job<'_>) -> Result<()> {
    let out = job.outputs[0];
    let is_periodic = job.task.courses.iter().all(|course| course.period().is_some());
    let plan = WindowPlan { task: job.task, block: block(job, is_periodic), taps: job.taps, is_periodic };
    let [rows, columns] = [0, 1].map(|axis| out.size(2 + axis).div_ceil(plan.block[axis]));
    let per_channel = out.size(0) * rows * columns;
    let channels_each = if is_periodic { 1 } else { (per_channel * out.size(1) / job.busy).clamp(1, MOST_CHANNELS) };
    let groups = out.size(1).div_ceil(channels_each);
    let grid = Grid::covering(per_channel * groups);
    window_blocks::launch(grid, job.inputs, job.outputs, &job.scales, [groups, rows, columns], plan)
}

/// Rows and columns of results for one thread, in whole periods.
fn block(job: &Job<'_>, is_periodic: bool) -> [usize; 2] {
    let [row_period, column_period] = job.task.courses.map(period);
    let taps = if is_periodic { BLOCK_TAPS } else { MOST_TAPS };
    // A maximum keeps an index beside each value.
    let fitting = if matches!(job.task.fold, Fold::Max { .. }) { BLOCK_RESULTS / 2 } else { BLOCK_RESULTS };
    let results = (taps / (job.taps[0] * job.taps[1]).max(1)).clamp(1, fitting);
    // Periodic rows share their sources, so there should be room for two.
    let lanes = lanes(job, if is_periodic { results.div_ceil(2) } else { results });
    let columns = if column_period.is_power_of_two() { lanes.max(column_period) } else { column_period };
    let rows = (results / columns).clamp(1, MOST_ROWS.min(job.outputs[0].size(2)));
    [rows.next_multiple_of(row_period), columns]
}

/// The columns that one store takes, up to `most`.
fn lanes(job: &Job<'_>, most: usize) -> usize {
    let (out, course) = (job.outputs[0], job.task.courses[1]);
    let widest = 16 / out.dtype().size();
    let lanes = match course.period() {
        _ if job.task.channels_last => 1,
        // Neighbouring threads should read neighbouring memory.
        Some((slide, _)) if course.direction == Direction::Forward => (widest / slide.stride).max(2),
        _ => widest,
    };
    run_length(out.size(3), 1 << lanes.min(most).ilog2(), out.len())
}

#[kernel]
fn window_blocks(
    inputs: &[View<Any, DYN>],
    outputs: &mut [View<Any, DYN>],
    scales: &[Any],
    counts: [usize; 3],
    #[comptime] plan: WindowPlan,
) {
    let ([groups, rows, columns], sizes) = (counts, outputs[0].sizes());
    if global_id() >= sizes[0] * groups * rows * columns {
        return;
    }
    let [batch, group, row, column] = plan.task.place(global_id(), [sizes[0], groups, rows, columns]);
    let lines = plan.task.lines(&inputs[0], &outputs[0], scales);
    with_dtype(outputs[0].dtype().wide(), || {
        let strips = comptime! {
            let strip = |axis: usize, block| {
                Strip::new(&lines[axis], block, plan.block[axis], plan.taps[axis], inputs[0].rank() > 4)
            };
            [strip(0, row), strip(1, column)]
        };
        let corner = [row * plan.block[0], column * plan.block[1]];
        if plan.is_periodic {
            fold_block(plan.task.fold, inputs, outputs, &strips, [batch, group], corner);
        } else {
            for channel in (group..sizes[1]).step_by(groups) {
                fold_block(plan.task.fold, inputs, outputs, &strips, [batch, channel], corner);
            }
        }
    });
}

/// Folds along rows first. Results in one column have such folds in common, and the builder makes each once.
fn fold_block(
    fold: Fold,
    inputs: &[View<Any, DYN>],
    outputs: &mut [View<Any, DYN>],
    [rows, columns]: &[Strip; 2],
    plane: [Val<usize>; 2],
    [top, left]: [Val<usize>; 2],
) {
    let load_row = |&row| {
        let runs = columns.runs.iter().map(|&(column, len)| fold.load(inputs, plane, [row, column], len.into()));
        let elements = runs.flat_map(|(values, indices)| values.into_iter().zip(indices));
        elements.map(|(value, index)| Partial { value, index }).collect()
    };
    let patch: Vec<Vec<Partial>> = rows.sources.iter().map(load_row).collect();
    let along = |taps: &[(usize, Val<Dyn>)], part: &dyn Fn(usize) -> Partial| {
        let parts = taps.iter().map(|&(source, weight)| part(source).weighted(weight));
        parts.reduce(|earlier, later| fold.then(earlier, later)).unwrap_or_else(|| fold.nothing())
    };
    for (row, row_taps) in rows.taps.iter().enumerate() {
        let y = top + row.into();
        let first = y * outputs[0].size(3.into()) + left;
        let result = |(column, taps): (usize, &Vec<_>)| {
            along(row_taps, &|row| along(taps, &|source| fold.share(patch[row][source], first + column.into())))
        };
        let results: Vec<_> = columns.taps.iter().enumerate().map(result).collect();
        let (values, indices) = (results.iter().map(|part| part.value), results.iter().map(|part| part.index));
        fold.store(outputs, [plane[0], plane[1], y, left], values.collect(), indices.collect());
    }
}
