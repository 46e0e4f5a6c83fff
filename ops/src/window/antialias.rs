//! Resizing with a filter that widens as the image shrinks, as Pillow's does. It takes one axis at a time.

use super::images::{batch_plane, filled_plane, require_float};
use super::resizing::Resizing;
use crate::{
    engines::{split::along_leading, window::Filter},
    shape::{empty_in_order, memory_order},
};
use tilewright_runtime::{Literal, Result, prelude::*};

/// The first pixel under a window, and the one past its last.
#[device]
fn span<S: Float>(window: usize, pixels: usize, scale: S, #[comptime] filter: Filter) -> [usize; 2] {
    let (centre, radius) = (scale * (window as S + 0.5), scale.max(1.0) * (filter.reach() / 2) as S);
    [(centre - radius + 0.5).max(0.0) as usize, ((centre + radius + 0.5) as usize).min(pixels)]
}

#[device]
fn weight<S: Float>(window: usize, pixel: usize, scale: S, #[comptime] filter: Filter) -> S {
    let x = ((pixel as S + 0.5 - scale * (window as S + 0.5)) / scale.max(1.0)).abs();
    if matches!(filter, Filter::Linear) {
        (1.0 - x).max(0.0)
    } else {
        let (near, far) = ((1.5 * x - 2.5) * x * x + 1.0, (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5);
        select(x < 1.0, near, select(x < 2.0, far, S::zero()))
    }
}

/// What makes the weights of each window add up to 1.
#[kernel]
fn normalise<S: Float>(factors: &mut View<S>, pixels: usize, scale: S, #[comptime] filter: Filter) {
    if global_id() < factors.len() {
        let ([first, end], mut total) = (span(global_id(), pixels, scale, filter), S::zero());
        for pixel in first..end {
            total += weight(global_id(), pixel, scale, filter);
        }
        factors[global_id()] = select(total == 0.0, S::zero(), total.recip());
    }
}

/// Along the last axis: from pixels to windows, or else back.
#[kernel]
fn resample<S: Float>(
    input: &View<Any, 4>,
    factors: &View<S>,
    out: &mut View<Any, 4>,
    scale: S,
    #[comptime] filter: Filter,
    #[comptime] is_gradient: bool,
) {
    if global_id() >= out.len() {
        return;
    }
    let (at, mut sum) = (out.unravel(global_id()), S::zero());
    if is_gradient {
        // These windows include all that hold the pixel.
        let (margin, step) = (scale.max(1.0) * (filter.reach() / 2) as S + 1.0, scale.max(1e-9));
        let from = ((at[3] as S - margin) / step - 1.0).max(0.0) as usize;
        let to = ((at[3] as S + margin) / step + 1.0).min(factors.len() as S + 1.0) as usize;
        for window in from..to.min(factors.len()) {
            let [first, end] = span(window, out.size(3), scale, filter);
            if (first <= at[3]) & (at[3] < end) {
                sum +=
                    input[[at[0], at[1], at[2], window]] as S * weight(window, at[3], scale, filter) * factors[window];
            }
        }
    } else {
        let [first, end] = span(at[3], input.size(3), scale, filter);
        for pixel in first..end {
            sum += input[[at[0], at[1], at[2], pixel]] as S * (weight(at[3], pixel, scale, filter) * factors[at[3]]);
        }
    }
    out[at] = sum as Any;
}

struct Antialiased {
    filter: Filter,
    align_corners: bool,
    factors: [Option<f64>; 2],
}

impl Antialiased {
    fn apply(&self, input: &Tensor, output_size: &[i64]) -> Result<Tensor> {
        require_float("input", input)?;
        batch_plane("input", input)?;
        let (from, resizing) = (filled_plane("input", input)?, Resizing::new(output_size, self.factors)?);
        self.both_axes(input, resizing.plane, resizing.scales(from, self.align_corners), false)
    }

    fn gradient(&self, grad_output: &Tensor, output_size: &[i64], input_size: &[i64]) -> Result<Tensor> {
        let resizing = Resizing::new(output_size, self.factors)?;
        let from = resizing.plane_of_gradient(grad_output, input_size)?;
        self.both_axes(grad_output, from, resizing.scales(from, self.align_corners), true)
    }

    fn both_axes(&self, input: &Tensor, plane: [usize; 2], scales: [f64; 2], is_gradient: bool) -> Result<Tensor> {
        let (device, wide, order) = (input.device(), input.dtype().wide(), memory_order(4, [input].into_iter()));
        let new =
            |height, dtype| empty_in_order(device, &[input.size(0), input.size(1), height, plane[1]], &order, dtype);
        let (out, between) = (new(plane[0], input.dtype())?, new(input.size(2), wide)?);
        if !out.is_empty() {
            self.last_axis(input, &between, scales[1], is_gradient)?;
            self.last_axis(&between.transpose(2, 3)?, &out.transpose(2, 3)?, scales[0], is_gradient)?;
        }
        Ok(out)
    }

    fn last_axis(&self, input: &Tensor, out: &Tensor, scale: f64, is_gradient: bool) -> Result<()> {
        let (pixels, windows) = if is_gradient { (out.size(3), input.size(3)) } else { (input.size(3), out.size(3)) };
        let scale = Literal::Float(scale);
        let factors = Tensor::empty(input.device(), &[windows], input.dtype().wide())?;
        normalise::launch(Grid::covering(windows), &factors, pixels, scale, self.filter)?;
        along_leading(&input.sizes()[..3], &[input], &[out], |input, out| {
            resample::launch(Grid::covering(out[0].len()), input[0], &factors, out[0], scale, self.filter, is_gradient)
        })
    }
}

ops! {
    #![effects(IgnoresModes)]

    /// Resizes (N, C, H, W) with a bilinear filter, which takes in every pixel when the image shrinks.
    "aten._upsample_bilinear2d_aa.default" =>
    fn upsample_bilinear2d_aa(
        input: &Tensor,
        output_size: &Pair,
        align_corners: bool,
        scales_h: Option<f64> = None,
        scales_w: Option<f64> = None,
    ) -> Tensor {
        Antialiased { filter: Filter::Linear, align_corners, factors: [scales_h, scales_w] }.apply(input, output_size)
    }

    /// The gradient of [`upsample_bilinear2d_aa`].
    "aten._upsample_bilinear2d_aa_backward.default" =>
    fn upsample_bilinear2d_aa_backward(
        grad_output: &Tensor,
        output_size: &Pair,
        input_size: &[i64],
        align_corners: bool,
        scales_h: Option<f64> = None,
        scales_w: Option<f64> = None,
    ) -> Tensor {
        let resizing = Antialiased { filter: Filter::Linear, align_corners, factors: [scales_h, scales_w] };
        resizing.gradient(grad_output, output_size, input_size)
    }

    /// Resizes (N, C, H, W) with a bicubic filter, which takes in every pixel when the image shrinks.
    "aten._upsample_bicubic2d_aa.default" =>
    fn upsample_bicubic2d_aa(
        input: &Tensor,
        output_size: &Pair,
        align_corners: bool,
        scales_h: Option<f64> = None,
        scales_w: Option<f64> = None,
    ) -> Tensor {
        Antialiased { filter: Filter::Cubic, align_corners, factors: [scales_h, scales_w] }.apply(input, output_size)
    }

    /// The gradient of [`upsample_bicubic2d_aa`].
    "aten._upsample_bicubic2d_aa_backward.default" =>
    fn upsample_bicubic2d_aa_backward(
        grad_output: &Tensor,
        output_size: &Pair,
        input_size: &[i64],
        align_corners: bool,
        scales_h: Option<f64> = None,
        scales_w: Option<f64> = None,
    ) -> Tensor {
        let resizing = Antialiased { filter: Filter::Cubic, align_corners, factors: [scales_h, scales_w] };
        resizing.gradient(grad_output, output_size, input_size)
    }
}
