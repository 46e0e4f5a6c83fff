//! Picks the elements whose keys come before a threshold, in the order of their positions.
//!
//! A row is cut into chunks, with a workgroup for each. One launch counts what each chunk has, so that in the next each
//! knows where its elements go.

use super::{
    keys::{Order, key},
    row_len,
};
use crate::{engines::copy::contiguous_as, shape::merge_axes};
use tilewright_runtime::{Result, prelude::*};

pub(super) const THREADS: usize = 256;
/// Consecutive elements of one thread.
pub(super) const LANES: usize = 8;
pub(super) const TILE: usize = THREADS * LANES;

/// How the rows of a tensor are cut. The grid has the chunks along its first axis, and the rows along its second.
#[derive(Clone, Copy)]
pub(super) struct Chunks {
    pub rows: usize,
    pub count: usize,
    /// Tiles in each.
    pub tiles: usize,
}

impl Chunks {
    pub fn of(input: &Tensor) -> Self {
        let (len, wanted) = (row_len(input), 6 * input.device().target().costs.processors);
        let rows = input.len() / len;
        let tiles = len.div_ceil(TILE).div_ceil(wanted.div_ceil(rows));
        Self { rows, count: len.div_ceil(tiles * TILE), tiles }
    }

    pub fn grid(self) -> Grid {
        Grid::workgroups([self.count, self.rows])
    }

    /// Room for what [`count_chunk`] writes.
    pub fn tallies(self, device: &Device) -> Result<Tensor> {
        Tensor::empty(device, &[self.rows, self.count, 2], DType::U32)
    }
}

/// The first position and the keys of this thread in one tile of its workgroup's chunk.
#[device]
pub(super) fn load_keys<K: Int>(
    row: &View<Any>,
    tile: usize,
    tiles: usize,
    #[comptime] order: Order,
) -> (usize, Vector<K>) {
    let first = (workgroup_id(0) * tiles + tile) * TILE + local_id() * LANES;
    (first, row.load(first, LANES).map(|value| key::<K>(value, order)))
}

/// How many of a thread's keys are below the threshold, and how many equal it.
#[device]
fn tally<K: Int>(keys: Vector<K>, first: usize, len: usize, threshold: K) -> Vector<usize> {
    let below = Vector::from_fn(LANES, |lane| ((first + lane < len) & (keys[lane] < threshold)) as usize);
    let equal = Vector::from_fn(LANES, |lane| ((first + lane < len) & (keys[lane] == threshold)) as usize);
    Vector::from([below.sum(), equal.sum()])
}

/// Writes the [`tally`] of the workgroup's chunk.
#[device]
pub(super) fn count_chunk<K: Int>(
    row: &View<Any>,
    tallies: &mut View<usize, 3>,
    tiles: usize,
    threshold: K,
    #[comptime] order: Order,
) {
    let mut counts = Vector::splat(0_usize, 2);
    for tile in 0..tiles {
        let (first, keys) = load_keys::<K>(row, tile, tiles, order);
        counts += tally(keys, first, row.len(), threshold);
    }
    let counts = group_reduce(counts, THREADS, |a, b| a + b);
    tallies.masked(local_id() == 0).store([workgroup_id(1), workgroup_id(0), 0], counts);
}

/// Calls `pick(number, position, key)` for each key of the chunk that is below the threshold, or is among the row's first
/// `ties` that equal it.
#[device]
pub(super) fn pick_from_chunk<K: Int>(
    row: &View<Any>,
    tallies: &View<usize, 3>,
    tiles: usize,
    (threshold, ties): (K, usize),
    #[comptime] order: Order,
    pick: &mut dyn FnMut(usize, usize, K),
) {
    let none = Vector::splat(0_usize, 2);
    let mut earlier = none;
    for chunk in (local_id()..workgroup_id(0)).step_by(THREADS) {
        earlier += tallies.load([workgroup_id(1), chunk, 0], 2);
    }
    earlier = group_reduce(earlier, THREADS, |a, b| a + b);
    for tile in 0..tiles {
        let (first, keys) = load_keys::<K>(row, tile, tiles, order);
        let scan = group_scan(tally(keys, first, row.len(), threshold), THREADS, none, |a, b| a + b);
        let mut below = earlier[0] + scan.exclusive[0];
        let mut equal = earlier[1] + scan.exclusive[1];
        #[unroll]
        for lane in 0..LANES {
            let (is_below, is_equal) = (keys[lane] < threshold, keys[lane] == threshold);
            if (first + lane < row.len()) & (is_below | (is_equal & (equal < ties))) {
                pick(below + equal.min(ties), first + lane, keys[lane]);
            }
            below += is_below as usize;
            equal += is_equal as usize;
        }
        earlier += scan.total;
    }
}

#[kernel(workgroup_size = THREADS)]
fn count_nonzero(input: &View<Any>, tallies: &mut View<usize, 3>, tiles: usize) {
    count_chunk(input, tallies, tiles, 1_u32, comptime! { Order::ZerosLast });
}

#[kernel(workgroup_size = THREADS)]
fn list_nonzero(input: &View<Any>, tallies: &View<usize, 3>, out: &mut View<i64, 2>, sizes: &[usize], tiles: usize) {
    let mut pick = |number: usize, position: usize, _: u32| out.store([number, 0], unravel(position, sizes));
    pick_from_chunk(input, tallies, tiles, (1_u32, 0), comptime! { Order::ZerosLast }, &mut pick);
}

/// A row of coordinates for each element that is not zero, in row-major order. Waits for the device to count them.
pub(crate) fn nonzero_coordinates(input: &Tensor) -> Result<Tensor> {
    let empty = |count| Tensor::empty(input.device(), &[count, input.rank()], DType::I64);
    if input.is_empty() {
        return empty(0);
    }
    let flat = match merge_axes(input.sizes().iter().copied().zip(input.strides().iter().copied())) {
        (sizes, strides) if sizes.len() == 1 => input.as_strided(&sizes, &strides, input.offset())?,
        _ => contiguous_as(input, input.dtype())?.view(&[input.len()])?,
    };
    let chunks = Chunks::of(&flat);
    let tallies = chunks.tallies(input.device())?;
    count_nonzero::launch(chunks.grid(), &flat, &tallies, chunks.tiles)?;
    let out = empty(tallies.to_vec::<u32>()?.into_iter().step_by(2).sum::<u32>() as usize)?;
    if !out.is_empty() {
        list_nonzero::launch(chunks.grid(), &flat, &tallies, &out, input.sizes(), chunks.tiles)?;
    }
    Ok(out)
}
