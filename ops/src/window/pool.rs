//! Means and maxima of windows.

use super::images::{
    batched, empty_planes, filled_plane, for_both_axes, pair, plane, require_float, require_planes, slides,
    sum_windows, window_counts,
};
use crate::{
    copy::{copy_into, full},
    engines::{
        map::map_into,
        window::{self, Axis, Direction, Fold, Rule, Slide, Weight},
    },
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// Adaptive windows of one size are specialised on it up to this size.
const LARGEST_EVEN_WINDOW: usize = 6;

/// The windows over a pooling's input.
struct Pooling {
    slides: [Slide; 2],
    plane: [usize; 2],
    pooled: [usize; 2],
}

impl Pooling {
    fn new(input: &Tensor, lists: [&[i64]; 4], ceil_mode: bool) -> Result<Self> {
        let [size, stride, padding, dilation] = &lists.map(for_both_axes);
        let slides = slides(size, if stride.is_empty() { size } else { stride }, padding, dilation)?;
        if let Some(Slide { padding, size, .. }) = slides.iter().find(|slide| slide.padding > slide.size / 2) {
            return Err(Error::invalid("padding", format!("is {padding}, which is more than half a window of {size}")));
        }
        let plane = filled_plane("input", input)?;
        Ok(Self { slides, plane, pooled: window_counts(slides, plane, ceil_mode)? })
    }

    fn means(&self, count_include_pad: bool, divisor_override: Option<i64>) -> Result<[Axis; 2]> {
        require_divisor(divisor_override)?;
        Ok([0, 1].map(|axis| {
            let slide = self.slides[axis];
            let is_whole = (self.pooled[axis] - 1) * slide.stride + slide.size <= self.plane[axis] + 2 * slide.padding;
            let (weight, divisor) = match divisor_override {
                Some(divisor) if axis == 0 => (Weight::Scale, divisor as f64),
                Some(_) => (Weight::One, 1.0),
                None if is_whole && (count_include_pad || slide.padding == 0) => (Weight::Scale, slide.size as f64),
                None if count_include_pad => (Weight::MeanWithPadding, 1.0),
                None => (Weight::Mean, 1.0),
            };
            Axis { rule: Rule::Slide(Slide { weight, ..slide }), scale: divisor.recip() }
        }))
    }

    /// Means of integers, rounded towards zero. What each sum is divided by is the same sum over ones.
    fn whole_means(&self, input: &Tensor, count_include_pad: bool, divisor_override: Option<i64>) -> Result<Tensor> {
        require_divisor(divisor_override)?;
        let sums =
            |slides: [Slide; 2], of| sum_windows(slides.map(Axis::from), Direction::Forward, of, of, self.pooled);
        let (totals, margins) =
            (sums(self.slides, input)?, self.slides.map(|s| s.padding * usize::from(count_include_pad)));
        let counted = [1, self.plane[0] + 2 * margins[0], self.plane[1] + 2 * margins[1]];
        let ones = full(input.device(), &[], DType::I64, 1)?.expand(&counted)?;
        let slides =
            [0, 1].map(|axis| Slide { padding: self.slides[axis].padding - margins[axis], ..self.slides[axis] });
        let taps = sums(slides, &ones)?;
        let divisor = divisor_override.map_or((&taps).into(), Into::into);
        map_into(
            formula!(DType::I64, |sum, by| sum / by),
            &[("input", (&totals).into()), ("divisor_override", divisor)],
            &totals,
        )?;
        Ok(totals)
    }
}

fn require_divisor(divisor_override: Option<i64>) -> Result<()> {
    if divisor_override == Some(0) { Err(Error::invalid("divisor_override", "must not be 0")) } else { Ok(()) }
}

/// Pools planes of the size `signal` to the size `windows`, or passes the gradient back.
fn adaptive(
    direction: Direction,
    input: &Tensor,
    like: &Tensor,
    signal: [usize; 2],
    windows: [usize; 2],
) -> Result<Tensor> {
    if signal == windows {
        let out = empty_planes(like, signal, input.dtype())?;
        return copy_into(&out, input).map(|()| out);
    }
    let axis = |axis: usize| {
        let (signal, windows) = (signal[axis], windows[axis]);
        let size = signal / windows.max(1);
        let rule = if size * windows == signal && size <= LARGEST_EVEN_WINDOW {
            Rule::Slide(Slide { weight: Weight::Scale, ..Slide::plain(size, size) })
        } else {
            Rule::Adaptive { is_long: (signal + 1) * (windows + 1) > u32::MAX as usize }
        };
        Axis { rule, scale: (size.max(1) as f64).recip() }
    };
    sum_windows(
        [axis(0), axis(1)],
        direction,
        input,
        like,
        if direction == Direction::Forward { windows } else { signal },
    )
}

fn require_ordered(input: &Tensor) -> Result<()> {
    if input.dtype().is_float() || input.dtype().is_integer() {
        return Ok(());
    }
    Err(Error::unsupported("input", format!("has dtype {}, but must be a real number", input.dtype())))
}

ops! {
    #![effects(IgnoresModes)]

    /// The mean of each window of (C, H, W) or (N, C, H, W). An empty `stride` is `kernel_size`.
    ///
    /// Means of i64 are rounded towards zero. Other integers are not supported.
    "aten.avg_pool2d.default" =>
    fn avg_pool2d(
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64] = &[],
        padding: &[i64] = &[0],
        ceil_mode: bool = false,
        count_include_pad: bool = true,
        divisor_override: Option<i64> = None,
    ) -> Tensor {
        let pooling = Pooling::new(input, [kernel_size, stride, padding, &[1]], ceil_mode)?;
        if input.dtype() == DType::I64 {
            return pooling.whole_means(input, count_include_pad, divisor_override);
        }
        require_float("input", input)?;
        let means = pooling.means(count_include_pad, divisor_override)?;
        sum_windows(means, Direction::Forward, input, input, pooling.pooled)
    }

    /// The gradient of [`avg_pool2d`].
    "aten.avg_pool2d_backward.default" =>
    fn avg_pool2d_backward(
        grad_output: &Tensor,
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64],
        padding: &[i64],
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: Option<i64>,
    ) -> Tensor {
        require_float("input", input)?;
        let pooling = Pooling::new(input, [kernel_size, stride, padding, &[1]], ceil_mode)?;
        require_planes("grad_output", grad_output, input, pooling.pooled, input.dtype())?;
        let means = pooling.means(count_include_pad, divisor_override)?;
        sum_windows(means, Direction::Backward, grad_output, input, pooling.plane)
    }

    /// The means of `output_size` windows that cover each plane as evenly as they can.
    "aten._adaptive_avg_pool2d.default" | "aten.adaptive_avg_pool2d.default" =>
    fn adaptive_avg_pool2d(input: &Tensor, output_size: &Pair) -> Tensor {
        require_float("input", input)?;
        adaptive(Direction::Forward, input, input, plane("input", input)?, pair("output_size", output_size, 0)?)
    }

    /// The gradient of [`adaptive_avg_pool2d`].
    "aten._adaptive_avg_pool2d_backward.default" =>
    fn adaptive_avg_pool2d_backward(grad_output: &Tensor, input: &Tensor) -> Tensor {
        require_float("input", input)?;
        let (signal, windows) = (plane("input", input)?, filled_plane("grad_output", grad_output)?);
        require_planes("grad_output", grad_output, input, windows, input.dtype())?;
        adaptive(Direction::Backward, grad_output, input, signal, windows)
    }

    /// The greatest element of each window, and its index in its plane. Of equal elements it is the first, and NaN is
    /// greater than all others. An empty `stride` is `kernel_size`.
    "aten.max_pool2d_with_indices.default" =>
    fn max_pool2d_with_indices(
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64] = &[],
        padding: &[i64] = &[0],
        dilation: &[i64] = &[1],
        ceil_mode: bool = false,
    ) -> (Tensor, Tensor) {
        require_ordered(input)?;
        let Pooling { slides, pooled, .. } = Pooling::new(input, [kernel_size, stride, padding, dilation], ceil_mode)?;
        let (values, indices) = (empty_planes(input, pooled, input.dtype())?, empty_planes(input, pooled, DType::I64)?);
        let fold = Fold::Max { dilation: slides.map(|slide| slide.dilation) };
        let outputs = [&batched(&values)?, &batched(&indices)?];
        window::run(fold, slides.map(Axis::from), Direction::Forward, &[&batched(input)?], &outputs)?;
        Ok((values, indices))
    }

    /// The gradient of [`max_pool2d_with_indices`]. An index outside its own window passes no gradient on.
    "aten.max_pool2d_with_indices_backward.default" =>
    fn max_pool2d_with_indices_backward(
        grad_output: &Tensor,
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64],
        padding: &[i64],
        dilation: &[i64],
        ceil_mode: bool,
        indices: &Tensor,
    ) -> Tensor {
        require_float("input", input)?;
        let pooling = Pooling::new(input, [kernel_size, stride, padding, dilation], ceil_mode)?;
        require_planes("grad_output", grad_output, input, pooling.pooled, input.dtype())?;
        require_planes("indices", indices, input, pooling.pooled, DType::I64)?;
        let out = empty_planes(input, pooling.plane, input.dtype())?;
        let inputs = [&batched(grad_output)?, &batched(indices)?];
        window::run(Fold::Routed, pooling.slides.map(Axis::from), Direction::Backward, &inputs, &[&batched(&out)?])?;
        Ok(out)
    }
}
