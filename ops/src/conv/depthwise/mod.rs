//! Depthwise convolution, in which each filter reads one channel. There is nothing for a tile to share, so each thread
//! makes a block of results from a patch that it loads once.

mod kernel;

use super::geometry::{Axis, Geometry};
use crate::engines::map::common_power_of_two;
use kernel::{Block, Reach, depthwise, depthwise_weight_gradient};
use tilewright_runtime::capture::{WORTH_A_KERNEL, settled};
use tilewright_runtime::{Grid, Result, Tensor};

/// A block's products are unrolled, and its taps held in registers.
const MAX_TAPS: usize = 128;
const MAX_PRODUCTS: usize = 512;
/// Steps and pads are compiled in, and a block of a transposed convolution spans a whole stride.
const MAX_STRIDE: usize = 4;
const THREADS_PER_PROCESSOR: usize = 512;
const GRADIENT_THREADS: usize = 128;

pub(super) fn suits(geometry: &Geometry) -> bool {
    let taps = geometry.axes.iter().fold(1_usize, |product, axis| product.saturating_mul(axis.taps));
    let is_small = taps <= MAX_TAPS && geometry.axes.iter().all(|axis| axis.stride <= MAX_STRIDE);
    geometry.channels == 1 && geometry.axes.len() <= 2 && is_small
}

/// A line as an image of one row.
fn planar(tensor: &Tensor) -> Result<Tensor> {
    if tensor.rank() == 3 { tensor.unsqueeze(2) } else { Ok(tensor.clone()) }
}

/// The block that each thread makes of `out`, and how many there are down and across a plane.
fn blocks(geometry: &Geometry, out: &Tensor, is_transposed: bool) -> (Block, [usize; 2]) {
    let flat = Axis { image: 1, features: 1, taps: 1, stride: 1, dilation: 1, pad: 0 };
    let axes = if let [down, across] = geometry.axes[..] { [down, across] } else { [flat, geometry.axes[0]] };
    let (height, width) = (out.size(2), out.size(3));
    let units = axes.map(|axis| if is_transposed { axis.stride } else { 1 });
    let wanted_threads = out.device().target().costs.processors * THREADS_PER_PROCESSOR;
    let most = (MAX_PRODUCTS * units[0] * units[1] / (axes[0].taps * axes[1].taps))
        .min(out.len() / wanted_threads)
        .clamp(1, 32);

    let is_channels_last = out.stride(3) > 1 && width > 1;
    let widest = if is_channels_last { 2 } else { 4 };
    let across = common_power_of_two(width, widest).min(1 << most.ilog2()).next_multiple_of(units[1]);
    // The tallest block that wastes little of the last one. A few heights serve all sizes, to keep kernels few.
    let fits = |down: &usize| down * across <= most && height.next_multiple_of(*down) * 8 <= height * 9;
    let down = [7, 4, 2].into_iter().filter(|down| down % units[0] == 0).find(fits).unwrap_or(units[0]);
    let serves = |&[_, earlier]: &[usize; 2]| out.len() < WORTH_A_KERNEL && across.is_multiple_of(earlier);
    let [down, across] = settled(("depthwise block", units), [down, across], serves);
    let reach = |Axis { taps, stride, dilation, pad, .. }: Axis, results| Reach {
        taps,
        stride,
        dilation,
        pad,
        results,
        is_transposed,
    };
    let block = Block { reach: [reach(axes[0], down), reach(axes[1], across)], is_channels_last };
    (block, [height.div_ceil(down), width.div_ceil(across)])
}

fn convolve(
    geometry: &Geometry,
    [input, weight, out]: [&Tensor; 3],
    bias: Option<&Tensor>,
    is_transposed: bool,
) -> Result<()> {
    let (input, weight, out) = (planar(input)?, planar(weight)?.select(1, 0)?, planar(out)?);
    let (block, counts) = blocks(geometry, &out, is_transposed);
    let grid = Grid::covering(out.size(0) * out.size(1) * counts[0] * counts[1]);
    depthwise::launch(grid, &input, &weight, bias, &out, counts, geometry.filters, block)
}

pub(super) fn fprop(
    geometry: &Geometry,
    image: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    features: &Tensor,
) -> Result<()> {
    convolve(geometry, [image, weight, features], bias, false)
}

/// Each channel must have one filter.
pub(super) fn dgrad(
    geometry: &Geometry,
    features: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    image: &Tensor,
) -> Result<()> {
    convolve(geometry, [features, weight, image], bias, true)
}

pub(super) fn wgrad(geometry: &Geometry, image: &Tensor, features: &Tensor, gradient: &Tensor) -> Result<()> {
    // A workgroup reads one channel, so the channels must not be interleaved.
    let by_planes = |tensor: &Tensor| match tensor.stride(1) {
        1 => planar(&crate::copy::contiguous_as(tensor, tensor.dtype())?),
        _ => planar(tensor),
    };
    let (image, features, gradient) = (by_planes(image)?, by_planes(features)?, planar(gradient)?.select(1, 0)?);
    let (block, counts) = blocks(geometry, &features, false);
    let (device, filters) = (features.device(), features.size(1));
    let rounds = (features.size(0) * counts[0] * counts[1]).div_ceil(GRADIENT_THREADS);
    let splits = (device.target().costs.processors * 8).div_ceil(filters).min(rounds / 2).max(1);
    let launch = |out: &Tensor| {
        depthwise_weight_gradient::launch(
            Grid::workgroups([filters, splits]),
            &image,
            &features,
            out,
            counts,
            geometry.filters,
            block,
        )
    };
    if splits == 1 {
        return launch(&gradient.unsqueeze(0)?);
    }
    let partial =
        Tensor::empty(device, &[splits, filters, gradient.size(1), gradient.size(2)], gradient.dtype().wide())?;
    launch(&partial)?;
    crate::engines::product::add_up(&partial, &gradient)
}
