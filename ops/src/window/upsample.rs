//! Images at another size.

use super::images::{batch_plane, filled_plane, require_float, sum_windows};
use super::resizing::{Resizing, input_plane};
use crate::engines::window::{Axis, Direction, Filter, Resample, Rule, Slide};
use tilewright_runtime::{DType, Result, Tensor};

/// A filter, and whether the corner pixels' centres stay in place.
type Method = (Filter, bool);

const NEAREST: Method = (Filter::Nearest, false);

impl Resizing {
    /// The rules from planes of the size `from`, and the direction in which they resize.
    fn axes(&self, from: [usize; 2], (filter, align_corners): Method) -> ([Axis; 2], Direction) {
        let scales = self.scales(from, align_corners);
        let repeats = [0, 1].map(|axis| self.plane[axis] / from[axis]);
        let is_repeat = |axis: usize| {
            let repeats = repeats[axis];
            repeats.is_power_of_two()
                && repeats * from[axis] == self.plane[axis]
                && scales[axis] * repeats as f64 == 1.0
        };
        if from == self.plane || filter == Filter::Nearest && is_repeat(0) && is_repeat(1) {
            // To repeat pixels is the gradient of summing them, whose taps are known beforehand.
            return (repeats.map(|repeats| Slide::plain(repeats, repeats).into()), Direction::Backward);
        }
        let rule = Rule::Resample(Resample { filter, centred: filter != Filter::Nearest && !align_corners });
        (scales.map(|scale| Axis { rule, scale }), Direction::Forward)
    }

    fn apply(&self, input: &Tensor, method: Method) -> Result<Tensor> {
        if method != NEAREST || input.dtype() != DType::U8 {
            require_float("input", input)?;
        }
        batch_plane("input", input)?;
        let (axes, direction) = self.axes(filled_plane("input", input)?, method);
        sum_windows(axes, direction, input, input, self.plane)
    }

    fn gradient(&self, grad_output: &Tensor, input_size: &[i64], method: Method) -> Result<Tensor> {
        let from = self.plane_of_gradient(grad_output, input_size)?;
        let (axes, direction) = self.axes(from, method);
        let reverse = if direction == Direction::Forward { Direction::Backward } else { Direction::Forward };
        sum_windows(axes, reverse, grad_output, grad_output, from)
    }
}

ops! {
    #![effects(IgnoresModes)]

    /// Resizes (N, C, H, W), taking for each pixel the one that its top left corner falls in.
    "aten.upsample_nearest2d.default" =>
    fn upsample_nearest2d(
        input: &Tensor,
        output_size: &Pair,
        scales_h: Option<f64> = None,
        scales_w: Option<f64> = None,
    ) -> Tensor {
        Resizing::new(output_size, [scales_h, scales_w])?.apply(input, NEAREST)
    }

    /// [`upsample_nearest2d`] to a size, or by factors.
    "aten.upsample_nearest2d.vec" =>
    fn upsample_nearest2d_vec(
        input: &Tensor,
        output_size: Option<&[i64]>,
        scale_factors: Option<&[f64]>,
    ) -> Tensor {
        let resizing = Resizing::either(batch_plane("input", input)?, output_size, scale_factors)?;
        resizing.apply(input, NEAREST)
    }

    /// The gradient of [`upsample_nearest2d`].
    "aten.upsample_nearest2d_backward.default" =>
    fn upsample_nearest2d_backward(
        grad_output: &Tensor,
        output_size: &Pair,
        input_size: &[i64],
        scales_h: Option<f64> = None,
        scales_w: Option<f64> = None,
    ) -> Tensor {
        let resizing = Resizing::new(output_size, [scales_h, scales_w])?;
        resizing.gradient(grad_output, input_size, NEAREST)
    }

    /// The gradient of [`upsample_nearest2d_vec`].
    "aten.upsample_nearest2d_backward.vec" =>
    fn upsample_nearest2d_backward_vec(
        grad_output: &Tensor,
        output_size: Option<&[i64]>,
        input_size: &[i64],
        scale_factors: Option<&[f64]>,
    ) -> Tensor {
        let resizing = Resizing::either(input_plane(input_size)?, output_size, scale_factors)?;
        resizing.gradient(grad_output, input_size, NEAREST)
    }

    /// Resizes (N, C, H, W) by linear interpolation.
    ///
    /// Integers are not supported.
    "aten.upsample_bilinear2d.default" =>
    fn upsample_bilinear2d(
        input: &Tensor,
        output_size: &Pair,
        align_corners: bool,
        scales_h: Option<f64> = None,
        scales_w: Option<f64> = None,
    ) -> Tensor {
        Resizing::new(output_size, [scales_h, scales_w])?.apply(input, (Filter::Linear, align_corners))
    }

    /// [`upsample_bilinear2d`] to a size, or by factors.
    "aten.upsample_bilinear2d.vec" =>
    fn upsample_bilinear2d_vec(
        input: &Tensor,
        output_size: Option<&[i64]>,
        align_corners: bool,
        scale_factors: Option<&[f64]>,
    ) -> Tensor {
        let resizing = Resizing::either(batch_plane("input", input)?, output_size, scale_factors)?;
        resizing.apply(input, (Filter::Linear, align_corners))
    }

    /// The gradient of [`upsample_bilinear2d`].
    "aten.upsample_bilinear2d_backward.default" =>
    fn upsample_bilinear2d_backward(
        grad_output: &Tensor,
        output_size: &Pair,
        input_size: &[i64],
        align_corners: bool,
        scales_h: Option<f64> = None,
        scales_w: Option<f64> = None,
    ) -> Tensor {
        let resizing = Resizing::new(output_size, [scales_h, scales_w])?;
        resizing.gradient(grad_output, input_size, (Filter::Linear, align_corners))
    }

    /// The gradient of [`upsample_bilinear2d_vec`].
    "aten.upsample_bilinear2d_backward.vec" =>
    fn upsample_bilinear2d_backward_vec(
        grad_output: &Tensor,
        output_size: Option<&[i64]>,
        input_size: &[i64],
        align_corners: bool,
        scale_factors: Option<&[f64]>,
    ) -> Tensor {
        let resizing = Resizing::either(input_plane(input_size)?, output_size, scale_factors)?;
        resizing.gradient(grad_output, input_size, (Filter::Linear, align_corners))
    }

    /// Resizes (N, C, H, W) by cubic interpolation.
    ///
    /// Integers are not supported.
    "aten.upsample_bicubic2d.default" =>
    fn upsample_bicubic2d(
        input: &Tensor,
        output_size: &Pair,
        align_corners: bool,
        scales_h: Option<f64> = None,
        scales_w: Option<f64> = None,
    ) -> Tensor {
        Resizing::new(output_size, [scales_h, scales_w])?.apply(input, (Filter::Cubic, align_corners))
    }

    /// [`upsample_bicubic2d`] to a size, or by factors.
    "aten.upsample_bicubic2d.vec" =>
    fn upsample_bicubic2d_vec(
        input: &Tensor,
        output_size: Option<&[i64]>,
        align_corners: bool,
        scale_factors: Option<&[f64]>,
    ) -> Tensor {
        let resizing = Resizing::either(batch_plane("input", input)?, output_size, scale_factors)?;
        resizing.apply(input, (Filter::Cubic, align_corners))
    }

    /// The gradient of [`upsample_bicubic2d`].
    "aten.upsample_bicubic2d_backward.default" =>
    fn upsample_bicubic2d_backward(
        grad_output: &Tensor,
        output_size: &Pair,
        input_size: &[i64],
        align_corners: bool,
        scales_h: Option<f64> = None,
        scales_w: Option<f64> = None,
    ) -> Tensor {
        let resizing = Resizing::new(output_size, [scales_h, scales_w])?;
        resizing.gradient(grad_output, input_size, (Filter::Cubic, align_corners))
    }

    /// The gradient of [`upsample_bicubic2d_vec`].
    "aten.upsample_bicubic2d_backward.vec" =>
    fn upsample_bicubic2d_backward_vec(
        grad_output: &Tensor,
        output_size: Option<&[i64]>,
        input_size: &[i64],
        align_corners: bool,
        scale_factors: Option<&[f64]>,
    ) -> Tensor {
        let resizing = Resizing::either(input_plane(input_size)?, output_size, scale_factors)?;
        resizing.gradient(grad_output, input_size, (Filter::Cubic, align_corners))
    }
}
