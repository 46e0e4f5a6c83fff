//! RoIAlign: each region of an image is cut into bins, and a bin is the mean of bilinear samples.
//!
//! A sample's weights are a product of one for the row and one for the column, so each axis is worked out alone.

use crate::shape::count;
use tilewright_runtime::{Error, Result, prelude::*};

/// Channels that share one thread's weights.
const LANES: usize = 4;
/// The most samples along an axis of a bin, which bounds the time that an absurd region takes.
const MOST_SAMPLES: usize = 1 << 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Sampling {
    /// Along each axis of a bin, or 0 for about one to a pixel.
    samples: usize,
    is_aligned: bool,
}

/// A region along one axis.
#[device]
#[derive(Clone, Copy)]
struct Extent {
    start: Dyn,
    bin: Dyn,
    samples: usize,
    pixels: usize,
}

#[device]
impl Sampling {
    /// `corner` is the column of `rois` that has the start.
    fn extent(
        &self,
        rois: &View<Any, 2>,
        [region, corner]: [usize; 2],
        scale: Dyn,
        bins: usize,
        pixels: usize,
    ) -> Extent {
        let shift = if self.is_aligned { Dyn::of(0.5_f32) } else { Dyn::zero() };
        let start = rois[[region, corner]] as Dyn * scale - shift;
        let length = rois[[region, corner + 2]] as Dyn * scale - shift - start;
        let length = if self.is_aligned { length } else { length.max(1.0) };
        // A GPU's quotient may be just above a whole number that it should equal.
        let estimate = (length / bins as Dyn).ceil();
        let enough = select((estimate - 1.0) * bins as Dyn >= length, estimate - 1.0, estimate);
        let samples = select(self.samples == 0, (enough.max(0.0) as usize).min(MOST_SAMPLES), self.samples);
        Extent { start, bin: length / bins as Dyn, samples, pixels }
    }
}

#[device]
impl Extent {
    /// The pixels on each side of a sample, and their shares of the bin. A sample well outside the image has none.
    fn taps(&self, bin: usize, sample: usize) -> ([usize; 2], [Dyn; 2]) {
        let at = self.start + bin as Dyn * self.bin + (sample as Dyn + 0.5) * self.bin / self.samples as Dyn;
        let share = select((at >= -1.0) & (at <= self.pixels as Dyn), (self.samples as Dyn).recip(), Dyn::zero());
        let inside = at.max(0.0).min((self.pixels - 1) as Dyn);
        let (low, fraction) = (inside as usize, inside - inside.floor());
        ([low, (low + 1).min(self.pixels - 1)], [(1.0 - fraction) * share, fraction * share])
    }

    /// Whether a pixel is near enough to the stretch from one bin up to another to have a share in it.
    fn is_near(&self, first: usize, end: usize, pixel: usize) -> bool {
        let (from, to) = (self.start + first as Dyn * self.bin, self.start + end as Dyn * self.bin);
        (from.min(to) - 2.0 < pixel as Dyn) & (from.max(to) + 2.0 > pixel as Dyn)
    }

    fn share(&self, bin: usize, pixel: usize) -> Dyn {
        let mut sum = Dyn::zero();
        for sample in 0..select(self.is_near(bin, bin + 1, pixel), self.samples, 0) {
            let ([low, high], [below, above]) = self.taps(bin, sample);
            sum += select(low == pixel, below, Dyn::zero()) + select(high == pixel, above, Dyn::zero());
        }
        sum
    }
}

/// This thread's place in a tensor whose channels are its last axis.
#[device]
fn place(out: &View<Any, 4>) -> [usize; 4] {
    let at = unravel(global_id(), [out.size(0), (out.size(3) + (LANES - 1)) / LANES, out.size(1), out.size(2)]);
    [at[0], at[2], at[3], at[1] * LANES]
}

/// A region that names no image of the batch gives NaN.
#[kernel]
fn pool<S: Float>(
    images: &View<Any, 4>,
    rois: &View<Any, 2>,
    out: &mut View<Any, 4>,
    scale: S,
    #[comptime] plan: Sampling,
) {
    let [region, y, x, channel] = place(out);
    if region >= out.size(0) {
        return;
    }
    with_dtype(scale.dtype(), || {
        let rows = plan.extent(rois, [region, 2], scale as Dyn, out.size(1), images.size(1));
        let columns = plan.extent(rois, [region, 1], scale as Dyn, out.size(2), images.size(2));
        let image = rois[[region, 0]] as Dyn as isize as usize;
        let mut sum = Vector::splat(select(image < images.size(0), Dyn::zero(), f32::NAN as Dyn), LANES);
        for row_sample in 0..rows.samples {
            let ([top, bottom], [upper, lower]) = rows.taps(y, row_sample);
            for column_sample in 0..columns.samples {
                let ([left, right], [before, after]) = columns.taps(x, column_sample);
                let pixel = |row: usize, column: usize| images.load([image, row, column, channel], LANES).cast::<Dyn>();
                let line = |row: usize| pixel(row, left) * before + pixel(row, right) * after;
                sum += line(top) * upper + line(bottom) * lower;
            }
        }
        out.store([region, y, x, channel], sum);
    });
}

/// Each pixel looks through the regions, so its sum has a fixed order.
#[kernel]
fn unpool<S: Float>(
    grad: &View<Any, 4>,
    rois: &View<Any, 2>,
    out: &mut View<Any, 4>,
    scale: S,
    #[comptime] plan: Sampling,
) {
    let [image, y, x, channel] = place(out);
    if image >= out.size(0) {
        return;
    }
    with_dtype(scale.dtype(), || {
        let mut sum = Vector::splat(Dyn::zero(), LANES);
        for region in 0..rois.size(0) {
            let rows = plan.extent(rois, [region, 2], scale as Dyn, grad.size(1), out.size(1));
            let columns = plan.extent(rois, [region, 1], scale as Dyn, grad.size(2), out.size(2));
            let is_near = rows.is_near(0, grad.size(1), y) & columns.is_near(0, grad.size(2), x);
            if is_near & (rois[[region, 0]] as Dyn as isize as usize == image) {
                for row in 0..grad.size(1) {
                    let share = rows.share(row, y);
                    for column in 0..select(share == 0.0, 0, grad.size(2)) {
                        let weight = share * columns.share(column, x);
                        if weight != 0.0 {
                            sum += grad.load([region, row, column, channel], LANES).cast::<Dyn>() * weight;
                        }
                    }
                }
            }
        }
        out.store([image, y, x, channel], sum);
    });
}

fn plan(name: &str, maps: &Tensor, rois: &Tensor, sampling_ratio: i64, is_aligned: bool) -> Result<Sampling> {
    if maps.rank() != 4 || !maps.dtype().is_float() || maps.sizes()[2..].contains(&0) {
        let cause = format!("is {} {:?}, but must be floats [N, C, H, W] with pixels", maps.dtype(), maps.sizes());
        return Err(Error::invalid(name, cause));
    }
    if !matches!(rois.sizes(), [_, 5]) || !rois.dtype().is_float() {
        return Err(Error::invalid(
            "rois",
            format!("is {} {:?}, but must be floats [K, 5]", rois.dtype(), rois.sizes()),
        ));
    }
    if sampling_ratio > MOST_SAMPLES as i64 {
        return Err(Error::invalid("sampling_ratio", format!("is {sampling_ratio}, but the limit is {MOST_SAMPLES}"))
            .past_a_limit());
    }
    Ok(Sampling { samples: sampling_ratio.max(0) as usize, is_aligned })
}

fn channels_last(maps: &Tensor) -> Result<Tensor> {
    maps.permute(&[0, 2, 3, 1])
}

fn threads(out: &Tensor) -> Grid {
    Grid::covering(out.len() / out.size(1).max(1) * out.size(1).div_ceil(LANES))
}

ops! {
    /// Pools each region of (N, C, H, W) to one size. A row of `rois` is an image's index, x1, y1, x2 and y2.
    "torchvision.roi_align.default" =>
    fn roi_align(
        input: &Tensor,
        rois: &Tensor,
        spatial_scale: f64,
        pooled_height: i64,
        pooled_width: i64,
        sampling_ratio: i64,
        aligned: bool,
    ) -> Tensor {
        let plan = plan("input", input, rois, sampling_ratio, aligned)?;
        let (height, width) = (count("pooled_height", pooled_height, 1)?, count("pooled_width", pooled_width, 1)?);
        let out = Tensor::empty(input.device(), &[rois.size(0), input.size(1), height, width], input.dtype())?;
        let (images, bins) = (channels_last(input)?, channels_last(&out)?);
        pool::launch(threads(&out), input.dtype().wide(), &images, rois, &bins, spatial_scale.into(), plan)?;
        Ok(out)
    }

    /// The gradient of [`roi_align`] for its input.
    "torchvision._roi_align_backward.default" =>
    fn roi_align_backward(
        grad: &Tensor,
        rois: &Tensor,
        spatial_scale: f64,
        pooled_height: i64,
        pooled_width: i64,
        batch_size: i64,
        channels: i64,
        height: i64,
        width: i64,
        sampling_ratio: i64,
        aligned: bool,
    ) -> Tensor {
        let plan = plan("grad", grad, rois, sampling_ratio, aligned)?;
        let wanted = [rois.size(0) as i64, channels, pooled_height, pooled_width];
        if !grad.sizes().iter().map(|&size| size as i64).eq(wanted) {
            return Err(Error::invalid("grad", format!("has sizes {:?}, but must have {wanted:?}", grad.sizes())));
        }
        let sizes = [count("batch_size", batch_size, 0)?, grad.size(1), count("height", height, 1)?, count("width", width, 1)?];
        let out = Tensor::empty(grad.device(), &sizes, grad.dtype())?;
        let (bins, images) = (channels_last(grad)?, channels_last(&out)?);
        unpool::launch(threads(&out), grad.dtype().wide(), &bins, rois, &images, spatial_scale.into(), plan)?;
        Ok(out)
    }
}
