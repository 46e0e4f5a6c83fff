//! Columns, and rows too long for a tile. Each thread folds its share into a state, and the team merges those.

use super::{
    Fold,
    plan::{Phase, ReductionPlan},
    thread::Thread,
    walk::Walk,
};
use crate::engines::formula::Scalarwise;
use tilewright_runtime::prelude::*;

/// Reads the elements a second time if there are results for them, the freshest in the cache first.
#[kernel(workgroup_size = plan.teams.threads())]
pub(super) fn streamed_reduction<B: Scalarwise>(
    inputs: &[View<Any, DYN>],
    numbers: &[Any],
    outputs: &mut [View<Any, DYN>],
    partials: &mut [View<Any, 3>],
    kept: &[usize],
    reduced: &[usize],
    #[comptime] plan: ReductionPlan<B>,
) {
    let thread = Thread::new(&plan, Walk::new(plan.teams, kept, reduced), plan.inputs(inputs, numbers));
    let is_leader = (thread.walk.member == 0) & thread.walk.has_rows;
    let (part, parts) = if plan.phase == Phase::Whole { (0, 1) } else { (workgroup_id(1), workgroup_count(1)) };
    with_dtype(plan.dtype, || {
        let mut states = thread.empty();
        if plan.phase == Phase::Merged {
            states = thread.load_partial(partials, 0);
        } else if plan.phase == Phase::Finish {
            for other in (thread.walk.member..partials[0].size(1)).step_by(plan.teams.members) {
                states = thread.merge(states, thread.load_partial(partials, other));
            }
        } else {
            for batch in (part..thread.walk.batches()).step_by(parts) {
                states = thread.merge(states, thread.summarise(&thread.load(batch)));
            }
        }
        let states = if plan.phase == Phase::Merged { states } else { thread.share(states) };
        if plan.phase == Phase::Parts {
            if is_leader {
                thread.store_partial(partials, part, states);
            }
            return;
        }
        let statistics = thread.statistics(states);
        if is_leader & (part == 0) {
            thread.store_rows(outputs, &statistics);
        }
        if plan.writes_elements() {
            for batch in (part..thread.walk.batches()).step_by(parts).rev() {
                thread.store_elements(outputs, &statistics, &thread.load(batch));
            }
        }
    });
}

/// The rows that a workgroup of [`merge_states`] takes: one sector of memory.
pub(super) const MERGED_ROWS: usize = 8;
const MERGING_THREADS: usize = 256;

/// Merges the states of all the parts of each row. The axes are the state's scalar, the part and the row.
#[kernel(workgroup_size = MERGING_THREADS)]
pub(super) fn merge_states<S: Number>(parts: &View<S, 3>, whole: &mut View<S, 3>, #[comptime] fold: Fold) {
    const TEAM: usize = MERGING_THREADS / MERGED_ROWS;
    let (row, member) = (workgroup_id(0) * MERGED_ROWS + local_id() % MERGED_ROWS, local_id() / MERGED_ROWS);
    with_dtype(parts.dtype(), || {
        let load = |part: usize| {
            let state = Vector::from_fn(fold.width(), |scalar| parts.get([scalar, part, row])).cast::<Any>();
            select(part < parts.size(1), state, fold.empty())
        };
        let mut state = fold.empty();
        for part in (member..parts.size(1)).step_by(4 * TEAM) {
            let [a, b, c, d] = [load(part), load(part + TEAM), load(part + 2 * TEAM), load(part + 3 * TEAM)];
            state = fold.merge(state, fold.merge(fold.merge(a, b), fold.merge(c, d)));
        }
        let state = strided_reduce(state, MERGED_ROWS, |a, b| fold.merge(a, b));
        if member < fold.width() {
            whole.store([member, 0, row], Vector::from([state[member]]));
        }
    });
}
