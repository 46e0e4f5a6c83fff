//! Images sampled at the points of a grid.

mod kernels;
pub(super) mod sampling;

use super::images::{batch_plane, require_float, require_planes};
use crate::{
    copy::contiguous_as,
    engines::{
        indexed::{Terms, add_in_order, needs_order},
        split::along_leading,
        window::Filter,
    },
    shape::channels_last,
};
use sampling::{Padding, Sampling};
use tilewright_runtime::{DType, Error, Grid, Result, Tensor};

/// Channels that share one thread's taps.
const CHANNELS_PER_THREAD: usize = 8;
/// Taps times channels that are summed in order at a time, which bounds the memory that their lists take.
pub(super) const LISTED_VALUES: usize = 1 << 23;

/// Checks the arguments, and gives the sampling with the size of a plane of the result.
fn sampling(
    input: &Tensor,
    grid: &Tensor,
    interpolation_mode: i64,
    padding_mode: i64,
    align_corners: bool,
) -> Result<(Sampling, [usize; 2])> {
    require_float("input", input)?;
    batch_plane("input", input)?;
    let plane = match *grid.sizes() {
        [batch, height, width, 2] if batch == input.size(0) && grid.dtype() == input.dtype() => [height, width],
        ref sizes => {
            let wanted = format!("{} [{}, H, W, 2]", input.dtype(), input.size(0));
            return Err(Error::invalid("grid", format!("is {} {sizes:?}, but must be {wanted}", grid.dtype())));
        }
    };
    let filter = mode("interpolation_mode", interpolation_mode, [Filter::Linear, Filter::Nearest, Filter::Cubic])?;
    let padding = mode("padding_mode", padding_mode, [Padding::Zeros, Padding::Border, Padding::Reflection])?;
    Ok((Sampling { filter, padding, align_corners }, plane))
}

pub(super) fn mode<M: Copy>(argument: &str, number: i64, modes: [M; 3]) -> Result<M> {
    let mode = usize::try_from(number).ok().and_then(|number| modes.get(number).copied());
    mode.ok_or_else(|| Error::invalid(argument, format!("is {number}, but must be 0, 1 or 2")))
}

/// Threads that share the channels of one point, and the grid for them.
fn channel_groups(sampled: &Tensor) -> (usize, Grid) {
    let groups = sampled.size(1).div_ceil(CHANNELS_PER_THREAD);
    (groups, Grid::covering(sampled.len() / sampled.size(1).max(1) * groups))
}

/// Adds each point's gradient to the pixels that it was sampled from.
fn spread(gradient: &Tensor, grid: &Tensor, sums: &Tensor, sampling: Sampling) -> Result<()> {
    if gradient.is_empty() || !needs_order(sums) {
        let (groups, threads) = channel_groups(gradient);
        return kernels::spread::launch(threads, gradient, grid, sums, groups, sampling);
    }
    let (values, table) = (gradient.permute(&channels_last(4))?, sums.permute(&channels_last(4))?);
    let (columns, reach) = (gradient.size(1), sampling.filter.reach());
    let (point_count, batch) = (gradient.len() / columns, (LISTED_VALUES / (columns * reach * reach)).max(1));
    for first in (0..point_count).step_by(batch) {
        let count = batch.min(point_count - first);
        let list = |dtype| Tensor::empty(sums.device(), &[count, reach, reach], dtype);
        let lists = [list(DType::I32)?, list(DType::I32)?, list(sums.dtype())?];
        let [pixels, points, weights] = &lists;
        kernels::list_taps::launch(Grid::covering(count), grid, sums, pixels, points, weights, first, sampling)?;
        let [pixels, points, weights] = lists.map(|list| list.view(&[list.len()]));
        let terms = Terms { rows: &pixels?, values: &values, weights: Some((&points?, &weights?)), columns };
        add_in_order(&table, terms, (1.into(), sums.dtype()))?;
    }
    Ok(())
}

ops! {
    /// Samples (N, C, H, W) at the points of `grid`, which is (N, rows, columns, 2) and holds x and y from -1 to 1.
    ///
    /// `interpolation_mode` is 0 (bilinear), 1 (nearest) or 2 (bicubic). `padding_mode` is 0 (zeros), 1 (border) or
    /// 2 (reflection).
    "aten.grid_sampler_2d.default" | "aten.grid_sampler.default" =>
    fn grid_sampler_2d(
        input: &Tensor,
        grid: &Tensor,
        interpolation_mode: i64,
        padding_mode: i64,
        align_corners: bool,
    ) -> Tensor {
        let (sampling, [height, width]) = sampling(input, grid, interpolation_mode, padding_mode, align_corners)?;
        let out = Tensor::empty(input.device(), &[input.size(0), input.size(1), height, width], input.dtype())?;
        along_leading(&[input.size(0)], &[input, grid], &[&out], |inputs, out| {
            let (groups, threads) = channel_groups(out[0]);
            kernels::sample::launch(threads, inputs[0], inputs[1], out[0], groups, sampling)
        })?;
        Ok(out)
    }

    /// The gradients of [`grid_sampler_2d`] for `input` and for `grid`. The first is summed in an order that varies
    /// between runs, unless the device is deterministic.
    "aten.grid_sampler_2d_backward.default" =>
    fn grid_sampler_2d_backward(
        grad_output: &Tensor,
        input: &Tensor,
        grid: &Tensor,
        interpolation_mode: i64,
        padding_mode: i64,
        align_corners: bool,
        output_mask: &[bool],
    ) -> (Option<Tensor>, Option<Tensor>) {
        let (sampling, plane) = sampling(input, grid, interpolation_mode, padding_mode, align_corners)?;
        require_planes("grad_output", grad_output, input, plane, input.dtype())?;
        let &[for_input, for_grid] = output_mask else {
            return Err(Error::invalid("output_mask", format!("has {} values, but must have 2", output_mask.len())));
        };
        let grad_input = for_input.then(|| {
            let sums = Tensor::zeros(input.device(), input.sizes(), input.dtype().wide())?;
            along_leading(&[input.size(0)], &[grad_output, grid], &[&sums], |inputs, sums| {
                spread(inputs[0], inputs[1], sums[0], sampling)
            })?;
            contiguous_as(&sums, input.dtype())
        });
        let grad_grid = for_grid.then(|| {
            let out = Tensor::empty(grid.device(), grid.sizes(), grid.dtype())?;
            along_leading(&[input.size(0)], &[grad_output, input, grid], &[&out], |inputs, out| {
                kernels::slopes::launch(Grid::covering(out[0].len() / 2), inputs[0], inputs[1], inputs[2], out[0], sampling)
            })?;
            Ok(out)
        });
        Ok((grad_input.transpose()?, grad_grid.transpose()?))
    }
}
