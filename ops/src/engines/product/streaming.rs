//! Products of a few rows. Each element of the right factor is used so seldom that it goes straight to registers.

use super::{
    indexer::Indexer,
    kernel::{Destination, Sink},
    matrix::{Indexing, ROW},
};
use crate::{engines::formula::Scalarwise, shape::MAX_EXTENT};
use tilewright_runtime::prelude::*;

/// The most rows that a product may have.
pub(super) const MOST_ROWS: usize = 8;
/// The wide loads of the right factor that a thread has in flight.
const LOADS: usize = 8;

/// The depth of a step, for a workgroup of `threads` that takes `columns`.
pub(super) fn step_depth(columns: usize, threads: usize, dtype: DType) -> usize {
    threads * LOADS * (16 / dtype.size()) / columns
}

/// How a workgroup shares out a step. A team has the same few columns, and its members take turns along the depth.
#[derive(Clone, Copy)]
struct Share {
    /// The right factor is contiguous along the depth.
    is_along_depth: bool,
    /// The depth and the columns of a piece, which a thread loads in whole wide loads.
    piece: [usize; 2],
    teams: usize,
    members: usize,
}

impl Share {
    fn new(right: &Indexing, dtype: DType, t: Tiling) -> Self {
        let (is_along_depth, run) = (right.along == ROW, 16 / dtype.size());
        let piece = if is_along_depth { [run, t.n.min(4)] } else { [LOADS, t.n.min(run)] };
        let teams = t.n / piece[1];
        Self { is_along_depth, piece, teams, members: t.threads() / teams }
    }
}

#[device]
impl Share {
    /// This thread's team and its number there, such that neighbouring threads read neighbouring memory.
    fn place(&self) -> [usize; 2] {
        match self.is_along_depth {
            true => [local_id() / self.members, local_id() % self.members],
            false => [local_id() % self.teams, local_id() / self.teams],
        }
    }

    /// The piece at a position, with the columns innermost.
    fn load<S: Number>(
        &self,
        view: &View<Any, DYN>,
        indexer: Indexer<'_>,
        [batch, k, column]: [usize; 3],
    ) -> Vector<S> {
        let [depth, columns] = self.piece;
        if !self.is_along_depth {
            return joined(depth, &|step| indexer.load(view, [batch, k + step, column], columns)).cast();
        }
        let lines = joined(columns, &|j| indexer.load(view, [batch, k, column + j], depth));
        Vector::from_fn(depth * columns, |at| lines[at % columns * depth + at / columns] as S)
    }

    fn total<S: Number>(&self, sums: Vector<S>) -> Vector<S> {
        match self.is_along_depth {
            true => group_reduce(sums, self.members, |a, b| a + b),
            false => strided_reduce(sums, self.teams, |a, b| a + b),
        }
    }
}

fn joined<T: Scalar>(count: Val<usize>, part: &dyn Fn(Val<usize>) -> Vector<T>) -> Vector<T> {
    (0..count.constant()).flat_map(|number| part(number.into())).collect()
}

/// The grid has an axis for the columns, and one for the batch as `tiled_product`'s third.
#[kernel]
pub(super) fn streamed_product<S: Number, B: Scalarwise>(
    left: &View<Any, DYN>,
    left_layout: &[usize],
    right: &View<Any, DYN>,
    right_layout: &[usize],
    outputs: &mut [View<Any, DYN>],
    addends: &[View<Any, DYN>],
    layout: &[usize],
    numbers: &[Any],
    [depth, splits, steps]: [usize; 3],
    #[comptime] factors: [Indexing; 2],
    #[comptime] sink: Sink<B>,
    #[comptime] t: Tiling,
) {
    let share = comptime! { Share::new(&factors[1], right.dtype(), t) };
    let ([team, member], [run, columns]) = (share.place(), share.piece);
    let column = workgroup_id(0) * t.n + team * columns;
    let (batch, first_step) = (workgroup_id(1) / splits, workgroup_id(1) % splits * steps);
    let end = depth.min((first_step + steps) * t.k).min(MAX_EXTENT);
    let left_indexer = Indexer { indexing: &factors[0], numbers: left_layout };
    let right_indexer = Indexer { indexing: &factors[1], numbers: right_layout };

    let (pieces, piece_len) = (t.k / (share.members * run), run * columns);
    let mut sums = Vector::splat(S::zero(), t.m * columns);
    for first in (first_step * t.k..end).step_by(t.k) {
        let k = |piece: usize| first + (piece * share.members + member) * run;
        let weights = joined(pieces, &|piece| share.load::<S>(right, right_indexer, [batch, k(piece), column]));
        #[unroll]
        for piece in 0..pieces {
            let rows = joined(t.m, &|row| left_indexer.load(left, [batch, row, k(piece)], run)).cast::<S>();
            #[unroll]
            for step in 0..run {
                let weights = weights.slice(piece * piece_len + step * columns, columns);
                sums = Vector::from_fn(sums.len(), |at| {
                    rows[at / columns * run + step].mul_add(weights[at % columns], sums[at])
                });
            }
        }
    }
    // A row at a time, so that the totals need little workgroup memory.
    let totals = joined(t.m, &|row| share.total(sums.slice(row * columns, columns)));
    let out = Destination { outputs, addends, layout, numbers };
    for row in (member..t.m).step_by(share.members) {
        let own = Vector::from_fn(columns, |j| Vector::from_fn(t.m, |i| totals[i * columns + j])[row]);
        sink.write(&out, sink.fetch(&out, [workgroup_id(1), row, column], own.cast()));
    }
}
