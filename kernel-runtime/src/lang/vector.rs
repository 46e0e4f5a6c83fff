//! Short vectors, whose length is known when the kernel is specialised.

use super::{
    Bits, Int, Number, Raw, Scalar, Val, Value, refuse,
    trace::with_trace,
    value::{Part, assign, snapshot},
};
use crate::expansion::Watch;
use std::{marker::PhantomData, ops::*};

/// Scalars in one thread's registers: what a wide load gives, or an index of any rank.
///
/// Arithmetic works element by element, with another vector or with a scalar on the right. A `for` over a vector is
/// always unrolled.
#[derive(Clone, Copy, Debug)]
pub struct Vector<T> {
    start: usize,
    len: usize,
    scalar: PhantomData<*const T>,
}

impl<T> Vector<T> {
    /// The handles themselves, variables included.
    pub(crate) fn handles(self) -> Vec<Val<T>> {
        with_trace(|trace| trace.elements[self.start..][..self.len].iter().map(|element| element.retype()).collect())
    }

    fn from_handles(handles: &[Raw]) -> Self {
        with_trace(|trace| {
            trace.elements.extend(handles);
            Self { start: trace.elements.len() - handles.len(), len: handles.len(), scalar: PhantomData }
        })
    }

    /// The elements as they are now, for use in `comptime!`.
    pub fn to_vec(self) -> Vec<Val<T>> {
        self.handles().into_iter().map(snapshot).collect()
    }

    /// The elements as they are now.
    pub fn iter(self) -> std::vec::IntoIter<Val<T>> {
        self.into_iter()
    }

    /// How many elements there are.
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

impl<T: Scalar> Vector<T> {
    /// `len` copies of a value.
    pub fn splat(value: Val<T>, len: Val<usize>) -> Self {
        Self::from_fn(len, |_| value)
    }

    /// `f(0)`, `f(1)` and so on.
    pub fn from_fn(len: Val<usize>, f: impl FnMut(Val<usize>) -> Val<T>) -> Self {
        (0..len.constant()).map(Val::from).map(f).collect()
    }

    /// `f` of each element.
    pub fn map<U: Scalar>(self, f: impl FnMut(Val<T>) -> Val<U>) -> Vector<U> {
        self.into_iter().map(f).collect()
    }

    /// `f` of each pair of elements.
    pub fn zip<S: Scalar, U: Scalar>(self, other: Vector<S>, mut f: impl FnMut(Val<T>, Val<S>) -> Val<U>) -> Vector<U> {
        if self.len != other.len {
            refuse(format!("vectors of {} and {} elements meet in one operation", self.len, other.len));
        }
        self.into_iter().zip(other).map(|(a, b)| f(a, b)).collect()
    }

    /// Combines the elements into `first`, from left to right.
    pub fn fold<A>(self, first: A, f: impl FnMut(A, Val<T>) -> A) -> A {
        self.into_iter().fold(first, f)
    }

    /// Each element, converted as by `as`.
    pub fn cast<U: Scalar>(self) -> Vector<U> {
        self.map(Val::cast)
    }

    /// `len` elements from `start` on. Both must be constants.
    pub fn slice(self, start: Val<usize>, len: Val<usize>) -> Self {
        let (start, len) = (start.constant(), len.constant());
        if start + len > self.len {
            refuse(format!("elements {start} to {} are wanted of a vector of {}", start + len, self.len));
        }
        self.into_iter().skip(start).take(len).collect()
    }

    /// These elements, and then those of `other`.
    pub fn concat(self, other: impl IntoIterator<Item = Val<T>>) -> Self {
        self.into_iter().chain(other).collect()
    }

    /// A copy with one element replaced. Its position must be a constant.
    pub fn with(self, position: Val<usize>, value: Val<T>) -> Self {
        let mut elements = self.to_vec();
        let (position, len) = (position.constant(), self.len);
        let missing = || refuse(format!("element {position} is wanted of a vector of {len}"));
        *elements.get_mut(position).unwrap_or_else(missing) = value;
        elements.into_iter().collect()
    }
}

impl<T: Number> Vector<T> {
    /// The sum, taken in a tree.
    pub fn sum(self) -> Val<T> {
        fn tree<T: Number>(elements: &[Val<T>]) -> Val<T> {
            match elements {
                [] => T::zero(),
                [only] => *only,
                _ => tree(&elements[..elements.len() / 2]) + tree(&elements[elements.len() / 2..]),
            }
        }
        tree(&self.to_vec())
    }

    /// The sum of the products of the elements.
    pub fn dot(self, other: Self) -> Val<T> {
        (self * other).sum()
    }
}

impl<T> FromIterator<Val<T>> for Vector<T> {
    fn from_iter<I: IntoIterator<Item = Val<T>>>(elements: I) -> Self {
        Self::from_handles(&elements.into_iter().map(|element| snapshot(element.raw())).collect::<Vec<_>>())
    }
}

impl<T> IntoIterator for Vector<T> {
    type Item = Val<T>;
    type IntoIter = std::vec::IntoIter<Val<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.to_vec().into_iter()
    }
}

impl<T, const N: usize> From<[Val<T>; N]> for Vector<T> {
    fn from(elements: [Val<T>; N]) -> Self {
        elements.into_iter().collect()
    }
}

impl<T: Copy> From<&[Val<T>]> for Vector<T> {
    fn from(elements: &[Val<T>]) -> Self {
        elements.iter().copied().collect()
    }
}

impl<T> Value for Vector<T> {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        let before = Vector::<super::Any> { start: self.start, len: self.len, scalar: PhantomData }.handles();
        let mut after = before.clone();
        visit(Part::Fixed(self.len as u64));
        after.iter_mut().for_each(|element| element.visit(visit));
        if before.iter().zip(&after).any(|(a, b)| (a.real, a.imaginary) != (b.real, b.imaginary)) {
            *self = Self::from_handles(&after);
        }
    }

    fn watch(&self, watch: &mut Watch) {
        let first = with_trace(|trace| trace.elements[self.start..][..self.len].first().map(|first| first.real));
        watch.mark(self, (self.start, self.len), first);
    }
}

impl<T: Number> Neg for Vector<T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Neg::neg)
    }
}

impl<T: Bits> Not for Vector<T> {
    type Output = Self;

    fn not(self) -> Self {
        self.map(Not::not)
    }
}

/// `$other` is the element type of the right operand.
macro_rules! operators {
    ($generics:tt $other:ty: $($name:ident $method:ident $assign:ident $assign_method:ident),*) => {
        $(operators!(@one $generics $other: $name $method $assign $assign_method);)*
    };
    (@one [$($generics:tt)*] $other:ty: $name:ident $method:ident $assign:ident $assign_method:ident) => {
        impl<$($generics)*> $name<Vector<$other>> for Vector<T> {
            type Output = Self;

            fn $method(self, other: Vector<$other>) -> Self {
                self.zip(other, $name::$method)
            }
        }

        impl<$($generics)*> $name<Val<$other>> for Vector<T> {
            type Output = Self;

            fn $method(self, other: Val<$other>) -> Self {
                self.map(|element| element.$method(other))
            }
        }

        impl<T: Scalar, O> $assign<O> for Vector<T> where Self: $name<O, Output = Self> {
            fn $assign_method(&mut self, other: O) {
                assign(self, $name::$method(*self, other));
            }
        }
    };
}

operators! {
    [T: Number] T: Add add AddAssign add_assign, Sub sub SubAssign sub_assign, Mul mul MulAssign mul_assign,
        Div div DivAssign div_assign, Rem rem RemAssign rem_assign
}
operators! {
    [T: Bits] T: BitAnd bitand BitAndAssign bitand_assign, BitOr bitor BitOrAssign bitor_assign,
        BitXor bitxor BitXorAssign bitxor_assign
}
operators!([T: Int, S: Int] S: Shl shl ShlAssign shl_assign, Shr shr ShrAssign shr_assign);
