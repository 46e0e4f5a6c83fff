//! Means of windows in volumes: first within each plane, and then along the depth.

use super::volume_shapes::{Volumes, triple};
use crate::{
    checks::{has_dtype, has_sizes},
    copy::{converted, widened},
    promotion::floating,
    shape::count,
    view::reshaped,
};
use tilewright_runtime::{Result, Tensor};

/// Which of the two poolings.
#[derive(Clone, Copy)]
enum Pass {
    /// Of images of (height, width).
    Planes,
    /// Of images of (depth, height × width).
    Depth,
}

/// The sizes of the images that go into each pass, and that come out of it.
fn images(volumes: &Volumes, [depth, height, width]: [usize; 3]) -> [[[usize; 4]; 2]; 2] {
    let (count, [layers, rows, columns]) = (volumes.count(), volumes.extents);
    let planes = [[count * layers, 1, rows, columns], [count * layers, 1, height, width]];
    [planes, [[count, 1, layers, height * width], [count, 1, depth, height * width]]]
}

fn pooled(input: &Tensor, extents: [usize; 3], pool: impl Fn(Pass, &Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let volumes = Volumes::of("input", input)?;
    let ([[planes, _], [columns, _]], dtype) = (images(&volumes, extents), floating("input", input)?);
    if extents.contains(&0) {
        return Tensor::empty(input.device(), &volumes.with(extents), dtype);
    }
    let within = pool(Pass::Planes, &reshaped(&widened(input)?, &planes)?)?;
    let along = pool(Pass::Depth, &reshaped(&within, &columns)?)?;
    converted(&reshaped(&along, &volumes.with(extents))?, dtype)
}

/// `spread` gets a gradient, and images that have the sizes of its result.
fn gradient(
    grad_output: &Tensor,
    input: &Tensor,
    extents: [usize; 3],
    spread: impl Fn(Pass, &Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let volumes = Volumes::of("input", input)?;
    has_sizes("grad_output", grad_output, &volumes.with(extents))?;
    has_dtype("grad_output", grad_output, floating("input", input)?)?;
    let [planes, columns] = images(&volumes, extents);
    let mut grad = widened(grad_output)?;
    for (pass, [before, after]) in [(Pass::Depth, columns), (Pass::Planes, planes)] {
        let like = Tensor::empty(input.device(), &[], grad.dtype())?.expand(&before)?;
        grad = spread(pass, &reshaped(&grad, &after)?, &like)?;
    }
    converted(&reshaped(&grad, input.sizes())?, input.dtype())
}

/// The windows of `avg_pool3d`.
struct Windows {
    /// The size, the stride and the padding along each axis.
    lists: [[i64; 3]; 3],
    divisor: Option<i64>,
    counts: [usize; 3],
}

impl Windows {
    fn new(
        input: &Tensor,
        [size, stride, padding]: [&[i64]; 3],
        ceil_mode: bool,
        divisor: Option<i64>,
    ) -> Result<Self> {
        let (lists, counts) = Volumes::of("input", input)?.windows([size, stride, padding, &[1]], ceil_mode)?;
        Ok(Self { lists: [lists[0], lists[1], lists[2]], divisor, counts })
    }

    /// The size, the stride, the padding and the divisor of one pass.
    fn of(&self, pass: Pass) -> ([[i64; 2]; 3], Option<i64>) {
        let [size, stride, padding] = self.lists;
        match pass {
            Pass::Planes => (self.lists.map(|[_, rows, columns]| [rows, columns]), self.divisor),
            Pass::Depth => ([[size[0], 1], [stride[0], 1], [padding[0], 0]], self.divisor.map(|_| 1)),
        }
    }
}

ops! {
    #![effects(IgnoresModes)]

    /// The mean of each window of (C, D, H, W) or (N, C, D, H, W). An empty `stride` is `kernel_size`.
    "aten.avg_pool3d.default" =>
    fn avg_pool3d(
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64] = &[],
        padding: &[i64] = &[0],
        ceil_mode: bool = false,
        count_include_pad: bool = true,
        divisor_override: Option<i64> = None,
    ) -> Tensor {
        let windows = Windows::new(input, [kernel_size, stride, padding], ceil_mode, divisor_override)?;
        pooled(input, windows.counts, |pass, images| {
            let ([size, stride, padding], divisor) = windows.of(pass);
            crate::avg_pool2d_with(images, &size, &stride, &padding, ceil_mode, count_include_pad, divisor)
        })
    }

    /// The gradient of [`avg_pool3d`].
    "aten.avg_pool3d_backward.default" =>
    fn avg_pool3d_backward(
        grad_output: &Tensor,
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64],
        padding: &[i64],
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: Option<i64>,
    ) -> Tensor {
        let windows = Windows::new(input, [kernel_size, stride, padding], ceil_mode, divisor_override)?;
        gradient(grad_output, input, windows.counts, |pass, grad, like| {
            let ([size, stride, padding], divisor) = windows.of(pass);
            crate::avg_pool2d_backward(grad, like, &size, &stride, &padding, ceil_mode, count_include_pad, divisor)
        })
    }

    /// The means of `output_size` windows that cover each volume as evenly as they can.
    "aten._adaptive_avg_pool3d.default" | "aten.adaptive_avg_pool3d.default" =>
    fn adaptive_avg_pool3d(input: &Tensor, output_size: &[i64]) -> Tensor {
        let [depth, height, width] = triple("output_size", output_size, 0)?;
        count("output_size", height * width, 0)?;
        pooled(input, [depth, height, width].map(|size| size as usize), |pass, images| match pass {
            Pass::Planes => crate::adaptive_avg_pool2d(images, &[height, width]),
            Pass::Depth => crate::adaptive_avg_pool2d(images, &[depth, height * width]),
        })
    }

    /// The gradient of [`adaptive_avg_pool3d`].
    "aten._adaptive_avg_pool3d_backward.default" =>
    fn adaptive_avg_pool3d_backward(grad_output: &Tensor, input: &Tensor) -> Tensor {
        let extents = Volumes::of("grad_output", grad_output)?.extents;
        gradient(grad_output, input, extents, |_, grad, like| crate::adaptive_avg_pool2d_backward(grad, like))
    }
}
