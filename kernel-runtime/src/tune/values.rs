//! The inputs of a trial, and the comparison of its results.

use crate::{Complex32, Complex64, DType, Element, Result, Tensor, bf16, f16};

/// A tensor itself, or for a placeholder one of its layout with made-up values.
///
/// Those are zeros for integers, which may be indices, and otherwise multiples of 1/8 within ±1.
pub(super) fn with_memory(input: &Tensor) -> Result<Tensor> {
    fn filled<T: Element>(input: &Tensor, len: usize, convert: impl Fn(f32) -> T) -> Result<Tensor> {
        let eighths = |at: usize| ((at as u32).wrapping_mul(0x9e37_79b9) >> 12) % 17;
        let values: Vec<_> = (0..len).map(|at| convert(eighths(at) as f32 / 8.0 - 1.0)).collect();
        Tensor::from_slice(input.device(), &values, &[len])
    }
    if !input.storage().is_placeholder() {
        return Ok(input.clone());
    }
    let len = input.offset() + input.span();
    let storage = match input.dtype() {
        DType::F16 => filled(input, len, f16::from_f32),
        DType::Bf16 => filled(input, len, bf16::from_f32),
        DType::F32 => filled(input, len, |value| value),
        DType::F64 => filled(input, len, f64::from),
        DType::Complex32 => filled(input, len, |value| Complex32::new(f16::from_f32(value), f16::ONE)),
        DType::Complex64 => filled(input, len, |value| Complex64::new(value, 1.0)),
        dtype => Tensor::zeros(input.device(), &[len], dtype),
    };
    storage?.as_strided(input.sizes(), input.strides(), input.offset())
}

/// A result on the host.
pub(super) enum Values {
    Exact(Vec<u64>),
    /// With the relative L2 error that another order of summation may cause.
    Rounded(Vec<f64>, f64),
}

pub(super) fn read(output: &Tensor) -> Result<Values> {
    fn all<T: Element, U, const N: usize>(output: &Tensor, convert: impl Fn(T) -> [U; N]) -> Result<Vec<U>> {
        Ok(output.to_vec()?.into_iter().flat_map(convert).collect())
    }
    Ok(match output.dtype() {
        DType::Bool => Values::Exact(all(output, |value: bool| [value.into()])?),
        DType::U8 => Values::Exact(all(output, |value: u8| [value.into()])?),
        DType::I8 => Values::Exact(all(output, |value: i8| [value as u64])?),
        DType::U16 => Values::Exact(all(output, |value: u16| [value.into()])?),
        DType::I16 => Values::Exact(all(output, |value: i16| [value as u64])?),
        DType::U32 => Values::Exact(all(output, |value: u32| [value.into()])?),
        DType::I32 => Values::Exact(all(output, |value: i32| [value as u64])?),
        DType::U64 => Values::Exact(output.to_vec()?),
        DType::I64 => Values::Exact(all(output, |value: i64| [value as u64])?),
        DType::F16 => Values::Rounded(all(output, |value: f16| [value.into()])?, 1e-3),
        DType::Bf16 => Values::Rounded(all(output, |value: bf16| [value.into()])?, 8e-3),
        DType::F32 => Values::Rounded(all(output, |value: f32| [value.into()])?, 1e-4),
        DType::F64 => Values::Rounded(output.to_vec()?, 1e-12),
        DType::Complex32 => Values::Rounded(all(output, |z: Complex32| [z.re.into(), z.im.into()])?, 1e-3),
        DType::Complex64 => Values::Rounded(all(output, |z: Complex64| [z.re.into(), z.im.into()])?, 1e-4),
    })
}

pub(super) fn agree(got: &[Values], expected: &[Values]) -> bool {
    let agrees = |pair: (&Values, &Values)| match pair {
        (Values::Exact(got), Values::Exact(expected)) => got == expected,
        (Values::Rounded(got, _), Values::Rounded(expected, bound)) => is_close(got, expected, *bound),
        _ => false,
    };
    got.len() == expected.len() && got.iter().zip(expected).all(agrees)
}

fn is_close(got: &[f64], expected: &[f64], bound: f64) -> bool {
    let differing = got.iter().zip(expected).filter(|(a, b)| a != b && !(a.is_nan() && b.is_nan()));
    let error: f64 = differing.map(|(a, b)| (a - b).powi(2)).sum();
    let size: f64 = expected.iter().filter(|value| value.is_finite()).map(|value| value.powi(2)).sum();
    got.len() == expected.len() && error <= bound * bound * size
}
