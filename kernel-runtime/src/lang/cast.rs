//! Conversions between dtypes, with the meaning of Rust's `as`.

use super::{Any, Raw, Scalar, Val, Wide, select};
use crate::{DType, Literal, bf16, f16};
use tilewright_ir::{Binary, Unary};

/// The register bits of a literal's real and imaginary parts in a dtype.
pub(crate) fn literal_bits(literal: Literal, dtype: DType) -> [u64; 2] {
    let single = |value: f32| u64::from(value.to_bits());
    macro_rules! number {
        ($ty:ty) => {
            if let Literal::Int(whole) = literal { whole as $ty } else { literal.to_f64() as $ty }
        };
    }
    let real = match dtype.real() {
        DType::Bool => u64::from(literal.to_f64() != 0.0 || literal.imaginary() != 0.0),
        DType::U8 => number!(u8).into(),
        DType::I8 => (number!(i8) as u32).into(),
        DType::U16 => number!(u16).into(),
        DType::I16 => (number!(i16) as u32).into(),
        DType::U32 => number!(u32).into(),
        DType::I32 => (number!(i32) as u32).into(),
        DType::U64 => number!(u64),
        DType::I64 => number!(i64) as u64,
        DType::F16 => single(f16::from_f32(number!(f32)).into()),
        DType::Bf16 => single(bf16::from_f32(number!(f32)).into()),
        DType::F64 => number!(f64).to_bits(),
        _ => single(number!(f32)),
    };
    [real, if dtype.is_complex() { literal_bits(Literal::Float(literal.imaginary()), dtype.real())[0] } else { 0 }]
}

impl<T: Scalar> Val<T> {
    /// Converts as `as` does: integers wrap, floats saturate, and NaN becomes 0.
    ///
    /// Any value but zero becomes `true`, a complex number becomes its real part, and a cast to [`Any`] changes nothing.
    pub fn cast<U: Scalar>(self) -> Val<U> {
        let keeps = std::any::TypeId::of::<U>() == std::any::TypeId::of::<Any>();
        self.cast_to(if keeps { self.dtype } else { U::dtype() }).retype()
    }

    /// Converts to a dtype that is known when the kernel is specialised.
    pub fn cast_to(self, dtype: DType) -> Val<Any> {
        convert(self.raw(), dtype)
    }

    /// Converts to the type to compute in: see [`DType::wide`].
    pub fn widen(self) -> Val<Wide<T>> {
        self.cast_to(self.dtype.wide()).retype()
    }

    /// The real part, in the dtype of the parts.
    pub fn re(self) -> Val<Any> {
        self.raw().part(0)
    }

    /// The imaginary part, in the dtype of the parts. It is zero for a real number.
    pub fn im(self) -> Val<Any> {
        self.raw().part(1)
    }
}

impl Val<crate::Complex64> {
    /// A complex number from its parts.
    pub fn complex(re: Val<f32>, im: Val<f32>) -> Self {
        Self::from_parts(DType::Complex64, &[re.id(), im.id()])
    }
}

macro_rules! narrow_floats {
    ($($float:ty),*) => {$(
        impl Val<$float> {
            /// The nearest value, as with `as`.
            pub fn from_f32(value: Val<f32>) -> Self {
                value.cast()
            }

            /// The same value.
            pub fn to_f32(self) -> Val<f32> {
                self.cast()
            }
        }
    )*};
}

narrow_floats!(f16, bf16);

fn convert(value: Raw, to: DType) -> Raw {
    let from = value.dtype;
    match to {
        _ if from == to => Raw::from_parts(to, &value.parts().collect::<Vec<_>>()),
        DType::Bool => (!super::compare(Binary::Eq, value, value.like(0))).raw(),
        _ if to.is_complex() => Raw::from_parts(to, &[0, 1].map(|part| convert(value.part(part), to.real()).id())),
        _ if from.is_complex() => convert(value.part(0), to),
        _ if from == DType::Bool => {
            let [yes, no] = [1, 0].map(|whole| Raw::from_literal(Literal::Int(whole), to));
            select(value.retype(), yes, no)
        }
        _ if from.is_float() && to.is_integer() => saturate(value, to),
        _ => narrowed(value.convert(Unary::Convert, to)),
    }
}

fn saturate(value: Raw, to: DType) -> Raw {
    let value = convert(value, value.dtype.wide());
    let [least, most] = [f64::NEG_INFINITY, f64::INFINITY].map(|end| Raw::from_literal(Literal::Float(end), to));
    // The greatest integer may round up as a float, to the first value that is out of range: which serves as well.
    let [low, high] = [least, most].map(|end| end.convert(Unary::Convert, value.dtype));
    let whole = select(value.test(Binary::Le, low), least, value.convert(Unary::Convert, to));
    let whole = select(high.test(Binary::Le, value), most, whole);
    select(super::compare::is_nan(value), whole.like(0), whole)
}

/// Brings a register back to what its narrow dtype can hold.
pub(super) fn narrowed(value: Raw) -> Raw {
    match value.dtype {
        DType::U8 => value.binary(Binary::And, Val::from(0xff_u32)),
        DType::U16 => value.binary(Binary::And, Val::from(0xffff_u32)),
        DType::I8 | DType::I16 => {
            let spare = Val::from(32 - 8 * value.dtype.size());
            value.binary(Binary::Shl, spare).binary(Binary::Shr, spare)
        }
        DType::F16 => value.unary(Unary::RoundToF16),
        DType::Bf16 => value.unary(Unary::RoundToBf16),
        _ => value,
    }
}
