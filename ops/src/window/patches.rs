//! Taking windows out of a tensor, and summing them back in.

use super::images::{batched, filled_plane, pair, slides, window_counts};
use crate::{
    copy::contiguous_as,
    engines::{
        map::common_power_of_two,
        split::along_leading,
        window::{self, Axis, Direction, Fold, Slide},
    },
    shape::{Dims, axis, count, counts},
};
use tilewright_runtime::{Error, Result, prelude::*};

/// Fills (batch, channel and tap, window), `lanes` windows to a thread, of which each `run` are in one row.
#[kernel]
fn take_patches<T: Scalar>(
    images: &View<T, 4>,
    out: &mut View<T, 3>,
    windows_per_row: usize,
    #[comptime] slides: [Slide; 2],
    #[comptime] lanes: usize,
    #[comptime] run: usize,
) {
    let (rows, columns) = comptime! { (slides[0], slides[1]) };
    let at = unravel(global_id(), [out.size(0), images.size(1), rows.size, columns.size, out.size(2) / lanes]);
    let (plane, first) = (images.at(at[0]).at(at[1]), at[4] * lanes);
    let patch = Vector::from_fn(lanes, |lane| {
        let (start, step) = (first + lane / run * run, lane % run);
        plane.get([
            rows.position(start / windows_per_row, at[2]),
            columns.position(start % windows_per_row + step, at[3]),
        ])
    });
    out.store([at[0], (at[1] * rows.size + at[2]) * columns.size + at[3], first], patch);
}

/// A view with other sizes, of a copy if need be.
fn reshaped(tensor: &Tensor, sizes: &[usize]) -> Result<Tensor> {
    tensor.view(sizes).or_else(|_| contiguous_as(tensor, tensor.dtype())?.view(sizes))
}

/// Sums (batch, channel, tap row, tap column, row, column) into (batch, channel, row, column).
fn sum_patches(slides: [Slide; 2], patches: &Tensor, out: &Tensor) -> Result<()> {
    window::run(Fold::Sum, slides.map(Axis::from), Direction::Backward, &[patches], &[out])
}

fn refuse_integers(input: &Tensor) -> Result<()> {
    if input.dtype().is_integer() {
        return Err(Error::invalid("input", format!("is {}, but must be a float, complex or bool", input.dtype())));
    }
    Ok(())
}

ops! {
    #![effects(IgnoresModes)]

    /// Each window of (N, C, H, W) as a column of (N, C × taps, windows). N may be left out.
    "aten.im2col.default" | "aten.col2im_backward.default" =>
    fn im2col(input: &Tensor, kernel_size: &Pair, dilation: &Pair, padding: &Pair, stride: &Pair) -> Tensor {
        refuse_integers(input)?;
        let slides = slides(kernel_size, stride, padding, dilation)?;
        let [rows, columns] = window_counts(slides, filled_plane("input", input)?, false)?;
        let images = batched(input)?;
        let sizes = [images.size(0), images.size(1).saturating_mul(slides[0].size * slides[1].size), rows * columns];
        let out = Tensor::empty(input.device(), &sizes, input.dtype())?;
        let lanes = common_power_of_two(sizes[2], (16 / input.dtype().size()).min(8));
        let run = common_power_of_two(columns, lanes);
        along_leading(&images.sizes()[..2], &[&images], &[&out], |images, out| {
            take_patches::launch(Grid::covering(out[0].len() / lanes), images[0], out[0], columns, slides, lanes, run)
        })?;
        if input.rank() == 3 { out.select(0, 0) } else { Ok(out) }
    }

    /// Sums the columns of (N, C × taps, windows) into their windows of (N, C, H, W): the gradient of [`im2col`].
    "aten.col2im.default" | "aten.im2col_backward.default" =>
    fn col2im(
        input: &Tensor,
        output_size: &Pair,
        kernel_size: &Pair,
        dilation: &Pair,
        padding: &Pair,
        stride: &Pair,
    ) -> Tensor {
        refuse_integers(input)?;
        let slides = slides(kernel_size, stride, padding, dilation)?;
        let [height, width] = pair("output_size", output_size, 0)?;
        let [rows, columns] = window_counts(slides, [height, width], false)?;
        let taps = slides[0].size * slides[1].size;
        let (batch, channels) = match *input.sizes() {
            [len @ (1..), windows] if len % taps == 0 && windows == rows * columns => (1, len / taps),
            [batch, len @ (1..), windows] if len % taps == 0 && windows == rows * columns => (batch, len / taps),
            ref sizes => {
                let cause = format!("has sizes {sizes:?}, but must be [N,] C × {taps}, {rows} × {columns}");
                return Err(Error::invalid("input", cause));
            }
        };
        let out = Tensor::empty(input.device(), &[batch, channels, height, width], input.dtype())?;
        sum_patches(slides, &input.view(&[batch, channels, slides[0].size, slides[1].size, rows, columns])?, &out)?;
        if input.rank() == 2 { out.select(0, 0) } else { Ok(out) }
    }

    /// The gradient of `unfold`, which takes windows of `size` along `dim`, `step` apart, and lays each along a new
    /// last axis. It is broadcast along the other axes.
    "aten.unfold_backward.default" =>
    fn unfold_backward(grad_in: &Tensor, input_sizes: &[i64], dim: i64, size: i64, step: i64) -> Tensor {
        let sizes = counts("input_sizes", input_sizes, 0)?;
        let (dim, size, step) = (axis("dim", dim, sizes.len())?, count("size", size, 0)?, count("step", step, 1)?);
        let len = sizes.get(dim).copied().unwrap_or(1);
        let too_long = || Error::invalid("size", format!("is {size}, but axis {dim} has only {len}"));
        let windows = len.checked_sub(size).ok_or_else(too_long)? / step + 1;
        let unfolded = sizes.iter().enumerate().map(|(axis, &size)| if axis == dim { windows } else { size });
        let unfolded: Dims = unfolded.chain([size]).collect();
        let fits = |(axis, (&own, &wanted))| own == wanted || own == 1 && axis != dim && axis < sizes.len();
        if unfolded.len() != grad_in.rank() || !grad_in.sizes().iter().zip(&unfolded).enumerate().all(fits) {
            let cause = format!("has sizes {:?}, but must have {unfolded:?}", grad_in.sizes());
            return Err(Error::invalid("grad_in", cause));
        }
        let grad_in = &grad_in.expand(&unfolded)?;
        if grad_in.is_empty() {
            return Tensor::zeros(grad_in.device(), &sizes, grad_in.dtype());
        }
        let out = Tensor::empty(grad_in.device(), &sizes, grad_in.dtype())?;
        let outer: usize = sizes[..dim].iter().product();
        let (inner, slide, across) = (out.len() / outer / len, Slide::plain(size, step), Slide::plain(1, 1));
        let patches = reshaped(grad_in, &[1, outer, windows, inner, size, 1])?;
        if inner == 1 {
            sum_patches([across, slide], &patches.permute(&[0, 3, 5, 4, 1, 2])?, &out.view(&[1, 1, outer, len])?)?;
        } else {
            sum_patches([slide, across], &patches.permute(&[0, 1, 4, 5, 2, 3])?, &out.view(&[1, outer, len, inner])?)?;
        }
        Ok(out)
    }
}
