//! The backward pass, which computes the weights again from the saved sums.
//!
//! One kernel holds queries and one holds keys, so that no sum is atomic and every run gives the same bits.

use super::{
    problem::Attention,
    scores::{Band, as_factor, is_kept, row_stream},
    spans,
    tiling::{Pass, holds_both_sums, padded_depth, tiling},
};
use crate::{copy::copy_into, engines::map::common_power_of_two, sum_dim_with};
use std::f32::consts::LOG2_E;
use tilewright_runtime::{Result, prelude::*};

/// The rows of a head's notes, which have a word for each query. This is its `log_sums`, in units of ln 2.
const LOG_SUM: usize = 0;
/// The mean of the gradients of its weights, under those weights.
const MEAN: usize = 1;
/// Its [`row_stream`].
const STREAM: usize = 2;
/// Threads that share a query's notes.
const TEAM: usize = 8;

/// Writes those of the gradients of the query, key, value and mask that are there. The last must hold zeros.
pub(super) fn run(
    problem: &Attention,
    [grad, out, log_sums]: [&Tensor; 3],
    gradients: [Option<&Tensor>; 4],
) -> Result<()> {
    let ([batches, heads, queries, keys], device) = (problem.sizes(), out.device());
    let notes = Tensor::empty(device, &[batches, heads, 3, queries.next_multiple_of(4)], DType::U32)?;
    let (grid, run) =
        (Grid::covering(notes.len() / 3 * TEAM), common_power_of_two(out.size(3), 16 / out.dtype().size()));
    note_rows::launch(grid, grad, out, log_sums, problem.seed.as_ref(), &notes, problem.first_row, run)?;

    let [to_query, to_key, to_value, to_mask] = gradients;
    let has_room_for_two = problem.mask.is_none() || device.target().max_buffers > 8;
    macro_rules! launch {
        ($kernel:ident, $pass:expr, $length:expr, $pair:expr, $together:expr) => {{
            let (t, [first, second]) = (tiling(device.target(), $pass, problem), $pair);
            let launches = if $together { vec![[first, second]] } else { vec![[first, None], [None, second]] };
            let mask = problem.mask.as_ref().filter(|_| first.or(second).is_some());
            let table = mask.map(|mask| spans::table(mask, t.m, $pass == Pass::Keys)).transpose()?;
            for [first, second] in launches.into_iter().filter(|pair| pair.iter().any(Option::is_some)) {
                $kernel::launch(
                    Grid::workgroups([batches * heads, $length.div_ceil(t.m)]),
                    &problem.query,
                    &problem.key,
                    &problem.value,
                    grad,
                    &notes,
                    mask,
                    table.as_ref(),
                    first,
                    second,
                    [problem.scale, problem.dropout.boost],
                    problem.dropout.threshold,
                    problem.is_causal,
                    problem.seed.is_some(),
                    padded_depth(&problem.value),
                    t,
                )?;
            }
        }};
    }
    launch!(attend_to_queries, Pass::Queries, queries, [to_query, to_mask], has_room_for_two);

    // Each head of a group has workgroups of its own, or a few heads of keys would leave most of the device idle.
    let is_grouped = problem.key.size(1) < heads;
    let for_each_head = |gradient: Option<&Tensor>| match gradient {
        Some(gradient) if is_grouped => {
            Tensor::empty(device, &[batches, heads, keys, gradient.size(3)], DType::F32).map(Some)
        }
        gradient => Ok(gradient.cloned()),
    };
    let each = [for_each_head(to_key)?, for_each_head(to_value)?];
    let together = has_room_for_two && holds_both_sums(problem);
    launch!(attend_to_keys, Pass::Keys, keys, [each[0].as_ref(), each[1].as_ref()], together);
    for (each, gradient) in each.iter().flatten().zip([to_key, to_value].into_iter().flatten()).filter(|_| is_grouped) {
        let groups = each.view(&[batches, gradient.size(1), heads / gradient.size(1), keys, gradient.size(3)])?;
        copy_into(gradient, &sum_dim_with(&groups, Some(&[2]), false, None)?)?;
    }
    Ok(())
}

#[kernel]
fn note_rows<T: Float>(
    grad: &View<T, 4>,
    out: &View<T, 4>,
    log_sums: &View<f32, 3>,
    seed: Option<&View<i64>>,
    notes: &mut View<u32, 4>,
    first_row: usize,
    #[comptime] run: usize,
) {
    let at = unravel(global_id() / TEAM, [notes.size(0), notes.size(1), notes.size(3)]);
    let (batch, head, query, member) = (at[0], at[1], at[2], global_id() % TEAM);
    let mut mean = 0.0_f32;
    for position in (member..out.size(3) / run).step_by(TEAM) {
        let index = [batch, head, query, position * run];
        mean += grad.load(index, run).cast::<f32>().dot(out.load(index, run).cast::<f32>());
    }
    let mean = group_reduce(mean, TEAM, |a, b| a + b);
    // In a row that is wholly masked, any finite number gives weights of 0.
    let log_sum = log_sums.get([batch, head, query]);
    let log_sum = select(log_sum.to_bits() == f32::NEG_INFINITY.to_bits(), 0.0, log_sum * LOG2_E);
    let row = first_row + (batch * out.size(1) + head) * out.size(2) + query;
    let stream = if let Some(seed) = seed { row_stream(seed.get(0), row) } else { 0 };
    if member <= STREAM {
        let word = select(member == LOG_SUM, log_sum.to_bits(), select(member == MEAN, mean.to_bits(), stream));
        notes.store([batch, head, member, query], Vector::from([word]));
    }
}

#[device]
fn as_floats(words: Tile<u32>) -> Tile<f32> {
    words.map(|word, _| f32::from_bits(word)).collect()
}

/// What dropout multiplies each weight of a step by.
#[device]
fn dropout_factors(band: &Band<'_>, at: usize, streams: Tile<u32>, threshold: u32, boost: f32) -> Tile<f32> {
    let keys = Tile::from_fn([band.tiling.m, band.tiling.n], |index| band.place(at, index)[1]);
    keys.zip(streams, |key, stream| select(is_kept(stream, key, threshold), boost, 0.0))
}

#[kernel]
fn attend_to_queries<T: Float>(
    q: &View<T, 4>,
    k: &View<T, 4>,
    v: &View<T, 4>,
    grad: &View<T, 4>,
    notes: &View<u32, 4>,
    mask: Option<&View<Any, 4>>,
    table: Option<&View<u32, 4>>,
    to_query: Option<&mut View<Any, 4>>,
    to_mask: Option<&mut View<Any, 4>>,
    [scale, boost]: [f32; 2],
    threshold: u32,
    #[comptime] is_causal: bool,
    #[comptime] drops: bool,
    #[comptime] value_depth: usize,
    #[comptime] t: Tiling,
) {
    let (batch, head) = (workgroup_id(0) / q.size(1), workgroup_id(0) % q.size(1));
    // The last queries see the most keys, so they start first.
    let (first, lengths) = ((workgroup_count(1) - 1 - workgroup_id(1)) * t.m, [q.size(2), k.size(2)]);
    let band = Band { mask, table, batch, head, first, lengths, scale, is_causal, by_keys: false, tiling: t };
    let (span, group) = (band.span(), head / (q.size(1) / k.size(1)));
    let (k, v) = (k.at(batch).at(group), v.at(batch).at(group));
    let note = |which: usize| Tile::from_fn([t.m, 1], |[i, _]| notes.get([batch, head, which, first + i]));
    let (log_sums, means, streams) = (as_floats(note(LOG_SUM)), as_floats(note(MEAN)), note(STREAM));
    let queries = q.at(batch).at(head).tile([first, 0], [t.m, t.k]).stage();
    let grads = grad.at(batch).at(head).tile([first, 0], [t.m, value_depth]).stage();
    let operands = |key| [k.tile([key, 0], [t.n, t.k]), v.tile([key, 0], [t.n, value_depth])];

    let mut sum = Tile::<f32>::zeros([t.m, t.k]);
    band.for_each_step([span[0], span[1]], operands, |key, [keys, values]| {
        let weights = (band.scores(dot(queries, keys.t()), key, span) - log_sums).exp2();
        let to_kept = dot(grads, values.t());
        let to_scores = if drops {
            weights * (to_kept * dropout_factors(&band, key, streams, threshold, boost) - means)
        } else {
            weights * (to_kept - means)
        };
        if let Some(to_mask) = &to_mask {
            to_mask.at(batch).at(head).store([first, key], to_scores);
        }
        if to_query.is_some() {
            sum.mma(as_factor::<T>(to_scores), keys);
        }
    });
    if let Some(to_query) = to_query {
        to_query.at(batch).at(head).store([first, 0], sum.map(|sum, _| sum * scale));
    }
}

/// The gradients have a head for each head of the queries.
#[kernel]
fn attend_to_keys<T: Float>(
    q: &View<T, 4>,
    k: &View<T, 4>,
    v: &View<T, 4>,
    grad: &View<T, 4>,
    notes: &View<u32, 4>,
    mask: Option<&View<Any, 4>>,
    table: Option<&View<u32, 4>>,
    to_key: Option<&mut View<Any, 4>>,
    to_value: Option<&mut View<Any, 4>>,
    [scale, boost]: [f32; 2],
    threshold: u32,
    #[comptime] is_causal: bool,
    #[comptime] drops: bool,
    #[comptime] value_depth: usize,
    #[comptime] t: Tiling,
) {
    let (batch, head) = (workgroup_id(0) / q.size(1), workgroup_id(0) % q.size(1));
    let (first, lengths) = (workgroup_id(1) * t.m, [q.size(2), k.size(2)]);
    let band = Band { mask, table, batch, head, first, lengths, scale, is_causal, by_keys: true, tiling: t };
    let (span, group) = (band.span(), head / (q.size(1) / k.size(1)));
    let (q, grad, notes) = (q.at(batch).at(head), grad.at(batch).at(head), notes.at(batch).at(head));
    let keys = k.at(batch).at(group).tile([first, 0], [t.m, t.k]).stage();
    let values = v.at(batch).at(group).tile([first, 0], [t.m, value_depth]).stage();
    let operands = |query| [q.tile([query, 0], [t.n, t.k]), grad.tile([query, 0], [t.n, value_depth])];

    // Past the last query all reads give 0, and so such a query adds nothing.
    let (mut key_sum, mut value_sum) = (Tile::<f32>::zeros([t.m, t.k]), Tile::<f32>::zeros([t.m, value_depth]));
    band.for_each_step([span[0], span[1]], operands, |query, [queries, grads]| {
        let note = |which: usize| notes.tile([which, query], [1, t.n]).load_repeated::<u32>(t.m);
        let (log_sums, means) = (as_floats(note(LOG_SUM)), as_floats(note(MEAN)));
        let weights = (band.scores(dot(keys, queries.t()), query, span) - log_sums).exp2();
        let factors = dropout_factors(&band, query, note(STREAM), threshold, boost);
        if to_value.is_some() {
            value_sum.mma(as_factor::<T>(if drops { weights * factors } else { weights }), grads);
        }
        if to_key.is_some() {
            let to_kept = dot(values, grads.t());
            let to_scores = weights * if drops { to_kept * factors - means } else { to_kept - means };
            key_sum.mma(as_factor::<T>(to_scores), queries);
        }
    });
    if let Some(to_key) = to_key {
        to_key.at(batch).at(head).store([first, 0], key_sum.map(|sum, _| sum * scale));
    }
    if let Some(to_value) = to_value {
        to_value.at(batch).at(head).store([first, 0], value_sum);
    }
}
