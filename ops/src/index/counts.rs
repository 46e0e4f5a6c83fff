//! Counts of values, and repeats by counts. Each reads back what decides the size or the range of its result.

use crate::{
    checks::{has_rank, has_sizes, integers},
    copy::converted,
    create::positions,
    engines::copy::{full, zeros},
    shape::count,
    view::reshaped,
};
use tilewright_runtime::{DType, Error, Literal, Result, Tensor};

/// Two numbers of one dtype, for one wait.
fn read_both(first: Tensor, second: Tensor) -> Result<[Literal; 2]> {
    let both = crate::stack(&[first, second])?;
    Ok([crate::item(&both.select(0, 0)?)?, crate::item(&both.select(0, 1)?)?])
}

/// The least and the greatest element of a tensor that has some.
fn extremes(input: &Tensor) -> Result<[Literal; 2]> {
    read_both(crate::min(input)?, crate::max(input)?)
}

/// The sum of the weights for each of `len` bins. Without weights it is a count.
fn binned(len: usize, bins: &Tensor, weights: Option<Tensor>) -> Result<Tensor> {
    let weights = weights.map_or_else(|| full(bins.device(), &[], DType::I64, 1)?.expand(bins.sizes()), Ok)?;
    crate::index_add_(&zeros(bins.device(), &[len], weights.dtype())?, 0, bins, &weights)
}

ops! {
    #![effects(ReadsBack)]

    /// How often each integer from 0 occurs, or the sum of its `weights`. Weights other than `f32` are summed as `f64`.
    "aten.bincount.default" =>
    fn bincount(input: &Tensor, weights: Option<&Tensor> = None, minlength: i64 = 0) -> Tensor {
        if !input.dtype().is_integer() && !input.is_empty() {
            return Err(Error::invalid("input", format!("has dtype {}, but must hold integers", input.dtype())));
        }
        has_rank("input", input, 1)?;
        weights.map_or(Ok(()), |weights| has_sizes("weights", weights, input.sizes()))?;
        let least_len = count("minlength", minlength, 0)?;
        if input.is_empty() {
            return zeros(input.device(), &[least_len], DType::I64);
        }
        let [least, greatest] = extremes(input)?.map(Literal::to_i64);
        count("input", least, 0)?;
        let wide = |weights: &Tensor| converted(weights, (weights.dtype() != DType::F32).then_some(DType::F64));
        let weights = weights.map(wide).transpose().map_err(|error| error.for_argument("weights"))?;
        binned(least_len.max(count("input", greatest, 0)? + 1), &converted(input, DType::I64)?, weights)
    }

    /// How many elements lie in each of `bins` equal parts from `min` to `max`. If those are equal, the range is that
    /// of the elements, which are waited for.
    "aten.histc.default" =>
    fn histc(input: &Tensor, bins: i64 = 100, min: Literal = 0, max: Literal = 0) -> Tensor {
        let (dtype, len) = (input.dtype(), count("bins", bins, 1)?);
        if !(dtype.is_float() || dtype.is_integer()) {
            return Err(Error::invalid("input", format!("has dtype {dtype}, but must hold real numbers")));
        }
        let as_element = |end: Literal| if dtype.is_float() { end.to_f64().into() } else { Literal::Int(end.to_i64()) };
        let [mut low, mut high] = [min, max].map(as_element);
        if low.to_f64() == high.to_f64() && !input.is_empty() {
            [low, high] = extremes(input)?;
        }
        let named = |error: Error| error.for_argument("max");
        if low.to_f64() == high.to_f64() {
            [low, high] = [crate::sub_numbers(low, 1).map_err(named)?, crate::add_numbers(high, 1).map_err(named)?];
        }
        let width = crate::sub_numbers(high, low).map_err(named)?;
        if !(width.to_f64().is_finite() && width.to_f64() > 0.0) {
            return Err(Error::invalid("max", format!("cannot count from {} to {}", low.to_f64(), high.to_f64())));
        }
        let values =
            converted(&reshaped(input, &[input.len()])?, if dtype.is_float() { dtype.wide() } else { DType::I64 })?;
        let is_inside = crate::logical_and(&crate::ge(&values, low)?, &crate::le(&values, high)?)?;
        let places = crate::div_rounded(&crate::mul(&crate::sub(&values, low)?, bins)?, width, Some("trunc"))?;
        let places = crate::clamp_with(&converted(&places, DType::I64)?, Some(0.into()), Some((bins - 1).into()))?;
        converted(&binned(len, &places, Some(converted(&is_inside, DType::I64)?))?, dtype)
    }

    /// Each position of `repeats`, as many times as it says there. `output_size`, if given, must be their sum.
    "aten.repeat_interleave.Tensor" =>
    fn repeat_positions(repeats: &Tensor, output_size: Option<i64> = None) -> Tensor {
        integers("repeats", repeats)?;
        has_rank("repeats", repeats, 1)?;
        if repeats.is_empty() {
            return Tensor::empty(repeats.device(), &[0], repeats.dtype());
        }
        let ends = crate::cumsum(repeats, 0)?;
        let least = converted(&crate::min(repeats)?, DType::I64)?;
        let [least, total] = read_both(least, ends.select(0, ends.len() - 1)?)?.map(Literal::to_i64);
        count("repeats", least, 0)?;
        if let Some(size) = output_size.filter(|&size| size != total) {
            return Err(Error::invalid("output_size", format!("is {size}, but `repeats` add up to {total}")));
        }
        let places = positions(repeats.device(), count("repeats", total, 0)?)?;
        crate::searchsorted_with(&ends, &places, repeats.dtype() == DType::I32, true, None, None)
    }
}
