//! Volumes sampled at the points of a grid. A thread has one point, and takes its channels in turn.

use super::grid_sampler::sampling::{Padding, Sampling, Taps};
use super::grid_sampler::{LISTED_VALUES, mode};
use super::images::require_float;
use crate::{
    copy::contiguous_as,
    engines::indexed::{Terms, add_in_order},
    engines::window::Filter,
    shape::channels_last,
};
use tilewright_runtime::{Error, Result, prelude::*};

/// The taps along depth, rows and columns for a point, which is an image's index and three coordinates of the grid.
#[device]
fn taps_at(
    grid: &View<Any, 5>,
    at: Vector<usize>,
    volumes: &View<Any, 5>,
    #[comptime] sampling: Sampling,
) -> [Taps; 3] {
    let point = grid.load([at[0], at[1], at[2], at[3], 0], 3).cast::<Dyn>();
    let along = |coordinate: Dyn, axis: usize| sampling.taps(coordinate, volumes.size(axis));
    [along(point[2], 2), along(point[1], 3), along(point[0], 4)]
}

#[device]
fn point(grid: &View<Any, 5>, number: usize) -> Vector<usize> {
    unravel(number, [grid.size(0), grid.size(1), grid.size(2), grid.size(3)])
}

/// The sum of one channel's voxels at the taps, under these weights for each axis.
fn blend(voxel: impl Fn([Val<usize>; 3]) -> Val<Dyn>, taps: [Taps; 3], weights: [Vector<Dyn>; 3]) -> Val<Dyn> {
    let row = |z, y| taps[2].positions.map(|x| voxel([z, y, x])).dot(weights[2]);
    taps[0].positions.map(|z| taps[1].positions.map(|y| row(z, y)).dot(weights[1])).dot(weights[0])
}

#[kernel]
fn sample(volumes: &View<Any, 5>, grid: &View<Any, 5>, out: &mut View<Any, 5>, #[comptime] sampling: Sampling) {
    let at = point(grid, global_id());
    with_dtype(volumes.dtype().wide(), || {
        let [z, y, x] = taps_at(grid, at, volumes, sampling);
        for channel in 0..select(at[0] < out.size(0), out.size(1), 0) {
            let voxel = |[z, y, x]: [usize; 3]| volumes.get([at[0], channel, z, y, x]) as Dyn;
            let value = comptime! { blend(voxel, [z, y, x], [z.weights, y.weights, x.weights]) };
            out[[at[0], channel, at[1], at[2], at[3]]] = value as Any;
        }
    });
}

/// The gradient for the grid.
#[kernel]
fn slopes(
    gradient: &View<Any, 5>,
    volumes: &View<Any, 5>,
    grid: &View<Any, 5>,
    out: &mut View<Any, 5>,
    #[comptime] sampling: Sampling,
) {
    let at = point(grid, global_id());
    with_dtype(volumes.dtype().wide(), || {
        let ([z, y, x], mut sum) = (taps_at(grid, at, volumes, sampling), Vector::splat(Dyn::zero(), 3));
        if !matches!(sampling.filter, Filter::Nearest) {
            for channel in 0..select(at[0] < out.size(0), gradient.size(1), 0) {
                let voxel = |[z, y, x]: [usize; 3]| volumes.get([at[0], channel, z, y, x]) as Dyn;
                let each = [
                    [z.weights, y.weights, x.slopes],
                    [z.weights, y.slopes, x.weights],
                    [z.slopes, y.weights, x.weights],
                ];
                let slopes = comptime! { Vector::from(each.map(|weights| blend(voxel, [z, y, x], weights))) };
                sum += slopes * gradient[[at[0], channel, at[1], at[2], at[3]]] as Dyn;
            }
        }
        out.store([at[0], at[1], at[2], at[3], 0], sum);
    });
}

/// For the points from `first` on, tap by tap: the voxel of `volumes`, the point and the weight.
#[kernel]
fn list_taps(
    grid: &View<Any, 5>,
    volumes: &View<Any, 5>,
    voxels: &mut View<i32, 2>,
    points: &mut View<i32, 2>,
    weights: &mut View<Any, 2>,
    first: usize,
    #[comptime] sampling: Sampling,
) {
    if global_id() >= voxels.size(0) {
        return;
    }
    let (at, reach) = (point(grid, first + global_id()), sampling.filter.reach());
    let (depth, height, width) = (volumes.size(2), volumes.size(3), volumes.size(4));
    with_dtype(weights.dtype(), || {
        let [layers, rows, columns] = taps_at(grid, at, volumes, sampling);
        #[unroll]
        for tap in 0..reach * reach * reach {
            let (k, j, i) = (tap / (reach * reach), tap / reach % reach, tap % reach);
            let (z, y, x) = (layers.positions[k], rows.positions[j], columns.positions[i]);
            let (voxel, nowhere) =
                (((at[0] * depth + z) * height + y) * width + x, volumes.size(0) * depth * height * width);
            voxels[[global_id(), tap]] = select((z < depth) & (y < height) & (x < width), voxel, nowhere) as i32;
            points[[global_id(), tap]] = (first + global_id()) as i32;
            weights[[global_id(), tap]] = (layers.weights[k] * rows.weights[j] * columns.weights[i]) as Any;
        }
    });
}

/// The gradient for the volumes, summed in a fixed order.
fn spread(gradient: &Tensor, input: &Tensor, grid: &Tensor, sampling: Sampling) -> Result<Tensor> {
    let sums = Tensor::zeros(input.device(), input.sizes(), input.dtype().wide())?;
    let (values, table) = (gradient.permute(&channels_last(5))?, sums.permute(&channels_last(5))?);
    let (columns, taps) = (gradient.size(1).max(1), sampling.filter.reach().pow(3));
    let (point_count, batch) = (gradient.len() / columns, (LISTED_VALUES / columns / taps).max(1));
    for first in (0..point_count).step_by(batch) {
        let count = batch.min(point_count - first);
        let list = |dtype| Tensor::empty(sums.device(), &[count, taps], dtype);
        let lists = [list(DType::I32)?, list(DType::I32)?, list(sums.dtype())?];
        let [voxels, points, weights] = &lists;
        list_taps::launch(Grid::covering(count), grid, &sums, voxels, points, weights, first, sampling)?;
        let [voxels, points, weights] = lists.map(|list| list.view(&[list.len()]));
        let terms = Terms { rows: &voxels?, values: &values, weights: Some((&points?, &weights?)), columns };
        add_in_order(&table, terms, (1.into(), sums.dtype()))?;
    }
    contiguous_as(&sums, input.dtype())
}

/// Checks the arguments, and gives the sampling with the sizes of the result.
fn sampling(
    input: &Tensor,
    grid: &Tensor,
    [filter, padding]: [i64; 2],
    align_corners: bool,
) -> Result<(Sampling, [usize; 5])> {
    require_float("input", input)?;
    if input.rank() != 5 || input.sizes()[2..].contains(&0) {
        return Err(Error::invalid(
            "input",
            format!("has sizes {:?}, but must be [N, C, D, H, W] with voxels", input.sizes()),
        ));
    }
    let sizes = match *grid.sizes() {
        [batch, depth, height, width, 3] if batch == input.size(0) && grid.dtype() == input.dtype() => {
            [batch, input.size(1), depth, height, width]
        }
        ref sizes => {
            let wanted = format!("{} [{}, D, H, W, 3]", input.dtype(), input.size(0));
            return Err(Error::invalid("grid", format!("is {} {sizes:?}, but must be {wanted}", grid.dtype())));
        }
    };
    let filter = mode("interpolation_mode", filter, [Filter::Linear, Filter::Nearest, Filter::Cubic])?;
    if filter == Filter::Cubic {
        return Err(Error::invalid("interpolation_mode", "is 2, but only images have bicubic sampling"));
    }
    let padding = mode("padding_mode", padding, [Padding::Zeros, Padding::Border, Padding::Reflection])?;
    Ok((Sampling { filter, padding, align_corners }, sizes))
}

ops! {
    /// As `grid_sampler_2d`, for (N, C, D, H, W) and a grid that holds x, y and z. It has no bicubic mode.
    "aten.grid_sampler_3d.default" =>
    fn grid_sampler_3d(
        input: &Tensor,
        grid: &Tensor,
        interpolation_mode: i64,
        padding_mode: i64,
        align_corners: bool,
    ) -> Tensor {
        let (sampling, sizes) = sampling(input, grid, [interpolation_mode, padding_mode], align_corners)?;
        let out = Tensor::empty(input.device(), &sizes, input.dtype())?;
        sample::launch(Grid::covering(grid.len() / 3), input, grid, &out, sampling)?;
        Ok(out)
    }

    /// The gradients of [`grid_sampler_3d`] for `input` and for `grid`.
    "aten.grid_sampler_3d_backward.default" =>
    fn grid_sampler_3d_backward(
        grad_output: &Tensor,
        input: &Tensor,
        grid: &Tensor,
        interpolation_mode: i64,
        padding_mode: i64,
        align_corners: bool,
        output_mask: &[bool],
    ) -> (Option<Tensor>, Option<Tensor>) {
        let (sampling, sizes) = sampling(input, grid, [interpolation_mode, padding_mode], align_corners)?;
        if grad_output.sizes() != sizes || grad_output.dtype() != input.dtype() {
            return Err(Error::invalid("grad_output", format!("must be {} {sizes:?}", input.dtype())));
        }
        let &[for_input, for_grid] = output_mask else {
            return Err(Error::invalid("output_mask", format!("has {} values, but must have 2", output_mask.len())));
        };
        let grad_grid = for_grid.then(|| -> Result<_> {
            let out = Tensor::empty(grid.device(), grid.sizes(), grid.dtype())?;
            slopes::launch(Grid::covering(out.len() / 3), grad_output, input, grid, &out, sampling)?;
            Ok(out)
        });
        Ok((for_input.then(|| spread(grad_output, input, grid, sampling)).transpose()?, grad_grid.transpose()?))
    }
}
