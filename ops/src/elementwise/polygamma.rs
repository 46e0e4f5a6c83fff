//! The derivatives of the digamma function.

use super::gamma::{BERNOULLI, LARGE};
use tilewright_runtime::{Error, Literal, Result, prelude::*};

/// The greatest order whose factorial an f32 holds.
const MOST_DERIVATIVES: i64 = 34;

/// Hurwitz's function, the sum of `(x + k)⁻ˢ` over all whole `k` from 0, for a positive `x`.
#[device]
fn zeta(s: Dyn, x: Dyn) -> Dyn {
    let mut sum = Dyn::zero();
    for step in 0..2 * LARGE {
        sum += (x + step as Dyn).powf(-s);
    }
    let far = x + (2 * LARGE) as Dyn;
    let (power, inverse) = (far.powf(1.0 - s), far.recip());
    let tail = comptime! { euler_maclaurin(s, inverse) };
    sum + power * ((s - 1.0).recip() + 0.5 * inverse + tail)
}

/// The terms of that sum's remainder that have Bernoulli numbers.
fn euler_maclaurin(s: Val<Dyn>, inverse: Val<Dyn>) -> Val<Dyn> {
    let constant = |value: f64| Val::<Dyn>::from_literal(value.into(), Dyn::dtype());
    let (mut factor, mut sum) = (s * inverse * inverse * constant(0.5), constant(0.0));
    for (at, &number) in BERNOULLI.iter().enumerate() {
        let k = 2.0 * (at + 1) as f64;
        sum = sum + factor * constant(number);
        factor = factor * ((s + constant(k - 1.0)) * inverse) * ((s + constant(k)) * inverse);
        factor = factor * constant(1.0 / ((k + 1.0) * (k + 2.0)));
    }
    sum
}

/// `scale * zeta(s, x)` for any `x`. The terms below zero are a difference of two sums, and `parity` is their sign.
#[device]
fn scaled_zeta(x: Dyn, s: Dyn, scale: Dyn, parity: Dyn) -> Dyn {
    let (above, below) = (x - x.floor(), x.ceil() - x);
    let mut sum = zeta(s, select(x < 0.0, above, x));
    if x < 0.0 {
        sum += parity * (zeta(s, below) - zeta(s, 1.0 - x));
    }
    scale * select((x <= 0.0) & (above == 0.0), f32::INFINITY as Dyn, sum)
}

fn derivative(n: i64, input: &Tensor) -> Result<Tensor> {
    if !(0..=MOST_DERIVATIVES).contains(&n) {
        let refuse = if n < 0 { Error::invalid } else { Error::unsupported };
        return Err(refuse("n", format!("is {n}, but must be from 0 to {MOST_DERIVATIVES}")));
    }
    if n == 0 {
        return crate::digamma(input);
    }
    let parity = if n % 2 == 0 { -1.0 } else { 1.0 };
    let factorial: f64 = (1..=n).map(|factor| factor as f64).product();
    let [s, scale, parity] = [(n + 1) as f64, parity * factorial, parity].map(Literal::from);
    step!(ToFloat, ORDERED, |input, s, scale, parity| scaled_zeta(input, s, scale, parity)).run(None)
}

ops! {
    /// The `n`th derivative of `digamma`, for `n` up to 34.
    "aten.polygamma.default" =>
    fn polygamma(n: i64, input: &Tensor) -> Tensor {
        derivative(n, input)
    }
}
