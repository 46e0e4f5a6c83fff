//! PyTorch's rules for the dtype of a result.

use crate::Operand;
use std::cell::Cell;
use tilewright_runtime::{DType, Error, Literal, Result, Tensor};

thread_local! {
    static DEFAULT_FLOAT: Cell<DType> = const { Cell::new(DType::F32) };
}

/// What integers become where a result must be a float.
pub(crate) fn default_float() -> DType {
    DEFAULT_FLOAT.get()
}

/// Runs `work` as PyTorch would after `torch.set_default_dtype(dtype)`.
#[doc(hidden)]
pub fn with_default_float<T>(dtype: DType, work: impl FnOnce() -> T) -> T {
    struct Restore(DType);
    impl Drop for Restore {
        fn drop(&mut self) {
            DEFAULT_FLOAT.set(self.0);
        }
    }
    let _restore = Restore(DEFAULT_FLOAT.replace(dtype));
    work()
}

/// Bool, integer, float, complex.
fn category(dtype: DType) -> u8 {
    u8::from(dtype.is_integer()) + 2 * u8::from(dtype.is_float()) + 3 * u8::from(dtype.is_complex())
}

/// The dtype that a number has when nothing else decides.
pub(crate) fn default_dtype(number: Literal) -> DType {
    match number {
        Literal::Bool(_) => DType::Bool,
        Literal::Int(_) => DType::I64,
        Literal::Float(_) => default_float(),
        _ if default_float() == DType::F16 => DType::Complex32,
        _ => DType::Complex64,
    }
}

/// `torch.promote_types`. An error names `argument`.
pub(crate) fn promote(argument: &str, a: DType, b: DType) -> Result<DType> {
    use DType::*;
    let (low, high) = if (category(a), a.size()) <= (category(b), b.size()) { (a, b) } else { (b, a) };
    Ok(match (low, high) {
        _ if low == high => high,
        (U8, I8) | (I8, U8) => I16,
        (F16, Bf16) | (Bf16, F16) => F32,
        (Bf16 | F32, Complex32) => Complex64,
        (F64, Complex32 | Complex64) => return Err(no_complex128(argument)),
        (U32 | U64, _) | (_, U32 | U64) if high.is_integer() => {
            return Err(Error::unsupported(argument, format!("{a} and {b} have no common dtype")));
        }
        _ => high,
    })
}

fn no_complex128(argument: &str) -> Error {
    Error::unsupported(argument, "would make the result complex128, which tilewright does not have")
}

/// `torch.result_type`: tensors of rank 0 count only if they are of a higher category than those with axes, and
/// numbers only if they are of a higher one still. An error names `input`.
pub(crate) fn result_type(operands: &[Operand<'_>]) -> Result<DType> {
    let mut tiers = [None; 3];
    for operand in operands {
        let (tier, dtype) = match *operand {
            Operand::Tensor(tensor) => (usize::from(tensor.rank() == 0), tensor.dtype()),
            Operand::Number(number) => (2, default_dtype(number)),
        };
        tiers[tier] = Some(tiers[tier].map_or(Ok(dtype), |known| promote("input", known, dtype))?);
    }
    // A complex number is complex128 if floats are f64, which shows unless a tensor gives the precision.
    let has_precision = tiers[..2].iter().flatten().any(|dtype| dtype.is_float() || dtype.is_complex());
    if tiers[2].is_some_and(DType::is_complex) && !has_precision && default_float() == DType::F64 {
        return Err(no_complex128("input"));
    }
    tiers.into_iter().flatten().rev().try_fold(DType::Bool, |weak, strong| match strong {
        _ if category(weak) <= category(strong) => Ok(strong),
        DType::F16 => Ok(DType::Complex32),
        DType::F64 => Err(no_complex128("input")),
        _ if strong.is_float() => Ok(DType::Complex64),
        _ => Ok(weak),
    })
}

/// `torch.can_cast`: whether a result may be written to a tensor of another dtype.
pub(crate) fn can_cast(from: DType, to: DType) -> bool {
    category(from) <= category(to)
}

/// The dtype of a tensor that must hold floating-point numbers.
pub(crate) fn floating(argument: &str, tensor: &Tensor) -> Result<DType> {
    match tensor.dtype() {
        dtype if dtype.is_float() => Ok(dtype),
        dtype => Err(Error::invalid(argument, format!("has dtype {dtype}, but must have a floating-point one"))),
    }
}
