//! Pooling and resizing as layers call them. Those along one axis see an image of one row.

use crate::checks::renaming;
use tilewright_runtime::{Result, Tensor};

fn as_row(input: &Tensor, work: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    crate::squeeze_dim(&work(&crate::unsqueeze(input, -2).map_err(renaming("dim", "input"))?)?, -2)
}

/// The list for one axis, after the value for an axis of rows. An empty one stays so.
fn after(of_rows: i64, values: &[i64]) -> Vec<i64> {
    if values.is_empty() { Vec::new() } else { [&[of_rows], values].concat() }
}

ops! {
    #![effects(Composite, IgnoresModes)]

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
        let (size, factors) =
            (output_size.map(|size| after(1, size)), scale_factors.map(|factor| [&[1.0], factor].concat()));
        as_row(input, |row| crate::upsample_nearest2d_vec(row, size.as_deref(), factors.as_deref()))
    }

    /// `upsample_bilinear2d` along one axis.
    "aten.upsample_linear1d.vec" =>
    fn upsample_linear1d(
        input: &Tensor,
        output_size: Option<&[i64]>,
        align_corners: bool,
        scale_factors: Option<&[f64]>,
    ) -> Tensor {
        let (size, factors) =
            (output_size.map(|size| after(1, size)), scale_factors.map(|factor| [&[1.0], factor].concat()));
        as_row(input, |row| crate::upsample_bilinear2d_vec(row, size.as_deref(), align_corners, factors.as_deref()))
    }
}
