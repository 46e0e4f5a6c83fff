//! Sums in registers. Each thread has a few short runs of rows, crossed with a few short runs of columns.

use super::{TileOperand, longest_run, squarest_split, staging::Stage};
use crate::{lang::value::assign, prelude::*};

/// Rows or columns in a run, and steps of depth taken at once: one wide load of f32.
const RUN: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Registers<T> {
    /// Threads down and across the tile.
    threads: [usize; 2],
    /// Rows and columns of one thread.
    block: [usize; 2],
    /// Row by row.
    pub sums: Vector<T>,
}

fn run_within(len: usize) -> usize {
    longest_run(len, RUN)
}

impl<T: Number> Registers<T> {
    pub fn zeros(sizes: [usize; 2]) -> Option<Self> {
        let threads = squarest_split(workgroup_size().constant(), sizes)?;
        let block = [0, 1].map(|axis| sizes[axis] / threads[axis]);
        Some(Self { threads, block, sums: Vector::splat(T::zero(), (block[0] * block[1]).into()) })
    }

    /// A thread's run of rows or columns is one load only if the lines cross the depth.
    pub fn stage(&self, operand: &TileOperand<'_>, depth_axis: usize) -> Stage {
        let along = if run_within(self.block[1 - depth_axis]) == RUN { 1 - depth_axis } else { operand.along };
        Stage::new(operand, depth_axis, along, T::dtype())
    }

    /// The row (axis 0) or column (axis 1) of the tile that is this thread's `position`th.
    fn place(&self, axis: usize, position: usize) -> Val<usize> {
        let (run, [down, across]) = (run_within(self.block[axis]), self.threads);
        let thread = match down.is_multiple_of(4) && across.is_multiple_of(8) {
            true => place_in_patches(across.into()),
            false => [local_id() / across.into(), local_id() % across.into()],
        };
        thread[axis] * run.into() + (position / run * run * self.threads[axis] + position % run).into()
    }

    /// This thread's elements of one operand, for each of `steps` steps of depth from `k` on.
    fn load(&self, stage: &Stage, axis: usize, k: Val<usize>, steps: usize) -> Vec<Vec<Val<T>>> {
        let (len, run) = (self.block[axis], run_within(self.block[axis]));
        let read = |index: [Val<usize>; 2], count: usize| stage.lines.load(index, count.into()).cast::<T>().to_vec();
        if stage.is_along_depth {
            let lines: Vec<_> = (0..len).map(|at| read([self.place(axis, at), k], steps)).collect();
            return (0..steps).map(|step| lines.iter().map(|line| line[step]).collect()).collect();
        }
        let line = |step: usize| {
            (0..len).step_by(run).flat_map(|at| read([k + step.into(), self.place(axis, at)], run)).collect()
        };
        (0..steps).map(line).collect()
    }

    pub fn multiply(mut self, stages: &[Stage; 2]) {
        let (depth, steps) = (stages[0].depth, run_within(stages[0].depth));
        repeat(depth.into(), steps.into(), &mut |k| {
            let [left, right] = [0, 1].map(|axis| self.load(&stages[axis], axis, k, steps));
            let mut sums = self.sums.to_vec();
            for (left, right) in left.iter().zip(&right) {
                for (position, sum) in sums.iter_mut().enumerate() {
                    *sum = left[position / right.len()].mul_add(right[position % right.len()], *sum);
                }
            }
            assign(&mut self.sums, sums.into_iter().collect());
        });
    }

    pub fn for_each(&self, run: usize, visit: &mut dyn FnMut([Val<usize>; 2], Vector<T>)) {
        let run = run.min(run_within(self.block[1]));
        for first in (0..self.sums.len()).step_by(run) {
            let index = [self.place(0, first / self.block[1]), self.place(1, first % self.block[1])];
            visit(index, self.sums.slice(first.into(), run.into()));
        }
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
    if target().processors > 2 {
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
