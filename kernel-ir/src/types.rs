//! The types of values, and the formats of memory.

use serde::{Deserialize, Serialize};

/// The type of a value. Narrower scalars exist only in memory: see [`Format`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Bool,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
    /// What one load returned. `Op::Lane` takes it apart.
    Packet(Format, u8),
    /// A square matrix of the target's fragment size, held by a whole subgroup.
    Fragment(Role),
}

impl Type {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::U32 | Self::I32 | Self::U64 | Self::I64)
    }

    /// The width of a number: 32 or 64.
    pub fn bits(self) -> u32 {
        if matches!(self, Self::U64 | Self::I64 | Self::F64) { 64 } else { 32 }
    }

    /// The bits that a value of this type may have set.
    pub fn mask(self) -> u64 {
        if self == Self::Bool { 1 } else { u64::MAX >> (64 - self.bits()) }
    }
}

/// The place of a fragment in `left * right + sum`. Operands hold f16 or bf16, and the sum holds f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Left,
    Right,
    Sum,
}

/// How scalars lie in memory: little endian, with no gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Format {
    /// One byte. Any value but 0 loads as true, and true is stored as 1.
    Bool,
    /// A store keeps the low bits, as for the next three.
    U8,
    U16,
    /// A load extends the sign, as for the next.
    I8,
    I16,
    /// A store rounds to the nearest, ties to even.
    F16,
    /// A store keeps the high half, so the value must be rounded already.
    Bf16,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
}

impl Format {
    pub fn bytes(self) -> u32 {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::F16 | Self::Bf16 | Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The type that loads give and stores take.
    pub fn value_type(self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::U8 | Self::U16 | Self::U32 => Type::U32,
            Self::F16 | Self::Bf16 | Self::F32 => Type::F32,
            Self::I8 | Self::I16 | Self::I32 => Type::I32,
            Self::U64 => Type::U64,
            Self::I64 => Type::I64,
            Self::F64 => Type::F64,
        }
    }
}
