//! Radix selection: finds the last key that is wanted of each row, one byte to a launch, from the highest down.

use super::{
    Candidates,
    compact::{Chunks, LANES, THREADS, count_chunk, load_keys, pick_from_chunk},
    keys::{Order, row_of},
};
use crate::engines::copy::zeros;
use tilewright_runtime::{Result, prelude::*};

/// The first `digits` bytes of the row's `wanted`th key, and how many are wanted of the keys that start with them.
///
/// `counts[row, digit]` is a histogram, for which a workgroup has a thread to each bin.
#[device]
fn prefix<K: Int>(counts: &View<usize, 3>, wanted: usize, digits: usize) -> (K, usize) {
    let mut prefix = K::zero();
    let mut wanted = wanted;
    for digit in 0..digits {
        let scan = group_scan(counts[[workgroup_id(1), digit, local_id()]], THREADS, 0, |a, b| a + b);
        let is_chosen = (scan.exclusive < wanted) & (wanted <= scan.inclusive);
        let found = select(is_chosen, (local_id(), scan.exclusive), (0, 0));
        let (byte, passed) = group_reduce(found, THREADS, |a, b| (a.0 | b.0, a.1 | b.1));
        prefix = (prefix << 8_u32) | byte as K;
        wanted -= passed;
    }
    (prefix, wanted)
}

/// Makes the histogram of one byte, over the keys that start with the bytes chosen so far.
#[kernel(workgroup_size = THREADS)]
fn count_digit<K: Int>(
    input: &View<Any, DYN>,
    counts: &mut View<usize, 3>,
    [wanted, tiles, digit]: [usize; 3],
    #[comptime] order: Order,
) {
    let (row, (prefix, _)) = (row_of(input, workgroup_id(1)), prefix::<K>(counts, wanted, digit));
    let bins = &mut Shared::<usize>::zeros([THREADS]);
    for tile in 0..tiles {
        let (first, keys) = load_keys::<K>(&row, tile, tiles, order);
        #[unroll]
        for lane in 0..LANES {
            let leading = keys[lane] >> (8 * (order.digits() - 1 - digit));
            if (first + lane < row.len()) & (leading >> 8_u32 == prefix) {
                bins.atomic_add(leading as usize % THREADS, 1);
            }
        }
    }
    barrier();
    if bins[local_id()] != 0 {
        counts.atomic_add([workgroup_id(1), digit, local_id()], bins[local_id()]);
    }
}

#[kernel(workgroup_size = THREADS)]
fn count_first<K: Int>(
    input: &View<Any, DYN>,
    counts: &View<usize, 3>,
    tallies: &mut View<usize, 3>,
    [wanted, tiles]: [usize; 2],
    #[comptime] order: Order,
) {
    let (threshold, _) = prefix::<K>(counts, wanted, order.digits());
    count_chunk(&row_of(input, workgroup_id(1)), tallies, tiles, threshold, order);
}

#[kernel(workgroup_size = THREADS)]
fn list_first<K: Int>(
    input: &View<Any, DYN>,
    counts: &View<usize, 3>,
    tallies: &View<usize, 3>,
    keys: &mut View<K, 2>,
    positions: &mut View<usize, 2>,
    tiles: usize,
    #[comptime] order: Order,
) {
    let cut = prefix::<K>(counts, keys.size(1), order.digits());
    let mut pick = |number: usize, position: usize, key: K| {
        keys[[workgroup_id(1), number]] = key;
        positions[[workgroup_id(1), number]] = position;
    };
    pick_from_chunk(&row_of(input, workgroup_id(1)), tallies, tiles, cut, order, &mut pick);
}

/// The `wanted` elements of each row that a stable sort would put first, in the order of their positions.
pub(super) fn first_unsorted(input: &Tensor, order: Order, wanted: usize) -> Result<Candidates> {
    let (chunks, key) = (Chunks::of(input), order.key_dtype());
    let counts = zeros(input.device(), &[chunks.rows, order.digits(), THREADS], DType::U32)?;
    for digit in 0..order.digits() {
        count_digit::launch(chunks.grid(), key, input, &counts, [wanted, chunks.tiles, digit], order)?;
    }
    let (tallies, chosen) = (chunks.tallies(input.device())?, Candidates::empty(input, order, wanted)?);
    count_first::launch(chunks.grid(), key, input, &counts, &tallies, [wanted, chunks.tiles], order)?;
    list_first::launch(chunks.grid(), input, &counts, &tallies, &chosen.keys, &chosen.positions, chunks.tiles, order)?;
    Ok(chosen)
}
