//! Running extremes, and running sums of exponentials.

use super::extremes::ordered;
use crate::engines::reduce::{End, Fold};
use crate::engines::scan::{Running, scan};
use crate::{create::positions, eq, isnan, logical_or, shape, shape::Dims, where_else};
use tilewright_runtime::{DType, Error, Result, Tensor};

fn scanned(running: impl Into<Running>, compute: DType, input: &Tensor, axis: usize) -> Result<Tensor> {
    let out = Tensor::empty(input.device(), input.sizes(), input.dtype())?;
    scan(running, compute, input, axis, &out)?;
    Ok(out)
}

fn extremes(input: &Tensor, dim: i64, end: End) -> Result<(Tensor, Tensor)> {
    let along = shape::axis("dim", dim, input.rank())?;
    let values = scanned(Fold::Extreme(end), ordered(input)?, input, along)?;
    if input.is_empty() {
        return Ok((values, Tensor::empty(input.device(), input.sizes(), DType::I64)?));
    }
    let line: Dims = (0..input.rank()).map(|axis| if axis == along { input.size(axis) } else { 1 }).collect();
    let places = positions(input.device(), line.iter().product())?.view(&line)?;
    let takes_the_lead = logical_or(&eq(input, &values)?, &isnan(input)?)?;
    let leads = where_else(&takes_the_lead, &places, 0)?;
    Ok((values, scanned(Fold::Extreme(End::Greatest), DType::I32, &leads, along)?))
}

ops! {
    /// The greatest element so far along an axis, or NaN once there has been one, and the last index that has it.
    "aten.cummax.default" =>
    fn cummax(input: &Tensor, dim: i64) -> (Tensor, Tensor) {
        extremes(input, dim, End::Greatest)
    }

    /// As [`cummax`], for the least.
    "aten.cummin.default" =>
    fn cummin(input: &Tensor, dim: i64) -> (Tensor, Tensor) {
        extremes(input, dim, End::Least)
    }

    /// `log(cumsum(exp(input)))`, with no overflow on the way. Complex numbers are not supported.
    "aten.logcumsumexp.default" =>
    fn logcumsumexp(input: &Tensor, dim: i64) -> Tensor {
        let (along, dtype) = (shape::axis("dim", dim, input.rank())?, input.dtype());
        if !dtype.is_float() {
            let refuse = if dtype.is_complex() { Error::unsupported } else { Error::invalid };
            return Err(refuse("input", format!("has dtype {dtype}, but the operator takes real floats")));
        }
        scanned(Running::LogSumExp, dtype.wide(), input, along)
    }
}
