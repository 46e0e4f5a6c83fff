//! Chooses how threads share the rows of a reduction.

use tilewright_runtime::Target;
use tilewright_runtime::capture::{WORTH_A_KERNEL, has_changed, settled};

/// Elements that a thread keeps in registers at once, over all the tensors that it streams.
const HELD_ELEMENTS: usize = 32;
/// The most loads from one tensor that a thread has in flight.
const MOST_CHUNKS: usize = 16;
/// The threads in a workgroup, unless its teams need more.
const USUAL_THREADS: usize = 256;
/// What one processor moves while the others are idle.
const PROCESSOR_BYTES_PER_NS: usize = 64;
/// So many batches of loads, one after another, take about as long as a few launches.
const QUICK_ROUNDS: usize = 16;
/// So many threads on each processor are over about as soon.
const QUICK_THREADS: usize = 8192;

/// How a reduction is shared out.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub teams: Teams,
    /// The workgroups that share each row.
    pub parts: usize,
    /// A second launch merges the parts. There may be only one.
    pub is_split: bool,
}

/// A reduction, measured in chunks: the elements that one wide load gives.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    /// A chunk has one element from each of several rows, and else several from one.
    pub across: bool,
    /// Elements in a chunk.
    pub lanes: usize,
    pub chunk_bytes: usize,
    /// Rows, counting those that share chunks as one.
    pub bundles: usize,
    /// How many bundles lie side by side in memory, if `across`.
    pub neighbours: usize,
    /// Chunks in each bundle.
    pub chunks: usize,
    /// Tensors of the full size that the terms are made from.
    pub streams: usize,
    pub writes_elements: bool,
}

/// What a kernel is specialised on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Teams {
    pub across: bool,
    pub lanes: usize,
    /// Threads that share a bundle.
    pub members: usize,
    /// Teams in a workgroup.
    pub count: usize,
    /// Chunks that a thread loads in one batch.
    pub depth: usize,
    /// Chunks lie along rows, and one batch covers a row: the rows fit in a tile.
    pub holds_rows: bool,
}

impl Teams {
    pub fn threads(&self) -> usize {
        self.members * self.count
    }

    /// Rows in a bundle.
    pub fn slots(&self) -> usize {
        if self.across { self.lanes } else { 1 }
    }
}

impl Work {
    /// The best schedule, or one whose kernels exist if that is nearly as quick.
    pub fn schedule(&self, target: &Target) -> Schedule {
        let (mut teams, parts) = self.best(target);
        let is_small = self.bundles.saturating_mul(self.chunks * self.lanes) < WORTH_A_KERNEL;
        if has_changed("row", self.chunks) && is_small {
            // A tile would not hold the next row that is longer.
            teams = Teams { holds_rows: false, depth: teams.depth.max(self.most_depth().min(4)), ..teams };
        }
        let best = Schedule { teams, parts, is_split: parts > 1 };
        let schedule = |(teams, is_split)| Schedule { teams, parts: if is_split { parts } else { 1 }, is_split };
        let serves = |&(other, is_split): &(Teams, bool)| {
            let ([rounds, threads], least) = (self.effort(schedule((other, is_split))), self.effort(best));
            (other.across, other.lanes) == (self.across, self.lanes)
                && (!other.holds_rows || teams.holds_rows && rounds == 1)
                && (is_small || (other.holds_rows, is_split) == (teams.holds_rows, best.is_split))
                && rounds <= QUICK_ROUNDS.max(2 * least[0])
                && threads <= (QUICK_THREADS * target.costs.processors).max(least[1].saturating_mul(2))
        };
        schedule(settled("teams", (teams, best.is_split), serves))
    }

    /// How many batches a thread loads, and how many threads there are.
    fn effort(&self, Schedule { teams, parts, .. }: Schedule) -> [usize; 2] {
        let sharing = teams.members * parts;
        [self.chunks.div_ceil(sharing * teams.depth), self.bundles.saturating_mul(sharing)]
    }

    fn most_depth(&self) -> usize {
        (HELD_ELEMENTS / (self.lanes * self.streams.max(1))).clamp(2, MOST_CHUNKS)
    }

    /// The teams, and among how many workgroups each row is split.
    fn best(&self, target: &Target) -> (Teams, usize) {
        let wide = self.teams(target, 128);
        match self.parts(&wide, target) {
            1 => (wide, 1),
            _ if self.across && self.lanes > 1 && self.writes_elements => self.in_bands(target),
            // Shorter runs of memory give more workgroups, which may save the second launch.
            parts => Some((self.teams(target, 64), 1))
                .filter(|(narrow, _)| self.parts(narrow, target) == 1)
                .unwrap_or((Teams { holds_rows: false, ..wide }, parts)),
        }
    }

    /// Many small workgroups that each read a band of memory, as a channels-last batch norm has them. A thread has the
    /// states of several rows, which in a large workgroup neither fit its registers nor merge quickly.
    fn in_bands(&self, target: &Target) -> (Teams, usize) {
        let threads = USUAL_THREADS.min(1 << target.max_workgroup_size.ilog2());
        let count = (1 << self.neighbours.trailing_zeros()).clamp(8.min(self.neighbours.next_power_of_two()), 16);
        let (members, depth) = (threads / count, (HELD_ELEMENTS / self.lanes).clamp(2, MOST_CHUNKS));
        let teams = Teams { across: true, lanes: self.lanes, members, count, depth, holds_rows: false };
        let workgroups = 3 * target.costs.processors;
        (teams, (workgroups / self.bundles.div_ceil(count)).clamp(1, self.chunks.div_ceil(members * depth)))
    }

    /// Where chunks lie across rows, neighbouring teams cover at least `run_bytes` of memory.
    fn teams(&self, target: &Target, run_bytes: usize) -> Teams {
        let (processors, most_depth) = (target.costs.processors, self.most_depth());
        let side_by_side = (run_bytes / self.chunk_bytes).min(32).min(self.neighbours.next_power_of_two());
        let least_count = if self.across { side_by_side } else { 1 };
        // Two workgroups on a processor hide each other's barriers, but one of 512 threads needs wide loads to keep it busy.
        let crowd = if self.chunk_bytes >= 8 { processors } else { 2 * processors };
        let most_threads = if self.bundles / least_count > crowd { 512 } else { 1024 };
        let most_members = (1 << most_threads.min(target.max_workgroup_size).ilog2()) / least_count;

        let to_hold = self.chunks.div_ceil(most_depth);
        let to_fill_device = (processors * 1024).div_ceil(self.bundles);
        let to_share_sectors = if self.across { 1 } else { (32 / self.chunk_bytes).min(8).min(self.chunks / 4) };
        let enough = if self.across && !self.writes_elements { to_hold.min(to_fill_device) } else { to_hold };
        let if_idle = (to_fill_device / 4).min(self.chunks).min(USUAL_THREADS / least_count);
        let members = enough.max(if_idle).max(to_share_sectors).next_power_of_two().min(most_members);

        let each = self.chunks.div_ceil(members).max(1);
        Teams {
            across: self.across,
            lanes: self.lanes,
            members,
            count: (USUAL_THREADS / members).max(least_count),
            depth: each.div_ceil(each.div_ceil(most_depth)),
            holds_rows: !self.across && self.chunks > 0 && each <= most_depth,
        }
    }

    /// A split pays if too few processors would be busy to draw the memory's full bandwidth, for longer than a launch takes.
    fn parts(&self, teams: &Teams, target: &Target) -> usize {
        let (processors, workgroups) = (target.costs.processors, self.bundles.div_ceil(teams.count));
        let enough = (processors * 3).div_ceil(4);
        let passes = self.streams + usize::from(self.writes_elements);
        let bytes = self.chunks * self.chunk_bytes * teams.count.min(self.bundles) * passes;
        if bytes / enough * enough.saturating_sub(workgroups) <= PROCESSOR_BYTES_PER_NS * target.costs.launch_ns {
            return 1;
        }
        (2 * processors / workgroups).min(self.chunks.div_ceil(teams.members * teams.depth))
    }
}
