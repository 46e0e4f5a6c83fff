//! Convolutions, pooling, padding and resizing. Those along one axis see an image of one row.

use super::{factories::positions, signed};
use crate::shape::{count, per_axis};
use tilewright_runtime::{Error, Result, Tensor};

/// Runs work that needs a batch, whose rank is that of `weight`, on a batch or on one sample.
fn as_batch(input: &Tensor, weight: &Tensor, work: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    if input.rank() + 1 == weight.rank() { work(&input.unsqueeze(0)?)?.select(0, 0) } else { work(input) }
}

fn as_row(input: &Tensor, work: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    crate::squeeze_dim(&work(&crate::unsqueeze(input, -2)?)?, -2)
}

/// The list for one axis, after the value for an axis of rows. An empty one stays so.
fn after(of_rows: i64, values: &[i64]) -> Vec<i64> {
    if values.is_empty() { Vec::new() } else { [&[of_rows], values].concat() }
}

/// Pads an axis with some of its own positions.
fn padded_along(input: &Tensor, back: usize, [before, after]: [i64; 2], mode: &str) -> Result<Tensor> {
    let axis = input.rank().checked_sub(back + 1).ok_or_else(|| Error::invalid("pad", "is too long for `input`"))?;
    let (len, widest) = (input.size(axis) as i64, before.max(after));
    let padded = count("pad", len.saturating_add(before).saturating_add(after), 1)?;
    let at = crate::sub(&positions(input.device(), padded)?, before)?;
    let index = match mode {
        "replicate" => crate::clamp_with(&at, Some(0.into()), Some((len - 1).into()))?,
        "circular" if widest <= len => crate::remainder(&at, len)?,
        "reflect" if widest < len => crate::rsub(&crate::abs(&crate::rsub(&crate::abs(&at)?, len - 1)?)?, len - 1)?,
        "circular" | "reflect" => return Err(Error::invalid("pad", format!("is too wide for an axis of size {len}"))),
        _ => return Err(Error::invalid("mode", "must be \"constant\", \"reflect\", \"replicate\" or \"circular\"")),
    };
    crate::index_select(input, axis as i64, &index)
}

ops! {
    /// `convolution`, not transposed.
    "aten.conv2d.default" | "aten.conv1d.default" | "aten.conv3d.default" =>
    fn convolution(
        input: &Tensor,
        weight: &Tensor,
        bias: Option<&Tensor> = None,
        stride: &[i64] = &[1],
        padding: &[i64] = &[0],
        dilation: &[i64] = &[1],
        groups: i64 = 1,
    ) -> Tensor {
        traced_convolution(input, weight, bias, stride, padding, dilation, false, &[0], groups)
    }

    /// `convolution`, as a trace names it.
    "aten._convolution.default" =>
    fn traced_convolution(
        input: &Tensor,
        weight: &Tensor,
        bias: Option<&Tensor>,
        stride: &[i64],
        padding: &[i64],
        dilation: &[i64],
        transposed: bool,
        output_padding: &[i64],
        groups: i64,
        _benchmark: bool = false,
        _deterministic: bool = false,
        _cudnn_enabled: bool = true,
        _allow_tf32: bool = true,
    ) -> Tensor {
        as_batch(input, weight, |batch| {
            crate::convolution(batch, weight, bias, stride, padding, dilation, transposed, output_padding, groups)
        })
    }

    /// `convolution` with the `padding` "valid", which is none, or "same", which keeps the sizes.
    "aten._convolution_mode.default" | "aten.conv2d.padding" | "aten.conv1d.padding" | "aten.conv3d.padding" =>
    fn convolution_mode(
        input: &Tensor,
        weight: &Tensor,
        bias: Option<&Tensor>,
        stride: &[i64],
        padding: &str,
        dilation: &[i64],
        groups: i64,
    ) -> Tensor {
        let auto_pad = match padding {
            "valid" => "VALID",
            "same" if stride.iter().all(|&stride| stride == 1) => "SAME_UPPER",
            _ => return Err(Error::invalid("padding", "must be \"valid\", or \"same\" with strides of 1")),
        };
        let each = |name, values| per_axis(name, values, weight.rank().saturating_sub(2), 1).map(|each| signed(&each));
        let (strides, dilations) = (each("stride", stride)?, each("dilation", dilation)?);
        as_batch(input, weight, |batch| {
            crate::onnx_conv_with(batch, weight, bias, Some(&strides), None, Some(&dilations), groups, None, auto_pad)
        })
    }

    /// `convolution`, transposed.
    "aten.conv_transpose2d.input" | "aten.conv_transpose1d.default" | "aten.conv_transpose3d.input" =>
    fn conv_transpose(
        input: &Tensor,
        weight: &Tensor,
        bias: Option<&Tensor> = None,
        stride: &[i64] = &[1],
        padding: &[i64] = &[0],
        output_padding: &[i64] = &[0],
        groups: i64 = 1,
        dilation: &[i64] = &[1],
    ) -> Tensor {
        traced_convolution(input, weight, bias, stride, padding, dilation, true, output_padding, groups)
    }

    /// The first result of `max_pool2d_with_indices`.
    "aten.max_pool2d.default" =>
    fn max_pool2d(
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64] = &[],
        padding: &[i64] = &[0],
        dilation: &[i64] = &[1],
        ceil_mode: bool = false,
    ) -> Tensor {
        Ok(crate::max_pool2d_with_indices_with(input, kernel_size, stride, padding, dilation, ceil_mode)?.0)
    }

    /// `max_pool2d` along one axis.
    "aten.max_pool1d.default" =>
    fn max_pool1d(
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64] = &[],
        padding: &[i64] = &[0],
        dilation: &[i64] = &[1],
        ceil_mode: bool = false,
    ) -> Tensor {
        let [size, stride, dilation] = [kernel_size, stride, dilation].map(|values| after(1, values));
        as_row(input, |row| max_pool2d_with(row, &size, &stride, &after(0, padding), &dilation, ceil_mode))
    }

    /// `avg_pool2d` along one axis.
    "aten.avg_pool1d.default" =>
    fn avg_pool1d(
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64] = &[],
        padding: &[i64] = &[0],
        ceil_mode: bool = false,
        count_include_pad: bool = true,
    ) -> Tensor {
        let (size, stride, padding) = (after(1, kernel_size), after(1, stride), after(0, padding));
        as_row(input, |row| crate::avg_pool2d_with(row, &size, &stride, &padding, ceil_mode, count_include_pad, None))
    }

    /// `adaptive_avg_pool2d` along one axis.
    "aten.adaptive_avg_pool1d.default" =>
    fn adaptive_avg_pool1d(input: &Tensor, output_size: &[i64]) -> Tensor {
        as_row(input, |row| crate::adaptive_avg_pool2d(row, &after(1, output_size)))
    }

    /// `upsample_nearest2d` along one axis.
    "aten.upsample_nearest1d.vec" =>
    fn upsample_nearest1d(input: &Tensor, output_size: Option<&[i64]>, scale_factors: Option<&[f64]>) -> Tensor {
        let (size, factors) = (output_size.map(|size| after(1, size)), scale_factors.map(|factor| [&[1.0], factor].concat()));
        as_row(input, |row| crate::upsample_nearest2d_vec(row, size.as_deref(), factors.as_deref()))
    }

    /// `upsample_bilinear2d` along one axis.
    "aten.upsample_linear1d.vec" =>
    fn upsample_linear1d(input: &Tensor, output_size: Option<&[i64]>, align_corners: bool, scale_factors: Option<&[f64]>) -> Tensor {
        let (size, factors) = (output_size.map(|size| after(1, size)), scale_factors.map(|factor| [&[1.0], factor].concat()));
        as_row(input, |row| crate::upsample_bilinear2d_vec(row, size.as_deref(), align_corners, factors.as_deref()))
    }

    /// Lays each `upscale_factor²` channels out as a square of pixels.
    "aten.pixel_shuffle.default" =>
    fn pixel_shuffle(input: &Tensor, upscale_factor: i64) -> Tensor {
        let (sizes, factor) = (signed(input.sizes()), count("upscale_factor", upscale_factor, 1)? as i64);
        let [batch @ .., channels, height, width] = &sizes[..] else {
            return Err(Error::invalid("input", "must have 3 axes or more"));
        };
        let squares = crate::reshape(input, &[batch, &[channels / factor.pow(2), factor, factor, *height, *width]].concat())?;
        let pixels = crate::lift_fresh_copy(&super::shapes::movedim(&squares, &[-4, -3], &[-3, -1])?)?;
        crate::view(&pixels, &[batch, &[channels / factor.pow(2), height * factor, width * factor]].concat())
    }

    /// Pads the last axes, the very last first, with `value` or as `mode` says.
    "aten.pad.default" =>
    fn pad(input: &Tensor, pad: &[i64], mode: &str = "constant", value: Option<f64> = None) -> Tensor {
        match (mode, pad.as_chunks()) {
            ("constant", _) => crate::constant_pad_nd_with(input, pad, value.unwrap_or(0.0)),
            ("reflect", ([_, _], [])) => crate::reflection_pad2d(input, pad),
            (_, (pairs, [])) => {
                pairs.iter().enumerate().try_fold(input.clone(), |input, (back, &pair)| padded_along(&input, back, pair, mode))
            }
            _ => Err(Error::invalid("pad", "must have two values for each axis")),
        }
    }
}
