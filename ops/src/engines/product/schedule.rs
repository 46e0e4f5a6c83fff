//! Chooses the tiles of a product, and into how many parts to split its depth, by an estimate of the time taken.

use std::fmt;
use tilewright_runtime::{DType, Target, tile::Tiling};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Schedule {
    pub tiling: Tiling,
    pub splits: usize,
    /// Steps of depth in each split.
    pub steps: usize,
}

/// Tuning caches hold this text.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.tiling, self.splits)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Problem {
    pub batches: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub dtype: DType,
    /// Elements that one instruction moves, of the left factor, the right factor and the result.
    pub widths: [usize; 3],
    /// Other operators are in the epilogue.
    pub is_fused: bool,
}

/// A tiling, with nanoseconds fitted to timings of an H100. Only their ratios matter on another GPU.
struct Candidate {
    tiling: Tiling,
    /// Workgroups that fit on one processor.
    resident: usize,
    /// A workgroup that has the processor to itself.
    first: Cost,
    /// What each further one adds, since it works while the others wait.
    further: Cost,
}

/// For each step, and for the first loads and the stores.
type Cost = [usize; 2];

const fn candidate([m, n, k, threads]: [usize; 4], resident: usize, first: Cost, further: Cost) -> Candidate {
    Candidate { tiling: Tiling::new(m, n, k).with_threads(threads), resident, first, further }
}

const FOR_FRAGMENTS: &[Candidate] = &[
    candidate([128, 256, 32, 512], 1, [900, 4100], [0, 0]),
    candidate([128, 128, 64, 256], 1, [1020, 2400], [0, 0]),
    candidate([128, 128, 32, 128], 2, [690, 3200], [310, 400]),
    candidate([128, 64, 64, 256], 1, [780, 1040], [0, 0]),
    candidate([64, 128, 64, 256], 1, [780, 1090], [0, 0]),
    candidate([64, 64, 128, 256], 1, [900, 1130], [0, 0]),
    candidate([64, 64, 64, 128], 2, [660, 1100], [160, 50]),
    candidate([64, 64, 32, 128], 3, [520, 500], [90, 270]),
    candidate([32, 128, 32, 128], 3, [540, 500], [120, 350]),
    candidate([16, 128, 32, 128], 3, [540, 500], [60, 70]),
    candidate([32, 32, 128, 128], 2, [760, 580], [60, 20]),
    candidate([32, 32, 64, 128], 3, [570, 210], [30, 190]),
    candidate([32, 32, 32, 64], 6, [530, 50], [10, 140]),
    candidate([16, 16, 32, 32], 12, [480, 80], [10, 30]),
];
const FOR_REGISTERS: &[Candidate] = &[
    candidate([64, 64, 16, 128], 4, [670, 1200], [320, 10]),
    candidate([32, 32, 16, 64], 10, [440, 250], [100, 50]),
    candidate([128, 64, 16, 128], 3, [1090, 4500], [580, 50]),
    candidate([32, 128, 16, 128], 4, [720, 1130], [360, 10]),
    candidate([16, 32, 32, 128], 6, [500, 150], [200, 210]),
    candidate([8, 128, 16, 128], 5, [530, 30], [150, 50]),
];
/// These fit in WebGPU's 16 KiB of workgroup memory, and are quick to compile.
const PORTABLE: &[Candidate] = FOR_REGISTERS.split_at(2).0;
/// For elements of 8 bytes, and for a device that runs on the CPU, which takes seconds to compile a larger one.
const SMALLEST: &[Candidate] = &[candidate([32, 32, 16, 32], 8, [500, 250], [120, 50])];

/// A second launch, and the wait for the first to drain.
const JOIN_NS: usize = 4500;
/// Of partial sums, which are written and read again.
const JOINED_BYTES_PER_NS: usize = 2500;
/// A fused product stays one launch, unless a split saves more than this.
const FUSED_JOIN_NS: usize = 20_000;
const MAX_PARTIAL_BYTES: usize = 32 << 20;
/// These are the accesses that a tensor needs beyond those that would move it 16 bytes at a time.
const NARROW_LOADS_PER_NS: usize = 12;
const NARROW_STORES_PER_NS: usize = 5;

pub(super) fn choose(problem: Problem, target: &Target) -> Schedule {
    let estimates = candidates(problem, target).iter().map(|each| each.best_split(problem, target.processors as usize));
    estimates.min_by_key(|&(time, _)| time).expect("no list of candidates is empty").1
}

/// For the tuner: each tiling unsplit and with its most promising splits, less those that the estimate rules out.
pub(super) fn alternatives(problem: Problem, target: &Target) -> Vec<Schedule> {
    const SPLITS_EACH: usize = 3;
    const HOPELESS: usize = 4;
    let mut estimates = Vec::new();
    for candidate in candidates(problem, target) {
        let estimate = |splits| candidate.estimate(problem, target.processors as usize, splits);
        let counts = (1..12).flat_map(|power| [1 << power, 3 << (power - 1)]);
        let mut split: Vec<_> =
            counts.take_while(|&count| count <= candidate.most_splits(problem)).map(estimate).collect();
        split.dedup();
        split.sort_by_key(|&(time, _)| time);
        estimates.extend([estimate(1)].into_iter().chain(split.into_iter().take(SPLITS_EACH)));
    }
    let best = estimates.iter().map(|&(time, _)| time).min().unwrap_or_default();
    estimates.into_iter().filter(|&(time, _)| time / HOPELESS <= best).map(|(_, schedule)| schedule).collect()
}

fn candidates(problem: Problem, target: &Target) -> &'static [Candidate] {
    match problem.dtype {
        dtype if target.processors <= 2 || dtype.wide().size() > 4 => SMALLEST,
        _ if target.workgroup_bytes < 48 << 10 || target.max_workgroup_size < 512 => PORTABLE,
        DType::F16 if target.fragments.is_some() => FOR_FRAGMENTS,
        _ => FOR_REGISTERS,
    }
}

impl Problem {
    fn join_ns(self) -> usize {
        if self.is_fused { FUSED_JOIN_NS } else { JOIN_NS }
    }

    /// The narrow accesses that so many elements of a factor or the result need.
    fn narrow_accesses(self, which: usize, elements: usize) -> usize {
        (elements / self.widths[which]).saturating_sub(elements * self.dtype.size() / 16)
    }

    /// Of one split.
    fn partial_bytes(self) -> usize {
        self.batches * self.rows * self.columns * self.dtype.wide().size()
    }
}

impl Candidate {
    fn best_split(&self, problem: Problem, processors: usize) -> (usize, Schedule) {
        let whole = self.estimate(problem, processors, 1);
        if whole.0 <= problem.join_ns() {
            return whole;
        }
        // As many splits as give each processor a few workgroups, or fill it once or twice.
        let counts = [1, 2, 4, self.resident, 2 * self.resident]
            .map(|per_processor| (per_processor * processors / self.tiles(problem)).min(self.most_splits(problem)));
        let split =
            counts.into_iter().filter(|&count| count > 1).map(|count| self.estimate(problem, processors, count));
        split.fold(whole, |best, next| if next.0 < best.0 { next } else { best })
    }

    /// The time and the schedule for at most this many splits.
    fn estimate(&self, problem: Problem, processors: usize, splits: usize) -> (usize, Schedule) {
        let steps = self.steps(problem).div_ceil(splits);
        let splits = self.steps(problem).div_ceil(steps);
        let Tiling { m, n, k, .. } = self.tiling;
        let loading = (problem.narrow_accesses(0, m * k) + problem.narrow_accesses(1, k * n)) / NARROW_LOADS_PER_NS;
        let (storing, joining) = match splits {
            1 => (problem.narrow_accesses(2, m * n) / NARROW_STORES_PER_NS, 0),
            _ => (0, problem.join_ns() + problem.partial_bytes() * splits / JOINED_BYTES_PER_NS),
        };
        let workgroups = (self.tiles(problem) * splits).div_ceil(processors);
        let rounds = workgroups.div_ceil(self.resident);
        let time = [(rounds, self.first), (workgroups - rounds, self.further)]
            .map(|(count, [step, fixed])| count.saturating_mul(steps * (step + loading) + fixed + storing))
            .into_iter()
            .fold(joining, usize::saturating_add);
        (time, Schedule { tiling: self.tiling, splits, steps })
    }

    fn tiles(&self, problem: Problem) -> usize {
        problem.batches * problem.rows.div_ceil(self.tiling.m) * problem.columns.div_ceil(self.tiling.n)
    }

    fn steps(&self, problem: Problem) -> usize {
        problem.depth.div_ceil(self.tiling.k).max(1)
    }

    fn most_splits(&self, problem: Problem) -> usize {
        (MAX_PARTIAL_BYTES / problem.partial_bytes()).min(self.steps(problem) / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_follow_the_shape_and_only_few_are_split() {
        let mut target = Target::interpreter();
        target.processors = 128;
        let schedule = |[rows, columns, depth]: [usize; 3]| {
            let problem =
                Problem { batches: 1, rows, columns, depth, dtype: DType::F32, widths: [4; 3], is_fused: false };
            choose(problem, &target)
        };
        assert!(schedule([64, 64, 1 << 16]).splits >= 128);
        assert_eq!(schedule([4096; 3]).splits, 1);
        assert_eq!(schedule([4, 1 << 18, 32]).tiling.m, 8);
    }

    #[test]
    fn splits_cover_the_depth_once_and_bound_their_scratch() {
        let (mut random, mut target) = (fastrand::Rng::with_seed(3), Target::interpreter());
        target.processors = 128;
        for _ in 0..2000 {
            let [batches, rows, columns, depth] =
                [4, 13, 13, 22].map(|bits| 1 + (random.usize(..1 << bits) >> random.u32(..bits)));
            let problem =
                Problem { batches, rows, columns, depth, dtype: DType::F32, widths: [4, 1, 2], is_fused: false };
            for Schedule { tiling, splits, steps } in
                [choose(problem, &target)].into_iter().chain(alternatives(problem, &target))
            {
                assert!((splits - 1) * steps * tiling.k < depth && depth <= splits * steps * tiling.k);
                assert!(splits == 1 || splits * batches * rows * columns * 4 <= MAX_PARTIAL_BYTES);
            }
        }
    }
}
