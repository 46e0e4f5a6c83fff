//! The scalar types of the language, the classes that they fall in, and the stand-ins for dtypes chosen at launch.

use super::{
    Val, refuse,
    trace::{is_tracing, with_trace},
};
use crate::{Complex32, Complex64, DType, Literal, bf16, expansion::Steps, f16};
use std::marker::PhantomData;

pub(crate) const MAX_SLOTS: usize = 8;

/// The dtypes of a kernel's type parameters.
pub(crate) type Slots = [Option<DType>; MAX_SLOTS];

mod sealed {
    pub trait Sealed {}
}

/// Any scalar type. A kernel's parameter `T: Scalar` takes its dtype from the tensors of each launch.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a scalar of the GPU",
    note = "use `bool`, an integer of up to 64 bits, `f16`, `bf16`, `f32`, `f64`, `Complex32` or \
            `Complex64`, or give a type parameter the bound `Scalar`"
)]
pub trait Scalar: sealed::Sealed + Copy + 'static {
    #[doc(hidden)]
    const SLOT: Option<usize> = None;

    /// `None` where each value has a dtype of its own.
    #[doc(hidden)]
    fn resolve(slots: &Slots, ambient: Option<DType>) -> Option<DType>;

    /// The dtype that this type stands for in the kernel being specialised.
    fn dtype() -> DType {
        known_dtype::<Self>().unwrap_or_else(|| {
            refuse("`Any` has no one dtype, and `Dyn` has one only inside `with_dtype`: cast to a dtype first")
        })
    }

    /// A constant, converted as by `as`.
    fn of<S: Scalar>(value: Val<S>) -> Val<Self> {
        value.cast()
    }

    /// 0, or `false`.
    fn zero() -> Val<Self> {
        Val::from_literal(Literal::Int(0), Self::dtype())
    }

    /// 1, or `true`.
    fn one() -> Val<Self> {
        Val::from_literal(Literal::Int(1), Self::dtype())
    }

    /// The least value, which for a float is minus infinity.
    fn lowest() -> Val<Self> {
        Val::from_literal(Literal::Float(f64::NEG_INFINITY), Self::dtype())
    }

    /// The greatest value, which for a float is infinity.
    fn highest() -> Val<Self> {
        Val::from_literal(Literal::Float(f64::INFINITY), Self::dtype())
    }
}

pub(super) fn known_dtype<T: Scalar>() -> Option<DType> {
    if is_tracing() {
        with_trace(|trace| T::resolve(&trace.slots, trace.ambient))
    } else {
        T::resolve(&[None; MAX_SLOTS], None)
    }
}

/// A scalar with arithmetic: any but `bool`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no arithmetic",
    note = "cast it to a number with `as`, or give a type parameter the bound `Number`"
)]
pub trait Number: Scalar {}

/// `f16`, `bf16`, `f32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a floating-point type",
    note = "cast with `as f32`, write an integer without a point, or give a type parameter the bound `Float`"
)]
pub trait Float: Number {
    /// Unlike Rust's, a float literal also serves as a `T: Float`.
    #[doc(hidden)]
    fn float_literal(value: f64) -> Val<Self> {
        Val::from_literal(Literal::Float(value), Self::dtype())
    }
}

/// A scalar with `&`, `|`, `^` and `!`: an integer or `bool`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no bitwise operations",
    note = "take a float's bits with `to_bits()`, or give a type parameter the bound `Int`"
)]
pub trait Bits: Scalar {}

/// An integer type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer type",
    note = "cast with `as`, or give a type parameter the bound `Int`"
)]
pub trait Int: Number + Bits {
    /// The unsigned type of the same width.
    type Unsigned: Int;

    #[doc(hidden)]
    fn integer_range(bounds: [Val<Self>; 2], closed: bool) -> Steps<Self> {
        Steps::new(bounds, closed)
    }
}

/// A scalar whose dtype is known when the kernel is specialised, but not to rustc.
///
/// The views of a `&[View<Any>]` may all differ in dtype. Cast a value to compute with it; a store converts it.
#[derive(Clone, Copy, Debug)]
pub struct Any;

/// The dtype that the innermost [`with_dtype`] names. It has the operations of every class.
#[derive(Clone, Copy, Debug)]
pub struct Dyn;

/// The type to compute `T` in: see [`DType::wide`].
#[derive(Clone, Copy, Debug)]
pub struct Wide<T>(PhantomData<T>);

/// The unsigned type of the width of an integer type that rustc does not know.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Unsigned<T>(PhantomData<T>);

/// Stands for a kernel's `N`th type parameter, so that rustc compiles the kernel once for all dtypes.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Slot<const N: usize>;

/// Runs `body` with [`Dyn`] standing for `dtype`.
pub fn with_dtype<R>(dtype: DType, body: impl FnOnce() -> R) -> R {
    let outer = with_trace(|trace| trace.ambient.replace(dtype));
    let result = body();
    with_trace(|trace| trace.ambient = outer);
    result
}

macro_rules! scalars {
    ($($ty:ty: $($class:ident)*, |$slots:pat_param, $ambient:pat_param| $dtype:expr;)*) => {$(
        impl sealed::Sealed for $ty {}

        impl Scalar for $ty {
            fn resolve($slots: &Slots, $ambient: Option<DType>) -> Option<DType> {
                $dtype
            }
        }

        $(#[diagnostic::do_not_recommend] impl $class for $ty {})*
    )*};
}

scalars! {
    bool: Bits, |_, _| Some(DType::Bool);
    u8: Number Bits, |_, _| Some(DType::U8);
    i8: Number Bits, |_, _| Some(DType::I8);
    u16: Number Bits, |_, _| Some(DType::U16);
    i16: Number Bits, |_, _| Some(DType::I16);
    u32: Number Bits, |_, _| Some(DType::U32);
    usize: Number Bits, |_, _| Some(DType::U32);
    i32: Number Bits, |_, _| Some(DType::I32);
    isize: Number Bits, |_, _| Some(DType::I32);
    u64: Number Bits, |_, _| Some(DType::U64);
    i64: Number Bits, |_, _| Some(DType::I64);
    f16: Number Float, |_, _| Some(DType::F16);
    bf16: Number Float, |_, _| Some(DType::Bf16);
    f32: Number Float, |_, _| Some(DType::F32);
    f64: Number Float, |_, _| Some(DType::F64);
    Complex32: Number, |_, _| Some(DType::Complex32);
    Complex64: Number, |_, _| Some(DType::Complex64);
    Any: , |_, _| None;
    Dyn: Number Float Bits, |_, ambient| ambient;
}

impl<const N: usize> sealed::Sealed for Slot<N> {}
#[diagnostic::do_not_recommend]
impl<const N: usize> Number for Slot<N> {}
#[diagnostic::do_not_recommend]
impl<const N: usize> Float for Slot<N> {}
#[diagnostic::do_not_recommend]
impl<const N: usize> Bits for Slot<N> {}
impl<const N: usize> Scalar for Slot<N> {
    const SLOT: Option<usize> = Some(N);

    fn resolve(slots: &Slots, _: Option<DType>) -> Option<DType> {
        // Only an empty slice of views leaves a parameter unsettled.
        Some(slots[N].unwrap_or(DType::F32))
    }
}

impl<T> sealed::Sealed for Wide<T> {}
#[diagnostic::do_not_recommend]
impl<T: Number> Number for Wide<T> {}
#[diagnostic::do_not_recommend]
impl<T: Float> Float for Wide<T> {}
#[diagnostic::do_not_recommend]
impl<T: Bits> Bits for Wide<T> {}
impl<T: Scalar> Scalar for Wide<T> {
    fn resolve(slots: &Slots, ambient: Option<DType>) -> Option<DType> {
        T::resolve(slots, ambient).map(DType::wide)
    }
}

impl<T> sealed::Sealed for Unsigned<T> {}
#[diagnostic::do_not_recommend]
impl<T: Int> Number for Unsigned<T> {}
#[diagnostic::do_not_recommend]
impl<T: Int> Bits for Unsigned<T> {}
impl<T: Scalar> Scalar for Unsigned<T> {
    fn resolve(slots: &Slots, ambient: Option<DType>) -> Option<DType> {
        T::resolve(slots, ambient).map(DType::unsigned)
    }
}

macro_rules! integers {
    ($($([$($generics:tt)*])? for $ty:ty => $unsigned:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($($generics)*)?> Int for $ty {
            type Unsigned = $unsigned;
        }
    )*};
}

integers! {
    for i8 => u8, for u16 => u16, for i16 => u16,
    for u8 => u8, for u32 => u32, for i32 => u32, for u64 => u64, for i64 => u64, for usize => usize, for isize => usize,
    for Dyn => Unsigned<Dyn>, [const N: usize] for Slot<N> => Unsigned<Self>, [T: Int] for Wide<T> => T::Unsigned,
    [T: Int] for Unsigned<T> => Self
}
