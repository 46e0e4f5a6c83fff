//! `Some`, `None` and `Option<_>` in GPU code. They make a [`Maybe`] of [`Data`], and Rust's own `Option` of the rest.

use super::Probe;
use crate::lang::{Data, Maybe, Val, Value, refuse};
use std::marker::PhantomData;

impl<V: Data> Probe<V> {
    pub fn some(self) -> Maybe<V> {
        Some(self.0).into()
    }
}

impl<V: Data> Probe<PhantomData<V>> {
    pub const IS_DATA: bool = true;
}

impl<V: Data<Stored = V>> Probe<PhantomData<V>> {
    pub fn blank_field(self) -> Option<V> {
        V::blank()
    }
}

pub trait PlainOption<V>: Sized {
    fn some(self) -> Option<V>;
}

impl<V> PlainOption<V> for Probe<V> {
    fn some(self) -> Option<V> {
        Some(self.0)
    }
}

pub trait PlainType<V>: Sized {
    const IS_DATA: bool = false;

    fn blank_field(self) -> Option<V> {
        None
    }
}

impl<V> PlainType<V> for Probe<PhantomData<V>> {}

/// `Option<V>` of a type that has only a name, as the macro sees it.
pub type OptionOf<V, const IS_DATA: bool> = <Kind<IS_DATA> as Holds<V>>::Option;

pub struct Kind<const IS_DATA: bool>;

pub trait Holds<V> {
    type Option;
}

impl<V: Data> Holds<V> for Kind<true> {
    type Option = Maybe<V>;
}

impl<V> Holds<V> for Kind<false> {
    type Option = Option<V>;
}

/// `None`, of whichever of the two is wanted.
#[diagnostic::on_unimplemented(message = "expected `{Self}`, found `None`")]
pub trait Nothing: Default {
    fn none() -> Self {
        Self::default()
    }
}

#[diagnostic::do_not_recommend]
impl<V> Nothing for Option<V> {}
#[diagnostic::do_not_recommend]
impl<V: Data> Nothing for Maybe<V> {}

/// What the pattern `Some(..)` tests.
pub trait Tested {
    type Contents;

    fn is_some_that(&self, test: impl FnOnce(&Self::Contents) -> Val<bool>) -> Val<bool>;
}

impl<V> Tested for Option<V> {
    type Contents = V;

    fn is_some_that(&self, test: impl FnOnce(&V) -> Val<bool>) -> Val<bool> {
        self.as_ref().map_or(false.into(), test)
    }
}

impl<V: Data> Tested for Maybe<V> {
    type Contents = V::Stored;

    fn is_some_that(&self, test: impl FnOnce(&V::Stored) -> Val<bool>) -> Val<bool> {
        self.is_some & self.stored.is_some_that(test)
    }
}

/// What the pattern `Some(..)` binds, once it has matched.
pub trait Opened {
    type Contents;

    fn opened(self) -> Self::Contents;
}

macro_rules! opened {
    ($([$($generics:tt)*] $ty:ty => $contents:ty, |$this:ident| $option:expr;)*) => {$(
        impl<$($generics)*> Opened for $ty {
            type Contents = $contents;

            fn opened(self) -> $contents {
                let $this = self;
                $option.unwrap_or_else(|| refuse("no arm of this `match` takes `None`"))
            }
        }
    )*};
}

opened! {
    [V] Option<V> => V, |this| this;
    ['a, V] &'a Option<V> => &'a V, |this| this.as_ref();
    ['a, V] &'a mut Option<V> => &'a mut V, |this| this.as_mut();
    [V: Data] Maybe<V> => V, |this| this.stored.map(V::load);
    ['a, V: Data<Stored = V> + Value] &'a Maybe<V> => &'a V, |this| this.stored.as_ref();
    ['a, V: Data<Stored = V> + Value] &'a mut Maybe<V> => &'a mut V, |this| this.stored.as_mut();
}

/// The functions of `std::iter` whose closures give an `Option`.
pub mod iter {
    use super::{Data, Maybe};

    pub fn from_fn<V: Data>(mut next: impl FnMut() -> Maybe<V>) -> impl Iterator<Item = V> {
        std::iter::from_fn(move || next().constant())
    }

    pub fn successors<V: Data>(first: Maybe<V>, mut next: impl FnMut(&V) -> Maybe<V>) -> impl Iterator<Item = V> {
        std::iter::successors(first.constant(), move |last| next(last).constant())
    }
}
