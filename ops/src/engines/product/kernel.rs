//! The kernels of the tiled product.

use super::{
    indexer::Indexer,
    matrix::{Indexing, ROW},
    scaling::LOW_SCALE,
};
use crate::{engines::formula::Scalarwise, shape::MAX_EXTENT};
use tilewright_runtime::prelude::*;

/// Where sums go, and what is done to them on the way.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Sink<B> {
    pub indexing: Indexing,
    /// Elements that a thread stores at once.
    pub width: usize,
    /// Takes the sum, an element of each addend, and the numbers.
    pub epilogue: B,
}

/// A run of sums, with its position and the addends there.
type Run = ([Val<usize>; 3], Vector<Any>, Vec<Vec<Val<Any>>>);

impl<B: Scalarwise> Sink<B> {
    pub fn fetch(&self, out: &Destination<'_>, position: [Val<usize>; 3], sums: Vector<Any>) -> Run {
        let indexer = Indexer { indexing: &self.indexing, numbers: out.layout };
        let addends = out.addends.iter().map(|view| indexer.load(view, position, sums.len().into()).to_vec());
        (position, sums, addends.collect())
    }

    pub fn write(&self, out: &Destination<'_>, (position, sums, addends): Run) {
        let indexer = Indexer { indexing: &self.indexing, numbers: out.layout };
        let compute = |(lane, sum)| {
            let elements = addends.iter().map(|addend| addend[lane]);
            self.epilogue.apply(Vector::from([sum]).concat(elements).concat(out.numbers.iter().copied())).to_vec()
        };
        let results: Vec<_> = sums.into_iter().enumerate().map(compute).collect();
        for (which, view) in out.outputs.iter().enumerate() {
            indexer.store(view, position, results.iter().map(|results| results[which]).collect());
        }
    }

    /// No load passes a store, so several runs are fetched before any is written, and their waits overlap.
    fn write_tile<S: Number>(&self, out: &Destination<'_>, [batch, row, column]: [Val<usize>; 3], tile: Tile<S>) {
        tile.for_each_batch(self.width.into(), |runs| {
            let fetch = |&([i, j], sums): &([Val<usize>; 2], Vector<S>)| {
                self.fetch(out, [batch, row + i, column + j], sums.cast())
            };
            Vec::from_iter(runs.iter().map(fetch)).into_iter().for_each(|run| self.write(out, run));
        });
    }
}

pub(super) struct Destination<'a> {
    pub outputs: &'a [View<Any, DYN>],
    pub addends: &'a [View<Any, DYN>],
    pub layout: &'a [Val<usize>],
    pub numbers: &'a [Val<Any>],
}

fn operand<'a>(
    view: View<Any, DYN>,
    indexer: Indexer<'a>,
    origin: [Val<usize>; 3],
    sizes: [Val<usize>; 2],
) -> TileOperand<'a> {
    let [batch, first_row, first_column] = origin;
    TileOperand::new(view.dtype(), sizes, (indexer.indexing.along - ROW).into(), move |[row, column], count| {
        indexer.load(&view, [batch, first_row + row, first_column + column], count)
    })
}

/// What a launch's factors are. See [`scaling`](super::scaling).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Factors {
    Plain,
    /// Scaled copies, with a first axis for this many parts.
    Scaled(usize),
    /// The originals, which are multiplied only if they could not be copied.
    Unscalable,
}

/// The grid's third axis is the batch of the result, and within that one of the `bands` of its shorter side. Its `splits`
/// batches in a row share one of the operands', and each sums `steps` steps of the depth.
#[kernel]
pub(super) fn tiled_product<S: Number, B: Scalarwise>(
    left: &View<Any, DYN>,
    left_layout: &[usize],
    right: &View<Any, DYN>,
    right_layout: &[usize],
    outputs: &mut [View<Any, DYN>],
    addends: &[View<Any, DYN>],
    layout: &[usize],
    numbers: &[Any],
    [depth, splits, steps]: [usize; 3],
    bands: usize,
    rows_first: bool,
    scales: &[View<f32>],
    #[comptime] kind: Factors,
    #[comptime] factors: [Indexing; 2],
    #[comptime] sink: Sink<B>,
    #[comptime] t: Tiling,
) {
    if kind != Factors::Plain && (scales[0][0] == 0.0) != (kind == Factors::Unscalable) {
        return;
    }
    let (layer, band) = (workgroup_id(2) / bands, workgroup_id(2) % bands);
    let (near, far) = (band * workgroup_count(0) + workgroup_id(0), workgroup_id(1));
    let [row, column] = if rows_first { [near * t.m, far * t.n] } else { [far * t.m, near * t.n] };
    let (batch, first_step) = (layer / splits, layer % splits * steps);
    let (start, end) = (first_step * t.k, depth.min((first_step + steps) * t.k).min(MAX_EXTENT));
    let left_indexer = Indexer { indexing: &factors[0], numbers: left_layout };
    let right_indexer = Indexer { indexing: &factors[1], numbers: right_layout };
    let left_at = |view: View<Any, DYN>, k: usize| operand(view, left_indexer, [batch, row, k], [t.m, t.k]);
    let right_at = |view: View<Any, DYN>, k: usize| operand(view, right_indexer, [batch, k, column], [t.k, t.n]);

    let mut sum = Tile::<S>::zeros([t.m, t.n]);
    if let Factors::Scaled(parts) = kind {
        if parts == 1 {
            sum.mma_over(start, end, |k| (left_at(left.at(0), k), right_at(right.at(0), k)));
        } else {
            let mut small = Tile::<S>::zeros([t.m, t.n]);
            let parts = |k| {
                [left_at(left.at(0), k), left_at(left.at(1), k), right_at(right.at(0), k), right_at(right.at(1), k)]
            };
            pipeline(start, end, t.k, parts, |_, [left_high, left_low, right_high, right_low]| {
                small.mma(left_high, right_low);
                small.mma(left_low, right_high);
                // Tensor cores cut their sums off, which a deep sum would show. An addition rounds.
                let mut step = Tile::<S>::zeros([t.m, t.n]);
                step.mma(left_high, right_high);
                sum += step;
            });
            small *= LOW_SCALE.recip() as S;
            sum += small;
        }
        sum *= scales[0][0] as S;
        sum *= scales[0][1] as S;
    } else {
        sum.mma_over(start, end, |k| (left_at(left.clone(), k), right_at(right.clone(), k)));
    }
    let out = Destination { outputs, addends, layout, numbers };
    sink.write_tile(&out, [layer, row, column], sum);
}

/// Adds up the `partial` sums of each split, in order: their axes are batch, split, row and column.
#[kernel(workgroup_size = 128)]
pub(super) fn join_splits<S: Number, B: Scalarwise>(
    partial: &View<S, 4>,
    outputs: &mut [View<Any, DYN>],
    addends: &[View<Any, DYN>],
    layout: &[usize],
    numbers: &[Any],
    #[comptime] sink: Sink<B>,
    #[comptime] team: usize,
) {
    // A team of threads shares each run, so that many splits of a small result still make many threads.
    let (member, run) = (global_id() % team, sink.width);
    let at = unravel(global_id() / team, [partial.size(0), partial.size(2), partial.size(3) / run]);
    let [batch, row, column] = [at[0], at[1], at[2] * run];
    let mut sums = Vector::splat(S::zero(), run);
    for first in (member..partial.size(1)).step_by(4 * team) {
        let load = |ahead: usize| partial.load([batch, first + ahead * team, row, column], run);
        sums += (load(0) + load(1)) + (load(2) + load(3));
    }
    let total = group_reduce(sums, team, |a, b| a + b);
    if member == 0 && batch < partial.size(0) {
        let out = Destination { outputs, addends, layout, numbers };
        sink.write(&out, sink.fetch(&out, [batch, row, column], total.cast()));
    }
}
