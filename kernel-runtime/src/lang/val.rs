//! The handle that stands for a scalar on the GPU.

use super::{
    Any, Scalar, literal_bits, refuse,
    trace::{build, is_tracing},
};
use crate::{DType, Literal};
use std::marker::PhantomData;
use tilewright_ir::{Binary, Facts, Type, Unary, ValueId, VariableId, eval};

/// A value, or the variable that holds one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Handle {
    Value(ValueId),
    Variable(VariableId),
    /// A constant that belongs to no kernel, with the bits of its register. An integer keeps all 64.
    Literal(Type, u64),
}

impl Handle {
    pub(crate) fn get(self) -> ValueId {
        match self {
            Self::Value(value) => value,
            Self::Variable(variable) => build(|builder| builder.read(variable)),
            Self::Literal(ty, bits) => build(|builder| builder.constant(ty, bits)),
        }
    }
}

/// A scalar on the GPU. Inside `#[kernel]` and `#[device]` every `T` is a `Val<T>`; plain Rust has to spell it out.
#[derive(Debug)]
pub struct Val<T> {
    pub(super) dtype: DType,
    pub(super) real: Handle,
    pub(super) imaginary: Option<Handle>,
    /// A handle means nothing on another thread.
    scalar: PhantomData<*const T>,
}

impl<T> Copy for Val<T> {}

impl<T> Clone for Val<T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// Operations are written once, on this, so that rustc does not compile them for each type.
pub(crate) type Raw = Val<Any>;

impl<T> Val<T> {
    pub(crate) fn new(dtype: DType, value: ValueId) -> Self {
        Self::from_parts(dtype, &[value])
    }

    /// From one value, or two for a complex number.
    pub(crate) fn from_parts(dtype: DType, parts: &[ValueId]) -> Self {
        let imaginary = parts.get(1).copied().map(Handle::Value);
        Self { dtype, real: Handle::Value(parts[0]), imaginary, scalar: PhantomData }
    }

    pub(crate) fn parts(self) -> impl Iterator<Item = ValueId> {
        [self.real].into_iter().chain(self.imaginary).map(Handle::get)
    }

    pub(crate) fn from_bits_of(dtype: DType, bits: u64) -> Self {
        Self::new(dtype, build(|builder| builder.constant(dtype.format().value_type(), bits)))
    }

    /// A constant of the given dtype, converted as by `as`.
    pub fn from_literal(literal: Literal, dtype: DType) -> Self {
        let ty = dtype.format().value_type();
        if !is_tracing() {
            let [mut real, imaginary] = literal_bits(literal, dtype);
            if let (Literal::Int(whole), DType::U32 | DType::I32) = (literal, dtype) {
                real = whole as u64;
            } else if ty.is_signed() {
                real = eval::signed(ty, real) as u64;
            }
            let imaginary = dtype.is_complex().then_some(Handle::Literal(ty, imaginary));
            return Self { dtype, real: Handle::Literal(ty, real), imaginary, scalar: PhantomData };
        }
        let parts = literal_bits(literal, dtype).map(|bits| build(|builder| builder.constant(ty, bits)));
        Self::from_parts(dtype, &parts[..1 + usize::from(dtype.is_complex())])
    }

    pub(crate) fn id(self) -> ValueId {
        self.real.get()
    }

    pub(crate) fn ty(self) -> Type {
        self.dtype.format().value_type()
    }

    pub(crate) fn retype<U>(self) -> Val<U> {
        Val { dtype: self.dtype, real: self.real, imaginary: self.imaginary, scalar: PhantomData }
    }

    pub(crate) fn raw(self) -> Raw {
        self.retype()
    }

    /// A constant of this value's dtype.
    pub(crate) fn like(self, value: impl Into<Literal>) -> Self {
        Self::from_literal(value.into(), self.dtype)
    }

    /// One operation of the IR, with no rounding to a narrow dtype and no care for NaN.
    pub(crate) fn unary(self, op: Unary) -> Self {
        self.convert(op, self.dtype)
    }

    pub(crate) fn convert<U>(self, op: Unary, to: DType) -> Val<U> {
        let value = self.id();
        Val::new(to, build(|builder| builder.unary(op, to.format().value_type(), value)))
    }

    /// One operation of the IR, with no rounding to a narrow dtype and no care for NaN.
    pub(crate) fn binary<U>(self, op: Binary, other: Val<U>) -> Self {
        let (a, b) = (self.id(), other.id());
        Self::new(self.dtype, build(|builder| builder.binary(op, a, b)))
    }

    /// A comparison whose result is unspecified for NaN.
    pub(crate) fn test(self, op: Binary, other: Self) -> Val<bool> {
        Val::new(DType::Bool, self.binary(op, other).id())
    }

    pub(crate) fn bits_if_constant(self) -> Option<u64> {
        let value = self.id();
        build(|builder| builder.known(value))
    }

    pub(crate) fn facts(self) -> Facts {
        let value = self.id();
        build(|builder| builder.facts(value))
    }

    /// The dtype of this value.
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// The value, if it is known when the kernel is specialised.
    pub fn as_literal(self) -> Option<Literal> {
        let (ty, bits) = (self.ty(), self.bits_if_constant()?);
        Some(match self.dtype {
            DType::Bool => Literal::Bool(bits != 0),
            _ if ty.is_signed() => Literal::Int(eval::signed(ty, bits)),
            _ if ty.is_integer() => Literal::Int(bits as i64),
            dtype if dtype.is_float() => Literal::Float(eval::float(ty, bits)),
            _ => Literal::Complex(eval::float(ty, bits), self.raw().part(1).as_literal()?.to_f64()),
        })
    }

    pub(crate) fn literal(self) -> Literal {
        self.as_literal().unwrap_or_else(|| {
            refuse("this needs a constant, but gets a run-time value: make it `#[comptime]`, or `#[unroll]` its loop")
        })
    }
}

impl Val<usize> {
    /// The plain value, for use in `comptime!`. It is an error if the value is not known by then.
    pub fn constant(self) -> usize {
        self.literal().to_i64() as usize
    }

    /// The greatest power of two that this value is known to be a multiple of, when the kernel is specialised.
    pub fn alignment(self) -> usize {
        1 << self.facts().zeros.min(30)
    }
}

impl Val<bool> {
    /// The plain value, for use in `comptime!`. It is an error if the value is not known by then.
    pub fn constant(self) -> bool {
        self.literal().to_i64() != 0
    }
}

impl<T: Scalar + Into<Literal>> From<T> for Val<T> {
    fn from(value: T) -> Self {
        Self::from_literal(value.into(), T::dtype())
    }
}

impl From<usize> for Literal {
    fn from(value: usize) -> Self {
        Self::Int(value as i64)
    }
}

impl From<isize> for Literal {
    fn from(value: isize) -> Self {
        Self::Int(value as i64)
    }
}

impl<T: Scalar> Default for Val<T> {
    fn default() -> Self {
        T::zero()
    }
}

impl Raw {
    /// The real part (0) or the imaginary part (1) of any number.
    pub(super) fn part(self, which: usize) -> Raw {
        let dtype = self.dtype.real();
        self.parts().nth(which).map_or_else(|| Raw::from_bits_of(dtype, 0), |part| Raw::new(dtype, part))
    }

    pub(super) fn require_same_dtype(self, other: Raw) {
        if self.dtype != other.dtype {
            refuse(format!("{} and {} meet in one operation: cast one of them", self.dtype, other.dtype));
        }
    }
}
