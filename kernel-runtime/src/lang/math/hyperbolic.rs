//! Hyperbolic functions and their inverses.

use super::tools::{below, fenced};
use crate::prelude::*;
use std::f64::consts::LN_2;

/// Past this argument `exp(-x)` is too small to matter.
const FAR: f64 = 20.0;
/// Past this argument `x² + 1` is `x²`.
const LARGE: f64 = 1e9;

/// `exp(x) / 2`, which may be finite where `exp(x)` is not.
#[device]
fn half_exp(x: Dyn) -> Dyn {
    let root = (0.5 * x).exp();
    fenced(0.5 * root) * fenced(root)
}

#[device]
pub fn sinh(x: Dyn) -> Dyn {
    let rise = fenced(x.abs().exp_m1());
    select(below(x.abs(), Dyn::of(FAR)), 0.5 * (rise + rise / (rise + 1.0)), half_exp(x.abs())).copysign(x)
}

#[device]
pub fn cosh(x: Dyn) -> Dyn {
    let power = x.abs().exp();
    select(below(x.abs(), Dyn::of(FAR)), 0.5 * (power + 1.0 / power), half_exp(x.abs()))
}

#[device]
pub fn asinh(x: Dyn) -> Dyn {
    let near = (x.abs() + x * x / (1.0 + (1.0 + x * x).sqrt())).ln_1p();
    select(x.abs() < Dyn::of(LARGE), near, x.abs().ln() + Dyn::of(LN_2)).copysign(x)
}

#[device]
pub fn acosh(x: Dyn) -> Dyn {
    let excess = fenced(x - 1.0);
    let near = (excess + (excess * (excess + 2.0)).sqrt()).ln_1p();
    select(x >= 1.0, select(below(x, Dyn::of(LARGE)), near, x.ln() + Dyn::of(LN_2)), Dyn::of(f32::NAN))
}

#[device]
pub fn atanh(x: Dyn) -> Dyn {
    let inside = 0.5 * (2.0 * x.abs() / fenced(1.0 - x.abs())).ln_1p();
    select(x.abs() < 1.0, inside, select(x.abs() == 1.0, Dyn::highest(), Dyn::of(f32::NAN))).copysign(x)
}
