//! Sizes, and arithmetic on them.
//!
//! A trace makes a tensor of each size that it computes with. Here such a tensor stays a number on the host, so that it
//! costs no launch, and no wait when it becomes a size again.

use crate::{
    Operand, Value,
    checks::renaming,
    shape::{self, signed},
};
use tilewright_runtime::{DType, Error, Literal, Result, Tensor, bf16, f16};

/// A number, or the one element of a tensor, which is waited for.
fn number(input: Operand<'_>) -> Result<Literal> {
    let tensor = match input {
        Operand::Number(number) => return Ok(number),
        Operand::Tensor(tensor) => tensor,
    };
    if tensor.len() != 1 {
        return Err(Error::invalid("input", format!("has sizes {:?}, but must have one element", tensor.sizes())));
    }
    let (dtype, mut bytes) = (tensor.dtype(), [0; 8]);
    tensor.read_span(&mut bytes[..dtype.size()])?;
    let bits = u64::from_le_bytes(bytes);
    let float = |bits: u64| match dtype.real() {
        DType::F16 => f16::from_bits(bits as u16).into(),
        DType::Bf16 => bf16::from_bits(bits as u16).into(),
        DType::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    };
    Ok(match dtype {
        DType::Bool => Literal::Bool(bits != 0),
        DType::I8 => Literal::Int((bits as i8).into()),
        DType::I16 => Literal::Int((bits as i16).into()),
        DType::I32 => Literal::Int((bits as i32).into()),
        _ if dtype.is_complex() => Literal::Complex(float(bits), float(bits >> (4 * dtype.size()))),
        _ if dtype.is_float() => Literal::Float(float(bits)),
        _ => Literal::Int(bits as i64),
    })
}

/// Works in integers if both are, and else in floats.
fn arithmetic(
    a: Literal,
    b: Literal,
    whole: fn(i64, i64) -> Option<i64>,
    real: fn(f64, f64) -> f64,
) -> Result<Literal> {
    match (a, b) {
        (Literal::Complex(..), _) | (_, Literal::Complex(..)) => Err(Error::unsupported("other", "must be real")),
        (Literal::Float(_), _) | (_, Literal::Float(_)) => Ok(real(a.to_f64(), b.to_f64()).into()),
        _ => {
            let (a, b) = (a.to_i64(), b.to_i64());
            whole(a, b).map(Into::into).ok_or_else(|| Error::invalid("other", format!("{a} and {b} give no integer")))
        }
    }
}

fn floor_quotient(a: i64, b: i64) -> Option<i64> {
    Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)))
}

ops! {
    #![effects(Composite, IgnoresModes)]

    /// The size of an axis, or a list of all.
    "aten.size.int" | "aten.size.default" =>
    fn size(input: &Tensor, dim: Option<i64> = None) -> Value {
        let Some(dim) = dim else { return Ok(signed(input.sizes()).into()) };
        let size = signed(input.sizes()).get(shape::axis("dim", dim, input.rank())?).copied();
        size.map(Value::from).ok_or_else(|| Error::invalid("input", "has no axis"))
    }

    /// The number of elements.
    "aten.numel.default" =>
    fn numel(input: &Tensor) -> i64 {
        Ok(input.len() as i64)
    }

    /// The number of axes.
    "aten.dim.default" =>
    fn dim(input: &Tensor) -> i64 {
        Ok(input.rank() as i64)
    }

    /// A number as it is, or the one element of a tensor. A `u64` past the range of `i64` wraps.
    #[effects(ReadsBack)]
    "prim.NumToTensor.default" | "aten.ScalarImplicit.default" | "aten.item.default" =>
    fn item(input: Operand<'_>) -> Literal {
        number(input)
    }

    /// A number, rounded towards zero.
    #[effects(ReadsBack)]
    "aten.Int.default" | "aten.IntImplicit.default" =>
    fn to_int(input: Operand<'_>) -> i64 {
        number(input).map(Literal::to_i64)
    }

    /// A number as a float.
    #[effects(ReadsBack)]
    "aten.Float.default" | "aten.FloatImplicit.default" =>
    fn to_float(input: Operand<'_>) -> f64 {
        number(input).map(Literal::to_f64)
    }

    /// `input + alpha * other`.
    "aten.add.numbers" | "aten.add_.numbers" =>
    fn add_numbers(input: Literal, other: Literal, alpha: Literal = 1) -> Literal {
        arithmetic(input, mul_numbers(alpha, other)?, i64::checked_add, |a, b| a + b)
    }

    /// `input - alpha * other`.
    "aten.sub.numbers" | "aten.sub_.numbers" =>
    fn sub_numbers(input: Literal, other: Literal, alpha: Literal = 1) -> Literal {
        arithmetic(input, mul_numbers(alpha, other)?, i64::checked_sub, |a, b| a - b)
    }

    /// `other - alpha * input`.
    "aten.rsub.numbers" =>
    fn rsub_numbers(input: Literal, other: Literal, alpha: Literal = 1) -> Literal {
        sub_numbers_with(other, input, alpha)
    }

    /// `-input`.
    "aten.neg.number" =>
    fn neg_number(input: Literal) -> Literal {
        mul_numbers(input, -1).map_err(renaming("other", "input"))
    }

    /// `input * other`.
    "aten.mul.numbers" | "aten.mul_.numbers" =>
    fn mul_numbers(input: Literal, other: Literal) -> Literal {
        arithmetic(input, other, i64::checked_mul, |a, b| a * b)
    }

    /// `input / other`, rounded as `rounding_mode` says.
    "aten.div.numbers" | "aten.div_.numbers" =>
    fn div_numbers(input: Literal, other: Literal, rounding_mode: Option<&str> = None) -> Literal {
        match rounding_mode {
            None => arithmetic(mul_numbers(input, 1.0)?, other, i64::checked_div, |a, b| a / b),
            Some("trunc") => arithmetic(input, other, i64::checked_div, |a, b| (a / b).trunc()),
            Some("floor") => floor_divide_numbers(input, other),
            Some(_) => Err(Error::invalid("rounding_mode", "must be None, \"trunc\" or \"floor\"")),
        }
    }

    /// Python's `input // other`.
    "aten.floor_divide.numbers" | "aten.floor_divide_.numbers" | "aten.floordiv.numbers" =>
    fn floor_divide_numbers(input: Literal, other: Literal) -> Literal {
        arithmetic(input, other, floor_quotient, |a, b| (a / b).floor())
    }

    /// Python's `input % other`.
    "aten.remainder.numbers" =>
    fn remainder_numbers(input: Literal, other: Literal) -> Literal {
        sub_numbers_with(input, other, floor_divide_numbers(input, other)?)
    }

    /// `input` to the power `exponent`.
    "aten.pow.numbers" =>
    fn pow_numbers(input: Literal, exponent: Literal) -> Literal {
        arithmetic(input, exponent, |a, b| a.checked_pow(b.try_into().ok()?), f64::powf)
            .map_err(renaming("other", "exponent"))
    }

    /// The items of a list of sizes.
    "prim.ListUnpack.integers" | "prim.TupleUnpack.integers" =>
    fn unpack_integers(items: &[i64]) -> Vec<i64> {
        Ok(items.to_vec())
    }
}
