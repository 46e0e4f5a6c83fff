//! Tensors of one value.

use crate::engines::copy::{copy_into, fill, for_each_part};
use tilewright_runtime::{DType, Error, Literal, Result, Tensor, bf16, f16};

/// `value` as an element of `dtype`. As in PyTorch, it is an error if it is out of range.
pub(crate) fn element(argument: &str, value: Literal, dtype: DType) -> Result<Literal> {
    let within = |most: f64| [value.to_f64(), value.imaginary()].iter().all(|x| !x.is_finite() || x.abs() <= most);
    let between = |least: f64, most: f64| (least..=most).contains(&value.to_f64());
    let fits = match dtype.real() {
        DType::Bool => true,
        _ if value.imaginary() != 0.0 && !dtype.is_complex() => false,
        // A negative integer wraps.
        DType::U8 => between(if let Literal::Int(_) = value { -255.0 } else { 0.0 }, 255.0),
        DType::I8 => between(i8::MIN.into(), i8::MAX.into()),
        DType::I16 => between(i16::MIN.into(), i16::MAX.into()),
        DType::U32 => between(0.0, u32::MAX.into()),
        DType::U64 => between(0.0, u64::MAX as f64),
        DType::I32 => between(i32::MIN.into(), i32::MAX.into()),
        DType::I64 => between(i64::MIN as f64, i64::MAX as f64),
        DType::F16 => within(f16::MAX.into()),
        DType::Bf16 => within(bf16::MAX.into()),
        DType::F32 => within(f32::MAX.into()),
        _ => true,
    };
    if fits { Ok(value) } else { Err(Error::invalid(argument, format!("is out of the range of {dtype}"))) }
}

ops! {
    /// Sets every element to `value`.
    "aten.fill_.Scalar" =>
    fn fill_(input: &Tensor, value: Literal) -> Tensor {
        fill(input, element("value", value, input.dtype())?)?;
        Ok(input.clone())
    }

    /// Sets every element to `value`, which has rank 0.
    "aten.fill_.Tensor" =>
    fn fill_tensor_(input: &Tensor, value: &Tensor) -> Tensor {
        if value.rank() != 0 {
            return Err(Error::invalid("value", format!("has sizes {:?}, but must have rank 0", value.sizes())));
        }
        for_each_part(input, &|part| copy_into(part, value))?;
        Ok(input.clone())
    }

    /// Sets every element to zero.
    "aten.zero_.default" =>
    fn zero_(input: &Tensor) -> Tensor {
        fill(input, 0)?;
        Ok(input.clone())
    }
}
