//! The types of tensor elements, as the host sees them.

use crate::{Complex32, Complex64, bf16, f16};
use std::fmt;
use tilewright_ir::{Format, Type};

/// The type of a tensor's elements, or of a scalar in a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum DType {
    /// One byte, 0 or 1.
    Bool,
    /// `u8`.
    U8,
    /// `u32`, which is also a kernel's `usize`.
    U32,
    /// `i32`, which is also a kernel's `isize`.
    I32,
    /// `u64`.
    U64,
    /// `i64`.
    I64,
    /// [`f16`](struct@crate::f16).
    F16,
    /// [`bf16`].
    Bf16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// [`Complex32`].
    Complex32,
    /// [`Complex64`].
    Complex64,
    /// `i8`.
    I8,
    /// `u16`.
    U16,
    /// `i16`.
    I16,
}

impl DType {
    /// Bytes in one element.
    pub fn size(self) -> usize {
        self.format().bytes() as usize * if self.is_complex() { 2 } else { 1 }
    }

    /// Whether this is a real floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// Whether this is an integer type. `Bool` is not.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::U8 | Self::I8 | Self::U16 | Self::I16 | Self::U32 | Self::I32 | Self::U64 | Self::I64)
    }

    /// Whether this is a complex type.
    pub fn is_complex(self) -> bool {
        matches!(self, Self::Complex32 | Self::Complex64)
    }

    /// The type to compute in: `F32` for the 16-bit floats, `Complex64` for `Complex32`, else the type itself.
    pub fn wide(self) -> Self {
        match self {
            Self::F16 | Self::Bf16 => Self::F32,
            Self::Complex32 => Self::Complex64,
            other => other,
        }
    }

    /// The type of each part of a complex number, or else the type itself.
    pub fn real(self) -> Self {
        match self {
            Self::Complex32 => Self::F16,
            Self::Complex64 => Self::F32,
            other => other,
        }
    }

    /// The unsigned integer of the same size.
    pub(crate) fn unsigned(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The dtype that fills a register of this type.
    pub(crate) fn of_register(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::Bool,
            Type::I32 => Self::I32,
            Type::U64 => Self::U64,
            Type::I64 => Self::I64,
            Type::F32 => Self::F32,
            Type::F64 => Self::F64,
            _ => Self::U32,
        }
    }

    pub(crate) fn format(self) -> Format {
        match self {
            Self::Bool => Format::Bool,
            Self::U8 => Format::U8,
            Self::I8 => Format::I8,
            Self::U16 => Format::U16,
            Self::I16 => Format::I16,
            Self::U32 => Format::U32,
            Self::I32 => Format::I32,
            Self::U64 => Format::U64,
            Self::I64 => Format::I64,
            Self::F16 | Self::Complex32 => Format::F16,
            Self::Bf16 => Format::Bf16,
            Self::F32 | Self::Complex64 => Format::F32,
            Self::F64 => Format::F64,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A number on the host that has no dtype yet, like a Python number.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Literal {
    /// A truth value.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A real number.
    Float(f64),
    /// The real and the imaginary part.
    Complex(f64, f64),
}

impl Literal {
    /// The value, or its real part.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => f64::from(value),
            Self::Int(value) => value as f64,
            Self::Float(value) | Self::Complex(value, _) => value,
        }
    }

    /// The value, or its real part, rounded towards zero.
    pub fn to_i64(self) -> i64 {
        match self {
            Self::Int(value) => value,
            other => other.to_f64() as i64,
        }
    }

    /// The imaginary part.
    pub fn imaginary(self) -> f64 {
        if let Self::Complex(_, imaginary) = self { imaginary } else { 0.0 }
    }
}

/// A Rust type that a tensor can be made from, and read back as.
pub trait Element: bytemuck::NoUninit + bytemuck::CheckedBitPattern + Into<Literal> + Send + Sync {
    /// The dtype of such a tensor.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($ty:ty: $dtype:ident, $value:ident => $literal:expr;)*) => {$(
        impl Element for $ty {
            const DTYPE: DType = DType::$dtype;
        }

        impl From<$ty> for Literal {
            fn from($value: $ty) -> Self {
                $literal
            }
        }
    )*};
}

elements! {
    bool: Bool, v => Self::Bool(v);
    u8: U8, v => Self::Int(v.into());
    i8: I8, v => Self::Int(v.into());
    u16: U16, v => Self::Int(v.into());
    i16: I16, v => Self::Int(v.into());
    u32: U32, v => Self::Int(v.into());
    i32: I32, v => Self::Int(v.into());
    u64: U64, v => Self::Int(v as i64);
    i64: I64, v => Self::Int(v);
    f16: F16, v => Self::Float(v.into());
    bf16: Bf16, v => Self::Float(v.into());
    f32: F32, v => Self::Float(v.into());
    f64: F64, v => Self::Float(v);
    Complex32: Complex32, v => Self::Complex(v.re.into(), v.im.into());
    Complex64: Complex64, v => Self::Complex(v.re.into(), v.im.into());
}
