//! The logarithm of the gamma function, and its derivative.

use std::f64::consts::{PI, TAU};
use tilewright_runtime::prelude::*;

/// The Bernoulli numbers B₂, B₄ and so on, which the asymptotic series are made of.
pub(super) const BERNOULLI: [f64; 8] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];
/// From here on, those series are accurate to an f64.
pub(super) const LARGE: u32 = 10;
const EULER: f64 = 0.577_215_664_901_532_9;

/// The coefficients start with the constant.
fn polynomial(x: Val<Dyn>, coefficients: impl DoubleEndedIterator<Item = f64>) -> Val<Dyn> {
    let constant = |value: f64| Val::<Dyn>::from_literal(value.into(), Dyn::dtype());
    coefficients.rev().map(constant).reduce(|sum, coefficient| sum * x + coefficient).expect("there are coefficients")
}

/// Each Bernoulli number, divided by a function of its subscript.
fn bernoulli_over(divisor: fn(f64) -> f64) -> impl DoubleEndedIterator<Item = f64> {
    BERNOULLI.iter().enumerate().map(move |(at, number)| number / divisor(2.0 * (at + 1) as f64))
}

/// The Taylor series of `lgamma(2 + t) / t`, for `t` within a half of zero.
fn series_about_two() -> impl DoubleEndedIterator<Item = f64> {
    let zeta_less_one = |s: f64| {
        let head: f64 = (2..1000).rev().map(|n| f64::from(n).powf(-s)).sum();
        head + 1000_f64.powf(-s) * (1000.0 / (s - 1.0) + 0.5 + s / 12_000.0)
    };
    let terms = if Dyn::dtype() == DType::F64 { 26 } else { 12 };
    let coefficient = move |k: i32| (-1_f64).powi(k) * zeta_less_one(k.into()) / f64::from(k);
    [1.0 - EULER].into_iter().chain((2..=terms).map(coefficient))
}

#[device]
fn log_gamma_of_positive(x: Dyn) -> Dyn {
    // The series keeps its relative accuracy at the zeros, 1 and 2.
    let nearest = (x + 0.5).floor();
    let t = x - nearest;
    let mut product = select(nearest == 0.0, t * (t + 1.0), select(nearest == 1.0, x, Dyn::one()));
    for factor in 2..LARGE {
        product *= select((factor as Dyn) < nearest, t + factor as Dyn, Dyn::one());
    }
    let shift = select(nearest == 1.0, -t.ln_1p(), select(nearest == 0.0, -product.ln(), product.ln()));
    let near = t * comptime! { polynomial(t, series_about_two()) } + shift;
    let inverse_square = (x * x).recip();
    let tail = comptime! { polynomial(inverse_square, bernoulli_over(|k| k * (k - 1.0))) } / x;
    let far = (x - 0.5) * (x.ln() - 1.0) + (Dyn::of(comptime! { (TAU.ln() - 1.0) / 2.0 }) + tail);
    select(x < LARGE as Dyn, near, far)
}

#[device]
pub(crate) fn log_gamma(x: Dyn) -> Dyn {
    let (direct, fraction) = (log_gamma_of_positive(x.abs()), (x - x.round_ties_even()).abs());
    let angle = fraction * Dyn::of(PI);
    // A GPU's sine has no relative accuracy near zero.
    let log_sine = select(angle < 1e-4, angle.ln() - angle * angle / 6.0, angle.sin().ln());
    let reflected = Dyn::of(comptime! { PI.ln() }) - log_sine - x.abs().ln() - direct;
    let is_pole = x.is_infinite() | ((x <= 0.0) & (fraction == 0.0));
    select(is_pole, f32::INFINITY as Dyn, select(x < 0.0, reflected, direct))
}

#[device]
pub(super) fn psi(x: Dyn) -> Dyn {
    let positive = select(x < 0.0, 1.0 - x, x);
    let mut passed = Dyn::zero();
    for step in 0..LARGE {
        passed += (positive + step as Dyn).recip();
    }
    let far = positive + LARGE as Dyn;
    let inverse_square = (far * far).recip();
    let tail = inverse_square * comptime! { polynomial(inverse_square, bernoulli_over(|k| k)) };
    let direct = far.ln() - 0.5 / far - tail - passed;
    let fraction = x - x.round_ties_even();
    let reflected = select(fraction == 0.0, f32::NAN as Dyn, direct - Dyn::of(PI) / (fraction * Dyn::of(PI)).tan());
    select(x == 0.0, (f32::INFINITY as Dyn).copysign(-x), select(x < 0.0, reflected, direct))
}

elementwise! {
    /// The logarithm of the magnitude of the gamma function.
    "aten.lgamma.default", "aten.lgamma_.default" =>
    fn lgamma(input: &Tensor) { step!(ToFloat, ORDERED, |input| log_gamma(input)) }

    /// The derivative of `lgamma`.
    "aten.digamma.default", "aten.digamma_.default" =>
    fn digamma(input: &Tensor) { step!(ToFloat, ORDERED, |input| psi(input)) }
}
