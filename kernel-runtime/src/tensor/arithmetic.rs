//! `+`, `-`, `*` and `/` on tensors.
//!
//! Rust lets only this crate implement those traits for [`Tensor`], and the operators are in a crate that depends on it.
//! So that crate submits an [`Arithmetic`], which the linker brings here.

use super::Tensor;
use crate::{Error, ErrorKind, Literal, Result};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// What stands on one side of a sign.
#[derive(Clone, Copy)]
pub enum Side<'a> {
    /// A tensor.
    Tensor(&'a Tensor),
    /// A number, which has no dtype of its own.
    Number(Literal),
}

/// A tensor, a reference to one, or a number.
#[diagnostic::on_unimplemented(message = "`{Self}` is neither a tensor nor a number", note = "a `Result` needs a `?`")]
pub trait Term {
    /// This as one side.
    fn side(&self) -> Side<'_>;
}

impl Term for Tensor {
    fn side(&self) -> Side<'_> {
        Side::Tensor(self)
    }
}

impl Term for &Tensor {
    fn side(&self) -> Side<'_> {
        Side::Tensor(self)
    }
}

impl<T: Into<Literal> + Copy> Term for T {
    fn side(&self) -> Side<'_> {
        Side::Number((*self).into())
    }
}

type Binary = fn(Side<'_>, Side<'_>) -> Result<Tensor>;

/// The operator behind each sign.
pub struct Arithmetic {
    /// `a + b`.
    pub add: Binary,
    /// `a - b`.
    pub sub: Binary,
    /// `a * b`.
    pub mul: Binary,
    /// `a / b`.
    pub div: Binary,
    /// `-a`.
    pub neg: fn(&Tensor) -> Result<Tensor>,
}

inventory::collect!(Arithmetic);

fn arithmetic() -> Result<&'static Arithmetic> {
    const CAUSE: &str = "arithmetic on tensors needs the operators, which this program does not link";
    inventory::iter::<Arithmetic>.into_iter().next().ok_or_else(|| Error::new(ErrorKind::Unsupported, CAUSE))
}

/// A number on the left is an `f64` or an `i64`. With more types, Rust could not infer that of `2.0 * &x`.
macro_rules! signs {
    ($($sign:ident $method:ident),*) => {$(
        signs!(@one $sign $method [R: Term] Tensor, R);
        signs!(@one $sign $method [R: Term] &Tensor, R);
        signs!(@one $sign $method [] f64, Tensor);
        signs!(@one $sign $method [] f64, &Tensor);
        signs!(@one $sign $method [] i64, Tensor);
        signs!(@one $sign $method [] i64, &Tensor);
    )*};
    (@one $sign:ident $method:ident [$($generics:tt)*] $left:ty, $right:ty) => {
        impl<$($generics)*> $sign<$right> for $left {
            type Output = Result<Tensor>;

            fn $method(self, right: $right) -> Result<Tensor> {
                (arithmetic()?.$method)(self.side(), right.side())
            }
        }
    };
}

signs!(Add add, Sub sub, Mul mul, Div div);

impl Neg for &Tensor {
    type Output = Result<Tensor>;

    fn neg(self) -> Result<Tensor> {
        (arithmetic()?.neg)(self)
    }
}

impl Neg for Tensor {
    type Output = Result<Tensor>;

    fn neg(self) -> Result<Tensor> {
        -&self
    }
}
