//! Second handles of the same scalars, which stand for an element of an array.

use super::Variant;
use crate::lang::{Comparison, Data, Maybe, Val, value::for_each_tuple};

/// What is all scalars. Unlike `Clone`, this needs no word from the author and runs none of the author's code.
pub trait Duplicate {
    fn duplicate(&self) -> Self;
}

macro_rules! copies {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> Duplicate for $ty {
            fn duplicate(&self) -> Self {
                *self
            }
        }
    )*};
}

copies!([T] Val<T>, [] Variant, [] Comparison);

impl<V: Duplicate, const N: usize> Duplicate for [V; N] {
    fn duplicate(&self) -> Self {
        self.each_ref().map(V::duplicate)
    }
}

impl<V: Data<Stored: Duplicate>> Duplicate for Maybe<V> {
    fn duplicate(&self) -> Self {
        Self { is_some: self.is_some, stored: self.stored.as_ref().map(Duplicate::duplicate) }
    }
}

macro_rules! tuple {
    ($($ty:ident $position:tt)*) => {
        #[allow(clippy::unused_unit)]
        impl<$($ty: Duplicate),*> Duplicate for ($($ty,)*) {
            fn duplicate(&self) -> Self {
                ($(self.$position.duplicate(),)*)
            }
        }
    };
}

for_each_tuple!(tuple);
