//! Operators on scalars. Integers wrap, as in Rust's release builds, and narrow floats round after each operation.

use super::{Bits, Int, Number, Raw, Val, cast::narrowed, math, refuse, trace::build, value::assign};
use crate::{Complex64, DType};
use std::{any::TypeId, ops::*};
use tilewright_ir::{Binary, Unary};

fn arithmetic(op: Binary, a: Raw, b: Raw) -> Raw {
    a.require_same_dtype(b);
    match (a.dtype, op) {
        (DType::Bool, Binary::Add) => a.binary(Binary::Or, b),
        (DType::Bool, Binary::Mul) => a.binary(Binary::And, b),
        (DType::Bool, _) => refuse("bool has only `+` and `*` of the arithmetic operators: cast it to a number"),
        (dtype, _) if dtype.is_complex() => {
            math::complex_arithmetic(op, a.cast::<Complex64>(), b.cast()).cast_to(dtype)
        }
        (dtype, Binary::Rem) if dtype.is_float() => math::remainder(a, b),
        (dtype, _) if dtype.is_float() => {
            let (a, b) = hidden_from_algebra(op, a, b);
            narrowed(a.binary(op, b))
        }
        // The least integer divided by -1 does not fit.
        (DType::I8 | DType::I16, Binary::Div) => narrowed(a.binary(op, b)),
        (_, Binary::Div | Binary::Rem) => a.binary(op, b),
        _ => narrowed(a.binary(op, b)),
    }
}

/// Drivers turn `x * 0`, `0 / x`, `x - x` and `x / x` into constants, which is wrong for NaN and infinity.
fn hidden_from_algebra(op: Binary, a: Raw, b: Raw) -> (Raw, Raw) {
    let [first, second] = [a, b].map(|value| value.as_literal().map(|literal| literal.to_f64()));
    match (op, first, second) {
        (Binary::Mul | Binary::Div, Some(0.0), None) => (a.unary(Unary::Opaque), b),
        (Binary::Mul | Binary::Div, None, Some(0.0)) => (a, b.unary(Unary::Opaque)),
        (Binary::Sub | Binary::Div, None, None) if a.id() == b.id() => (a, b.unary(Unary::Opaque)),
        _ => (a, b),
    }
}

fn bitwise(op: Binary, a: Raw, b: Raw) -> Raw {
    a.require_same_dtype(b);
    require_bits(a).binary(op, b)
}

fn shift<T: 'static>(op: Binary, a: Raw, count: Raw) -> Raw {
    let is_pointer_sized = [TypeId::of::<usize>(), TypeId::of::<isize>()].contains(&TypeId::of::<T>());
    if let Some(count) = count.bits_if_constant().filter(|&count| is_pointer_sized && count >= 32) {
        refuse(format!(
            "`usize` and `isize` have 32 bits on the GPU, too few for a shift by {count}: cast to `u64` or `i64`"
        ));
    }
    let count = require_bits(count).cast::<u32>() & Val::from(a.dtype.size() as u32 * 8 - 1);
    narrowed(require_bits(a).binary(op, count))
}

fn require_bits(value: Raw) -> Raw {
    if value.ty().is_float() {
        refuse(format!("{} has no bitwise operations: cast it to an integer", value.dtype));
    }
    value
}

macro_rules! operators {
    ($([$($generics:tt)*] $other:ty, $how:path => $($op:ident $name:ident $method:ident $assign:ident $assign_method:ident),*;)*) => {
        $(operators!(@each [$($generics)*] $other, $how => $($op $name $method $assign $assign_method),*);)*
    };
    (@each $generics:tt $other:ty, $how:path => $($op:ident $name:ident $method:ident $assign:ident $assign_method:ident),*) => {
        $(operators!(@one $generics $other, $how => $op $name $method $assign $assign_method);)*
    };
    (@one [$($generics:tt)*] $other:ty, $how:path => $op:ident $name:ident $method:ident $assign:ident $assign_method:ident) => {
        impl<$($generics)*> $name<$other> for Val<T> {
            type Output = Self;

            fn $method(self, other: $other) -> Self {
                $how(Binary::$op, self.raw(), other.raw()).retype()
            }
        }

        impl<$($generics)*> $assign<$other> for Val<T> {
            fn $assign_method(&mut self, other: $other) {
                assign(self, $name::$method(*self, other));
            }
        }
    };
}

operators! {
    [T: Number] Val<T>, arithmetic =>
        Add Add add AddAssign add_assign, Sub Sub sub SubAssign sub_assign, Mul Mul mul MulAssign mul_assign,
        Div Div div DivAssign div_assign, Rem Rem rem RemAssign rem_assign;
    [T: Bits] Val<T>, bitwise =>
        And BitAnd bitand BitAndAssign bitand_assign, Or BitOr bitor BitOrAssign bitor_assign,
        Xor BitXor bitxor BitXorAssign bitxor_assign;
    [T: Int, S: Int] Val<S>, shift::<T> => Shl Shl shl ShlAssign shl_assign, Shr Shr shr ShrAssign shr_assign;
}

impl<T: Number> Neg for Val<T> {
    type Output = Self;

    fn neg(self) -> Self {
        if !self.ty().is_float() {
            return self.like(0) - self;
        }
        let parts = self.parts().map(|part| Raw::new(self.dtype.real(), part).unary(Unary::Neg).id());
        Self::from_parts(self.dtype, &parts.collect::<Vec<_>>())
    }
}

impl<T: Bits> Not for Val<T> {
    type Output = Self;

    fn not(self) -> Self {
        narrowed(require_bits(self.raw()).unary(Unary::Not)).retype()
    }
}

impl<T: Number> Val<T> {
    /// `self * factor + addend`. The device may or may not round the product.
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        if !self.dtype.is_float() {
            return self * factor + addend;
        }
        let (a, b) = hidden_from_algebra(Binary::Mul, self.raw(), factor.raw());
        a.require_same_dtype(b);
        a.require_same_dtype(addend.raw());
        let (a, b, c) = (a.id(), b.id(), addend.id());
        narrowed(Raw::new(self.dtype, build(|builder| builder.mul_add(a, b, c)))).retype()
    }
}
