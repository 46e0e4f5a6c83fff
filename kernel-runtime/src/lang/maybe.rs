//! The `Option` of GPU code.

use super::{
    Data, Scalar, Val, Value,
    data::Same,
    refuse, select,
    value::{Part, assign, replace, snapshot},
};
use crate::expansion::{
    Watch, assert,
    control::{either, when},
};

/// An `Option` that is decided at run time. In GPU code, every `Option` of [`Data`] is one of these.
pub struct Maybe<V: Data> {
    pub(crate) is_some: Val<bool>,
    /// Missing only from a constant `None` whose type has no blank.
    pub(crate) stored: Option<V::Stored>,
}

impl<V: Data<Stored: Copy>> Copy for Maybe<V> {}

impl<V: Data<Stored: Clone>> Clone for Maybe<V> {
    fn clone(&self) -> Self {
        Self { is_some: self.is_some, stored: self.stored.clone() }
    }
}

impl<V: Data> Default for Maybe<V> {
    fn default() -> Self {
        None.into()
    }
}

impl<V: Data> From<Option<V>> for Maybe<V> {
    fn from(option: Option<V>) -> Self {
        Self { is_some: option.is_some().into(), stored: option.map(V::store).or_else(V::blank) }
    }
}

/// The methods are those of `Option`.
#[allow(missing_docs, clippy::wrong_self_convention)]
impl<V: Data> Maybe<V> {
    /// `value` is computed whatever the condition.
    pub(crate) fn new(is_some: Val<bool>, value: V) -> Self {
        Self { is_some, stored: Some(value.store()) }
    }

    /// What it holds where it is `Some`.
    pub(crate) fn contents(self) -> V {
        V::load(self.stored.map_or_else(|| refuse("this `Option` is always `None`"), snapshot))
    }

    /// Rust's own `Option`, for plain Rust. It is an error if it is not known by then which of the two this is.
    pub fn constant(self) -> Option<V> {
        let unknown = || refuse("plain Rust needs to know whether this is `Some`, but that depends on run-time values");
        (self.is_some.bits_if_constant().unwrap_or_else(unknown) != 0).then(|| self.contents())
    }

    pub fn is_some(&self) -> Val<bool> {
        snapshot(self.is_some)
    }

    pub fn is_none(&self) -> Val<bool> {
        !self.is_some
    }

    pub fn is_some_and(self, test: impl FnOnce(V) -> Val<bool>) -> Val<bool> {
        self.map_or(false.into(), test)
    }

    pub fn is_none_or(self, test: impl FnOnce(V) -> Val<bool>) -> Val<bool> {
        self.map_or(true.into(), test)
    }

    /// Like an `assert!`, this stops only the checker.
    pub fn expect(self, message: &'static str) -> V {
        assert([self.is_some], message.into());
        self.contents()
    }

    pub fn unwrap(self) -> V {
        self.expect("`unwrap` of `None`")
    }

    pub fn unwrap_or(self, default: V) -> V {
        self.unwrap_or_else(|| default)
    }

    pub fn unwrap_or_else(self, default: impl FnOnce() -> V) -> V {
        self.map_or_else(default, |value| value)
    }

    pub fn unwrap_or_default(self) -> V
    where
        V: Default,
    {
        self.unwrap_or_else(V::default)
    }

    pub fn map_or_else<U: Data>(self, default: impl FnOnce() -> U, f: impl FnOnce(V) -> U) -> U {
        let this = snapshot(self);
        U::load(either(this.is_some, || f(this.contents()).store(), || default().store()))
    }

    pub fn map_or<U: Data>(self, default: U, f: impl FnOnce(V) -> U) -> U {
        self.map_or_else(|| default, f)
    }

    pub fn and_then<U: Data>(self, f: impl FnOnce(V) -> Maybe<U>) -> Maybe<U> {
        self.map_or_else(Maybe::default, f)
    }

    pub fn map<U: Data>(self, f: impl FnOnce(V) -> U) -> Maybe<U> {
        self.and_then(|value| Some(f(value)).into())
    }

    pub fn filter(self, test: impl FnOnce(&V) -> Val<bool>) -> Self {
        self.and_then(|value| Self::new(test(&value), value))
    }

    pub fn or(self, other: Self) -> Self {
        select(self.is_some, self, other)
    }

    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        self.map_or_else(other, |value| Some(value).into())
    }

    pub fn zip<U: Data>(self, other: Maybe<U>) -> Maybe<(V, U)> {
        Maybe { is_some: self.is_some & other.is_some, stored: self.stored.zip(other.stored) }
    }

    pub fn take(&mut self) -> Self {
        replace(self, Self::default())
    }

    pub fn replace(&mut self, value: V) -> Self {
        replace(self, Some(value).into())
    }
}

#[allow(missing_docs)]
impl<V: Data<Stored = V> + Value> Maybe<V> {
    pub fn get_or_insert(&mut self, value: V) -> &mut V {
        self.get_or_insert_with(|| value)
    }

    pub fn get_or_insert_with(&mut self, value: impl FnOnce() -> V) -> &mut V {
        when(self.is_none(), || assign(self, Some(value()).into()));
        self.stored.as_mut().expect("it has been assigned")
    }

    pub fn insert(&mut self, value: V) -> &mut V {
        assign(self, Some(value).into());
        self.stored.as_mut().expect("it has been assigned")
    }
}

#[allow(missing_docs)]
impl<T: Scalar> Maybe<&Val<T>> {
    pub fn copied(self) -> Maybe<Val<T>> {
        Maybe { is_some: self.is_some, stored: self.stored }
    }

    pub fn cloned(self) -> Maybe<Val<T>> {
        self.copied()
    }
}

impl Val<bool> {
    /// `Some(value)` where this is true.
    pub fn then_some<V: Data>(self, value: V) -> Maybe<V> {
        Maybe::new(snapshot(self), value)
    }

    /// `Some(value())` where this is true.
    pub fn then<V: Data>(self, value: impl FnOnce() -> V) -> Maybe<V> {
        self.then_some(()).map(|()| value())
    }
}

impl<V: Data> IntoIterator for Maybe<V> {
    type Item = V;
    type IntoIter = std::option::IntoIter<V>;

    fn into_iter(self) -> Self::IntoIter {
        self.constant().into_iter()
    }
}

impl<V: Data> Value for Maybe<V> {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        self.is_some.visit(visit);
        self.stored.visit(visit);
    }

    fn watch(&self, watch: &mut Watch) {
        self.is_some.watch(watch);
        self.stored.watch(watch);
    }
}

#[diagnostic::do_not_recommend]
impl<V: Data> Data for Maybe<V> {
    type Stored = Self;

    fn store(self) -> Self {
        self
    }

    fn load(stored: Self) -> Self {
        stored
    }

    fn blank() -> Option<Self> {
        Some(Self::default())
    }
}

impl<V: Data<Stored: Same>> Same for Maybe<V> {
    fn same(&self, other: &Self) -> Val<bool> {
        let contents = self.stored.as_ref().zip(other.stored.as_ref()).map_or(false.into(), |(a, b)| a.same(b));
        self.is_some.same(&other.is_some) & (!self.is_some | contents)
    }
}
