//! Which elements of a reduction one thread of the streamed kernel visits, and how it meets the rest of its team.

use super::{Fold, fold::State, schedule::Teams};
use tilewright_runtime::prelude::*;

/// The elements that one wide load gives.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    /// Past the row's end this is the row's last chunk again, so that no load needs a branch.
    pub index: Vector<usize>,
    pub number: Val<usize>,
    pub is_inside: Val<bool>,
}

pub(super) struct Walk {
    pub teams: Teams,
    /// The thread's number in its team.
    pub member: Val<usize>,
    /// A team past the last bundle repeats that one, and must write nothing.
    pub bundle: Val<usize>,
    pub has_rows: Val<bool>,
    pub chunks: Val<usize>,
    row: Vector<usize>,
    reduced: Vector<usize>,
}

#[device]
fn clamped(position: usize, count: usize) -> (usize, bool) {
    (position.min(count - 1), position < count)
}

pub(super) fn product(sizes: &[Val<usize>]) -> Val<usize> {
    sizes.iter().fold(1.into(), |product: Val<usize>, &size| product * size)
}

impl Walk {
    /// The sizes of the kept and the reduced axes count chunks.
    pub fn new(teams: Teams, kept: &[Val<usize>], reduced: &[Val<usize>]) -> Self {
        let (members, count) = (teams.members.into(), teams.count.into());
        let (team, member) = match teams.across {
            true => (local_id() % count, local_id() / count),
            false => (local_id() / members, local_id() % members),
        };
        let (bundle, has_rows) = clamped(workgroup_id(0.into()) * count + team, product(kept));
        let (chunks, row) = (product(reduced), unravel(bundle, kept));
        Self { teams, member, bundle, has_rows, chunks, row, reduced: reduced.into() }
    }

    pub fn batches(&self) -> Val<usize> {
        let batch = self.teams.members * self.teams.depth;
        (self.chunks + (batch - 1).into()) / batch.into()
    }

    /// The thread's chunks in one batch.
    pub fn batch(&self, batch: Val<usize>) -> Vec<Chunk> {
        let Teams { members, depth, .. } = self.teams;
        let chunk = |step: usize| {
            let wanted = batch * (members * depth).into() + self.member + (step * members).into();
            let (number, is_inside) = clamped(wanted, self.chunks);
            Chunk { index: self.index(unravel(number, self.reduced)), number, is_inside }
        };
        (0..depth).map(chunk).collect()
    }

    /// Where the thread's rows begin.
    pub fn start(&self) -> Vector<usize> {
        self.index(self.reduced.map(|_| 0.into()))
    }

    /// The axis that chunks lie along comes last.
    fn index(&self, in_row: Vector<usize>) -> Vector<usize> {
        let index = if self.teams.across { in_row.concat(self.row) } else { self.row.concat(in_row) };
        let last = index.len() - 1;
        index.with(last.into(), index.to_vec()[last] * self.teams.lanes.into())
    }

    /// Whether a view is known to have one value for each row.
    pub fn is_constant_in_rows(&self, view: &View<Any, DYN>) -> bool {
        let first = if self.teams.across { 0 } else { self.row.len() };
        let is_broadcast = |axis: usize| view.stride(axis.into()).as_literal().is_some_and(|s| s.to_i64() == 0);
        (first..first + self.reduced.len()).all(is_broadcast)
    }

    /// Merges each row's state over the team.
    pub fn share(&self, states: &[State], fold: Fold) -> Vec<State> {
        let Teams { across, members, count, .. } = self.teams;
        let width = fold.width();
        let merge = |a: State, b: State| join(split(a, width).zip(split(b, width)).map(|(a, b)| fold.merge(a, b)));
        let share = |states: &[State]| match across {
            true => strided_reduce(join(states.iter().copied()), count.into(), merge),
            false => group_reduce(join(states.iter().copied()), members.into(), merge),
        };
        // As many rows at once as fit in half of the workgroup's memory.
        let in_subgroup = target().subgroups.map_or(1, |sizes| (sizes.min as usize / count).max(1));
        let bytes = width * Dyn::dtype().size().max(4) * self.teams.threads() / in_subgroup;
        let together = (target().workgroup_bytes as usize / 2 / bytes).max(1);
        states.chunks(together).flat_map(|states| split(share(states), width)).collect()
    }
}

/// The states of several rows as one value, which a variable can hold.
pub(super) fn join(states: impl IntoIterator<Item = State>) -> Vector<Any> {
    states.into_iter().flatten().collect()
}

/// The reverse of [`join`].
pub(super) fn split(joined: Vector<Any>, width: usize) -> impl Iterator<Item = State> {
    (0..joined.len()).step_by(width).map(move |first| joined.slice(first.into(), width.into()))
}
