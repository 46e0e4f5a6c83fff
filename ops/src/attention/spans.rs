//! Finds the blocks of a mask that attention can skip, and those in which it need not read the mask.
//!
//! The table has an entry for each tile of a head, and after those one for each row of the mask.

use crate::engines::map::run_length;
use tilewright_runtime::{Result, prelude::*};

/// A row's word that holds the greatest element of an additive mask. Before it are the row's start and end.
pub(super) const PEAK: usize = 2;
/// A row's word that says whether the mask changes nothing between its start and end.
const IS_CLEAR: usize = 3;
/// The word that has a bit for each [segment](segment_size) of which something is seen.
pub(super) const SEGMENTS: usize = 4;
/// The words of an entry, with room for wide loads.
const ENTRY: usize = 8;
/// Every step of attention divides this.
const LEAST_SEGMENT: usize = 64;
/// An additive element this far below its row's greatest gives a weight of 0. Models write the least float for -∞.
const HOPELESS: f32 = -1e30;
/// Threads that share a row.
const TEAM: usize = 32;
const THREADS: usize = 128;

/// The table for `count` tiles of `size` queries, or keys. `mask` has the axes batch, head, query and key.
pub(super) fn table(mask: &Tensor, size: usize, by_keys: bool) -> Result<Tensor> {
    let &[batches, heads, queries, keys] = mask.sizes() else { unreachable!("the mask has been expanded") };
    let own = |axis| if mask.stride(axis) == 0 { 1 } else { mask.size(axis) };
    let distinct = mask.as_strided(&[own(0), own(1), own(2), keys], mask.strides(), mask.offset())?;
    let count = if by_keys { keys } else { queries }.div_ceil(size);
    let table = Tensor::empty(mask.device(), &[own(0), own(1), count + own(2), ENTRY], DType::U32)?;
    let run = run_length(keys, 16 / mask.dtype().size(), distinct.len());
    row_spans::launch(Grid::covering(own(0) * own(1) * own(2) * TEAM), &distinct, &table, count, run)?;
    tile_spans::launch(Grid::workgroups([count, own(1), own(0)]), &table, [queries, keys], size, by_keys)?;
    table.expand(&[batches, heads, table.size(2), ENTRY])
}

/// The keys, or the queries, are cut into segments of this size, of which there are 32 at most.
#[device]
pub(super) fn segment_size(length: usize) -> usize {
    length.div_ceil(32 * LEAST_SEGMENT) * LEAST_SEGMENT
}

/// Calls `body` with the start and the end of each run of these segments, as far as it lies within `bounds`.
#[device]
pub(super) fn for_each_run(segments: u32, size: usize, bounds: [usize; 2], body: &mut dyn FnMut(usize, usize)) {
    let mut left = segments;
    while left != 0 {
        // Adding the lowest bit carries through the lowest run.
        let rest = left & left.wrapping_add(left & (!left).wrapping_add(1));
        let [first, end] = [left.trailing_zeros(), 32 - (left ^ rest).leading_zeros()];
        body((first as usize * size).max(bounds[0]), (end as usize * size).min(bounds[1]));
        left = rest;
    }
}

#[device]
fn least_of_each(a: [usize; 4], b: [usize; 4]) -> [usize; 4] {
    [a[0].min(b[0]), a[1].min(b[1]), a[2].min(b[2]), a[3].min(b[3])]
}

#[kernel(workgroup_size = THREADS)]
fn row_spans(mask: &View<Any, 4>, table: &mut View<u32, 4>, tiles: usize, #[comptime] run: usize) {
    let at = unravel(global_id() / TEAM, [mask.size(0), mask.size(1), mask.size(2)]);
    let (member, runs, is_additive) = (global_id() % TEAM, mask.size(3) / run, mask.dtype() != DType::Bool);
    let load = |position: usize| {
        let elements = mask.load([at[0], at[1], at[2], position * run], run).cast::<f32>();
        elements.map(|element| if is_additive { element } else { select(element != 0.0, 0.0, f32::NEG_INFINITY) })
    };
    let mut peak = 0.0;
    if is_additive {
        peak = f32::MIN;
        for position in (member..runs).step_by(TEAM) {
            peak = load(position).fold(peak, |a, b| a.max(b));
        }
        peak = group_reduce(peak, TEAM, |a, b| a.max(b));
    }
    let (mut start, mut end, mut zeros) = (usize::MAX, 0_usize, 0_usize);
    let (mut segments, size) = (0_u32, segment_size(mask.size(3)));
    for position in (member..runs).step_by(TEAM) {
        let elements = load(position);
        #[unroll]
        for lane in 0..run {
            let is_seen = elements[lane].is_nan() | (elements[lane] - peak > HOPELESS);
            start = start.min(select(is_seen, position * run + lane, usize::MAX));
            end = select(is_seen, position * run + lane + 1, end);
            zeros += ((elements[lane] == 0.0) & is_seen) as usize;
        }
        segments |= ((end > position * run) as u32) << (position * run / size) as u32;
    }
    let [start, end, zeros] =
        group_reduce([start, end, zeros], TEAM, |a, b| [a[0].min(b[0]), a[1].max(b[1]), a[2] + b[2]]);
    let segments = group_reduce(segments, TEAM, |a, b| a | b);
    if member == 0 && at[0] < mask.size(0) {
        let is_clear = start < end && zeros == end - start;
        table.store(
            [at[0], at[1], tiles + at[2], 0],
            Vector::from([start as u32, end as u32, peak.to_bits(), is_clear as u32]),
        );
        table.store([at[0], at[1], tiles + at[2], SEGMENTS], Vector::from([segments]));
    }
}

/// A tile's words are the start and the end of what it meets, and then of the part of that in which no mask is needed.
#[kernel(workgroup_size = THREADS)]
fn tile_spans(table: &mut View<u32, 4>, [queries, keys]: [usize; 2], size: usize, #[comptime] by_keys: bool) {
    let (tiles, first, head, batch) = (workgroup_count(0), workgroup_id(0) * size, workgroup_id(1), workgroup_id(2));
    let last = (first + size).min(if by_keys { keys } else { queries });
    let [first_row, last_row] = if by_keys { [0, queries] } else { [first, last] };
    // A greatest number is kept as the least of the complements.
    let (mut least, mut clear_rows) = ([usize::MAX; 4], 0_usize);
    let (mut segments, [query_segment, key_segment]) = (0_u32, [segment_size(queries), segment_size(keys)]);
    for row in (first_row + local_id()..last_row).step_by(THREADS) {
        let entry = (tiles + row).min(table.size(2) - 1);
        let (words, seen) =
            (table.load([batch, head, entry, 0], 4).cast::<usize>(), table.get([batch, head, entry, SEGMENTS]));
        let (start, end, is_clear) = (words[0], words[1], words[IS_CLEAR] != 0);
        let own = if by_keys {
            let own = (u32::MAX << (first / key_segment) as u32) & (u32::MAX >> (31 - (last - 1) / key_segment) as u32);
            let meets = start < last && end > first && seen & own != 0;
            let covers = is_clear && start <= first && end >= last;
            segments |= (meets as u32) << (row / query_segment) as u32;
            clear_rows += covers as usize;
            let only_if = |holds: bool, number: usize| select(holds, number, usize::MAX);
            [only_if(meets, row), only_if(meets, !(row + 1)), only_if(covers, row), only_if(covers, !(row + 1))]
        } else {
            segments |= seen;
            [start, !end, !start, select(is_clear, end, 0)]
        };
        least = least_of_each(least, own);
    }
    let [start, end, clear_start, clear_end] = group_reduce(least, THREADS, least_of_each);
    let segments = group_reduce(segments, THREADS, |a, b| a | b);
    let clear = if by_keys {
        [clear_start, select(workgroup_sum(clear_rows) == !clear_end - clear_start, !clear_end, 0)]
    } else {
        [!clear_start, clear_end]
    };
    if local_id() == 0 {
        let words = Vector::from([start.min(!end), !end, clear[0], clear[1]]);
        table.store([batch, head, workgroup_id(0), 0], words.cast::<u32>());
        table.store([batch, head, workgroup_id(0), SEGMENTS], Vector::from([segments]));
    }
}
