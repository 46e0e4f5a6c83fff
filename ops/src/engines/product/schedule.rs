//! Chooses the tiles of a product, and into how many parts to split its depth, by an estimate of the time taken.

use super::{
    costs::{self, Candidate, Method},
    streaming,
};
use std::fmt;
use tilewright_runtime::{Costs, DType, Target, capture::settled, tile::Tiling};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Schedule {
    pub method: Method,
    pub tiling: Tiling,
    pub splits: usize,
    /// Steps of depth in each split.
    pub steps: usize,
}

/// Tuning caches hold this text.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = match self.method {
            Method::Fragments => " on fragments",
            Method::Scaled => " scaled",
            Method::Registers => "",
            Method::Streamed => " streamed",
        };
        write!(f, "{} in {}{method}", self.tiling, self.splits)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Problem {
    pub batches: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub dtype: DType,
    /// The parts of f16 that would stand for an element.
    pub parts: usize,
    /// Of both factors, if they can be copied as f16.
    pub scalable_bytes: Option<usize>,
    /// The right factor is loaded along the depth.
    pub is_along_depth: bool,
    /// Elements that one instruction moves, of the left factor, the right factor and the result.
    pub widths: [usize; 3],
    /// Other operators are in the epilogue.
    pub is_fused: bool,
}

/// These four count launches. This is a second one, and the wait for the first to drain.
const JOIN: usize = 2;
/// A fused product stays one launch, unless a split saves more than this.
const FUSED_JOIN: usize = 10;
/// Three more launches, each waiting for the one before.
const SCALING: usize = 7;
/// A schedule whose kernels exist is kept unless another saves more than this, and more than a fifth of its own time.
const RECOMPILING: usize = 4;
/// Scaling passes over the factors three times, at less than the memory's full speed.
const SCALING_PASSES: f64 = 3.5;
const MAX_PARTIAL_BYTES: usize = 32 << 20;
/// These are the accesses that a tensor needs beyond those that would move it 16 bytes at a time.
const NARROW_LOADS_PER_NS: usize = 9;
const NARROW_STORES_PER_NS: usize = 14;

pub(super) fn choose(problem: Problem, target: &Target) -> Schedule {
    let (candidates, costs) = (candidates(problem, target), &target.costs);
    let estimates = candidates.iter().map(|each| each.best_split(problem, costs));
    let (least, best) = estimates.min_by_key(|&(time, _)| time).expect("no list of candidates is empty");
    let kernels = |schedule: Schedule| (schedule.method, schedule.tiling, schedule.splits > 1);
    let best_with = |known| {
        let estimates = candidates.iter().flat_map(|each| each.estimates(problem, costs));
        estimates.filter(|&(_, schedule)| kernels(schedule) == known).min_by_key(|&(time, _)| time)
    };
    let slack = (RECOMPILING * costs.launch_ns).max(least / 5);
    let serves = |&known: &_| best_with(known).is_some_and(|(time, _)| time.saturating_sub(least) <= slack);
    let earlier = Some(settled("schedule", kernels(best), serves)).filter(|&known| known != kernels(best));
    earlier.and_then(best_with).map_or(best, |(_, schedule)| schedule)
}

/// The best schedule in registers that splits the depth as `other` does.
pub(super) fn in_registers(other: Schedule, problem: Problem, target: &Target) -> Schedule {
    let depth = other.steps * other.tiling.k;
    let fitting =
        costs::WIDE.iter().filter(|each| depth.is_multiple_of(each.tiling.k) && each.within(problem, target).is_some());
    let best = fitting.min_by_key(|each| each.estimate(problem, &target.costs, other.splits).0);
    let tiling = best.expect("some step divides every other").tiling;
    Schedule { method: Method::Registers, tiling, splits: other.splits, steps: depth / tiling.k }
}

/// For the tuner: each tiling unsplit and with its most promising splits, less those that the estimate rules out.
pub(super) fn alternatives(problem: Problem, target: &Target) -> Vec<Schedule> {
    const SPLITS_EACH: usize = 3;
    const HOPELESS: usize = 4;
    let mut estimates = Vec::new();
    for candidate in candidates(problem, target) {
        let estimate = |splits| candidate.estimate(problem, &target.costs, splits);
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

pub(super) fn candidates(problem: Problem, target: &Target) -> Vec<Candidate> {
    let tiled = match problem.dtype {
        dtype if target.costs.is_cpu || dtype.wide().size() > 4 => return costs::SMALLEST.into(),
        DType::F16 if target.fragments.is_some() => costs::HALF.into(),
        DType::Bf16 if target.fragments.is_some_and(|fragments| fragments.bf16) => costs::HALF.into(),
        DType::Bf16 | DType::F32 if target.fragments.is_some() && problem.scalable_bytes.is_some() => {
            let scaled = if problem.parts == 1 { costs::HALF } else { costs::TWO_PARTS };
            costs::WIDE
                .iter()
                .copied()
                .chain(scaled.iter().map(|&each| Candidate { method: Method::Scaled, ..each }))
                .collect()
        }
        _ => Vec::from(costs::WIDE),
    };
    let streams = problem.rows <= streaming::MOST_ROWS && problem.dtype.is_float();
    let streamed = costs::streamed(problem.rows, problem.dtype, problem.is_along_depth).filter(|_| streams);
    tiled.into_iter().filter_map(|each| each.within(problem, target)).chain(streamed).collect()
}

impl Problem {
    fn join_ns(self, costs: &Costs) -> usize {
        costs.launch_ns * if self.is_fused { FUSED_JOIN } else { JOIN }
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
    /// If it fits the device, with no more workgroups on a processor than that has the memory for.
    fn within(self, problem: Problem, target: &Target) -> Option<Self> {
        // In registers no element takes more than a word, and integers of 16 bits must not pass for halves.
        let (dtype, parts) =
            if self.method == Method::Registers { (DType::F32, 1) } else { (DType::F16, problem.parts) };
        let bytes = self.tiling.workgroup_bytes(dtype, parts, target)?;
        Some(Self { resident: (target.costs.processor_bytes / bytes).clamp(1, self.resident), ..self })
    }

    fn best_split(&self, problem: Problem, costs: &Costs) -> (usize, Schedule) {
        let mut estimates = self.estimates(problem, costs);
        let whole = estimates.next().expect("the first is unsplit");
        if whole.0 <= problem.join_ns(costs) {
            return whole;
        }
        estimates.fold(whole, |best, next| if next.0 < best.0 { next } else { best })
    }

    /// Unsplit, and then with as many splits as give each processor a few workgroups, or fill it once or twice.
    fn estimates(&self, problem: Problem, costs: &Costs) -> impl Iterator<Item = (usize, Schedule)> {
        let counts = [1, 2, 4, self.resident, 2 * self.resident].into_iter().map(move |per_processor| {
            (per_processor * costs.processors / self.tiles(problem)).min(self.most_splits(problem))
        });
        [1].into_iter().chain(counts.filter(|&count| count > 1)).map(move |count| self.estimate(problem, costs, count))
    }

    /// The time and the schedule for at most this many splits.
    fn estimate(&self, problem: Problem, costs: &Costs, splits: usize) -> (usize, Schedule) {
        let steps = self.steps(problem).div_ceil(splits);
        let splits = self.steps(problem).div_ceil(steps);
        let Tiling { m, n, k, .. } = self.tiling;
        let loading = (problem.narrow_accesses(0, m * k) + problem.narrow_accesses(1, k * n)) / NARROW_LOADS_PER_NS;
        let (storing, joining) = match splits {
            1 => (problem.narrow_accesses(2, m * n) / NARROW_STORES_PER_NS, 0),
            _ => (0, problem.join_ns(costs) + problem.partial_bytes() * splits / costs.bytes_per_ns),
        };
        let scaled_bytes = problem.scalable_bytes.filter(|_| self.method == Method::Scaled);
        let scaling = scaled_bytes.map_or(0, |bytes| {
            SCALING * costs.launch_ns + (SCALING_PASSES * bytes as f64) as usize / costs.bytes_per_ns
        });
        let workgroups = (self.tiles(problem) * splits).div_ceil(costs.processors);
        let rounds = workgroups.div_ceil(self.resident);
        let time = [(rounds, self.first), (workgroups - rounds, self.further)]
            .map(|(count, [step, fixed])| count.saturating_mul(steps * (step + loading) + fixed + storing))
            .into_iter()
            .fold(joining + scaling, usize::saturating_add);
        (time, Schedule { method: self.method, tiling: self.tiling, splits, steps })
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
        target.costs = Costs::discrete(128, 48 << 10);
        let schedule = |[rows, columns, depth]: [usize; 3]| {
            let problem = Problem {
                batches: 1,
                rows,
                columns,
                depth,
                dtype: DType::F32,
                parts: 2,
                scalable_bytes: None,
                is_along_depth: false,
                widths: [4; 3],
                is_fused: false,
            };
            choose(problem, &target)
        };
        assert!(schedule([64, 64, 1 << 16]).splits >= 128);
        assert_eq!(schedule([4096; 3]).splits, 1);
        assert_eq!(schedule([4, 1 << 18, 4096]).method, Method::Streamed);
    }

    #[test]
    fn a_queue_that_can_draw_gets_tiles_of_which_two_still_share_a_processor() {
        let problem = Problem {
            batches: 1,
            rows: 4096,
            columns: 4096,
            depth: 4096,
            dtype: DType::F16,
            parts: 1,
            scalable_bytes: None,
            is_along_depth: true,
            widths: [8; 3],
            is_fused: false,
        };
        let mut target = Target::h100();
        assert_eq!(choose(problem, &target).tiling, Tiling::new(128, 128, 64));
        target.costs.processor_bytes = target.workgroup_bytes as usize;
        assert_eq!(choose(problem, &target).tiling, Tiling::new(128, 128, 32));
    }

    #[test]
    fn a_device_is_offered_every_tiling_that_fits_it() {
        let problem = Problem {
            batches: 1,
            rows: 4096,
            columns: 4096,
            depth: 4096,
            dtype: DType::F16,
            parts: 1,
            scalable_bytes: None,
            is_along_depth: true,
            widths: [8; 3],
            is_fused: false,
        };
        let mut target = Target::direct3d_fxc();
        assert_eq!(candidates(problem, &target).len(), costs::WIDE.len());
        assert_eq!(candidates(Problem { dtype: DType::I16, ..problem }, &target).len(), costs::WIDE.len());
        (target.fragments, target.subgroups) = (Target::h100().fragments, Target::h100().subgroups);
        let offered = Vec::from_iter(candidates(problem, &target).iter().map(|each| each.tiling));
        assert!(offered.contains(&Tiling::new(128, 128, 32)) && !offered.contains(&Tiling::new(128, 128, 64)));
    }

    #[test]
    fn splits_cover_the_depth_once_and_bound_their_scratch() {
        let (mut random, mut target) = (fastrand::Rng::with_seed(3), Target::interpreter());
        target.costs = Costs::discrete(128, 48 << 10);
        for _ in 0..2000 {
            let [batches, rows, columns, depth] =
                [4, 13, 13, 22].map(|bits| 1 + (random.usize(..1 << bits) >> random.u32(..bits)));
            let problem = Problem {
                batches,
                rows,
                columns,
                depth,
                dtype: DType::F32,
                parts: 2,
                scalable_bytes: None,
                is_along_depth: false,
                widths: [4, 1, 2],
                is_fused: false,
            };
            for Schedule { tiling, splits, steps, .. } in
                [choose(problem, &target)].into_iter().chain(alternatives(problem, &target))
            {
                assert!((splits - 1) * steps * tiling.k < depth && depth <= splits * steps * tiling.k);
                assert!(splits == 1 || splits * batches * rows * columns * 4 <= MAX_PARTIAL_BYTES);
            }
        }
    }
}
