//! Dense and grouped convolution as implicit GEMM: each group is one batch of the tiled product.
//!
//! The image is first copied with its channels innermost, unless it is so already. The copy is the size of the image,
//! and lets every load of a window be 16 bytes wide. A 1x1 window needs none, and is a plain product.

use super::{fill_with_bias, geometry::Geometry, spread};
use crate::{
    copy::copy_into,
    engines::product::{BATCH, COLUMN, Digit, Epilogue, Matrix, ROW, multiply, pack, padded},
    graph::record,
    shape::Dims,
};
use tilewright_runtime::{Result, Tensor};

/// The first spatial axis of a tensor whose channels are split into groups.
const SPACE: usize = 3;
/// In a graph, a convolution of up to this many multiply-adds copies nothing first, and so takes one launch.
const MOST_UNPACKED: u64 = 1 << 32;

/// One spatial axis of a window that slides over a tensor.
#[derive(Clone, Copy)]
struct Slide {
    positions: usize,
    stride: usize,
    taps: usize,
    dilation: usize,
    origin: isize,
}

/// Splits an axis into groups and the channels of each.
fn grouped(tensor: &Tensor, axis: usize, groups: usize) -> Result<Tensor> {
    let (mut sizes, mut strides) = (Dims::from_slice(tensor.sizes()), Dims::from_slice(tensor.strides()));
    sizes[axis] /= groups;
    strides.insert(axis, if groups > 1 { strides[axis] * sizes[axis] } else { 0 });
    sizes.insert(axis, groups);
    tensor.as_strided(&sizes, &strides, tensor.offset())
}

/// These axes, and then the spatial ones of a grouped tensor.
fn with_space(axes: &[usize], tensor: &Tensor) -> Dims {
    axes.iter().copied().chain(SPACE..tensor.rank()).collect()
}

/// A grouped tensor with its third axis innermost, and [`padded`] with zeros.
fn channels_innermost(tensor: Tensor) -> Result<Tensor> {
    let (channels, dtype) = (tensor.size(2), tensor.dtype());
    let width = channels.min(16 / dtype.size());
    let others = (0..tensor.rank()).filter(|&axis| axis != 2 && tensor.size(axis) > 1).map(|axis| tensor.stride(axis));
    let is_aligned =
        padded(channels, dtype) == channels && others.chain([tensor.offset()]).all(|step| step % width == 0);
    if is_aligned && (channels == 1 || tensor.stride(2) == 1) {
        return Ok(tensor);
    }
    let packed = pack(&Matrix::new(tensor.clone(), [&[0, 1], &with_space(&[], &tensor), &[2]]))?;
    let sizes: Dims =
        with_space(&[0, 1], &tensor).iter().map(|&axis| tensor.size(axis)).chain([packed.size(2)]).collect();
    let order: Dims = [0, 1, sizes.len() - 1].into_iter().chain(2..sizes.len() - 1).collect();
    packed.view(&sizes)?.permute(&order)
}

/// For each group: a row for each channel, and a column for each image and position.
fn planes(tensor: &Tensor, groups: usize) -> Result<Matrix> {
    let tensor = grouped(tensor, 1, groups)?;
    Ok(Matrix::new(tensor.clone(), [&[1], &[2], &with_space(&[0], &tensor)]))
}

/// For each group: a row for each tap and channel, and a column for each image and position of the window.
fn windows(tensor: Tensor, slides: &[Slide]) -> Matrix {
    let mut matrix = Matrix::new(tensor, [&[1], &[2], &[0]]);
    for (at, slide) in slides.iter().enumerate() {
        let axis = SPACE + at;
        matrix.digits[ROW].insert(at, Digit { axis, extent: slide.taps, step: slide.dilation as isize });
        matrix.digits[COLUMN].push(Digit { axis, extent: slide.positions, step: slide.stride as isize });
        matrix.origin[axis] = slide.origin;
    }
    matrix
}

/// For each group: a row for each filter, and a column for each tap and channel.
fn filters(weight: Tensor) -> Matrix {
    let columns: Dims = (SPACE..weight.rank()).chain([2]).collect();
    Matrix::new(weight, [&[0], &[1], &columns])
}

impl Geometry {
    fn slides(&self) -> smallvec::SmallVec<[Slide; 3]> {
        let slide = |axis: &super::geometry::Axis| Slide {
            positions: axis.features,
            stride: axis.stride,
            taps: axis.taps,
            dilation: axis.dilation,
            origin: -(axis.pad as isize),
        };
        self.axes.iter().map(slide).collect()
    }

    fn has_one_tap(&self) -> bool {
        self.axes.iter().all(|axis| axis.taps == 1)
    }

    /// The windows of the image, with the channels that the weight must be padded to.
    fn windows(&self, image: &Tensor) -> Result<(Matrix, usize)> {
        let image = grouped(image, 1, self.groups)?;
        let image = if self.has_one_tap() { image } else { channels_innermost(image)? };
        let channels = image.size(2);
        Ok((windows(image, &self.slides()), channels))
    }
}

/// Multiplies into `result`, a matrix over `out`, and adds the bias.
fn multiply_with_bias(
    left: Matrix,
    right: Matrix,
    mut result: Matrix,
    out: &Tensor,
    bias: Option<&Tensor>,
) -> Result<()> {
    let Some(bias) = bias else { return multiply(left, right, result, Epilogue::none()) };
    result.tensors.push(grouped(&spread(bias, out.sizes())?, 1, result.extent(BATCH))?);
    let body = formula!(out.dtype().wide(), |sum, bias| sum + bias);
    multiply(left, right, result, Epilogue { body, outputs: 1, numbers: &[] })
}

pub(super) fn gather(
    geometry: &Geometry,
    image: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    features: &Tensor,
) -> Result<()> {
    let (weight, result) = (grouped(weight, 0, geometry.groups)?, planes(features, geometry.groups)?);
    let multiply_adds = features.len().saturating_mul(weight.len() / weight.size(0) / weight.size(1)) as u64;
    if record::is_on() && multiply_adds <= MOST_UNPACKED && image.stride(1) != 1 {
        let (mut filters, mut windows) =
            (filters(weight), windows(grouped(image, 1, geometry.groups)?, &geometry.slides()));
        // The taps go innermost, as they lie in a row-major weight.
        filters.digits[COLUMN].rotate_right(1);
        windows.digits[ROW].rotate_right(1);
        return multiply_with_bias(filters, windows, result, features, bias);
    }
    let (windows, _) = geometry.windows(image)?;
    let weight = if geometry.has_one_tap() { weight } else { channels_innermost(weight)? };
    multiply_with_bias(filters(weight), windows, result, features, bias)
}

pub(super) fn correlate(geometry: &Geometry, image: &Tensor, features: &Tensor, gradient: &Tensor) -> Result<()> {
    let (windows, channels) = geometry.windows(image)?;
    let mut result = filters(grouped(gradient, 0, geometry.groups)?);
    // The columns of the padding fall outside the gradient.
    result.digits[COLUMN][geometry.axes.len()].extent = channels;
    multiply(planes(features, geometry.groups)?, windows.transposed(), result, Epilogue::none())
}

/// With `position + pad = quotient * stride + phase`, each phase of the image is a convolution of stride 1 over the
/// features, with every `stride`th tap, reversed. All phases are rows of one product, so no work goes to the gaps.
pub(super) fn scatter(
    geometry: &Geometry,
    features: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    image: &Tensor,
) -> Result<()> {
    if geometry.axes.iter().any(|axis| axis.stride > 1 && axis.dilation > 1 && axis.taps > 1) {
        let (geometry, weight) = undilated(geometry, weight)?;
        return scatter(&geometry, features, &weight, bias, image);
    }
    // A window shorter than its stride leaves phases with no tap.
    if geometry.axes.iter().any(|axis| axis.taps < axis.stride) {
        fill_with_bias(image, bias)?;
    }
    // The weight's batch is the group, the channel and the phases, its rows are the taps and its columns the filters.
    let mut weight = Matrix::new(grouped(weight, 0, geometry.groups)?, [&[0, 2], &[], &[1]]);
    let mut result = Matrix::new(grouped(image, 1, geometry.groups)?, [&[1], &[2], &[0]]);
    let mut slides = smallvec::SmallVec::<[Slide; 3]>::new();
    for (axis, along) in (SPACE..).zip(&geometry.axes) {
        let (stride, taps) = (along.stride, along.taps.div_ceil(along.stride));
        let (first, last) = (along.pad / stride, (along.image - 1 + along.pad) / stride);
        let (positions, dilation) = (last - first + 1, along.dilation);
        slides.push(Slide {
            positions,
            stride: 1,
            taps,
            dilation,
            origin: first as isize - ((taps - 1) * dilation) as isize,
        });

        let phase = Digit { axis, extent: stride.min(along.taps), step: 1 };
        weight.digits[BATCH].push(phase);
        weight.digits[ROW].push(Digit { axis, extent: taps, step: -(stride as isize) });
        weight.origin[axis] = ((taps - 1) * stride) as isize;
        result.digits[ROW].push(phase);
        result.digits[COLUMN].push(Digit { axis, extent: positions, step: stride as isize });
        result.origin[axis] = (first * stride) as isize - along.pad as isize;
    }
    let features = grouped(features, 1, geometry.groups)?;
    let (weight, features) = if weight.extent(ROW) == 1 {
        weight.digits[ROW] = weight.digits[BATCH].drain(1..).collect();
        (weight, features)
    } else {
        let packed = pack(&weight)?;
        let sizes = [geometry.groups, result.extent(ROW), packed.size(1) * packed.size(2)];
        (Matrix::new(packed.view(&sizes)?, [&[0], &[1], &[2]]), channels_innermost(features)?)
    };
    multiply_with_bias(weight, windows(features, &slides), result, image, bias)
}

/// The same convolution with a dilation of 1, and zeros between the taps.
fn undilated(geometry: &Geometry, weight: &Tensor) -> Result<(Geometry, Tensor)> {
    let mut geometry = geometry.clone();
    let sizes: Dims =
        weight.sizes()[..2].iter().copied().chain(geometry.axes.iter().map(|axis| axis.reach())).collect();
    let spaced = Tensor::zeros(weight.device(), &sizes, weight.dtype())?;
    let mut taps = spaced.clone();
    for (at, axis) in (2..).zip(&mut geometry.axes) {
        taps = taps.slice(at, 0..axis.reach(), axis.dilation)?;
        (axis.taps, axis.dilation) = (axis.reach(), 1);
    }
    copy_into(&taps, weight)?;
    Ok((geometry, spaced))
}
