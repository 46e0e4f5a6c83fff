//! Draws of real numbers, each by a formula from one or two uniform ones.

use super::draw::{Noise, draw};
use crate::{
    Layout, Operand,
    copy::{converted, element},
    engines::{formula::Formula, map::Source},
    promotion::floating,
    shape::{self, Dims},
};
use smallvec::SmallVec;
use std::f64::consts::{FRAC_1_SQRT_2, PI, TAU};
use tilewright_runtime::{Error, Result, TensorSpec, prelude::*};

/// Of mean 1. It is neither 0 nor infinite.
#[device]
pub(super) fn exponential(fraction: Dyn) -> Dyn {
    // Half of the least fraction above 0.
    let least = Dyn::of(comptime! { 0.5_f64.powi(if Dyn::dtype() == DType::F64 { 54 } else { 25 }) });
    -fraction.max(least).ln()
}

/// By Box and Muller's method.
#[device]
fn standard_normal(radius: Dyn, turn: Dyn) -> Dyn {
    (2.0 * exponential(radius)).sqrt() * ((turn - 0.5) * Dyn::of(TAU)).cos()
}

/// Fills `out` by a formula of `count` fractions and these numbers.
pub(super) fn draw_over(
    out: &Tensor,
    count: usize,
    formula: fn(DType) -> Formula,
    numbers: &[f64],
    generator: Option<i64>,
) -> Result<Tensor> {
    let noise = Noise::fractions(count, out.dtype());
    let sources: SmallVec<[_; 2]> = numbers.iter().map(|&number| Source::Number(number.into(), noise.dtype)).collect();
    draw(noise, formula(noise.dtype), &sources, &[out], generator).map(|()| out.clone())
}

/// Floats as they are, and complex numbers as their parts along a new last axis.
fn real_parts(input: &Tensor) -> Result<Tensor> {
    if !input.dtype().is_complex() {
        return floating("input", input).map(|_| input.clone());
    }
    let strides: Dims = input.strides().iter().map(|stride| 2 * stride).chain([1]).collect();
    let sizes = [input.sizes(), &[2]].concat();
    input.reinterpreted(TensorSpec::strided(input.dtype().real(), &sizes, &strides, 2 * input.offset()))
}

fn require_positive(name: &str, value: f64) -> Result<()> {
    if value > 0.0 { Ok(()) } else { Err(Error::invalid(name, format!("is {value}, but must be positive"))) }
}

fn require_deviation(std: f64) -> Result<()> {
    if std >= 0.0 { Ok(()) } else { Err(Error::invalid("std", format!("is {std}, but must be 0 or more"))) }
}

ops! {
    /// Sets each element to a number from `from` up to, but not including, `to`.
    "aten.uniform_.default" =>
    fn uniform_(input: &Tensor, from: f64 = 0.0, to: f64 = 1.0, generator: Option<i64> = None) -> Tensor {
        let parts = real_parts(input)?;
        if !(to - from).is_finite() || from > to {
            return Err(Error::invalid("to", format!("is {to}, which ends no finite range from {from}")));
        }
        for (name, number) in [("from", from), ("to", to), ("to", to - from)] {
            element(name, number.into(), parts.dtype())?;
        }
        let noise = Noise::fractions(1, parts.dtype());
        let formula = formula!(noise.dtype, |fraction, from, span, to: Any| {
            let value = fraction * span + from;
            // Rounding can reach the upper end.
            select(with_dtype(to.dtype(), || value as Dyn >= to as Dyn), from, value)
        });
        let [from, span] = [from, to - from].map(|number| Source::Number(number.into(), noise.dtype));
        draw(noise, formula, &[from, span, Source::Number(to.into(), parts.dtype())], &[&parts], generator)?;
        Ok(input.clone())
    }

    /// Sets each element to a draw from a normal distribution. The two parts of a complex one share the variance.
    "aten.normal_.default" =>
    fn normal_(input: &Tensor, mean: f64 = 0.0, std: f64 = 1.0, generator: Option<i64> = None) -> Tensor {
        require_deviation(std)?;
        let std = if input.dtype().is_complex() { std * FRAC_1_SQRT_2 } else { std };
        let formula = |wide| formula!(wide, |radius, turn, mean, std| standard_normal(radius, turn) * std + mean);
        draw_over(&real_parts(input)?, 2, formula, &[mean, std], generator).map(|_| input.clone())
    }

    /// A draw from the normal distribution of each mean and deviation. A negative deviation in a tensor is a fault.
    "aten.normal.Tensor_Tensor" | "aten.normal.Tensor_float" | "aten.normal.float_Tensor" =>
    fn normal(mean: Operand<'_>, std: Operand<'_> = 1.0, generator: Option<i64> = None) -> Tensor {
        let (name, first) = match (mean, std) {
            (Operand::Tensor(mean), _) => ("mean", mean),
            (_, Operand::Tensor(std)) => ("std", std),
            _ => return Err(Error::invalid("mean", "is a number, and so is `std`: one must be a tensor")),
        };
        if !first.dtype().is_complex() {
            floating(name, first)?;
        }
        let mut sizes = Dims::from(first.sizes());
        match std {
            Operand::Tensor(std) if std.dtype().is_complex() => return Err(Error::invalid("std", "is complex")),
            Operand::Tensor(std) => shape::broadcast("std", &mut sizes, std.sizes())?,
            Operand::Number(std) => require_deviation(std.to_f64())?,
        }
        let (out, noise) = (Tensor::empty(first.device(), &sizes, first.dtype())?, Noise::fractions(2, first.dtype()));
        let source = |operand| match operand {
            Operand::Tensor(tensor) => Source::Tensor(tensor),
            Operand::Number(number) => Source::Number(number, noise.dtype),
        };
        let formula = formula!(noise.dtype, |radius, turn, mean, std| {
            if std.is_nan() | (std < 0.0) {
                raise("all elements of `std` must be 0 or more");
            }
            standard_normal(radius, turn) * std + mean
        });
        if !out.dtype().is_complex() {
            return draw(noise, formula, &[source(mean), source(std)], &[&out], generator).map(|()| out);
        }
        // The parts go along the first axis, so that `std` broadcasts to them.
        let (parts, zero) = (crate::movedim(&real_parts(&out)?, &[-1], &[0])?, source(0.0.into()));
        draw(noise, formula, &[zero, source(std)], &[&parts], generator)?;
        converted(&crate::add_with(mean, &out, FRAC_1_SQRT_2)?, out.dtype())
    }

    /// Sets each element to a draw from the exponential distribution of rate `lambd`.
    "aten.exponential_.default" =>
    fn exponential_(input: &Tensor, lambd: f64 = 1.0, generator: Option<i64> = None) -> Tensor {
        floating("input", input)?;
        require_positive("lambd", lambd)?;
        draw_over(input, 1, |wide| formula!(wide, |fraction, rate| exponential(fraction) / rate), &[lambd], generator)
    }

    /// Sets each element to the exponential of a normal draw.
    "aten.log_normal_.default" =>
    fn log_normal_(input: &Tensor, mean: f64 = 1.0, std: f64 = 2.0, generator: Option<i64> = None) -> Tensor {
        floating("input", input)?;
        require_positive("std", std)?;
        let formula =
            |wide| formula!(wide, |radius, turn, mean, std| (standard_normal(radius, turn) * std + mean).exp());
        draw_over(input, 2, formula, &[mean, std], generator)
    }

    /// Sets each element to a draw from a Cauchy distribution.
    "aten.cauchy_.default" =>
    fn cauchy_(input: &Tensor, median: f64 = 0.0, sigma: f64 = 1.0, generator: Option<i64> = None) -> Tensor {
        floating("input", input)?;
        require_positive("sigma", sigma)?;
        let formula =
            |wide| formula!(wide, |fraction, median, sigma| ((fraction - 0.5) * Dyn::of(PI)).tan() * sigma + median);
        draw_over(input, 1, formula, &[median, sigma], generator)
    }

    /// A new tensor of numbers from 0 up to 1.
    #[effects(Composite)]
    "aten.rand.default" =>
    fn rand(
        size: &[i64],
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        uniform_(&crate::empty_with(size, dtype, layout, device, None, None)?)
            .map_err(|error| error.for_argument("dtype"))
    }

    /// A new tensor of draws from the standard normal distribution.
    #[effects(Composite)]
    "aten.randn.default" =>
    fn randn(
        size: &[i64],
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        device: &Device,
        _pin_memory: Option<bool> = None,
    ) -> Tensor {
        normal_(&crate::empty_with(size, dtype, layout, device, None, None)?)
            .map_err(|error| error.for_argument("dtype"))
    }
}
