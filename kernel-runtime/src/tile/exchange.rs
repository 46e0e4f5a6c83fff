//! Moves a tile's elements between threads, through workgroup memory.

use super::is_below;
use crate::{
    lang::{memory::WIDEST_BYTES, shared::allocate},
    prelude::*,
};

/// An exchange takes at most this share of the workgroup's memory, and a larger tile passes in bands of rows.
const SHARE: usize = 4;

/// The runs along rows that a thread has, or wants.
pub(super) struct Places {
    pub run: usize,
    /// The row and column of each run's first element.
    pub starts: Vec<[Val<usize>; 2]>,
}

/// What a thread has of a matrix. A run that starts outside the matrix counts for nothing.
#[derive(Clone)]
pub(super) struct Runs {
    /// The axis that the runs lie along.
    pub along: usize,
    pub runs: Vec<([Val<usize>; 2], Vector<Any>)>,
}

impl Places {
    pub fn holding(self, values: Vector<Any>) -> Runs {
        let run = |(number, start): (usize, _)| (start, values.slice((number * self.run).into(), self.run.into()));
        Runs { along: 1, runs: self.starts.iter().copied().enumerate().map(run).collect() }
    }
}

impl Runs {
    /// Stores them in a matrix whose first row is the tile's row `first`.
    pub fn store(&self, matrix: &View<Any, 2>, first: usize) {
        for &([row, column], values) in &self.runs {
            match self.along {
                1 => matrix.clone().store([row - first.into(), column], values),
                _ => matrix.t().store([column, row - first.into()], values),
            }
        }
    }
}

/// The elements at `wanted`, of a tile of these sizes of which each thread has `held`.
pub(super) fn exchange([rows, columns]: [usize; 2], held: &Runs, wanted: &Places) -> Vector<Any> {
    let dtype = held.runs[0].1.to_vec()[0].dtype();
    // Less than a word would be stored atomically.
    let carrier = if dtype.size() < 4 { dtype.wide() } else { dtype };
    let padding = WIDEST_BYTES / carrier.size();
    let pitch = columns.next_multiple_of(padding) + if columns > padding { padding } else { 0 };
    let most = target().workgroup_bytes as usize / SHARE / (pitch * carrier.size());
    let band = if most >= rows { rows } else { 1 << most.max(1).ilog2() };
    let array: View<Any, 2> = allocate("exchange", carrier, [band, pitch].map(Val::from).into()).typed();

    let read = |first: usize| {
        barrier();
        held.store(&array, first);
        barrier();
        let height = band.min(rows - first).into();
        let filled = array.narrow(0.into(), 0.into(), height);
        let run = |&[row, column]: &[Val<usize>; 2]| {
            (is_below(row - first.into(), height), filled.load([row - first.into(), column], wanted.run.into()))
        };
        wanted.starts.iter().map(run).collect::<Vec<_>>()
    };
    let runs = (0..rows).step_by(band).map(read).reduce(|earlier, later| {
        let choose = |((_, old), (is_here, new))| (is_here, select(is_here, new, old));
        earlier.into_iter().zip(later).map(choose).collect()
    });
    runs.into_iter().flatten().flat_map(|(_, run)| run).map(|element| element.cast_to(dtype)).collect()
}
