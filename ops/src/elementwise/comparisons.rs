//! Comparisons and tests. Operands are compared in their common dtype, so a number is first rounded to it.

use tilewright_runtime::Tensor;

elementwise! {
    /// `input == other`.
    "aten.eq.Tensor" | "aten.eq.Scalar", "aten.eq_.Tensor" | "aten.eq_.Scalar" =>
    fn eq(input: &Tensor, other: Operand<'_>) { step!(ToBool, ALL, |input, other| input == other) }

    /// `input != other`.
    "aten.ne.Tensor" | "aten.ne.Scalar", "aten.ne_.Tensor" | "aten.ne_.Scalar" =>
    fn ne(input: &Tensor, other: Operand<'_>) { step!(ToBool, ALL, |input, other| input != other) }

    /// `input < other`.
    "aten.lt.Tensor" | "aten.lt.Scalar", "aten.lt_.Tensor" | "aten.lt_.Scalar" =>
    fn lt(input: &Tensor, other: Operand<'_>) { step!(ToBool, ORDERED, |input, other| input < other) }

    /// `input <= other`.
    "aten.le.Tensor" | "aten.le.Scalar", "aten.le_.Tensor" | "aten.le_.Scalar" =>
    fn le(input: &Tensor, other: Operand<'_>) { step!(ToBool, ORDERED, |input, other| input <= other) }

    /// `input > other`.
    "aten.gt.Tensor" | "aten.gt.Scalar", "aten.gt_.Tensor" | "aten.gt_.Scalar" =>
    fn gt(input: &Tensor, other: Operand<'_>) { step!(ToBool, ORDERED, |input, other| input > other) }

    /// `input >= other`.
    "aten.ge.Tensor" | "aten.ge.Scalar", "aten.ge_.Tensor" | "aten.ge_.Scalar" =>
    fn ge(input: &Tensor, other: Operand<'_>) { step!(ToBool, ORDERED, |input, other| input >= other) }

    /// Whether each element is NaN.
    "aten.isnan.default" =>
    fn isnan(input: &Tensor) { step!(ToBool, ALL, |input| input.is_nan()) }

    /// Whether each element is infinite.
    "aten.isinf.default" =>
    fn isinf(input: &Tensor) { step!(ToBool, ALL, |input| input.is_infinite()) }

    /// Whether each element is neither infinite nor NaN.
    "aten.isfinite.default" =>
    fn isfinite(input: &Tensor) { step!(ToBool, ALL, |input| input.is_finite()) }

    /// Whether the sign is negative, as that of -0 is.
    "aten.signbit.default" =>
    fn signbit(input: &Tensor) {
        step!(ToBool, ORDERED, |input| if input.dtype().is_float() {
            input.is_sign_negative()
        } else {
            input < Dyn::zero()
        })
    }

    /// Whether each element is positive infinity.
    "aten.isposinf.default" =>
    fn isposinf(input: &Tensor) { step!(ToBool, ORDERED, |input| input.is_infinite() & (input > Dyn::zero())) }

    /// Whether each element is negative infinity.
    "aten.isneginf.default" =>
    fn isneginf(input: &Tensor) { step!(ToBool, ORDERED, |input| input.is_infinite() & (input < Dyn::zero())) }
}
