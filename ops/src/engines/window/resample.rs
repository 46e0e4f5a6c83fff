//! Windows that interpolate, at any distance from each other.

use super::axis::{Line, Tap};
use tilewright_runtime::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Filter {
    Nearest,
    Linear,
    Cubic,
}

/// The free parameter of cubic convolution, as PyTorch sets it.
const A: f64 = -0.75;

impl Filter {
    /// Taps in a window.
    pub fn reach(self) -> usize {
        match self {
            Self::Nearest => 1,
            Self::Linear => 2,
            Self::Cubic => 4,
        }
    }

    /// How many of them come before the whole part of the coordinate.
    pub fn lead(self) -> usize {
        usize::from(self == Self::Cubic)
    }
}

#[device]
impl Filter {
    /// The weight of each tap, from the fractional part of the coordinate.
    pub(crate) fn weights(self, t: Dyn) -> Vector<Dyn> {
        let a = Dyn::of(A);
        let near = |x: Dyn| ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0;
        let far = |x: Dyn| (((x - 5.0) * x + 8.0) * x - 4.0) * a;
        match self {
            Self::Nearest => Vector::from([Dyn::one()]),
            Self::Linear => Vector::from([Dyn::one() - t, t]),
            Self::Cubic => Vector::from([far(t + 1.0), near(t), near(Dyn::one() - t), far(Dyn::of(2) - t)]),
        }
    }

    /// The derivatives of [`weights`](Self::weights).
    pub(crate) fn slopes(self, t: Dyn) -> Vector<Dyn> {
        let a = Dyn::of(A);
        let near = |x: Dyn| ((a + 2.0) * x * 3.0 - (a + 3.0) * 2.0) * x;
        let far = |x: Dyn| ((x * 3.0 - 10.0) * x + 8.0) * a;
        match self {
            Self::Nearest => Vector::from([Dyn::zero()]),
            Self::Linear => Vector::from([-Dyn::one(), Dyn::one()]),
            Self::Cubic => Vector::from([far(t + 1.0), near(t), -near(Dyn::one() - t), -far(Dyn::of(2) - t)]),
        }
    }
}

/// Window `i` lies at `scale * i` or, if `centred`, at `scale * (i + 0.5) - 0.5`. Taps past an end read the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Resample {
    pub filter: Filter,
    pub centred: bool,
}

impl Resample {
    /// A bound on the windows that hold one position.
    pub(super) fn most_windows(self, scale: f64, signal: usize, windows: usize) -> usize {
        let rounding = windows as f64 / f64::from(1 << 21);
        let shift = if self.centred { 0.5 } else { 0.0 };
        if scale * (windows as f64 - 1.0 + shift + rounding) - shift >= signal as f64 {
            // The scale does not fit the sizes, so windows pile up on the last position.
            return windows;
        }
        let is_exact = scale.log2().fract() == 0.0 && rounding < 1.0;
        let most = self.filter.reach() as f64 / scale + if is_exact { 0.0 } else { rounding };
        (most.ceil() as usize).min(windows)
    }
}

#[device]
impl Resample {
    fn shift<F: Float>(&self) -> F {
        if self.centred { F::of(0.5_f32) } else { F::zero() }
    }

    /// The position of a window's first tap, before it is moved into the signal.
    fn start(&self, line: &Line, window: usize) -> isize {
        let whole = with_dtype(line.scale[0].dtype(), || {
            let coordinate = (window as Dyn + self.shift()) * line.scale[0] as Dyn - self.shift();
            coordinate.floor().fast_min(line.signal as Dyn) as isize
        });
        whole - self.filter.lead() as isize
    }

    fn taps(&self, line: &Line, window: usize) -> (Vector<usize>, Vector<Dyn>) {
        let (start, last) = (self.start(line, window), line.signal as isize - 1);
        // As in PyTorch, a linear window moves into the signal whole. That shows only beside an infinity.
        let start = if matches!(self.filter, Filter::Linear) { start.max(0) } else { start };
        let positions = Vector::from_fn(self.filter.reach(), |tap| (start + tap as isize).min(last).max(0) as usize);
        if matches!(self.filter, Filter::Nearest) {
            return (positions, Vector::from([Dyn::one()]));
        }
        // Taking the whole part away before rounding keeps the fraction's digits on a long axis.
        let (steps, whole) = (window as Dyn + self.shift(), (start + self.filter.lead() as isize) as Dyn);
        let fraction = steps.mul_add(line.scale[0] as Dyn, -(whole + self.shift())) + steps * line.scale[1] as Dyn;
        (positions, self.filter.weights(fraction.fast_max(0.0).fast_min(1.0)))
    }

    /// Keys are the numbers of taps.
    pub(super) fn tap(&self, line: &Line, window: usize, number: usize) -> Tap {
        let (positions, weights) = self.taps(line, window);
        Tap::new(positions[number], weights[number])
    }

    /// How many windows start before `bound`: an estimate, then set right by the very arithmetic that places them.
    fn windows_before(&self, line: &Line, bound: isize) -> usize {
        let (coordinate, shift) = ((bound + self.filter.lead() as isize) as f32, self.shift::<f32>());
        let estimate = (coordinate + shift) / (line.scale[0] as f32).fast_max(1e-20) - shift;
        let mut count = (estimate.ceil() as usize).min(line.windows);
        while (count > 0) & (self.start(line, count - 1) >= bound) {
            count -= 1;
        }
        while (count < line.windows) & (self.start(line, count) < bound) {
            count += 1;
        }
        count
    }

    /// Keys are windows.
    pub(super) fn keys_back(&self, line: &Line, at: usize) -> [usize; 2] {
        let first = self.windows_before(line, (at + 1 - self.filter.reach()) as isize);
        let end = self.windows_before(line, at as isize + 1);
        [select(at == 0, 0, first), select(at + 1 == line.signal, line.windows, end)]
    }

    pub(super) fn tap_back(&self, line: &Line, at: usize, window: usize) -> Tap {
        if matches!(self.filter, Filter::Nearest) {
            return Tap::new(window, Dyn::one());
        }
        let (positions, weights) = self.taps(line, window);
        Tap::new(window, positions.zip(weights, |position, weight| select(position == at, weight, Dyn::zero())).sum())
    }
}
