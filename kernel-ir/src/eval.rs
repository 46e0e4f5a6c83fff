//! The meaning of each operation on scalars, for folding and for the interpreter. Scalars are their bits.

use crate::{Binary, Type, Unary};

/// The value of a signed integer.
#[inline(always)]
pub fn signed(ty: Type, bits: u64) -> i64 {
    if ty == Type::I32 { i64::from(bits as i32) } else { bits as i64 }
}

/// The value of a float.
#[inline(always)]
pub fn float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f64::from(f32::from_bits(bits as u32)) } else { f64::from_bits(bits) }
}

/// The bits of the float of this type that is nearest to `value`.
#[inline(always)]
pub fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { u64::from((value as f32).to_bits()) } else { value.to_bits() }
}

/// Applies `op` to a value of type `from`, for a result of type `to`.
#[inline(always)]
pub fn unary(op: Unary, from: Type, to: Type, a: u64) -> u64 {
    let sign = 1 << (from.bits() - 1);
    let through = |f: fn(f64) -> f64| float_bits(to, f(float(from, a)));
    match op {
        Unary::Neg if from.is_float() => a ^ sign,
        Unary::Neg => a.wrapping_neg() & from.mask(),
        Unary::Not => !a & from.mask(),
        Unary::Convert => convert(from, to, a),
        Unary::Bitcast | Unary::Opaque => a,
        Unary::RoundToBf16 => u64::from(half::bf16::from_f32(f32::from_bits(a as u32)).to_f32().to_bits()),
        Unary::RoundToF16 => u64::from(half::f16::from_f32(f32::from_bits(a as u32)).to_f32().to_bits()),
        Unary::Abs => a & !sign,
        Unary::Floor => through(f64::floor),
        Unary::Ceil => through(f64::ceil),
        Unary::Trunc => through(f64::trunc),
        Unary::RoundTiesEven => through(f64::round_ties_even),
        Unary::Sqrt => through(f64::sqrt),
        Unary::InverseSqrt => through(|x| x.sqrt().recip()),
        Unary::Exp2 => through(f64::exp2),
        Unary::Log2 => through(f64::log2),
        Unary::Sin => through(f64::sin),
        Unary::Cos => through(f64::cos),
        Unary::CountOnes => u64::from(a.count_ones()),
        Unary::LeadingZeros => u64::from((a as u32).leading_zeros()),
        Unary::ReverseBits => u64::from((a as u32).reverse_bits()),
    }
}

#[inline(always)]
fn convert(from: Type, to: Type, a: u64) -> u64 {
    macro_rules! from {
        ($value:expr) => {
            match to {
                Type::F32 => u64::from(($value as f32).to_bits()),
                Type::F64 => ($value as f64).to_bits(),
                Type::I32 => u64::from($value as i32 as u32),
                Type::U32 => u64::from($value as u32),
                Type::I64 => $value as i64 as u64,
                _ => $value as u64,
            }
        };
    }
    match from {
        Type::F32 | Type::F64 => from!(float(from, a)),
        Type::I32 | Type::I64 => from!(signed(from, a)),
        _ => from!(a),
    }
}

/// Applies `op` to two values, the first of type `ty`.
#[inline(always)]
pub fn binary(op: Binary, ty: Type, a: u64, b: u64) -> u64 {
    macro_rules! floats {
        ($a:expr, $b:expr) => {
            match op {
                Binary::Add => u64::from(($a + $b).to_bits()),
                Binary::Sub => u64::from(($a - $b).to_bits()),
                Binary::Mul => u64::from(($a * $b).to_bits()),
                Binary::Div => u64::from(($a / $b).to_bits()),
                Binary::Min => u64::from($a.min($b).to_bits()),
                Binary::Max => u64::from($a.max($b).to_bits()),
                Binary::Eq => u64::from($a == $b),
                Binary::Ne => u64::from($a != $b),
                Binary::Lt => u64::from($a < $b),
                Binary::Le => u64::from($a <= $b),
                _ => unreachable!("{op:?} takes no floats"),
            }
        };
    }
    match ty {
        Type::F32 => floats!(f32::from_bits(a as u32), f32::from_bits(b as u32)),
        Type::F64 => floats!(f64::from_bits(a), f64::from_bits(b)),
        _ => integers(op, ty, a, b) & ty.mask(),
    }
}

#[inline(always)]
fn integers(op: Binary, ty: Type, a: u64, b: u64) -> u64 {
    let less = |a, b| if ty.is_signed() { signed(ty, a) < signed(ty, b) } else { a < b };
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div if b == 0 => a,
        Binary::Rem if b == 0 => 0,
        Binary::Div if ty.is_signed() => signed(ty, a).wrapping_div(signed(ty, b)) as u64,
        Binary::Rem if ty.is_signed() => signed(ty, a).wrapping_rem(signed(ty, b)) as u64,
        Binary::Div => a / b,
        Binary::Rem => a % b,
        Binary::MulHigh => a.wrapping_mul(b) >> 32,
        Binary::DotBytes => dot_bytes(a, b, |byte| byte.into()),
        Binary::DotSignedBytes => dot_bytes(a, b, |byte| (byte as i8).into()),
        Binary::Min => [a, b][usize::from(less(b, a))],
        Binary::Max => [a, b][usize::from(less(a, b))],
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a.wrapping_shl(b as u32),
        Binary::Shr if ty.is_signed() => signed(ty, a).wrapping_shr(b as u32) as u64,
        Binary::Shr => a.wrapping_shr(b as u32),
        Binary::Eq => u64::from(a == b),
        Binary::Ne => u64::from(a != b),
        Binary::Lt => u64::from(less(a, b)),
        Binary::Le => u64::from(!less(b, a)),
    }
}

#[inline(always)]
fn dot_bytes(a: u64, b: u64, value: fn(u8) -> i64) -> u64 {
    (0..4).map(|byte| value((a >> (8 * byte)) as u8) * value((b >> (8 * byte)) as u8)).sum::<i64>() as u64
}

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn mul_add(ty: Type, a: u64, b: u64, c: u64) -> u64 {
    let (a, b, c) = (float(ty, a), float(ty, b), float(ty, c));
    // An f64 holds the product of two f32 exactly, and is much quicker than a fused multiply in software.
    float_bits(ty, if ty == Type::F32 { a * b + c } else { a.mul_add(b, c) })
}
