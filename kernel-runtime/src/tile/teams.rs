//! Rows held by teams of threads: the layout for all work but products.
//!
//! Which rows a thread has depends on their number alone. So a column of row sums meets the tile that it came from, and
//! any other of that height, with no exchange. Where the target says how fragments are spread, the teams of their height
//! are those of the fragments, and no element moves between the two layouts either.

use super::{
    exchange::{Places, Runs, exchange},
    is_below, longest_run,
    plan::{spread_of, with_tiles},
};
use crate::{expansion::control::when, prelude::*};
use std::ops::Range;

/// The most elements in a run: one wide load of f16.
const RUN: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Teams {
    pub sizes: [usize; 2],
    /// Consecutive threads that have the same rows.
    team: usize,
    /// How many of them share out the columns. The others hold copies.
    pub members: usize,
    /// Rows and columns of one thread.
    pub block: [usize; 2],
    pub run: usize,
    /// The teams of a subgroup, if they take turns at its rows as in a fragment. Otherwise a team's rows are consecutive.
    turns: Option<usize>,
}

/// This thread's elements of a tile, row by row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Elements {
    pub teams: Teams,
    pub values: Vector<Any>,
}

impl Teams {
    pub fn of(sizes: [usize; 2]) -> Self {
        Self::with_run(sizes, RUN)
    }

    /// The kernel's first tile of these sizes sets the run. If that is one load, a team's loads cover whole cache lines.
    pub fn with_run(sizes: [usize; 2], run: usize) -> Self {
        let ([rows, columns], threads) = (sizes, workgroup_size().constant());
        let (down, run, turns) = if let Some(spread) = spread_of(rows) {
            let team = spread.team as usize;
            (threads / team, spread.run as usize, Some(subgroup_size().constant() / team))
        } else {
            let down = (1..=threads).rfind(|&down| rows.is_multiple_of(down) && threads.is_multiple_of(down));
            (down.unwrap_or(1), with_tiles(|tiles| *tiles.runs.entry(sizes).or_insert(run.min(RUN))), None)
        };
        let members = longest_run(columns, threads / down);
        let block = [rows / down, columns / members];
        Self { sizes, team: threads / down, members, block, run: longest_run(block[1], run), turns }
    }

    /// Whether each thread has the elements that it would have of fragments.
    pub fn are_as_fragments(self) -> bool {
        self.turns.is_some()
    }

    /// Elements in each thread.
    pub fn len(self) -> usize {
        self.block[0] * self.block[1]
    }

    /// Whether each subgroup of `lanes` threads has whole teams, and so an equal band of consecutive rows.
    pub fn fits_subgroups(self, lanes: usize) -> bool {
        lanes.is_multiple_of(self.team)
    }

    /// The row and column of this thread's `position`th element. The members take turns at runs of each row.
    pub fn index(self, position: usize) -> [Val<usize>; 2] {
        let (row, column) = (position / self.block[1], position % self.block[1]);
        let (team, member) = (local_id() / self.team.into(), local_id() % self.members.into());
        let within = column / self.run * self.run * self.members + column % self.run;
        let turns = self.turns.unwrap_or(1);
        let first_row = team / turns.into() * (turns * self.block[0]).into() + team % turns.into();
        [first_row + (row * turns).into(), member * self.run.into() + within.into()]
    }

    pub fn indices(self) -> impl Iterator<Item = [Val<usize>; 2]> {
        (0..self.len()).map(move |position| self.index(position))
    }

    pub fn places(self) -> Places {
        Places { run: self.run, starts: (0..self.len()).step_by(self.run).map(|first| self.index(first)).collect() }
    }

    /// Visits each run in one of the threads that have it, with its positions among that thread's elements.
    pub fn for_each(self, run: usize, visit: &mut dyn FnMut([Val<usize>; 2], Range<usize>)) {
        let run = run.min(self.run);
        let has_share = is_below(local_id() % self.team.into(), self.members.into());
        when(has_share, || {
            for first in (0..self.len()).step_by(run) {
                visit(self.index(first), first..first + run);
            }
        });
    }
}

impl Elements {
    pub fn dtype(self) -> DType {
        self.values.to_vec()[0].dtype()
    }

    pub fn runs(self) -> Runs {
        self.teams.places().holding(self.values)
    }

    /// Repeated along the axes of length 1, to these sizes.
    pub fn broadcast(self, sizes: [usize; 2]) -> Self {
        let (teams, [rows, columns]) = (Teams::of(sizes), self.teams.sizes);
        let values = self.values.to_vec();
        let values = if self.teams.sizes == sizes {
            self.values
        } else if columns == 1 {
            (0..teams.len()).map(|position| values[if rows == 1 { 0 } else { position / teams.block[1] }]).collect()
        } else {
            let mut row = teams.places();
            row.starts.truncate(teams.block[1] / teams.run);
            row.starts.iter_mut().for_each(|start| start[0] = 0.into());
            let row = exchange(self.teams.sizes, &self.runs(), &row).to_vec();
            row.into_iter().cycle().take(teams.len()).collect()
        };
        Self { teams, values }
    }

    pub fn transposed(self) -> Self {
        let teams = Teams::of([self.teams.sizes[1], self.teams.sizes[0]]);
        let places = Places { run: 1, starts: teams.indices().map(|[row, column]| [column, row]).collect() };
        Self { teams, values: exchange(self.teams.sizes, &self.runs(), &places) }
    }

    pub fn for_each(self, run: usize, visit: &mut dyn FnMut([Val<usize>; 2], Vector<Any>)) {
        let values = self.values.to_vec();
        self.teams.for_each(run, &mut |index, run| visit(index, values[run].into()));
    }
}
