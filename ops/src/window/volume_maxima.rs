//! Maxima of windows in volumes, and of adaptive windows in images, which are volumes of one plane.

use super::{
    images::{filled_plane, pair},
    volume_shapes::{Volumes, triple},
};
use crate::{
    checks::{has_dtype, has_sizes},
    engines::{copy::zeros, split::along_leading},
    promotion::floating,
    shape::{counts, empty_in_order, suggested_order, volume},
    view::reshaped,
};
use tilewright_runtime::{Error, Result, prelude::*};

/// The first position of a window along one axis, its end, and its step. `slides` has each axis's size, stride, padding
/// and dilation, or is empty for adaptive windows.
#[device]
fn window(slides: &[usize], axis: usize, at: usize, windows: usize, len: usize) -> [usize; 3] {
    if slides.len() == 0 {
        let edge = |at: usize, slack: usize| ((at as u64 * len as u64 + slack as u64) / windows as u64) as usize;
        [edge(at, 0), edge(at + 1, windows - 1), 1]
    } else {
        let (size, stride, padding, step) = (slides[axis], slides[3 + axis], slides[6 + axis], slides[9 + axis]);
        let start = at * stride;
        let skipped = (padding - padding.min(start)).div_ceil(step);
        [start + skipped * step - padding, (start + (size - 1) * step + 1 - padding).min(len), step]
    }
}

/// The axes are the batch, the channels and those of a volume. NaN is greater than all others.
#[kernel]
fn greatest_in_windows(input: &View<Any, 5>, values: &mut View<Any, 5>, indices: &mut View<i64, 5>, slides: &[usize]) {
    if global_id() >= values.len() {
        return;
    }
    let at = values.unravel(global_id());
    let along = |axis: usize| window(slides, axis, at[2 + axis], values.size(2 + axis), input.size(2 + axis));
    let (depth, rows, columns) = (along(0), along(1), along(2));
    let place = |z: usize, y: usize, x: usize| (z * input.size(3) + y) * input.size(4) + x;
    with_dtype(input.dtype(), || {
        let (mut best, mut index, mut is_first) = (Dyn::zero(), place(depth[0], rows[0], columns[0]), true);
        for z in (depth[0]..depth[1]).step_by(depth[2]) {
            for y in (rows[0]..rows[1]).step_by(rows[2]) {
                for x in (columns[0]..columns[1]).step_by(columns[2]) {
                    let value = input[[at[0], at[1], z, y, x]] as Dyn;
                    if is_first | (value > best) | value.is_nan() {
                        (best, index, is_first) = (value, place(z, y, x), false);
                    }
                }
            }
        }
        values[at] = select(is_first, f32::NEG_INFINITY as Dyn, best) as Any;
        indices[at] = index as i64;
    });
}

/// `sizes` are those of the results, whose last `axes` are pooled.
fn maxima(input: &Tensor, sizes: &[usize], axes: usize, slides: &[usize]) -> Result<(Tensor, Tensor)> {
    if !(input.dtype().is_float() || input.dtype().is_integer()) {
        return Err(Error::unsupported("input", format!("has dtype {}, but must be a real number", input.dtype())));
    }
    let order = if input.rank() == axes + 2 { suggested_order(input) } else { (0..input.rank()).collect() };
    let empty = |dtype| empty_in_order(input.device(), sizes, &order, dtype);
    let (values, indices) = (empty(input.dtype())?, empty(DType::I64)?);
    let as_volumes = |tensor: &Tensor| {
        let volumes = if axes == 2 { tensor.unsqueeze(tensor.rank() - 2)? } else { tensor.clone() };
        if volumes.rank() == 4 { volumes.unsqueeze(0) } else { Ok(volumes) }
    };
    let (input, outputs) = (as_volumes(input)?, [&as_volumes(&values)?, &as_volumes(&indices)?]);
    if !values.is_empty() {
        along_leading(&input.sizes()[..2], &[&input], &outputs, |input, outputs| {
            greatest_in_windows::launch(Grid::covering(outputs[0].len()), input[0], outputs[0], outputs[1], slides)
        })?;
    }
    Ok((values, indices))
}

/// A matrix with a row for each plane or volume of `axes` axes.
fn as_rows(tensor: &Tensor, axes: usize) -> Result<Tensor> {
    let (leading, own) = tensor.sizes().split_at(tensor.rank() - axes);
    reshaped(tensor, &[volume(leading), volume(own)])
}

/// Adds each gradient where its maximum came from. `input` has been checked.
fn routed(grad_output: &Tensor, input: &Tensor, indices: &Tensor, axes: usize) -> Result<Tensor> {
    let (dtype, leading) = (floating("input", input)?, &input.sizes()[..input.rank() - axes]);
    if grad_output.rank() != input.rank() || !grad_output.sizes().starts_with(leading) {
        let cause = format!("has sizes {:?}, which are not {leading:?} and {axes} more", grad_output.sizes());
        return Err(Error::invalid("grad_output", cause));
    }
    has_dtype("grad_output", grad_output, dtype)?;
    has_dtype("indices", indices, DType::I64)?;
    has_sizes("indices", indices, grad_output.sizes())?;
    let out = zeros(input.device(), input.sizes(), dtype)?;
    crate::scatter_add_(&as_rows(&out, axes)?, 1, &as_rows(indices, axes)?, &as_rows(grad_output, axes)?)?;
    Ok(out)
}

/// Zeros of these extents, with each element of `input` at its index. `input` has been checked.
fn unpooled(input: &Tensor, indices: &Tensor, extents: &[usize]) -> Result<Tensor> {
    if !(input.dtype().is_float() || input.dtype().is_integer()) {
        return Err(Error::invalid("input", format!("has dtype {}, but must be a real number", input.dtype())));
    }
    has_dtype("indices", indices, DType::I64)?;
    has_sizes("indices", indices, input.sizes())?;
    let axes = extents.len();
    let out = zeros(input.device(), &[&input.sizes()[..input.rank() - axes], extents].concat(), input.dtype())?;
    if !out.is_empty() {
        crate::scatter_(&as_rows(&out, axes)?, 1, &as_rows(indices, axes)?, &as_rows(input, axes)?)?;
    }
    Ok(out)
}

ops! {
    /// The greatest element of each window of (C, D, H, W) or (N, C, D, H, W), and its index in its volume. An empty
    /// `stride` is `kernel_size`.
    "aten.max_pool3d_with_indices.default" =>
    fn max_pool3d_with_indices(
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64] = &[],
        padding: &[i64] = &[0],
        dilation: &[i64] = &[1],
        ceil_mode: bool = false,
    ) -> (Tensor, Tensor) {
        let volumes = Volumes::of("input", input)?;
        let (lists, windows) = volumes.windows([kernel_size, stride, padding, dilation], ceil_mode)?;
        maxima(input, &volumes.with(windows), 3, &Vec::from_iter(lists.as_flattened().iter().map(|&own| own as usize)))
    }

    /// The gradient of [`max_pool3d_with_indices`].
    "aten.max_pool3d_with_indices_backward.default" =>
    fn max_pool3d_with_indices_backward(
        grad_output: &Tensor,
        input: &Tensor,
        kernel_size: &[i64],
        stride: &[i64],
        padding: &[i64],
        dilation: &[i64],
        ceil_mode: bool,
        indices: &Tensor,
    ) -> Tensor {
        let volumes = Volumes::of("input", input)?;
        let (_, windows) = volumes.windows([kernel_size, stride, padding, dilation], ceil_mode)?;
        has_sizes("grad_output", grad_output, &volumes.with(windows))?;
        routed(grad_output, input, indices, 3)
    }

    /// The maxima of `output_size` windows that cover each plane as evenly as they can, and their indices in it.
    "aten.adaptive_max_pool2d.default" =>
    fn adaptive_max_pool2d(input: &Tensor, output_size: &Pair) -> (Tensor, Tensor) {
        filled_plane("input", input)?;
        floating("input", input)?;
        maxima(input, &[&input.sizes()[..input.rank() - 2], &pair("output_size", output_size, 0)?].concat(), 2, &[])
    }

    /// The gradient of [`adaptive_max_pool2d`].
    "aten.adaptive_max_pool2d_backward.default" =>
    fn adaptive_max_pool2d_backward(grad_output: &Tensor, input: &Tensor, indices: &Tensor) -> Tensor {
        filled_plane("input", input)?;
        routed(grad_output, input, indices, 2)
    }

    /// `adaptive_max_pool2d` of volumes.
    "aten.adaptive_max_pool3d.default" =>
    fn adaptive_max_pool3d(input: &Tensor, output_size: &[i64]) -> (Tensor, Tensor) {
        floating("input", input)?;
        let windows = triple("output_size", output_size, 0)?.map(|size| size as usize);
        maxima(input, &Volumes::of("input", input)?.with(windows), 3, &[])
    }

    /// The gradient of [`adaptive_max_pool3d`].
    "aten.adaptive_max_pool3d_backward.default" =>
    fn adaptive_max_pool3d_backward(grad_output: &Tensor, input: &Tensor, indices: &Tensor) -> Tensor {
        Volumes::of("input", input)?;
        routed(grad_output, input, indices, 3)
    }

    /// Planes of zeros, with each element of `input` at its index. Of several for one place, the last stays.
    "aten.max_unpool2d.default" =>
    fn max_unpool2d(input: &Tensor, indices: &Tensor, output_size: &[i64]) -> Tensor {
        filled_plane("input", input)?;
        unpooled(input, indices, &pair("output_size", output_size, 0)?)
    }

    /// `max_unpool2d` of volumes. `stride` and `padding` are only checked.
    "aten.max_unpool3d.default" =>
    fn max_unpool3d(input: &Tensor, indices: &Tensor, output_size: &[i64], stride: &[i64], padding: &[i64]) -> Tensor {
        Volumes::of("input", input)?;
        for (name, values) in [("output_size", output_size), ("stride", stride), ("padding", padding)] {
            if values.len() != 3 {
                return Err(Error::invalid(name, format!("has {} values, but must have 3", values.len())));
            }
        }
        counts("stride", stride, 1)?;
        unpooled(input, indices, &counts("output_size", output_size, 0)?)
    }
}
