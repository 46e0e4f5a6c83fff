//! From a coordinate of the grid to taps along one axis of the image.

use crate::engines::window::Filter;
use tilewright_runtime::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Padding {
    Zeros,
    Border,
    Reflection,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Sampling {
    pub filter: Filter,
    pub padding: Padding,
    pub align_corners: bool,
}

/// A position out of range reads as zero.
#[device]
#[derive(Clone, Copy)]
pub(crate) struct Taps {
    pub positions: Vector<usize>,
    pub weights: Vector<Dyn>,
    /// The derivatives of the weights by the grid's coordinate.
    pub slopes: Vector<Dyn>,
}

/// Where a coordinate that is not finite goes: outside any image.
const NOWHERE: f32 = -100.0;

#[device]
impl Sampling {
    /// The taps along rows and along columns for a point of the grid.
    pub fn taps_at(&self, grid: &View<Any, 4>, [batch, y, x]: [usize; 3], images: &View<Any, 4>) -> [Taps; 2] {
        let point = grid.load([batch, y, x, 0], 2).cast::<Dyn>();
        [self.taps(point[1], images.size(2)), self.taps(point[0], images.size(3))]
    }

    pub fn taps(&self, coordinate: Dyn, len: usize) -> Taps {
        let (pixels, span) = (len as Dyn, self.span(len));
        let pixel = if self.align_corners {
            (coordinate + 1.0) * 0.5 * span
        } else {
            ((coordinate + 1.0) * pixels - 1.0) * 0.5
        };
        // Cubic interpolation pads each tap, and the others the point itself.
        let is_cubic = matches!(self.filter, Filter::Cubic);
        let (pixel, slope) = if is_cubic { (pixel, Dyn::one()) } else { self.padded(pixel, len) };
        let pixel = select(pixel.is_finite(), pixel, Dyn::of(NOWHERE));
        let whole = if matches!(self.filter, Filter::Nearest) { pixel.round_ties_even() } else { pixel.floor() };
        let positions = Vector::from_fn(self.filter.reach(), |tap| {
            let position = whole + (tap as Dyn - self.filter.lead() as Dyn);
            (if is_cubic { self.padded(position, len).0 } else { position }) as isize as usize
        });
        let slopes = self.filter.slopes(pixel - whole) * (slope * span * 0.5);
        Taps { positions, weights: self.filter.weights(pixel - whole), slopes }
    }

    /// Pixels from the coordinate -1 to the coordinate 1.
    fn span(&self, len: usize) -> Dyn {
        (len - self.align_corners as usize) as Dyn
    }

    /// Where the padding takes a pixel coordinate, and the derivative of that.
    fn padded(&self, pixel: Dyn, len: usize) -> (Dyn, Dyn) {
        let clipped = |pixel: Dyn, slope: Dyn| {
            let last = (len - 1) as Dyn;
            (pixel.max(0.0).min(last), select((pixel > 0.0) & (pixel < last), slope, Dyn::zero()))
        };
        match self.padding {
            Padding::Zeros => (pixel, Dyn::one()),
            Padding::Border => clipped(pixel, Dyn::one()),
            Padding::Reflection => {
                let edge = if self.align_corners { Dyn::zero() } else { Dyn::of(-0.5_f32) };
                let (distance, span) = ((pixel - edge).abs(), self.span(len).fast_max(1.0));
                let within = distance - (distance / (span * 2.0)).floor() * (span * 2.0);
                let is_returning = within >= span;
                let slope = select(is_returning == (pixel < edge), Dyn::one(), -Dyn::one());
                clipped(select(is_returning, span * 2.0 - within, within) + edge, slope)
            }
        }
    }
}
