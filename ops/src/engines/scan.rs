//! The scan: running sums, products or extremes along an axis.
//!
//! A team of threads walks each row, a tile at a time. Few long rows are split into parts, whose totals are scanned first.

use super::reduce::{End, Fold};
use super::split::along_leading;
use crate::shape::Dims;
use tilewright_runtime::{Result, capture::has_changed, prelude::*};

const THREADS: usize = 256;
/// Consecutive elements that a thread takes from each tile.
const LANES: usize = 4;
/// The fewest tiles in a part of a split row.
const TILES_IN_PART: usize = 16;

/// What is kept along a row, as one number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Running {
    Fold(Fold),
    /// The logarithm of the sum of the exponentials.
    LogSumExp,
}

impl From<Fold> for Running {
    fn from(fold: Fold) -> Self {
        Self::Fold(fold)
    }
}

impl Running {
    fn empty(self) -> Vector<Any> {
        match self {
            Self::Fold(fold) => fold.empty(),
            Self::LogSumExp => Fold::Extreme(End::Greatest).empty(),
        }
    }

    fn merge(self, a: Vector<Any>, b: Vector<Any>) -> Vector<Any> {
        match self {
            Self::Fold(fold) => fold.merge(a, b),
            Self::LogSumExp => a.cast().zip(b.cast(), log_add_exp).cast(),
        }
    }
}

#[device]
pub(crate) fn log_add_exp(a: Dyn, b: Dyn) -> Dyn {
    let (least, greatest) = (a.minimum(b), a.maximum(b));
    select(greatest.is_finite() & least.is_finite(), greatest + (least - greatest).exp().ln_1p(), greatest)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ScanPlan {
    fold: Running,
    dtype: DType,
    /// Threads that share a row.
    members: usize,
}

/// Scans the last axis. `starts` has the running result at the end of each part, and `totals` gets each part's own.
#[kernel(workgroup_size = THREADS)]
fn scan_parts(
    input: &View<Any, DYN>,
    starts: Option<&View<Any, 2>>,
    out: Option<&mut View<Any, DYN>>,
    totals: Option<&mut View<Any, 2>>,
    tiles_in_part: usize,
    #[comptime] plan: ScanPlan,
) {
    let (row, member, part) = (global_id() / plan.members, local_id() % plan.members, workgroup_id(1));
    let (axis, tile) = (input.rank() - 1, plan.members * LANES);
    let (line, first) = (unravel(row, input.sizes().slice(0, axis)), part * tiles_in_part * tile);
    let empty = with_dtype(plan.dtype, || plan.fold.empty());
    let merge = |a: Vector<Any>, b: Vector<Any>| with_dtype(plan.dtype, || plan.fold.merge(a, b));
    let mut carry =
        if let Some(starts) = starts { select(part == 0, empty, starts.load([row, part - 1], 1)) } else { empty };
    for start in (first..input.size(axis).min(first + tiles_in_part * tile)).step_by(tile) {
        let index = line.concat([start + member * LANES]);
        let values = input.load(index, LANES).map(|value| value.cast_to(plan.dtype));
        let running = |before: Vector<Any>| comptime! { running(before, values, merge) };
        let scan = group_scan(running(empty).slice(LANES - 1, 1), plan.members, empty, merge);
        if let Some(out) = &out {
            (*out).clone().store(index, running(merge(carry, scan.exclusive)));
        }
        carry = merge(carry, scan.total);
    }
    if let Some(totals) = totals {
        totals.masked(member == 0).store([row, part], carry);
    }
}

/// `before` merged with the first value, with the first two, and so on.
fn running(
    mut before: Vector<Any>,
    values: Vector<Any>,
    merge: impl Fn(Vector<Any>, Vector<Any>) -> Vector<Any>,
) -> Vector<Any> {
    let next = |value: Val<Any>| {
        before = merge(before, [value].into());
        before
    };
    values.into_iter().flat_map(next).collect()
}

/// Writes the running results along `axis`, computed in `dtype`, to `out`. The fold's state must be one number.
pub(crate) fn scan(fold: impl Into<Running>, dtype: DType, input: &Tensor, axis: usize, out: &Tensor) -> Result<()> {
    let fold = fold.into();
    if input.is_empty() {
        return Ok(());
    }
    let lines = |tensor: &Tensor| {
        let axes = (0..tensor.rank()).filter(|&other| other != axis && tensor.size(other) > 1).chain([axis]);
        let axes =
            axes.map(|axis| if axis < tensor.rank() { (tensor.size(axis), tensor.stride(axis)) } else { (1, 0) });
        let (sizes, strides): (Dims, Dims) = [(1, 0)].into_iter().chain(axes).unzip();
        tensor.as_strided(&sizes, &strides, tensor.offset())
    };
    let (input, out) = (lines(input)?, lines(out)?);
    along_leading(&input.sizes()[..input.rank() - 1], &[&input], &[&out], |input, out| {
        scan_lines(fold, dtype, input[0], out[0])
    })
}

/// Along the last axis.
fn scan_lines(fold: Running, dtype: DType, input: &Tensor, out: &Tensor) -> Result<()> {
    let device = input.device();
    let (last, processors) = (input.rank() - 1, device.target().costs.processors);
    let (length, rows) = (input.size(last), input.len() / input.size(last));
    // Where memory runs across many rows, each has a thread of its own.
    let is_across = input.stride(last) > 1 && rows >= THREADS;
    // A whole workgroup serves rows of any length, and costs nothing while they are few.
    let longest = if has_changed("scanned row", length) && rows <= 8 * processors { THREADS * LANES } else { length };
    let members = if is_across { 1 } else { longest.div_ceil(LANES).next_power_of_two().min(THREADS) };
    let (workgroups, tiles) = (rows.div_ceil(THREADS / members), length.div_ceil(members * LANES));
    let tiles_in_part = tiles.div_ceil((4 * processors).div_ceil(workgroups)).max(TILES_IN_PART);
    let (parts, plan) = (tiles.div_ceil(tiles_in_part), ScanPlan { fold, dtype, members });
    let grid = Grid::workgroups([workgroups, parts]);
    if parts == 1 {
        return scan_parts::launch(grid, input, None, Some(out), None, tiles, plan);
    }
    let (totals, starts) =
        (Tensor::empty(device, &[rows, parts], dtype)?, Tensor::empty(device, &[rows, parts], dtype)?);
    scan_parts::launch(grid, input, None, None, Some(&totals), tiles_in_part, plan)?;
    scan(fold, dtype, &totals, 1, &starts)?;
    scan_parts::launch(grid, input, Some(&starts), Some(out), None, tiles_in_part, plan)
}
