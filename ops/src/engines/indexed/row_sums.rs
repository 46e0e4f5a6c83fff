//! Adds rows to a table in one launch, with no atomics on the table and no wide copy of it.
//!
//! Each workgroup owns a strip of columns in some rows of the table. It reads all the indices, chains the entries that
//! name its rows into lists in workgroup memory, and sums along the lists. Its rows are spread over the table, because
//! vocabularies put their frequent words side by side.

use super::{
    checked_slot, row_lanes,
    walk::{Merged, Role},
};
use crate::shape::Dims;
use tilewright_runtime::{Literal, Result, capture::settled_first, prelude::*};

const THREADS: usize = 256;
/// The lists of one workgroup.
const MOST_LISTS: usize = 512;
/// The workgroup memory that the heads of the lists and the final sums may need.
const RESERVED_BYTES: usize = 12 << 10;
/// Loads that a thread has in flight.
const BATCH: usize = 4;
/// Indices that the workgroups can read between them in the time of the launches that this kernel saves.
const FREE_READS: usize = 1 << 22;

/// A workgroup has `parts` x `seats` x `width` threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Team {
    /// Consecutive columns of one thread.
    lanes: usize,
    /// Threads across the strip.
    width: usize,
    /// Rows that are summed at once.
    seats: usize,
    /// Lists for each row.
    parts: usize,
    /// Entries that the lists hold. More are taken in turns.
    capacity: usize,
    /// Loads in flight along a list that is longer than a batch.
    long_batch: usize,
    wraps: bool,
    /// The table's old values are not wanted.
    overwrites: bool,
}

/// Chains the entries of one turn, which starts at `first`. A link is one more than an entry's number within the turn, or
/// 0 at the end of a list.
#[device]
fn chain(
    heads: &mut View<usize>,
    links: &mut View<usize>,
    index: &View<Any, DYN>,
    first: usize,
    [rows, skipped]: [usize; 2],
    #[comptime] team: Team,
) {
    barrier();
    for list in (local_id()..MOST_LISTS).step_by(THREADS) {
        heads[list] = 0;
    }
    barrier();
    let count = (index.len() - first).min(team.capacity);
    for start in (local_id()..count).step_by(BATCH * THREADS) {
        let loaded = Vector::from_fn(BATCH, |step| index.get(index.unravel(first + start + step * THREADS)));
        #[unroll]
        for step in 0..BATCH {
            let (entry, row) = (start + step * THREADS, checked_slot(loaded[step], rows, team.wraps));
            if (entry < count) & (row < rows) & (row != skipped) & (row % workgroup_count(1) == workgroup_id(1)) {
                links[entry] = heads.atomic_swap(row / workgroup_count(1) * team.parts + entry % team.parts, entry + 1);
            }
        }
    }
    barrier();
}

#[kernel(workgroup_size = THREADS)]
fn sum_rows<S: Number>(
    values: &View<Any, DYN>,
    index: &View<Any, DYN>,
    table: &mut View<Any, 2>,
    alpha: S,
    own_rows: usize,
    skipped: usize,
    #[comptime] team: Team,
) {
    let (heads, links) =
        // SAFETY: `chain` writes every head, and the link of every entry that a list reaches.
        unsafe { (&mut Shared::<usize>::uninit([MOST_LISTS]), &mut Shared::<usize>::uninit([team.capacity])) };
    let (part, seat) = (local_id() / (team.seats * team.width), local_id() / team.width % team.seats);
    let column = (workgroup_id(0) * team.width + local_id() % team.width) * team.lanes;
    for round in (0..own_rows).step_by(team.seats) {
        let mut sum = Vector::splat(S::zero(), team.lanes);
        let mut is_named = false;
        for first in (0..index.len()).step_by(team.capacity) {
            if (round == 0) | (index.len() > team.capacity) {
                chain(heads, links, index, first, [table.size(0), skipped], team);
            }
            let mut link = heads[(round + seat) * team.parts + part];
            is_named |= link != 0;
            let follow = |sum: Vector<S>, link: usize| {
                let at = index.unravel(first + link - 1).concat([column]);
                (sum + values.masked(link != 0).load(at, team.lanes).cast::<S>(), links.get(link - 1))
            };
            // Most lists are short, but one frequent row must not keep a whole launch waiting on its loads.
            if link != 0 {
                #[unroll]
                for _ in 0..BATCH {
                    (sum, link) = follow(sum, link);
                }
            }
            while link != 0 {
                #[unroll]
                for _ in 0..team.long_batch {
                    (sum, link) = follow(sum, link);
                }
            }
        }
        let (sum, is_named) = strided_reduce((sum, is_named), team.seats * team.width, |a, b| (a.0 + b.0, a.1 | b.1));
        let at = [(round + seat) * workgroup_count(1) + workgroup_id(1), column];
        if team.overwrites {
            table.masked(part == 0).store(at, sum * alpha);
        } else if is_named & (part == 0) {
            table.store(at, table.load(at, team.lanes).cast::<S>() + sum * alpha);
        }
    }
}

/// A launch that is ready to go.
pub(super) struct RowSums {
    values: Tensor,
    index: Tensor,
    table: Tensor,
    team: Team,
    strips: usize,
    /// Workgroups for each strip.
    blocks: usize,
    /// Rows for each workgroup.
    own_rows: usize,
}

impl RowSums {
    /// Nothing, unless one index names whole rows, and this is the quickest way to add them.
    pub fn plan(merged: &Merged) -> Result<Option<Self>> {
        let (roles, [index]) = (&merged.walk.roles, &merged.indices[..]) else { return Ok(None) };
        if roles.contains(&Role::Both) || merged.table.rank() > 2 || merged.table.is_empty() {
            return Ok(None);
        }
        let (values, index, table) = match roles.iter().position(|&role| role == Role::Row) {
            None => (merged.dense.unsqueeze(roles.len())?, index.clone(), merged.table.unsqueeze(1)?),
            Some(row) => {
                let order: Dims = (0..roles.len()).filter(|&axis| axis != row).chain([row]).collect();
                (merged.dense.permute(&order)?, index.select(row, 0)?, merged.table.clone())
            }
        };
        let plan = Self::share_out(values, index, table, merged.walk.wraps);
        Ok(plan.is_quick().then_some(plan))
    }

    fn share_out(values: Tensor, index: Tensor, table: Tensor, wraps: bool) -> Self {
        let (target, rows) = (table.device().target(), table.size(0));
        let lanes = row_lanes(table.size(1), table.dtype(), values.len());
        let runs = table.size(1) / lanes;
        let parts = (index.len() / rows / BATCH).next_power_of_two().min(THREADS / runs.min(2));
        let parts = settled_first(("parts of a row's sum", runs), parts, values.len());
        let width = runs.next_power_of_two().min(32).min(THREADS / parts);
        let (seats, strips) = (THREADS / parts / width, runs.div_ceil(width));
        let wanted_blocks = (4 * target.costs.processors).div_ceil(strips);
        let own_rows = rows.div_ceil(wanted_blocks).next_multiple_of(seats).min(MOST_LISTS / parts);
        let capacity = 1 << ((target.workgroup_bytes as usize - RESERVED_BYTES) / 4).ilog2().min(13);
        let long_batch = if index.len() / parts > 1 << 10 { 4 * BATCH } else { BATCH };
        let team = Team { lanes, width, seats, parts, capacity, long_batch, wraps, overwrites: false };
        Self { team, strips, blocks: rows.div_ceil(own_rows), own_rows, values, index, table }
    }

    fn is_quick(&self) -> bool {
        let (entries, elements) = (self.index.len(), self.values.len() + self.table.len());
        let has_turns = entries > self.team.capacity;
        let passes = if has_turns { self.own_rows / self.team.seats } else { 1 };
        let reads = (self.strips * self.blocks * passes).saturating_mul(entries);
        let is_coalesced =
            self.table.size(1) >= 16 && self.table.stride(1) == 1 && self.values.stride(self.index.rank()) <= 1;
        match is_coalesced {
            true => reads <= FREE_READS + 4 * elements && entries <= 16 * self.team.capacity,
            false => reads <= FREE_READS && elements <= 1 << 18 && !has_turns,
        }
    }

    pub fn add(self, scale: (Literal, DType)) -> Result<()> {
        self.run(scale, false, None)
    }

    /// Sets every row of the table to its sum, and row `skipped` to zero.
    pub fn overwrite(self, scale: (Literal, DType), skipped: Option<usize>) -> Result<()> {
        self.run(scale, true, skipped)
    }

    fn run(self, (alpha, sum): (Literal, DType), overwrites: bool, skipped: Option<usize>) -> Result<()> {
        let skipped = skipped.unwrap_or(self.table.size(0));
        let (grid, team) = (Grid::workgroups([self.strips, self.blocks]), Team { overwrites, ..self.team });
        sum_rows::launch(grid, sum, &self.values, &self.index, &self.table, alpha, self.own_rows, skipped, team)
    }
}
