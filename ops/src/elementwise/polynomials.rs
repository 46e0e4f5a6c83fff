//! Orthogonal polynomials, by their recurrences of three terms.

use tilewright_runtime::prelude::*;

/// The greatest degree, which bounds the time that a thread takes.
const MOST_STEPS: u32 = 1 << 15;

/// The polynomial of degree `n`, from that of degree 1. `next` takes a degree, its value and the one before.
#[device]
fn recurrence(n: Dyn, linear: Dyn, next: impl Fn(Dyn, Dyn, Dyn) -> Dyn) -> Dyn {
    let (degree, mut before, mut value) = (n.trunc(), Dyn::one(), linear);
    let is_in_reach = degree <= MOST_STEPS as Dyn;
    for k in 1..select(is_in_reach, degree.max(0.0) as u32, 0) {
        (before, value) = (value, next(k as Dyn, value, before));
    }
    let value = select(degree < 0.0, Dyn::zero(), select(degree == 0.0, Dyn::one(), value));
    select(is_in_reach, value, f32::NAN as Dyn)
}

/// The four kinds differ only in the polynomial of degree 1.
#[device]
fn chebyshev(x: Dyn, n: Dyn, linear: Dyn) -> Dyn {
    recurrence(n, linear, |_k: Dyn, value: Dyn, before: Dyn| (x + x) * value - before)
}

elementwise! {
    /// Chebyshev's polynomial of the first kind. A degree `n` above 32768 gives NaN.
    "aten.special_chebyshev_polynomial_t.default" =>
    fn chebyshev_polynomial_t(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| chebyshev(x, n, x))
    }

    /// `chebyshev_polynomial_t` of `2x - 1`.
    "aten.special_shifted_chebyshev_polynomial_t.default" =>
    fn shifted_chebyshev_polynomial_t(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| chebyshev(x + x - 1.0, n, x + x - 1.0))
    }

    /// Chebyshev's polynomial of the second kind. A degree `n` above 32768 gives NaN.
    "aten.special_chebyshev_polynomial_u.default" =>
    fn chebyshev_polynomial_u(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| chebyshev(x, n, x + x))
    }

    /// `chebyshev_polynomial_u` of `2x - 1`.
    "aten.special_shifted_chebyshev_polynomial_u.default" =>
    fn shifted_chebyshev_polynomial_u(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| chebyshev(x + x - 1.0, n, 4.0 * x - 2.0))
    }

    /// Chebyshev's polynomial of the third kind. A degree `n` above 32768 gives NaN.
    "aten.special_chebyshev_polynomial_v.default" =>
    fn chebyshev_polynomial_v(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| chebyshev(x, n, x + x - 1.0))
    }

    /// `chebyshev_polynomial_v` of `2x - 1`.
    "aten.special_shifted_chebyshev_polynomial_v.default" =>
    fn shifted_chebyshev_polynomial_v(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| chebyshev(x + x - 1.0, n, 4.0 * x - 3.0))
    }

    /// Chebyshev's polynomial of the fourth kind. A degree `n` above 32768 gives NaN.
    "aten.special_chebyshev_polynomial_w.default" =>
    fn chebyshev_polynomial_w(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| chebyshev(x, n, x + x + 1.0))
    }

    /// `chebyshev_polynomial_w` of `2x - 1`.
    "aten.special_shifted_chebyshev_polynomial_w.default" =>
    fn shifted_chebyshev_polynomial_w(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| chebyshev(x + x - 1.0, n, 4.0 * x - 1.0))
    }

    /// Hermite's polynomial, as physicists have it. A degree `n` above 32768 gives NaN.
    "aten.special_hermite_polynomial_h.default" =>
    fn hermite_polynomial_h(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| {
            recurrence(n, x + x, |k: Dyn, value: Dyn, before: Dyn| 2.0 * (x * value - k * before))
        })
    }

    /// Hermite's polynomial, as probabilists have it. A degree `n` above 32768 gives NaN.
    "aten.special_hermite_polynomial_he.default" =>
    fn hermite_polynomial_he(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| {
            recurrence(n, x, |k: Dyn, value: Dyn, before: Dyn| x * value - k * before)
        })
    }

    /// Laguerre's polynomial. A degree `n` above 32768 gives NaN.
    "aten.special_laguerre_polynomial_l.default" =>
    fn laguerre_polynomial_l(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| {
            recurrence(n, 1.0 - x, |k: Dyn, value: Dyn, before: Dyn| ((k + k + (1.0 - x)) * value - k * before) / (k + 1.0))
        })
    }

    /// Legendre's polynomial. A degree `n` above 32768 gives NaN.
    "aten.special_legendre_polynomial_p.default" =>
    fn legendre_polynomial_p(x: &Tensor, n: &Tensor) {
        step!(ToFloat, ORDERED, |x, n| {
            recurrence(n, x, |k: Dyn, value: Dyn, before: Dyn| ((k + k + 1.0) * x * value - k * before) / (k + 1.0))
        })
    }
}
