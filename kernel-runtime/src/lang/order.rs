//! The order of scalars, tuples and arrays, and the `Ordering` of GPU code.

use super::{
    Bits, Data, Float, Maybe, Scalar, Val, Value,
    data::Same,
    select,
    value::{Part, for_each_tuple},
};
use crate::{
    DType,
    expansion::{Castable, Lift, Probe, Watch, control::either, less},
};
use std::cmp::Ordering;
use tilewright_ir::Unary;

/// What `<` compares on the GPU.
#[allow(missing_docs)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no order on the GPU",
    note = "compare scalars, `#[device]` enums, or tuples or arrays of them"
)]
pub trait Ordered: Same {
    fn below(&self, other: &Self) -> Val<bool>;

    fn at_most(&self, other: &Self) -> Val<bool> {
        self.below(other) | self.same(other)
    }

    fn above(&self, other: &Self) -> Val<bool> {
        other.below(self)
    }

    fn at_least(&self, other: &Self) -> Val<bool> {
        other.at_most(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Ordered for Val<T> {
    fn below(&self, other: &Self) -> Val<bool> {
        less(*self, *other)
    }
}

#[diagnostic::do_not_recommend]
impl<V: Ordered> Ordered for &V {
    fn below(&self, other: &Self) -> Val<bool> {
        V::below(self, other)
    }
}

/// Each item says whether one part is below its counterpart, and whether the two are the same.
fn lexicographic(parts: impl DoubleEndedIterator<Item = [Val<bool>; 2]>) -> Val<bool> {
    parts.rfold(false.into(), |later: Val<bool>, [is_below, is_same]| is_below | (is_same & later))
}

#[diagnostic::do_not_recommend]
impl<V: Ordered, const N: usize> Ordered for [V; N] {
    fn below(&self, other: &Self) -> Val<bool> {
        lexicographic(self.iter().zip(other).map(|(a, b)| [a.below(b), a.same(b)]))
    }
}

macro_rules! tuple {
    ($($ty:ident $at:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($ty: Ordered),*> Ordered for ($($ty,)*) {
            fn below(&self, _other: &Self) -> Val<bool> {
                lexicographic([$([self.$at.below(&_other.$at), self.$at.same(&_other.$at)]),*].into_iter())
            }
        }
    };
}

for_each_tuple!(tuple);

/// Stands for `std::cmp`.
#[allow(missing_docs)]
pub mod cmp {
    use super::{Ordered, Value, select};

    pub fn min<V: Ordered + Value>(a: V, b: V) -> V {
        select(b.below(&a), b, a)
    }

    pub fn max<V: Ordered + Value>(a: V, b: V) -> V {
        select(b.below(&a), a, b)
    }
}

/// An [`Ordering`] that is decided at run time, as `cmp` gives in GPU code.
#[derive(Clone, Copy, Debug)]
pub struct Comparison(Val<i32>);

impl From<Ordering> for Comparison {
    fn from(ordering: Ordering) -> Self {
        Self((ordering as i32).into())
    }
}

/// The methods are those of `Ordering`.
#[allow(missing_docs)]
impl Comparison {
    fn of<V: Ordered>(a: &V, b: &V) -> Self {
        Self(b.below(a).cast::<i32>() - a.below(b).cast())
    }

    pub fn is_lt(self) -> Val<bool> {
        less(self.0, 0.into())
    }

    pub fn is_gt(self) -> Val<bool> {
        less(0.into(), self.0)
    }

    pub fn is_eq(self) -> Val<bool> {
        self.0.same(&0.into())
    }

    pub fn is_ge(self) -> Val<bool> {
        !self.is_lt()
    }

    pub fn is_le(self) -> Val<bool> {
        !self.is_gt()
    }

    pub fn is_ne(self) -> Val<bool> {
        !self.is_eq()
    }

    pub fn reverse(self) -> Self {
        Self(-self.0)
    }

    pub fn then(self, other: Self) -> Self {
        select(self.is_eq(), other, self)
    }

    pub fn then_with(self, other: impl FnOnce() -> Self) -> Self {
        either(self.is_eq(), other, || self)
    }
}

#[allow(clippy::should_implement_trait)]
impl<T: Bits> Val<T> {
    /// How this integer compares with another.
    pub fn cmp(&self, other: &Self) -> Comparison {
        Comparison::of(self, other)
    }
}

impl<T: Scalar> Val<T> {
    /// How this compares with another, unless one is NaN.
    pub fn partial_cmp(&self, other: &Self) -> Maybe<Comparison> {
        Maybe::new(!(self.is_nan() | other.is_nan()), Comparison::of(self, other))
    }
}

impl<T: Float> Val<T> {
    /// How this compares with another in IEEE 754's total order, where NaN lies beyond the infinity of its sign.
    pub fn total_cmp(&self, other: &Self) -> Comparison {
        let key = |value: &Self| {
            let signed = if value.dtype() == DType::F64 { DType::I64 } else { DType::I32 };
            let bits: Val<super::Dyn> = value.convert(Unary::Bitcast, signed);
            let magnitude = bits.like((bits.ty().mask() >> 1) as i64);
            select(less(bits, bits.like(0)), bits ^ magnitude, bits)
        };
        Comparison::of(&key(self), &key(other))
    }
}

impl Value for Comparison {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        self.0.visit(visit);
    }

    fn watch(&self, watch: &mut Watch) {
        self.0.watch(watch);
    }
}

impl Lift for Comparison {
    type Lifted = Self;

    fn lift(self) -> Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl Data for Comparison {
    type Stored = Self;

    fn store(self) -> Self {
        self
    }

    fn load(stored: Self) -> Self {
        stored
    }

    fn blank() -> Option<Self> {
        Some(Ordering::Equal.into())
    }
}

impl Same for Comparison {
    fn same(&self, other: &Self) -> Val<bool> {
        self.0.same(&other.0)
    }
}

impl Castable for Comparison {
    type Scalar = i32;

    fn castable(self) -> Val<i32> {
        self.0
    }
}

#[doc(hidden)]
impl Probe<&Ordering> {
    pub fn matched_by(self, subject: &(impl Into<Comparison> + Copy)) -> Val<bool> {
        Comparison::from(*self.0).same(&(*subject).into())
    }
}
