//! The grid sampler and its two gradients. A thread finds the taps of one point, and uses them on several channels.

use super::sampling::{Sampling, Taps};
use crate::engines::window::Filter;
use tilewright_runtime::prelude::*;

/// For each row of taps, the sums of its pixels under two sets of weights for the columns.
#[device]
fn row_sums(plane: &View<Any, DYN>, rows: Taps, columns: Taps) -> [Vector<Dyn>; 2] {
    let pixels = comptime! {
        let row = |y| columns.positions.map(|x| plane.get([y, x]).cast::<Dyn>());
        rows.positions.into_iter().map(row).collect::<Vec<_>>()
    };
    let sums = |weights: Vector<Dyn>| comptime! { pixels.iter().map(|row| row.dot(weights)).collect::<Vector<Dyn>>() };
    [sums(columns.weights), sums(columns.slopes)]
}

/// This thread's point, and the first of its channels, which are `groups` apart.
#[device]
fn point_and_channel(sampled: &View<Any, 4>, groups: usize) -> ([usize; 3], usize) {
    let at = unravel(global_id(), [sampled.size(0), groups, sampled.size(2), sampled.size(3)]);
    ([at[0], at[2], at[3]], select(at[0] < sampled.size(0), at[1], sampled.size(1)))
}

#[kernel]
pub(super) fn sample(
    images: &View<Any, 4>,
    grid: &View<Any, 4>,
    out: &mut View<Any, 4>,
    groups: usize,
    #[comptime] sampling: Sampling,
) {
    let ([batch, y, x], first) = point_and_channel(out, groups);
    with_dtype(images.dtype().wide(), || {
        let [rows, columns] = sampling.taps_at(grid, [batch, y, x], images);
        for channel in (first..out.size(1)).step_by(groups) {
            let [sums, _] = row_sums(&images.at(batch).at(channel), rows, columns);
            out[[batch, channel, y, x]] = sums.dot(rows.weights) as Any;
        }
    });
}

/// Adds each point's gradient to the pixels that it was sampled from.
#[kernel]
pub(super) fn spread(
    gradient: &View<Any, 4>,
    grid: &View<Any, 4>,
    sums: &mut View<Any, 4>,
    groups: usize,
    #[comptime] sampling: Sampling,
) {
    let ([batch, y, x], first) = point_and_channel(gradient, groups);
    with_dtype(sums.dtype(), || {
        let [rows, columns] = sampling.taps_at(grid, [batch, y, x], sums);
        for channel in (first..gradient.size(1)).step_by(groups) {
            let own = gradient[[batch, channel, y, x]] as Dyn;
            for (row, row_weight) in rows.positions.into_iter().zip(rows.weights) {
                for (column, weight) in columns.positions.into_iter().zip(columns.weights) {
                    if sums.contains([batch, channel, row, column]) {
                        sums.atomic_add([batch, channel, row, column], (own * row_weight * weight) as Any);
                    }
                }
            }
        }
    });
}

/// The terms of [`spread`] for the points from `first` on, tap by tap: the pixel of `images`, the point and the weight.
#[kernel]
pub(super) fn list_taps(
    grid: &View<Any, 4>,
    images: &View<Any, 4>,
    pixels: &mut View<i32, 3>,
    points: &mut View<i32, 3>,
    weights: &mut View<Any, 3>,
    first: usize,
    #[comptime] sampling: Sampling,
) {
    if global_id() >= pixels.size(0) {
        return;
    }
    let at = unravel(first + global_id(), [grid.size(0), grid.size(1), grid.size(2)]);
    let (height, width) = (images.size(2), images.size(3));
    with_dtype(weights.dtype(), || {
        let [rows, columns] = sampling.taps_at(grid, [at[0], at[1], at[2]], images);
        #[unroll]
        for y in 0..sampling.filter.reach() {
            #[unroll]
            for x in 0..sampling.filter.reach() {
                let (tap, row, column) = ([global_id(), y, x], rows.positions[y], columns.positions[x]);
                let (pixel, nowhere) = ((at[0] * height + row) * width + column, images.size(0) * height * width);
                pixels[tap] = select((row < height) & (column < width), pixel, nowhere) as i32;
                points[tap] = (first + global_id()) as i32;
                weights[tap] = (rows.weights[y] * columns.weights[x]) as Any;
            }
        }
    });
}

/// The gradient for the grid.
#[kernel]
pub(super) fn slopes(
    gradient: &View<Any, 4>,
    images: &View<Any, 4>,
    grid: &View<Any, 4>,
    out: &mut View<Any, 4>,
    #[comptime] sampling: Sampling,
) {
    let ([batch, y, x], first) = point_and_channel(gradient, 1);
    with_dtype(images.dtype().wide(), || {
        let [rows, columns] = sampling.taps_at(grid, [batch, y, x], images);
        let mut sum = Vector::splat(Dyn::zero(), 2);
        if !matches!(sampling.filter, Filter::Nearest) {
            for channel in first..gradient.size(1) {
                let [values, slopes] = row_sums(&images.at(batch).at(channel), rows, columns);
                let own = gradient[[batch, channel, y, x]] as Dyn;
                sum += Vector::from([slopes.dot(rows.weights), values.dot(rows.slopes)]) * own;
            }
        }
        out.store([batch, y, x, 0], sum);
    });
}
