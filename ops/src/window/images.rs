//! Checks and layouts that the operators on images share.

use crate::{
    engines::window::{self, Axis, Direction, Fold, Slide},
    shape::{channels_last, count, empty_in_order},
};
use smallvec::SmallVec;
use tilewright_runtime::{DType, Error, Result, Tensor};

/// A number for the rows and one for the columns.
pub(super) fn pair(argument: &str, values: &[i64], least: usize) -> Result<[usize; 2]> {
    match *values {
        [rows, columns] => Ok([count(argument, rows, least)?, count(argument, columns, least)?]),
        _ => Err(Error::invalid(argument, format!("has {} values, but must have 2", values.len()))),
    }
}

/// Of the operators on images, only pooling takes one number for both axes.
pub(super) fn for_both_axes(values: &[i64]) -> SmallVec<[i64; 2]> {
    if let &[both] = values { [both; 2].into() } else { values.into() }
}

/// [`plane`] of images that have channels. Only a batch may be empty.
pub(super) fn filled_plane(argument: &str, images: &Tensor) -> Result<[usize; 2]> {
    let plane = plane(argument, images)?;
    if images.size(images.rank() - 3) == 0 {
        return Err(Error::invalid(argument, format!("has sizes {:?}, but must have channels", images.sizes())));
    }
    Ok(plane)
}

/// The height and width of (channel, row, column), or of a batch of those. Neither may be 0.
pub(super) fn plane(argument: &str, images: &Tensor) -> Result<[usize; 2]> {
    match *images.sizes() {
        [_, height @ (1..), width @ (1..)] | [_, _, height @ (1..), width @ (1..)] => Ok([height, width]),
        ref sizes => {
            Err(Error::invalid(argument, format!("has sizes {sizes:?}, but must be [N,] C, H, W with H and W not 0")))
        }
    }
}

/// [`plane`] of a batch.
pub(super) fn batch_plane(argument: &str, images: &Tensor) -> Result<[usize; 2]> {
    if images.rank() != 4 {
        return Err(Error::invalid(argument, format!("has sizes {:?}, but must have rank 4", images.sizes())));
    }
    plane(argument, images)
}

pub(super) fn require_float(argument: &str, tensor: &Tensor) -> Result<()> {
    if tensor.dtype().is_float() {
        return Ok(());
    }
    Err(Error::unsupported(argument, format!("has dtype {}, but must be a real float", tensor.dtype())))
}

/// Checks that `tensor` has this dtype, and the sizes of `images` but for those of a plane.
pub(super) fn require_planes(
    argument: &str,
    tensor: &Tensor,
    images: &Tensor,
    plane: [usize; 2],
    dtype: DType,
) -> Result<()> {
    let leading = &images.sizes()[..images.rank() - 2];
    if tensor.dtype() == dtype && tensor.sizes().split_last_chunk() == Some((leading, &plane)) {
        return Ok(());
    }
    let (found, wanted) = (tensor.sizes(), [leading, &plane].concat());
    Err(Error::invalid(argument, format!("is {} {found:?}, but must be {dtype} {wanted:?}", tensor.dtype())))
}

/// One image as a batch of one.
pub(super) fn batched(images: &Tensor) -> Result<Tensor> {
    if images.rank() == 3 { images.unsqueeze(0) } else { Ok(images.clone()) }
}

/// New images like these, channels-last if they are, with planes of another size.
pub(super) fn empty_planes(images: &Tensor, [height, width]: [usize; 2], dtype: DType) -> Result<Tensor> {
    let device = images.device();
    match (images.sizes(), images.strides()) {
        (&[batch, channels, rows, columns], &[_, channel_stride, row_stride, column_stride]) => {
            let sizes = [batch, channels, height, width];
            let is_outside = |size: usize, stride: usize| size == 1 || stride > channel_stride;
            let is_spread = is_outside(rows, row_stride) && is_outside(columns, column_stride);
            if channel_stride != 0 && column_stride > channel_stride && is_spread {
                return empty_in_order(device, &sizes, &channels_last(4), dtype);
            }
            Tensor::empty(device, &sizes, dtype)
        }
        (sizes, _) => Tensor::empty(device, &[sizes[0], height, width], dtype),
    }
}

/// Weighted sums of `input`'s windows, in new images that are laid out as `like` is.
pub(super) fn sum_windows(
    axes: [Axis; 2],
    direction: Direction,
    input: &Tensor,
    like: &Tensor,
    plane: [usize; 2],
) -> Result<Tensor> {
    let out = empty_planes(like, plane, input.dtype())?;
    window::run(Fold::Sum, axes, direction, &[&batched(input)?], &[&batched(&out)?])?;
    Ok(out)
}

/// The windows along rows and along columns.
pub(super) fn slides(kernel_size: &[i64], stride: &[i64], padding: &[i64], dilation: &[i64]) -> Result<[Slide; 2]> {
    let (size, stride) = (pair("kernel_size", kernel_size, 1)?, pair("stride", stride, 1)?);
    let (padding, dilation) = (pair("padding", padding, 0)?, pair("dilation", dilation, 1)?);
    let slide = |axis: usize| Slide {
        padding: padding[axis],
        dilation: dilation[axis],
        ..Slide::plain(size[axis], stride[axis])
    };
    Ok([slide(0), slide(1)])
}

/// How many windows fit a plane. With `ceil_mode` the last may hang over the end, if it starts before the padding.
pub(super) fn window_counts(slides: [Slide; 2], plane: [usize; 2], ceil_mode: bool) -> Result<[usize; 2]> {
    let count = |slide: Slide, len: usize| {
        let (padded, extent) = (len + 2 * slide.padding, (slide.size - 1) * slide.dilation + 1);
        if padded > crate::shape::MAX_EXTENT {
            return Err(Error::invalid("padding", format!("makes an axis of {padded}, which is past {}", i32::MAX)));
        }
        let overhang = if ceil_mode { slide.stride - 1 } else { 0 };
        let Some(room) = (padded + overhang).checked_sub(extent) else {
            return Err(Error::invalid(
                "kernel_size",
                format!("spans {extent}, but the padded axis has only {padded}"),
            ));
        };
        let last = room / slide.stride;
        Ok(last + usize::from(!ceil_mode || last * slide.stride < len + slide.padding))
    };
    Ok([count(slides[0], plane[0])?, count(slides[1], plane[1])?])
}
