//! Dense and grouped convolution as implicit GEMM: each group is one batch of the tiled product.
//!
//! The image is first copied with its channels innermost, unless it is so already. The copy is the size of the image,
//! and lets every load of a window be 16 bytes wide. A 1x1 window needs none, and is a plain product.

use super::{
    fill_with_bias,
    geometry::{Axis, Geometry},
    spread,
};
use crate::{
    engines::product::{BATCH, COLUMN, Digit, Epilogue, Matrix, Packing, ROW, multiply, padded, stored_or_packed},
    shape::Dims,
};
use smallvec::SmallVec;
use std::ops::Range;
use tilewright_runtime::{Result, Tensor};

/// The first spatial axis of a tensor whose channels are split into groups.
const SPACE: usize = 3;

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
fn channels_innermost(tensor: Tensor, packing: &mut Packing) -> Result<Tensor> {
    let (channels, dtype) = (tensor.size(2), tensor.dtype());
    let width = channels.min(16 / dtype.size());
    let others = (0..tensor.rank()).filter(|&axis| axis != 2 && tensor.size(axis) > 1).map(|axis| tensor.stride(axis));
    let is_aligned =
        padded(channels, dtype) == channels && others.chain([tensor.offset()]).all(|step| step % width == 0);
    if is_aligned && (channels == 1 || tensor.stride(2) == 1) {
        return Ok(tensor);
    }
    let packed = packing.add(&Matrix::new(tensor.clone(), [&[0, 1], &with_space(&[], &tensor), &[2]]))?;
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
    fn slides(&self) -> SmallVec<[Slide; 3]> {
        let slide = |axis: &Axis| Slide {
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
    fn windows(&self, image: &Tensor, packing: &mut Packing) -> Result<(Matrix, usize)> {
        let image = grouped(image, 1, self.groups)?;
        let image = if self.has_one_tap() { image } else { channels_innermost(image, packing)? };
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

pub(super) fn fprop(
    geometry: &Geometry,
    image: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    features: &Tensor,
) -> Result<()> {
    let (weight, result) = (grouped(weight, 0, geometry.groups)?, planes(features, geometry.groups)?);
    let packed = || {
        let mut packing = Packing::default();
        let (windows, _) = geometry.windows(image, &mut packing)?;
        let weight =
            if geometry.has_one_tap() { weight.clone() } else { channels_innermost(weight.clone(), &mut packing)? };
        packing.launch().map(|()| [filters(weight), windows])
    };
    let [filters, windows] = if image.stride(1) == 1 {
        packed()?
    } else {
        let (mut filters, mut windows) =
            (filters(weight.clone()), windows(grouped(image, 1, geometry.groups)?, &geometry.slides()));
        // The taps go innermost, as they lie in a row-major weight.
        filters.digits[COLUMN].rotate_right(1);
        windows.digits[ROW].rotate_right(1);
        stored_or_packed([filters, windows], packed)?
    };
    multiply_with_bias(filters, windows, result, features, bias)
}

pub(super) fn wgrad(geometry: &Geometry, image: &Tensor, features: &Tensor, gradient: &Tensor) -> Result<()> {
    let mut packing = Packing::default();
    let (windows, channels) = geometry.windows(image, &mut packing)?;
    packing.launch()?;
    let mut result = filters(grouped(gradient, 0, geometry.groups)?);
    // The columns of the padding fall outside the gradient.
    result.digits[COLUMN][geometry.axes.len()].extent = channels;
    multiply(planes(features, geometry.groups)?, windows.transposed(), result, Epilogue::none())
}

/// The taps of one axis that reach the same positions of the image, from a run of first taps.
///
/// With `position + pad = quotient * stride + first_tap * dilation`, such a phase is a convolution of stride 1 over the
/// features, by every `period`th tap, reversed.
#[derive(Clone)]
struct Phases {
    first_taps: Range<usize>,
    taps: usize,
}

impl Axis {
    /// Taps from one of a phase to the next.
    fn period(&self) -> usize {
        (1..self.stride.min(self.taps))
            .find(|taps| (taps * self.dilation).is_multiple_of(self.stride))
            .unwrap_or(self.stride.min(self.taps))
    }

    /// The phases with more taps, and those with one fewer. Zeros in place of that tap would make NaN of an infinity.
    fn phases(&self) -> SmallVec<[Phases; 2]> {
        let (period, longer) = (self.period(), self.taps % self.period());
        let kinds = [(0..longer, self.taps / period + 1), (longer..period, self.taps / period)];
        let kinds = kinds.into_iter().filter(|(first_taps, _)| !first_taps.is_empty());
        kinds.map(|(first_taps, taps)| Phases { first_taps, taps }).collect()
    }
}

/// Phases of equally many taps are rows of one product, so no work goes to the gaps.
pub(super) fn dgrad(
    geometry: &Geometry,
    features: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    image: &Tensor,
) -> Result<()> {
    // Some positions are reached by no tap.
    if geometry.axes.iter().any(|axis| axis.period() < axis.stride) {
        fill_with_bias(image, bias)?;
    }
    let (weight, features) = (grouped(weight, 0, geometry.groups)?, grouped(features, 1, geometry.groups)?);
    let is_pointwise = geometry.axes.iter().all(|axis| axis.period() == axis.taps);
    let mut packing = Packing::default();
    let weight = phased(geometry, weight, is_pointwise, &mut packing)?;
    let features = if is_pointwise { features } else { channels_innermost(features, &mut packing)? };
    packing.launch()?;

    let kinds: SmallVec<[_; 3]> = geometry.axes.iter().map(Axis::phases).collect();
    for mut number in 0..kinds.iter().map(|kinds| kinds.len()).product() {
        let mut weight = weight.clone();
        let mut result = Matrix::new(grouped(image, 1, geometry.groups)?, [&[1], &[2], &[0]]);
        let mut slides = SmallVec::<[Slide; 3]>::new();
        for (at, (along, kinds)) in geometry.axes.iter().zip(&kinds).enumerate() {
            let (Phases { first_taps, taps }, axis) = (kinds[number % kinds.len()].clone(), SPACE + at);
            number /= kinds.len();
            let [stride, dilation, pad] = [along.stride, along.dilation, along.pad].map(|n| n as isize);
            let shift = |first_tap: usize| pad - first_tap as isize * dilation;
            let first = (shift(first_taps.end - 1) + stride - 1).div_euclid(stride);
            let last = (shift(first_taps.start) + along.image as isize - 1).div_euclid(stride);
            let (positions, apart) = ((last + 1 - first) as usize, along.period() * along.dilation / along.stride);
            let origin = first - ((taps - 1) * apart) as isize;
            slides.push(Slide { positions, stride: 1, taps, dilation: apart, origin });
            result.digits[ROW].push(Digit { axis, extent: first_taps.len(), step: dilation });
            result.digits[COLUMN].push(Digit { axis, extent: positions, step: stride });
            result.origin[axis] = first * stride - shift(first_taps.start);

            let (of_phases, of_taps) = (2 + at, 2 + geometry.axes.len() + at);
            let missing = weight.size(of_taps) - taps;
            weight = weight.narrow(of_phases, first_taps.start, first_taps.len())?.narrow(of_taps, missing, taps)?;
        }
        let (rows, columns): (Dims, Dims) = (1..weight.rank()).partition(|&axis| axis < 2 + geometry.axes.len());
        let weight = Matrix::new(weight, [&[0], &rows, &columns]);
        multiply_with_bias(weight, windows(features.clone(), &slides), result, image, bias)?;
    }
    Ok(())
}

/// A grouped weight with these axes: group, channel, each axis's phases, each axis's taps in reverse, and filter.
fn phased(geometry: &Geometry, weight: Tensor, is_pointwise: bool, packing: &mut Packing) -> Result<Tensor> {
    if is_pointwise {
        let order: Dims = with_space(&[0, 2], &weight).into_iter().chain([1]).collect();
        return geometry.axes.iter().try_fold(weight.permute(&order)?, |weight, _| weight.unsqueeze(weight.rank() - 1));
    }
    let mut matrix = Matrix::new(weight, [&[0, 2], &[], &[1]]);
    for (axis, along) in (SPACE..).zip(&geometry.axes) {
        let (period, taps) = (along.period(), along.taps.div_ceil(along.period()));
        matrix.digits[BATCH].push(Digit { axis, extent: period, step: 1 });
        matrix.digits[ROW].push(Digit { axis, extent: taps, step: -(period as isize) });
        matrix.origin[axis] = ((taps - 1) * period) as isize;
    }
    let packed = packing.add(&matrix)?;
    let extents = matrix.digits[..COLUMN].iter().flatten().map(|digit| digit.extent);
    packed.view(&extents.chain([packed.size(2)]).collect::<Dims>())
}
