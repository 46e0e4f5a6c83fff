//! Operations on bits and on truth values.

use tilewright_runtime::prelude::*;

/// A negative count is too large as well.
#[device]
fn is_within_width(count: Dyn) -> bool {
    (count as u64) < count.dtype().size() as u64 * 8
}

elementwise! {
    /// `input & other`.
    "aten.bitwise_and.Tensor" | "aten.bitwise_and.Scalar" | "aten.bitwise_and.Scalar_Tensor" | "aten.__and__.Tensor",
    "aten.bitwise_and_.Tensor" | "aten.bitwise_and_.Scalar" | "aten.__iand__.Tensor" =>
    fn bitwise_and(input: Operand<'_>, other: Operand<'_>) { step!(Common, BITS, |input, other| input & other) }

    /// `input | other`.
    "aten.bitwise_or.Tensor" | "aten.bitwise_or.Scalar" | "aten.bitwise_or.Scalar_Tensor" | "aten.__or__.Tensor",
    "aten.bitwise_or_.Tensor" | "aten.bitwise_or_.Scalar" | "aten.__ior__.Tensor" =>
    fn bitwise_or(input: Operand<'_>, other: Operand<'_>) { step!(Common, BITS, |input, other| input | other) }

    /// `input ^ other`.
    "aten.bitwise_xor.Tensor" | "aten.bitwise_xor.Scalar" | "aten.bitwise_xor.Scalar_Tensor" | "aten.__xor__.Tensor",
    "aten.bitwise_xor_.Tensor" | "aten.bitwise_xor_.Scalar" | "aten.__ixor__.Tensor" =>
    fn bitwise_xor(input: Operand<'_>, other: Operand<'_>) { step!(Common, BITS, |input, other| input ^ other) }

    /// Each bit flipped.
    "aten.bitwise_not.default", "aten.bitwise_not_.default" =>
    fn bitwise_not(input: &Tensor) { step!(Common, BITS, |input| !input) }

    /// `input << other`. A count that is negative or past the width shifts every bit out.
    "aten.bitwise_left_shift.Tensor" | "aten.bitwise_left_shift.Tensor_Scalar" | "aten.bitwise_left_shift.Scalar_Tensor"
        | "aten.__lshift__.Tensor" | "aten.__lshift__.Scalar",
    "aten.bitwise_left_shift_.Tensor" | "aten.bitwise_left_shift_.Tensor_Scalar" =>
    fn bitwise_left_shift(input: Operand<'_>, other: Operand<'_>) {
        step!(Common, INTEGERS, |input, other| select(is_within_width(other), input << other, Dyn::zero()))
    }

    /// `input >> other`. A count that is negative or past the width shifts every bit out.
    "aten.bitwise_right_shift.Tensor" | "aten.bitwise_right_shift.Tensor_Scalar" | "aten.bitwise_right_shift.Scalar_Tensor"
        | "aten.__rshift__.Tensor" | "aten.__rshift__.Scalar",
    "aten.bitwise_right_shift_.Tensor" | "aten.bitwise_right_shift_.Tensor_Scalar" =>
    fn bitwise_right_shift(input: Operand<'_>, other: Operand<'_>) {
        step!(Common, INTEGERS, |input, other| {
            select(is_within_width(other), input >> other, select(input < Dyn::zero(), !Dyn::zero(), Dyn::zero()))
        })
    }

    /// Whether both are other than zero.
    "aten.logical_and.default", "aten.logical_and_.default" =>
    fn logical_and(input: &Tensor, other: &Tensor) { step!(ToBool, ALL, |input: bool, other: bool| input & other) }

    /// Whether either is other than zero.
    "aten.logical_or.default", "aten.logical_or_.default" =>
    fn logical_or(input: &Tensor, other: &Tensor) { step!(ToBool, ALL, |input: bool, other: bool| input | other) }

    /// Whether just one is other than zero.
    "aten.logical_xor.default", "aten.logical_xor_.default" =>
    fn logical_xor(input: &Tensor, other: &Tensor) { step!(ToBool, ALL, |input: bool, other: bool| input ^ other) }

    /// Whether each element is zero.
    "aten.logical_not.default", "aten.logical_not_.default" =>
    fn logical_not(input: &Tensor) { step!(ToBool, ALL, |input: bool| !input) }
}
