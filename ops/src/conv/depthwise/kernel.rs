//! The kernels of depthwise convolution.

use super::GRADIENT_THREADS;
use crate::shape::MAX_EXTENT;
use std::collections::{BTreeMap, BTreeSet};
use tilewright_runtime::prelude::*;

/// How a block of results reaches into its input along one axis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Reach {
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub pad: usize,
    /// If transposed, a multiple of the stride.
    pub results: usize,
    pub is_transposed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Block {
    /// Down and across.
    pub reach: [Reach; 2],
    pub is_channels_last: bool,
}

/// One product, along one axis.
#[derive(Clone, Copy)]
struct Term {
    result: usize,
    tap: usize,
    /// Counted from where the block starts in the input.
    input: isize,
}

impl Reach {
    /// Positions of the input from one block to the next.
    fn advance(&self) -> usize {
        if self.is_transposed { self.results / self.stride } else { self.results * self.stride }
    }

    fn terms(&self) -> Vec<Term> {
        let [stride, pad] = [self.stride, self.pad].map(|n| n as isize);
        let pairs = (0..self.results).flat_map(|result| (0..self.taps).map(move |tap| (result, tap)));
        let term = |(result, tap): (usize, usize)| {
            let (at, shift) = (result as isize, (tap * self.dilation) as isize - pad);
            let input = if self.is_transposed {
                ((at - shift) % stride == 0).then(|| (at - shift) / stride)?
            } else {
                at * stride + shift
            };
            Some(Term { result, tap, input })
        };
        pairs.filter_map(term).collect()
    }
}

fn moved(start: Val<usize>, by: isize) -> Val<usize> {
    start + Val::from(by).cast()
}

impl Block {
    /// Loads the patch of block `at`, a row at a time, and calls `term(result, tap, element)` for each product. Results
    /// and taps are numbered row by row.
    fn for_each_term<T: Number>(
        &self,
        plane: &View<T, DYN>,
        at: [Val<usize>; 2],
        mut term: impl FnMut(usize, usize, Val<Wide<T>>),
    ) {
        let [down, across] = self.reach.map(|reach| reach.terms());
        let [top, left] = [0, 1].map(|axis| at[axis] * self.reach[axis].advance().into());
        let columns: BTreeSet<_> = across.iter().map(|term| term.input).collect();
        for row in down.iter().map(|term| term.input).collect::<BTreeSet<_>>() {
            let line = load_line(&plane.at(moved(top, row)), left, &columns);
            for y in down.iter().filter(|y| y.input == row) {
                for x in &across {
                    term(
                        y.result * self.reach[1].results + x.result,
                        y.tap * self.reach[1].taps + x.tap,
                        line[&x.input],
                    );
                }
            }
        }
    }

    fn results(&self) -> usize {
        self.reach[0].results * self.reach[1].results
    }

    fn taps(&self) -> usize {
        self.reach[0].taps * self.reach[1].taps
    }
}

/// Loads these columns of a line, in runs as wide as their alignment allows.
fn load_line<T: Number>(
    line: &View<T, DYN>,
    left: Val<usize>,
    columns: &BTreeSet<isize>,
) -> BTreeMap<isize, Val<Wide<T>>> {
    let mut elements = BTreeMap::new();
    for &first in columns {
        if elements.contains_key(&first) {
            continue;
        }
        let is_wanted = |run: &isize| first % run == 0 && (first..first + run).all(|column| columns.contains(&column));
        let run = [8, 4, 2].into_iter().find(is_wanted).unwrap_or(1) as usize;
        elements.extend((first..).zip(line.load(moved(left, first), run.into()).into_iter().map(Val::widen)));
    }
    elements
}

/// `counts` are the blocks down and across a plane, and `multiplier` the filters of each channel.
#[kernel(workgroup_size = 128)]
pub(super) fn depthwise<T: Number>(
    input: &View<T, 4>,
    weight: &View<T, 3>,
    bias: Option<&View<T>>,
    out: &mut View<T, 4>,
    counts: [usize; 2],
    multiplier: usize,
    #[comptime] block: Block,
) {
    let [image, filter, y, x] = if block.is_channels_last {
        let at = unravel(global_id(), [out.size(0), counts[0], counts[1], out.size(1)]);
        [at[0], at[3], at[1], at[2]]
    } else {
        let at = unravel(global_id(), [out.size(0), out.size(1), counts[0], counts[1]]);
        [at[0], at[1], at[2], at[3]]
    };
    if image >= out.size(0) {
        return;
    }
    let [down, across] = block.reach;
    // SAFETY: the filter is below the result's channels, which are the weight's, and the taps are the weight's sizes.
    let window = unsafe { weight.unchecked() }.at(filter);
    let taps = Vector::from_fn(block.taps(), |tap| window[[tap / across.taps, tap % across.taps]].widen());
    let first = if let Some(bias) = bias { bias[filter].widen() } else { Wide::<T>::zero() };
    let plane = input.at(image).at(filter / multiplier);
    let sums = comptime! {
        let (taps, mut sums) = (taps.to_vec(), vec![first; block.results()]);
        block.for_each_term(&plane, [y, x], |result, tap, element| sums[result] = element.mul_add(taps[tap], sums[result]));
        sums.into_iter().collect::<Vector<_>>()
    };
    #[unroll]
    for row in 0..down.results {
        out.store(
            [image, filter, y * down.results + row, x * across.results],
            sums.slice(row * across.results, across.results),
        );
    }
}

/// Sums as many values at a time as workgroup memory has room for: each takes an element for each subgroup.
fn sum_over_workgroup<T: Number>(values: Vector<T>) -> Vector<T> {
    let (values, target) = (values.to_vec(), target());
    let subgroups = GRADIENT_THREADS / target.subgroups.map_or(1, |sizes| sizes.min as usize);
    let most = target.workgroup_bytes as usize / (subgroups * values[0].dtype().size()).next_multiple_of(16);
    values.chunks(most).flat_map(|some| sum_at_once(Vector::from_iter(some.to_vec()))).collect()
}

#[device]
fn sum_at_once<T: Number>(values: Vector<T>) -> Vector<T> {
    group_reduce(values, GRADIENT_THREADS, |a, b| a + b)
}

/// A workgroup sums one filter's gradient over its share of the blocks. `out` has the axes split, filter and two of taps.
#[kernel(workgroup_size = GRADIENT_THREADS)]
pub(super) fn depthwise_weight_gradient<T: Number>(
    image: &View<T, 4>,
    features: &View<T, 4>,
    out: &mut View<Any, 4>,
    counts: [usize; 2],
    multiplier: usize,
    #[comptime] block: Block,
) {
    let (filter, split, [down, across]) = (workgroup_id(0), workgroup_id(1), block.reach);
    let mut sums = Vector::splat(Wide::<T>::zero(), block.taps());
    let (first, all_threads) = (split * GRADIENT_THREADS + local_id(), workgroup_count(1) * GRADIENT_THREADS);
    for position in (first..(features.size(0) * counts[0] * counts[1]).min(MAX_EXTENT)).step_by(all_threads) {
        let at = unravel(position, [features.size(0), counts[0], counts[1]]);
        let (plane, y, x) = (image.at(at[0]).at(filter / multiplier), at[1], at[2]);
        let load =
            |row: usize| features.load([at[0], filter, y * down.results + row, x * across.results], across.results);
        sums = comptime! {
            let rows = (0..block.reach[0].results).flat_map(|row| load(row.into()));
            let (gradients, mut sums) = (rows.map(Val::widen).collect::<Vec<_>>(), sums.to_vec());
            block.for_each_term(&plane, [y, x], |result, tap, element| sums[tap] = element.mul_add(gradients[result], sums[tap]));
            sums.into_iter().collect::<Vector<_>>()
        };
    }
    let totals = sum_over_workgroup(sums);
    if local_id() < block.taps() {
        out[[split, filter, local_id() / across.taps, local_id() % across.taps]] = totals[local_id()] as Any;
    }
}
