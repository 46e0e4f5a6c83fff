//! Draws from distributions that have a parameter for each element, by rejection.

use super::generator::{philox, stream_state};
use crate::{clamp_with, div, elementwise::log_gamma, sum_dim_with, to_copy_with, view::reshaped};
use std::f64::consts::TAU;
use tilewright_runtime::{Error, Result, prelude::*};

/// Each try succeeds more often than not, so this many never all fail.
const TRIES: u32 = 64;

/// Four numbers strictly between 0 and 1, for one try of this thread.
#[device]
fn fractions(state: &[u32], attempt: u32) -> [Dyn; 4] {
    let words = philox([global_id() as u32, attempt, state[2], state[3]], [state[0], state[1]]);
    let fraction = |word: u32| ((word >> 9) as Dyn + 0.5) / 8_388_608.0;
    [fraction(words[0]), fraction(words[1]), fraction(words[2]), fraction(words[3])]
}

/// By Marsaglia and Tsang's method.
#[device]
fn gamma(shape: Dyn, state: &[u32]) -> Dyn {
    let d = select(shape < 1.0, shape + 1.0, shape) - Dyn::of(1.0_f64 / 3.0);
    let mut draw = d;
    for attempt in 0..TRIES {
        let [radius, turn, height, boost] = fractions(state, attempt);
        let normal = (radius.ln() * -2.0).sqrt() * (turn * Dyn::of(TAU)).cos();
        let t = normal * (d * 9.0).rsqrt();
        // For a large shape, the terms of the logarithm cancel all but this series.
        let series = t * t * t * t * (-0.75 + t * (0.6 - t * 0.5));
        let bound = select(t.abs() < 0.05, series, 3.0 * (t.ln_1p() - t) + t * t * (1.5 - t)) * d;
        if (t > -1.0) & (height.ln() < bound) {
            draw = d * (t + 1.0) * (t + 1.0) * (t + 1.0) * select(shape < 1.0, boost.powf(shape.recip()), Dyn::one());
            break;
        }
    }
    select(shape >= 0.0, draw, f32::NAN as Dyn)
}

/// The logarithm of the probability of the count `k`, in a form whose terms stay small.
#[device]
fn log_poisson(k: Dyn, rate: Dyn) -> Dyn {
    let excess = (k - rate) / rate;
    let series = excess * excess * (0.5 - excess * (1.0 - excess * 0.5) / 6.0);
    let deviance = select(excess.abs() < 0.02, series, (excess + 1.0) * excess.ln_1p() - excess) * rate;
    let stirling = -deviance - 0.5 * (k * Dyn::of(TAU)).ln() - (k * 12.0).recip();
    select(k < 16.0, k * rate.ln() - rate - log_gamma(k + 1.0), stirling)
}

/// By inversion for a small rate, and else by Hörmann's transformed rejection.
#[device]
fn poisson_count(rate: Dyn, state: &[u32]) -> Dyn {
    let mut count = rate.floor();
    if rate < 10.0 {
        let (mut term, mut rest) = ((-rate).exp(), fractions(state, 0)[0]);
        count = Dyn::zero();
        while (rest > term) & (term > 1e-9) {
            (rest, count) = (rest - term, count + 1.0);
            term *= rate / count;
        }
    } else {
        let b = 0.931 + 2.53 * rate.sqrt();
        let (a, scale) = (-0.059 + 0.02483 * b, 1.1239 + 1.1328 / (b - 3.4));
        for attempt in 0..TRIES {
            let [across, height, _, _] = fractions(state, attempt);
            let margin = 0.5 - (across - 0.5).abs();
            let k = ((2.0 * a / margin + b) * (across - 0.5) + 0.43 + rate).floor();
            if (k >= 0.0) & ((height * scale / (a / (margin * margin) + b)).ln() <= log_poisson(k, rate)) {
                count = k;
                break;
            }
        }
    }
    select(rate >= 0.0, count, f32::NAN as Dyn)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Distribution {
    Gamma,
    Poisson,
}

#[kernel]
fn draw_each(parameters: &View<Any>, out: &mut View<Any>, state: &[u32], #[comptime] distribution: Distribution) {
    if global_id() < out.len() {
        with_dtype(out.dtype().wide(), || {
            let own = parameters[global_id()] as Dyn;
            let is_gamma = matches!(distribution, Distribution::Gamma);
            out[global_id()] = (if is_gamma { gamma(own, state) } else { poisson_count(own, state) }) as Any;
        });
    }
}

fn draw(distribution: Distribution, input: &Tensor, dtype: DType, generator: Option<i64>) -> Result<Tensor> {
    if !input.dtype().is_float() {
        return Err(Error::invalid("input", format!("has dtype {}, but must be a float", input.dtype())));
    }
    let (out, parameters) = (Tensor::empty(input.device(), &[input.len()], dtype)?, reshaped(input, &[input.len()])?);
    draw_each::launch(Grid::covering(out.len()), &parameters, &out, &stream_state(generator)?, distribution)?;
    out.view(input.sizes())
}

/// The least normal number of a float dtype, and the greatest below 1.
fn limits(dtype: DType) -> (f64, f64) {
    let (exponent, digits) = match dtype {
        DType::F16 => (-14, 11),
        DType::Bf16 => (-126, 8),
        DType::F64 => (-1022, 53),
        _ => (-126, 24),
    };
    (2_f64.powi(exponent), 1.0 - 0.5_f64.powi(digits))
}

/// As in PyTorch, a draw is never 0, so its logarithm is finite.
fn positive_gamma(input: &Tensor, dtype: DType, generator: Option<i64>) -> Result<Tensor> {
    clamp_with(&draw(Distribution::Gamma, input, dtype, generator)?, Some(limits(dtype).0.into()), None)
}

ops! {
    /// A draw from the gamma distribution of each shape, or NaN for a negative one. `generator` is as for `bernoulli_`.
    "aten._standard_gamma.default" =>
    fn standard_gamma(input: &Tensor, generator: Option<i64> = None) -> Tensor {
        positive_gamma(input, input.dtype(), generator)
    }

    /// A draw from the Dirichlet distribution of the concentrations along the last axis.
    "aten._sample_dirichlet.default" =>
    fn sample_dirichlet(input: &Tensor, generator: Option<i64> = None) -> Tensor {
        let (parts, (least, greatest)) =
            (positive_gamma(input, input.dtype().wide(), generator)?, limits(input.dtype()));
        let shares = div(&parts, &sum_dim_with(&parts, Some(&[-1]), true, None)?)?;
        let shares = clamp_with(&shares, Some(least.into()), Some(greatest.into()))?;
        to_copy_with(&shares, Some(input.dtype()), None, false, None)
    }

    /// A count from the Poisson distribution of each rate, or NaN for a negative one.
    "aten.poisson.default" =>
    fn poisson(input: &Tensor, generator: Option<i64> = None) -> Tensor {
        draw(Distribution::Poisson, input, input.dtype(), generator)
    }
}
