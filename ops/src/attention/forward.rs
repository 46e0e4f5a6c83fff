//! The forward pass: FlashAttention's online softmax, with the keys split among workgroups when queries are few.

use super::{
    problem::Attention,
    scores::{Band, as_factor, is_kept, row_stream},
    spans,
    tiling::{Pass, padded_depth, tiling},
};
use std::f32::consts::{LN_2, LOG2_E};
use std::ops::RangeInclusive;
use tilewright_runtime::capture::{WORTH_A_KERNEL, has_changed, settled};
use tilewright_runtime::{Result, prelude::*};

/// A split has at least this many keys, since joining the splits takes a launch.
const LEAST_SPLIT: usize = 256;
/// One query has so few workgroups that each step is a wait for memory. Within these counts, each step is a split.
const SPLIT_STEPS: RangeInclusive<usize> = 4..=32;
/// So few splits are not worth compiling their kernels for a graph that has the unsplit one.
const FEW_SPLITS: usize = 4;
/// Threads that join the splits of one element.
const TEAM: usize = 8;
/// One query reads a boolean mask of up to this many keys in less time than it takes to look for masked blocks.
const SHORT_MASK: usize = 512;

/// Writes the result, and the logarithm of each row's sum of exponentials.
pub(super) fn run(problem: &Attention, out: &Tensor, log_sums: &Tensor) -> Result<()> {
    let [batches, heads, queries, _] = problem.sizes();
    let groups = problem.key.size(1);
    if queries > 1 || problem.is_causal {
        return attend_in_splits(problem, out, log_sums, false);
    }
    // The heads that share their keys become the rows of one tile, and read those keys once.
    let as_rows = |tensor: &Tensor| {
        let sizes = [&[batches, groups, heads / groups], &tensor.sizes()[3..]].concat();
        let strides =
            [&[tensor.stride(0), tensor.stride(1) * sizes[2], tensor.stride(1)], &tensor.strides()[3..]].concat();
        tensor.as_strided(&sizes, &strides, tensor.offset())
    };
    let (query, mask) = (as_rows(&problem.query)?, problem.mask.as_ref().map(as_rows).transpose()?);
    attend_in_splits(&Attention { query, mask, ..problem.clone() }, &as_rows(out)?, &as_rows(log_sums)?, true)
}

fn attend_in_splits(problem: &Attention, out: &Tensor, log_sums: &Tensor, is_one_query: bool) -> Result<()> {
    let ([batches, heads, queries, keys], device) = (problem.sizes(), out.device());
    let t = tiling(device.target(), Pass::Forward, problem);
    let is_short = is_one_query && !has_changed("mask", keys) && keys <= SHORT_MASK;
    let searched = problem.mask.as_ref().filter(|mask| !(is_short && mask.dtype() == DType::Bool));
    let table = searched.map(|mask| spans::table(mask, t.m, false)).transpose()?;
    let tiles = queries.div_ceil(t.m);
    let threads = device.target().costs.processors * 128;
    let steps = keys.div_ceil(t.n).min(*SPLIT_STEPS.end());
    let most_splits = (keys / LEAST_SPLIT).max(if is_one_query && SPLIT_STEPS.contains(&steps) { steps } else { 1 });
    let splits = (threads / (batches * heads * tiles * t.threads())).clamp(1, most_splits);
    // The keys of a few queries are a cache, which will grow until it needs splitting.
    let will_grow = has_changed("keys", keys) & !has_changed("queries", queries) && tiles == 1;
    let wants_split = splits > 1 || will_grow;
    let serves = |&is_split: &bool| match is_split {
        true => wants_split || problem.score_count() < WORTH_A_KERNEL,
        false => splits <= FEW_SPLITS && !will_grow,
    };
    let is_split = settled("split", wants_split, serves);
    let splits = if is_split { splits } else { 1 };
    let launch = |out: &Tensor, log_sums: &Tensor| {
        attend::launch(
            Grid::workgroups([batches * heads * splits, tiles]),
            &problem.query,
            &problem.key,
            &problem.value,
            problem.mask.as_ref(),
            table.as_ref(),
            problem.seed.as_ref(),
            out,
            log_sums,
            [problem.scale, problem.dropout.boost],
            problem.dropout.threshold,
            [problem.first_row, splits],
            problem.is_causal,
            padded_depth(&problem.value),
            t,
        )
    };
    if !is_split {
        return launch(out, log_sums);
    }
    let parts = Tensor::empty(device, &[batches, heads * splits, queries, out.size(3)], DType::F32)?;
    let part_sums = Tensor::empty(device, &parts.sizes()[..3], DType::F32)?;
    launch(&parts, &part_sums)?;
    join_attention::launch(Grid::covering(out.len() * TEAM), &parts, &part_sums, out, log_sums, splits)
}

/// The axes are batch, head, position and depth. Each head has `splits` heads in the results, each for a share of the keys.
#[kernel]
fn attend<T: Float>(
    q: &View<T, 4>,
    k: &View<T, 4>,
    v: &View<T, 4>,
    mask: Option<&View<Any, 4>>,
    table: Option<&View<u32, 4>>,
    seed: Option<&View<i64>>,
    out: &mut View<Any, 4>,
    log_sums: &mut View<f32, 3>,
    [scale, boost]: [f32; 2],
    threshold: u32,
    [first_row, splits]: [usize; 2],
    #[comptime] is_causal: bool,
    #[comptime] value_depth: usize,
    #[comptime] t: Tiling,
) {
    let at = unravel(workgroup_id(0), [q.size(0), q.size(1), splits]);
    // The last queries see the most keys, so they start first.
    let (batch, head, split, first) = (at[0], at[1], at[2], (workgroup_count(1) - 1 - workgroup_id(1)) * t.m);
    let lengths = [q.size(2), k.size(2)];
    let band = Band { mask, table, batch, head, first, lengths, scale, is_causal, by_keys: false, tiling: t };
    let span = band.span();
    let share = (span[1] - span[0]).div_ceil(t.n).div_ceil(splits) * t.n;
    let start = span[0] + split * share;

    let group = head / (q.size(1) / k.size(1));
    let (k, v) = (k.at(batch).at(group), v.at(batch).at(group));
    let queries = q.at(batch).at(head).tile([first, 0], [t.m, t.k]).stage();
    let operands = |key| [k.t().tile([0, key], [t.k, t.n]), v.tile([key, 0], [t.n, value_depth])];
    let row = first_row + (batch * q.size(1) + head) * lengths[0] + first;
    let seed_value = if let Some(seed) = seed { seed.get(0) } else { 0 };
    let streams = Tile::from_fn([t.m, 1], |[i, _]| row_stream(seed_value, row + i));

    // Over the keys so far: a high score, the sum of `exp2(score - max)`, and the values weighted by the same.
    let (mut max, mut sum) = (Tile::splat(f32::MIN, [t.m, 1]), Tile::<f32>::zeros([t.m, 1]));
    let mut blend = Tile::<f32>::zeros([t.m, value_depth]);
    band.for_each_step([start, span[1].min(start + share).min(lengths[1])], operands, |key, [keys, values]| {
        let scores = band.scores(dot(queries, keys), key, span);
        // Weights of up to 2⁸ do no harm, and while `max` stays as it is nothing need be rescaled.
        let new_max = max.zip(scores.row_max(), |old, new| if new - old > 8.0 { new } else { old });
        let (weights, shrink) = ((scores - new_max).exp2(), (max - new_max).exp2());
        (max, sum) = (new_max, sum * shrink + weights.row_sum());
        blend *= shrink;
        if seed.is_some() {
            let keys = Tile::from_fn([t.m, t.n], |[_, j]| key + j);
            let kept = keys.zip(streams, |key, stream| is_kept(stream, key, threshold));
            blend.mma(as_factor::<T>(weights.zip(kept, |weight, is_kept| select(is_kept, weight, 0.0))), values);
        } else {
            blend.mma(as_factor::<T>(weights), values);
        }
    });
    // A row that is wholly masked gives zeros.
    let factor = sum.map(|sum, _| select(sum.to_bits() == 0, 0.0, boost / sum)).collect();
    out.at(batch).at(head * splits + split).store([first, 0], blend * factor);
    ((max + sum.log2()) * LN_2)
        .for_each(1, |[i, _], log_sum| log_sums.store([batch, head * splits + split, first + i], log_sum));
}

#[kernel]
fn join_attention(
    parts: &View<f32, 4>,
    part_sums: &View<f32, 3>,
    out: &mut View<Any, 4>,
    log_sums: &mut View<f32, 3>,
    splits: usize,
) {
    let (at, member) = (out.unravel(global_id() / TEAM), global_id() % TEAM);
    let [batch, head, query, column] = [at[0], at[1], at[2], at[3]];
    let mut state = [f32::MIN, 0.0, 0.0];
    for part in (head * splits + member..(head + 1) * splits).step_by(TEAM) {
        state = joined(state, [part_sums.get([batch, part, query]), 1.0, parts.get([batch, part, query, column])]);
    }
    let [max, sum, blend] = group_reduce(state, TEAM, joined);
    if member == 0 {
        out.store(at, Vector::from([select(sum.to_bits() == 0, 0.0, blend / sum)]));
        log_sums.masked(column == 0).store([batch, head, query], Vector::from([max + sum.ln()]));
    }
}

/// Each has a score, the sum of `exp(score)` over that of its own, and the values weighted by the same.
#[device]
fn joined(a: [f32; 3], b: [f32; 3]) -> [f32; 3] {
    let max = a[0].max(b[0]);
    let [share_a, share_b] = [((a[0] - max) * LOG2_E).exp2(), ((b[0] - max) * LOG2_E).exp2()];
    [max, a[1] * share_a + b[1] * share_b, a[2] * share_a + b[2] * share_b]
}
