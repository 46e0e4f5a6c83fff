//! Convolutions as layers call them, on a batch or on one sample.

use crate::checks::renaming;
use crate::shape::{per_axis, signed};
use tilewright_runtime::{Error, Result, Tensor};

/// Runs work that needs a batch, whose rank is that of `weight`, on a batch or on one sample.
fn as_batch(input: &Tensor, weight: &Tensor, work: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    if input.rank() + 1 == weight.rank() { work(&input.unsqueeze(0)?)?.select(0, 0) } else { work(input) }
}

ops! {
    /// `convolution`, not transposed.
    #[effects(Composite)]
    "aten.conv2d.default" | "aten.conv1d.default" | "aten.conv3d.default" =>
    fn conv(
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
    #[effects(Composite)]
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
        .map_err(renaming("group", "groups"))
        .map_err(renaming("strides", "stride"))
        .map_err(renaming("dilations", "dilation"))
    }

    /// `convolution`, transposed.
    #[effects(Composite)]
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
}
