//! Exponentials, logarithms, angles and the error function. Integers give `f32`.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};
use tilewright_runtime::prelude::*;

#[device]
fn exponential(x: Dyn) -> Dyn {
    if x.dtype().is_complex() {
        // By halves, so that no part overflows before the result does.
        let (root, turn) = ((x.re() as f32 * 0.5).exp(), x.im() as f32);
        let has_vanished = (x.re() as f32).is_infinite() & (root == 0.0);
        let (re, im) = (root * turn.cos() * root, select(turn == 0.0, turn, root * turn.sin() * root));
        select(has_vanished, Dyn::zero(), Val::complex(re, im) as Dyn)
    } else {
        x.exp()
    }
}

#[device]
fn phase(x: Dyn) -> Any {
    if x.dtype().is_complex() {
        (x.im() as f32).atan2(x.re() as f32) as Any
    } else {
        select(x.is_nan(), x, select(x < 0.0, Dyn::of(PI), Dyn::zero())) as Any
    }
}

/// Winitzki's estimate, and then Newton's method.
#[device]
fn inverse_erf(x: Dyn) -> Dyn {
    let size = x.abs();
    let log = size.ln_1p() + (-size).ln_1p();
    let middle = Dyn::of(comptime! { 2.0 / (PI * 0.147) }) + 0.5 * log;
    let mut y = select(size < 0.1, size, ((middle * middle - log / 0.147).sqrt() - middle).sqrt());
    let steps: u32 = if Dyn::dtype() == DType::F64 { 5 } else { 3 };
    for _ in 0..steps {
        let excess = select(size < 0.5, y.erf() - size, (1.0 - size) - y.erfc());
        y -= excess * (y * y).exp() / Dyn::of(FRAC_2_SQRT_PI);
    }
    select(size == 1.0, f32::INFINITY as Dyn, select(size > 1.0, f32::NAN as Dyn, y)).copysign(x)
}

#[device]
fn conjugate(x: Dyn) -> Dyn {
    if x.dtype().is_complex() { Val::complex(x.re() as f32, -(x.im() as f32)) as Dyn } else { x }
}

elementwise! {
    /// e to the power `input`.
    "aten.exp.default", "aten.exp_.default" =>
    fn exp(input: &Tensor) { step!(ToFloat, ALL, |input| exponential(input)) }

    /// 2 to the power `input`. Complex numbers are not supported.
    "aten.exp2.default", "aten.exp2_.default" =>
    fn exp2(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.exp2()) }

    /// `exp(input) - 1`, accurate near zero. Complex numbers are not supported.
    "aten.expm1.default", "aten.expm1_.default" =>
    fn expm1(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.exp_m1()) }

    /// The natural logarithm. Complex numbers are not supported.
    "aten.log.default", "aten.log_.default" =>
    fn log(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.ln()) }

    /// The logarithm to base 2. Complex numbers are not supported.
    "aten.log2.default", "aten.log2_.default" =>
    fn log2(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.log2()) }

    /// The logarithm to base 10. Complex numbers are not supported.
    "aten.log10.default", "aten.log10_.default" =>
    fn log10(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.log10()) }

    /// `log(1 + input)`, accurate near zero. Complex numbers are not supported.
    "aten.log1p.default", "aten.log1p_.default" =>
    fn log1p(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.ln_1p()) }

    /// The sine. Complex numbers are not supported.
    "aten.sin.default", "aten.sin_.default" =>
    fn sin(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.sin()) }

    /// The cosine. Complex numbers are not supported.
    "aten.cos.default", "aten.cos_.default" =>
    fn cos(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.cos()) }

    /// The tangent. Complex numbers are not supported.
    "aten.tan.default", "aten.tan_.default" =>
    fn tan(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.tan()) }

    /// The inverse tangent. Complex numbers are not supported.
    "aten.atan.default", "aten.atan_.default" =>
    fn atan(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.atan2(1.0)) }

    /// The inverse sine. Complex numbers are not supported.
    "aten.asin.default", "aten.asin_.default" =>
    fn asin(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.asin()) }

    /// The inverse cosine. Complex numbers are not supported.
    "aten.acos.default", "aten.acos_.default" =>
    fn acos(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.acos()) }

    /// The hyperbolic sine. Complex numbers are not supported.
    "aten.sinh.default", "aten.sinh_.default" =>
    fn sinh(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.sinh()) }

    /// The hyperbolic cosine. Complex numbers are not supported.
    "aten.cosh.default", "aten.cosh_.default" =>
    fn cosh(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.cosh()) }

    /// The inverse hyperbolic sine. Complex numbers are not supported.
    "aten.asinh.default", "aten.asinh_.default" =>
    fn asinh(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.asinh()) }

    /// The inverse hyperbolic cosine. Complex numbers are not supported.
    "aten.acosh.default", "aten.acosh_.default" =>
    fn acosh(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.acosh()) }

    /// The inverse hyperbolic tangent. Complex numbers are not supported.
    "aten.atanh.default", "aten.atanh_.default" =>
    fn atanh(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.atanh()) }

    /// The hyperbolic tangent. Complex numbers are not supported.
    "aten.tanh.default", "aten.tanh_.default" =>
    fn tanh(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.tanh()) }

    /// `1 / (1 + exp(-input))`. Complex numbers are not supported.
    "aten.sigmoid.default" | "aten.special_expit.default", "aten.sigmoid_.default" =>
    fn sigmoid(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.sigmoid()) }

    /// The error function.
    "aten.erf.default" | "aten.special_erf.default", "aten.erf_.default" =>
    fn erf(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.erf()) }

    /// `1 - erf(input)`, accurate in the tail.
    "aten.erfc.default", "aten.erfc_.default" =>
    fn erfc(input: &Tensor) { step!(ToFloat, ORDERED, |input| input.erfc()) }

    /// The inverse of the error function.
    "aten.erfinv.default", "aten.erfinv_.default" =>
    fn erfinv(input: &Tensor) { step!(ToFloat, ORDERED, |input| inverse_erf(input)) }

    /// The complex conjugate.
    "aten._conj_physical.default", "aten.conj_physical_.default" =>
    fn conj_physical(input: &Tensor) { step!(Common, ALL, |input| conjugate(input)) }

    /// The angle of a complex number. That of a real one is 0 or π.
    "aten.angle.default" =>
    fn angle(input: &Tensor) {
        match input.dtype().is_complex() {
            true => step!(ToReal, ALL, |input| phase(input)),
            false => step!(ToFloat, ALL, |input| phase(input)),
        }
    }

    /// The angle of the point (`other`, `input`).
    "aten.atan2.default", "aten.atan2_.default" =>
    fn atan2(input: &Tensor, other: &Tensor) { step!(ToFloat, ORDERED, |input, other| input.atan2(other)) }
}
