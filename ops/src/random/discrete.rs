//! Draws of truth values, integers, orders and categories.

use super::{
    continuous::{draw_over, exponential},
    draw::{Noise, draw},
};
use crate::{
    Layout,
    copy::converted,
    engines::map::{Source, map},
    promotion::floating,
    shape::count,
};
use tilewright_runtime::{Error, Result, bf16, f16, prelude::*};

/// Whether an event of the probability that gave `threshold` happens.
#[device]
pub(super) fn happens(word: u32, threshold: u32) -> bool {
    word >> 1 < threshold
}

pub(super) fn threshold(p: f64) -> Source<'static> {
    Source::Number(((p * 2_f64.powi(31)).round() as i64).into(), DType::U32)
}

pub(super) fn require_probability(p: f64) -> Result<()> {
    if (0.0..=1.0).contains(&p) { Ok(()) } else { Err(Error::invalid("p", format!("is {p}, but must be from 0 to 1"))) }
}

fn require_real(name: &str, dtype: DType) -> Result<()> {
    if dtype.is_complex() { Err(Error::invalid(name, format!("is {dtype}, but must be real"))) } else { Ok(()) }
}

/// The least and the greatest number up to which a real dtype has every whole one.
fn whole_range(dtype: DType) -> [i128; 2] {
    let bits = 8 * dtype.size();
    match dtype {
        DType::Bool => [0, 1],
        DType::U8 | DType::U32 | DType::U64 => [0, (1 << bits) - 1],
        DType::Bf16 => [-1 << 8, 1 << 8],
        DType::F16 => [-1 << 11, 1 << 11],
        DType::F32 => [-1 << 24, 1 << 24],
        DType::F64 => [-1 << 53, 1 << 53],
        _ => [-1 << (bits - 1), (1 << (bits - 1)) - 1],
    }
}

/// The least and the greatest whole number of a real dtype, as far as an argument can reach.
fn finite_range(dtype: DType) -> [i128; 2] {
    let most = match dtype {
        DType::F16 => f64::from(f16::MAX),
        DType::Bf16 | DType::F32 | DType::F64 => f64::from(bf16::MAX),
        _ => return whole_range(dtype),
    };
    [-most as i128, (most as i128).min(i128::MAX - 1)]
}

ops! {
    /// Sets each element to 1 with probability `p`, and else to 0. A `generator` is a seed for this call alone; without
    /// one, the draws follow `manual_seed`.
    "aten.bernoulli_.float" =>
    fn bernoulli_(input: &Tensor, p: f64 = 0.5, generator: Option<i64> = None) -> Tensor {
        require_real("input", input.dtype())?;
        require_probability(p)?;
        let formula = formula!(DType::U32, |word: u32, threshold: u32| happens(word, threshold));
        draw(Noise::WORD, formula, &[threshold(p)], &[input], generator).map(|()| input.clone())
    }

    /// `bernoulli_` with a probability for each element. One that is not from 0 to 1 is a fault.
    "aten.bernoulli_.Tensor" =>
    fn bernoulli_each_(input: &Tensor, p: &Tensor, generator: Option<i64> = None) -> Tensor {
        require_real("input", input.dtype())?;
        let noise = Noise::fractions(1, floating("p", p)?);
        let p = p.expand(input.sizes()).map_err(|error| error.for_argument("p"))?;
        let formula = formula!(noise.dtype, |fraction, p| {
            if p.is_nan() | (p < 0.0) | (p > 1.0) {
                raise("all elements of `p` must be from 0 to 1");
            }
            fraction < p
        });
        draw(noise, formula, &[Source::Tensor(&p)], &[input], generator).map(|()| input.clone())
    }

    /// Sets each element to the number of tries up to the first success, if each succeeds with probability `p`.
    "aten.geometric_.default" =>
    fn geometric_(input: &Tensor, p: f64, generator: Option<i64> = None) -> Tensor {
        if !(input.dtype().is_float() || input.dtype().is_integer()) {
            return Err(Error::invalid("input", format!("is {}, but must be a real number", input.dtype())));
        }
        if !(p > 0.0 && p < 1.0) {
            return Err(Error::invalid("p", format!("is {p}, but must be between 0 and 1")));
        }
        let formula = |wide| formula!(wide, |fraction, rate| (exponential(fraction) / rate).ceil());
        draw_over(input, 1, formula, &[-(-p).ln_1p()], generator)
    }

    /// Sets each element to a whole number from `from` up to, but not including, `to`. Without `to`, they go as far as
    /// the dtype has every whole number.
    "aten.random_.from" =>
    fn random_between_(input: &Tensor, from: i64, to: Option<i64>, generator: Option<i64> = None) -> Tensor {
        let dtype = input.dtype();
        require_real("input", dtype)?;
        let (start, end) = (i128::from(from), to.map_or(whole_range(dtype)[1] + 1, i128::from));
        let [least, greatest] = finite_range(dtype);
        if start < least || start >= end || end > greatest + 1 {
            let name = if start < least || to.is_none() { "from" } else { "to" };
            return Err(Error::invalid(name, format!("cannot draw {dtype} from {start} up to {end}")));
        }
        // A span of 2⁶⁴ wraps to 0.
        let formula = formula!(DType::I64, |bits: u64, from, span: u64| {
            select(span == 0, bits, bits % span.max(1)) as Dyn + from
        });
        let numbers = [from, (end - start) as i64].map(|number| Source::Number(number.into(), DType::I64));
        draw(Noise::LONG, formula, &numbers, &[input], generator).map(|()| input.clone())
    }

    /// `random_between_` from 0.
    "aten.random_.to" | "aten.random_.default" =>
    fn random_(input: &Tensor, to: Option<i64> = None, generator: Option<i64> = None) -> Tensor {
        random_between_with_(input, 0, to, generator)
    }

    /// The integers from 0 up to `n`, in a random order.
    "aten.randperm.generator" =>
    fn randperm_from(
        n: i64,
        generator: Option<i64>,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        let (len, dtype) = (count("n", n, 0)?, crate::create::strided(layout, dtype.unwrap_or(DType::I64))?);
        if dtype == DType::Bool || dtype.is_complex() || len as i128 - 1 > whole_range(dtype)[1] {
            return Err(Error::invalid("dtype", format!("is {dtype}, which cannot count to {}", n - 1)));
        }
        let keys = random_with_(&Tensor::empty(device, &[len], DType::I64)?, None, generator)?;
        converted(&crate::argsort(&keys)?, dtype)
    }

    /// `randperm_from` with no generator.
    "aten.randperm.default" =>
    fn randperm(
        n: i64,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        randperm_from_with(n, None, dtype, layout, device, None)
    }

    /// `num_samples` positions in each row, drawn in proportion to its weights. A weight that is negative or not finite
    /// is a fault, and so is a row of zeros.
    "aten.multinomial.default" =>
    fn multinomial(
        input: &Tensor,
        num_samples: i64,
        replacement: bool = false,
        generator: Option<i64> = None,
    ) -> Tensor {
        let (wide, samples) = (floating("input", input)?.wide(), count("num_samples", num_samples, 1)?);
        let ([classes @ (1..)] | [_, classes @ (1..)]) = *input.sizes() else {
            return Err(Error::invalid(
                "input",
                format!("has sizes {:?}, but must be one row or several", input.sizes()),
            ));
        };
        if !replacement && samples > classes {
            return Err(Error::invalid("num_samples", format!("is {samples}, but there are only {classes} to draw")));
        }
        let checked = formula!(wide, |weight, total| {
            if !weight.is_finite() | (weight < 0.0) | (total <= 0.0) {
                raise("the weights must be finite and not negative, and each row's sum positive");
            }
            weight
        });
        let totals = crate::sum_dim_with(input, Some(&[-1]), true, Some(wide))?;
        let weights = map(checked, &[("input", input.into()), ("input", (&totals).into())], wide)?;
        let (mut sizes, noise) = (input.sizes().to_vec(), Noise::fractions(1, wide));
        if !replacement || samples == 1 {
            // Of exponential waits with these rates, the shortest win.
            let speeds = Tensor::empty(input.device(), &sizes, wide)?;
            let formula = formula!(wide, |fraction, weight| weight / exponential(fraction));
            draw(noise, formula, &[Source::Tensor(&weights)], &[&speeds], generator)?;
            return if samples == 1 {
                crate::argmax_with(&speeds, Some(-1), true)
            } else {
                Ok(crate::topk(&speeds, num_samples)?.1)
            };
        }
        sizes[input.rank() - 1] = samples;
        let (sums, targets) = (crate::cumsum(&weights, -1)?, Tensor::empty(input.device(), &sizes, wide)?);
        // Above 0 and up to the total, so a category of weight 0 is never the first to reach it.
        let formula = formula!(wide, |fraction, total| (1.0 - fraction) * total);
        let totals = sums.narrow(input.rank() - 1, classes - 1, 1)?;
        draw(noise, formula, &[Source::Tensor(&totals)], &[&targets], generator)?;
        crate::searchsorted(&sums, &targets)
    }
}
