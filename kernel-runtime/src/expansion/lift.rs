//! Moves between plain Rust scalars and constants of the kernel.

use crate::{
    Complex32, Complex64, DType, Literal, bf16, f16,
    lang::{
        Data, Maybe, Scalar, Val, Value, Vector, refuse,
        value::{for_each_tuple, snapshot},
    },
};

/// Makes constants of the plain scalars in a value.
pub trait Lift {
    type Lifted: Value;

    fn lift(self) -> Self::Lifted;
}

/// The reverse, for values that must be constants.
pub trait Lower {
    type Plain;

    fn lower(self) -> Self::Plain;
}

/// A scalar, or a reference to one, which Rust's operators take as well.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a scalar", note = "`map` each item to a scalar first")]
pub trait Operand {
    type Scalar: Scalar;

    fn operand(self) -> Val<Self::Scalar>;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Operand for Val<T> {
    type Scalar = T;

    fn operand(self) -> Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<V: Operand + Copy> Operand for &V {
    type Scalar = V::Scalar;

    fn operand(self) -> Val<V::Scalar> {
        snapshot((*self).operand())
    }
}

/// What `as` takes: a scalar or a `#[device]` enum.
pub trait Castable {
    type Scalar;

    fn castable(self) -> Val<Self::Scalar>;
}

impl<T> Castable for Val<T> {
    type Scalar = T;

    fn castable(self) -> Self {
        self
    }
}

/// A scalar that is not yet a handle.
pub trait PlainScalar: Lift + Copy {}

pub(super) fn constant<T: Scalar + Into<Literal>>(value: T) -> Val<T> {
    let (literal, dtype) = (value.into(), T::dtype());
    if !literal.fits(dtype) {
        refuse(format!("{} does not fit in the 32 bits that `usize` and `isize` have on the GPU", literal.to_i64()));
    }
    Val::from(value)
}

impl Literal {
    /// False for a `usize` or an `isize` that needs more than the GPU's 32 bits.
    pub(crate) fn fits(self, dtype: DType) -> bool {
        match (self, dtype) {
            // `usize::MAX`, `isize::MIN` and `isize::MAX` aside, which have no one value in Rust either.
            (Self::Int(whole), DType::U32) => u32::try_from(whole).is_ok() || whole == -1,
            (Self::Int(whole), DType::I32) => i32::try_from(whole).is_ok(),
            _ => true,
        }
    }
}

macro_rules! scalars {
    ($($($ty:ty),*: |$literal:ident| $plain:expr;)*) => {$($(
        impl PlainScalar for $ty {}

        #[diagnostic::do_not_recommend]
        impl Operand for $ty {
            type Scalar = $ty;

            fn operand(self) -> Val<$ty> {
                constant(self)
            }
        }

        impl Lift for $ty {
            type Lifted = Val<$ty>;

            fn lift(self) -> Val<$ty> {
                constant(self)
            }
        }

        impl Lower for Val<$ty> {
            type Plain = $ty;

            fn lower(self) -> $ty {
                let $literal = self.literal();
                $plain
            }
        }
    )*)*};
}

scalars! {
    bool: |literal| literal.to_i64() != 0;
    u8, i8, u16, i16, u32, i32, u64, i64, usize, isize: |literal| literal.to_i64() as _;
    f32, f64: |literal| literal.to_f64() as _;
    f16: |literal| f16::from_f64(literal.to_f64());
    bf16: |literal| bf16::from_f64(literal.to_f64());
    Complex32: |literal| Complex32::new(f16::from_f64(literal.to_f64()), f16::from_f64(literal.imaginary()));
    Complex64: |literal| Complex64::new(literal.to_f64() as f32, literal.imaginary() as f32);
}

/// Implements [`Lift`] for types that hold no plain scalar.
macro_rules! already_lifted {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> $crate::expansion::Lift for $ty {
            type Lifted = Self;

            fn lift(self) -> Self {
                self
            }
        }
    )*};
}

already_lifted!([T] Val<T>, [T] Vector<T>, [V: Data] Maybe<V>, [T: ?Sized] &T, [T: ?Sized] &mut T);

impl<V: Lift, const N: usize> Lift for [V; N] {
    type Lifted = [V::Lifted; N];

    fn lift(self) -> Self::Lifted {
        self.map(V::lift)
    }
}

impl<V: Lower, const N: usize> Lower for [V; N] {
    type Plain = [V::Plain; N];

    fn lower(self) -> Self::Plain {
        self.map(V::lower)
    }
}

impl<V: Lift<Lifted: Data>> Lift for Option<V> {
    type Lifted = Maybe<V::Lifted>;

    fn lift(self) -> Self::Lifted {
        self.map(V::lift).into()
    }
}

impl<V: Lower + Data> Lower for Maybe<V> {
    type Plain = Option<V::Plain>;

    fn lower(self) -> Self::Plain {
        self.constant().map(V::lower)
    }
}

macro_rules! tuple {
    ($($ty:ident $position:tt)*) => {
        #[allow(clippy::unused_unit)]
        impl<$($ty: Lift),*> Lift for ($($ty,)*) {
            type Lifted = ($($ty::Lifted,)*);

            fn lift(self) -> Self::Lifted {
                ($(self.$position.lift(),)*)
            }
        }

        #[allow(clippy::unused_unit)]
        impl<$($ty: Lower),*> Lower for ($($ty,)*) {
            type Plain = ($($ty::Plain,)*);

            fn lower(self) -> Self::Plain {
                ($(self.$position.lower(),)*)
            }
        }
    };
}

for_each_tuple!(tuple);
