//! A loop over threads for each operation and type. Inside one, [`eval`] folds down to the operation itself.

use super::registers::{Register, Registers};
use crate::{Binary, Type, Unary, eval};
use std::ops::Range;

pub(super) type Function = fn(&Calculation, &Registers, &Range<usize>);

/// A pure operation. The result shares no slot with an operand.
pub(super) struct Calculation {
    pub function: Function,
    pub result: Register,
    pub operands: [Register; 3],
}

impl Calculation {
    #[inline(always)]
    pub fn run(&self, registers: &Registers, threads: &Range<usize>) {
        (self.function)(self, registers, threads);
    }
}

/// A [`Function`] that sets its result, of type `$to`, to an expression of its operands.
macro_rules! function {
    (|$($operand:ident: $ty:ident),*| -> $to:ident $body:block) => {
        |calculation, registers, threads| {
            let [$($operand,)* ..] = calculation.operands;
            $(let $operand = registers.lanes($operand, Type::$ty.bits() == 64, threads);)*
            let result = registers.lanes(calculation.result, Type::$to.bits() == 64, threads);
            for lane in 0..threads.end.wrapping_sub(threads.start) {
                $(let $operand = $operand.get(lane);)*
                result.set(lane, $body);
            }
        }
    };
}

/// Returns `$make!(Op, Type)` from the enclosing function if the pair is in the table.
macro_rules! find {
    ($make:ident, $key:expr, $enum:ident { $([$($op:ident)*] $types:tt)* }) => {
        $($(find!(@row $make, $key, $enum, $op, $types);)*)*
    };
    (@row $make:ident, $key:expr, $enum:ident, $op:ident, [$($ty:ident)*]) => {
        $(if $key == ($enum::$op, Type::$ty) {
            return Some($make!($op, $ty));
        })*
    };
}

/// `Bitcast` and `Opaque` change no bits, and need no function.
pub(super) fn unary(op: Unary, from: Type, to: Type) -> Option<Function> {
    macro_rules! convert {
        ($from:ident, $to:ident) => {
            function!(|a: $from| -> $to { eval::unary(Unary::Convert, Type::$from, Type::$to, a) })
        };
    }
    macro_rules! same_type {
        ($op:ident, $ty:ident) => {
            function!(|a: $ty| -> $ty { eval::unary(Unary::$op, Type::$ty, Type::$ty, a) })
        };
    }
    if op == Unary::Convert {
        find!(convert, (from, to), Type { [Bool U32 I32 U64 I64 F32 F64] [U32 I32 U64 I64 F32 F64] });
    }
    find!(same_type, (op, from), Unary {
        [Neg] [U32 I32 U64 I64 F32 F64]
        [Not] [Bool U32 I32 U64 I64]
        [Abs Floor Ceil Trunc RoundTiesEven Sqrt] [F32 F64]
        [RoundToF16 RoundToBf16 InverseSqrt Exp2 Log2 Sin Cos] [F32]
        [CountOnes LeadingZeros ReverseBits] [U32]
    });
    None
}

pub(super) fn binary(op: Binary, ty: Type) -> Option<Function> {
    macro_rules! same_type {
        ($op:ident, $ty:ident) => {
            function!(|a: $ty, b: $ty| -> $ty { eval::binary(Binary::$op, Type::$ty, a, b) })
        };
    }
    macro_rules! shift {
        ($op:ident, $ty:ident) => {
            function!(|a: $ty, b: U32| -> $ty { eval::binary(Binary::$op, Type::$ty, a, b) })
        };
    }
    macro_rules! compare {
        ($op:ident, $ty:ident) => {
            function!(|a: $ty, b: $ty| -> Bool { eval::binary(Binary::$op, Type::$ty, a, b) })
        };
    }
    find!(same_type, (op, ty), Binary {
        [Add Sub Mul Div Min Max] [U32 I32 U64 I64 F32 F64]
        [Rem] [U32 I32 U64 I64]
        [And Or Xor] [Bool U32 I32 U64 I64]
        [MulHigh DotBytes DotSignedBytes] [U32]
    });
    find!(shift, (op, ty), Binary { [Shl Shr] [U32 I32 U64 I64] });
    find!(compare, (op, ty), Binary { [Eq Ne Lt Le] [Bool U32 I32 U64 I64 F32 F64] });
    None
}

pub(super) fn mul_add(ty: Type) -> Option<Function> {
    match ty {
        Type::F32 => Some(function!(|a: F32, b: F32, c: F32| -> F32 { eval::mul_add(Type::F32, a, b, c) })),
        Type::F64 => Some(function!(|a: F64, b: F64, c: F64| -> F64 { eval::mul_add(Type::F64, a, b, c) })),
        _ => None,
    }
}

pub(super) fn select(wide: bool) -> Function {
    if wide {
        function!(|condition: Bool, a: U64, b: U64| -> U64 { if condition != 0 { a } else { b } })
    } else {
        function!(|condition: Bool, a: U32, b: U32| -> U32 { if condition != 0 { a } else { b } })
    }
}
