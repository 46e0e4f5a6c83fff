//! How a gamma or a beta draw moves with its parameter, if its place in the distribution stays the same.
//!
//! That is the slope of the distribution function by the parameter, over the density, negated. The function is a series
//! or a continued fraction, which is differentiated term by term.

use super::gamma::psi;
use tilewright_runtime::prelude::*;

/// From this shape on, Wilson and Hilferty's approximation is closer than the rounding of the others' many terms.
const LARGE_SHAPE: f64 = 3000.0;

/// Terms that are enough where convergence is slowest, near the mean.
#[device]
fn terms(shape: Dyn) -> u32 {
    let base: u32 = if Dyn::dtype() == DType::F64 { 100 } else { 30 };
    base + (8.0 * shape.clamp(0.0, 1e6).sqrt()) as u32
}

/// One level of a continued fraction, `base + numerator / tail`. Each is a value and its slope.
#[device]
fn level(base: [Dyn; 2], numerator: [Dyn; 2], tail: [Dyn; 2]) -> [Dyn; 2] {
    let quotient = numerator[0] / tail[0];
    [base[0] + quotient, base[1] + (numerator[1] - quotient * tail[1]) / tail[0]]
}

#[device]
fn gamma_slope(shape: Dyn, x: Dyn) -> Dyn {
    let mut slope = Dyn::zero();
    if shape > Dyn::of(LARGE_SHAPE) {
        let (root, shift) = ((x / shape).cbrt(), (9.0 * shape).recip());
        slope = root * root * (1.5 * (1.0 + shift) - 0.5 * root);
    } else if x <= shape + 1.0 {
        // The lower function's series: the sum of xⁿ / ((a + 1) … (a + n)).
        let (mut term, mut harmonic, mut sum, mut weighted) = (Dyn::one(), Dyn::zero(), Dyn::one(), Dyn::zero());
        for n in 1..terms(shape) {
            let inverse = (shape + n as Dyn).recip();
            (term, harmonic) = (term * x * inverse, harmonic + inverse);
            (sum, weighted) = (sum + term, weighted + term * harmonic);
        }
        slope = x / shape * (weighted - sum * (x.ln() - psi(shape + 1.0)));
    } else {
        // Legendre's fraction for the upper function, from its far end.
        let count = terms(shape);
        let mut tail = [x - shape + (2 * count + 1) as Dyn, -Dyn::one()];
        for back in 0..count {
            let n = (count - back) as Dyn;
            tail = level([x - shape + 2.0 * n - 1.0, -Dyn::one()], [n * (shape - n), n], tail);
        }
        slope = x / tail[0] * (x.ln() - psi(shape) - tail[1] / tail[0]);
    }
    select(x == 0.0, Dyn::zero(), slope)
}

/// The denominator of the incomplete beta function's fraction, and its slope along the direction `(da, db)`.
#[device]
fn beta_fraction(a: Dyn, b: Dyn, x: Dyn, da: Dyn, db: Dyn) -> [Dyn; 2] {
    let (count, one) = (terms(a.min(b)), [Dyn::one(), Dyn::zero()]);
    let mut tail = one;
    for back in 0..count {
        let m = (count - 1 - back) as Dyn;
        let (low, middle, high) = ((a + 2.0 * m).recip(), (a + 2.0 * m + 1.0).recip(), (a + 2.0 * m + 2.0).recip());
        let factor = (m + 1.0) * x * middle * high;
        let even = factor * (b - m - 1.0);
        tail = level(one, [even, factor * db - even * (middle + high) * da], tail);
        let odd = -(a + m) * low * (a + b + m) * middle * x;
        tail = level(one, [odd, odd * (da * (m * low / (a + m) - middle) + (da + db) / (a + b + m))], tail);
    }
    tail
}

/// The slope by `a` of a draw from Beta(a, total - a), over `1 - x`.
#[device]
fn beta_slope(x: Dyn, a: Dyn, total: Dyn) -> Dyn {
    // The fraction converges below the mean. Above it, the distribution is mirrored.
    let (b, is_low) = (total - a, x < (a + 1.0) / (total + 2.0));
    let (first, second) = (select(is_low, a, b), select(is_low, b, a));
    let [value, slope] = beta_fraction(first, second, select(is_low, x, 1.0 - x), is_low as Dyn, !is_low as Dyn);
    let log_slope = x.ln() + psi(total) - psi(select(is_low, a + 1.0, a)) - slope / value;
    select(x == 0.0, Dyn::zero(), select(is_low, -x, x) / (first * value) * log_slope)
}

elementwise! {
    /// The slope of the gamma draw `output` by its shape `input`.
    "aten._standard_gamma_grad.default" =>
    fn standard_gamma_grad(input: &Tensor, output: &Tensor) {
        step!(Common, FLOATS, |input, output| gamma_slope(input, output))
    }

    /// The slope of the share `x` of a Dirichlet draw by its concentration `alpha`, over `1 - x`. `total` is the sum of
    /// the concentrations.
    "aten._dirichlet_grad.default" =>
    fn dirichlet_grad(x: &Tensor, alpha: &Tensor, total: &Tensor) {
        step!(Common, FLOATS, |x, alpha, total| beta_slope(x, alpha, total))
    }
}
