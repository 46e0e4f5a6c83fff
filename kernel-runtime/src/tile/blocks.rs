//! Sums in registers. Each thread has a few short runs of rows, crossed with a few short runs of columns.

use super::{
    exchange::{Places, exchange},
    longest_run, squarest_split,
    staging::Stage,
    teams::{Elements, Teams},
};
use crate::{lang::value::assign, prelude::*};

/// Rows or columns in a run, and steps of depth taken at once: one wide load of f32.
const RUN: usize = 4;

/// A thread's sums lie row by row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blocks {
    sizes: [usize; 2],
    /// Threads down and across the tile.
    threads: [usize; 2],
    /// Rows and columns of one thread.
    block: [usize; 2],
}

fn run_within(len: usize) -> usize {
    longest_run(len, RUN)
}

impl Blocks {
    pub fn of(sizes: [usize; 2]) -> Self {
        let all = workgroup_size().constant();
        let threads = squarest_split(all, sizes).unwrap_or_else(|| {
            refuse(format!("a tile of {sizes:?} does not divide among {all} threads: change one of them"))
        });
        Self { sizes, threads, block: [0, 1].map(|axis| sizes[axis] / threads[axis]) }
    }

    /// Whether a thread's rows (axis 0) or columns (axis 1) are in whole wide loads, if lines cross the depth.
    pub fn has_whole_runs(self, axis: usize) -> bool {
        run_within(self.block[axis]) == RUN
    }

    /// The row (axis 0) or column (axis 1) of the tile that is this thread's `position`th.
    fn place(self, axis: usize, position: usize) -> Val<usize> {
        let (run, [down, across]) = (run_within(self.block[axis]), self.threads);
        let thread = match down.is_multiple_of(4) && across.is_multiple_of(8) {
            true => place_in_patches(across.into()),
            false => [local_id() / across.into(), local_id() % across.into()],
        };
        thread[axis] * run.into() + (position / run * run * self.threads[axis] + position % run).into()
    }

    fn places(self, run: usize) -> Places {
        let ([rows, columns], run) = (self.block, run.min(run_within(self.block[1])));
        let start = |first| [self.place(0, first / columns), self.place(1, first % columns)];
        Places { run, starts: (0..rows * columns).step_by(run).map(start).collect() }
    }

    pub fn holding(self, elements: Elements) -> Vector<Any> {
        exchange(self.sizes, &elements.runs(), &self.places(RUN))
    }

    pub fn elements(self, sums: Vector<Any>, teams: Teams) -> Vector<Any> {
        exchange(self.sizes, &self.places(RUN).holding(sums), &teams.places())
    }

    /// For each of this thread's sums, the element of a column that is in its row.
    pub fn broadcast(self, column: Elements) -> Vector<Any> {
        let rows = Places { run: 1, starts: (0..self.block[0]).map(|row| [self.place(0, row), 0.into()]).collect() };
        let rows = exchange(column.teams.sizes, &column.runs(), &rows);
        rows.into_iter().flat_map(|element| std::iter::repeat_n(element, self.block[1])).collect()
    }

    pub fn for_each(self, sums: Vector<Any>, run: usize, visit: &mut dyn FnMut([Val<usize>; 2], Vector<Any>)) {
        self.places(run).holding(sums).runs.into_iter().for_each(|(start, values)| visit(start, values));
    }

    /// This thread's elements of one operand, for each of `steps` steps of depth from `k` on.
    fn load(self, stage: &Stage, axis: usize, k: Val<usize>, steps: usize) -> Vec<Vec<Val<Dyn>>> {
        let (len, run) = (self.block[axis], run_within(self.block[axis]));
        let read = |index: [Val<usize>; 2], count: usize| stage.lines.load(index, count.into()).cast::<Dyn>().to_vec();
        if stage.is_along_depth() {
            let lines: Vec<_> = (0..len).map(|at| read([self.place(axis, at), k], steps)).collect();
            return (0..steps).map(|step| lines.iter().map(|line| line[step]).collect()).collect();
        }
        let line = |step: usize| {
            (0..len).step_by(run).flat_map(|at| read([k + step.into(), self.place(axis, at)], run)).collect()
        };
        (0..steps).map(line).collect()
    }

    /// Adds to `sums`, which are variables.
    pub fn multiply(self, mut sums: Vector<Any>, stages: [&Stage; 2]) {
        let (depth, steps) = (stages[0].depth(), run_within(stages[0].depth()));
        let mut step = |k| {
            let [left, right] = [0, 1].map(|axis| self.load(stages[axis], axis, k, steps));
            let mut new = sums.cast::<Dyn>().to_vec();
            for (left, right) in left.iter().zip(&right) {
                for (position, sum) in new.iter_mut().enumerate() {
                    *sum = left[position / right.len()].mul_add(right[position % right.len()], *sum);
                }
            }
            assign(&mut sums, new.into_iter().map(Val::cast).collect());
        };
        with_dtype(stages[0].lines.dtype(), || repeat(depth.into(), steps.into(), &mut step));
    }
}

/// A thread's row and column, with each 32 in a patch of 4 by 8, since those then read the fewest distinct operands.
#[device]
fn place_in_patches(across: usize) -> [usize; 2] {
    let (patch, thread) = (local_id() / 32, local_id() % 32);
    [patch / (across / 8) * 4 + thread / 16 * 2 + thread % 2, patch % (across / 8) * 8 + thread % 16 / 2]
}

/// A GPU gains from unrolling. A device that runs on the CPU would only take seconds longer to compile.
#[device]
fn repeat(end: usize, step: usize, body: &mut dyn FnMut(usize)) {
    if !target().costs.is_cpu {
        #[unroll]
        for k in (0..end).step_by(step) {
            body(k);
        }
    } else {
        for k in (0..end).step_by(step) {
            body(k);
        }
    }
}
