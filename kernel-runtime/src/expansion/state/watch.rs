//! Looks at a place without changing it.

use super::kinds::{borrows_nothing_mutable, has_no_cell, hides_handles, is_function, is_ours, is_view};
use crate::{
    expansion::Probe,
    lang::{Data, Handle, Value},
};
use std::{
    hash::{BuildHasher, Hash},
    ops::Range,
};
use tilewright_ir::VariableId;

/// Where a mark is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spot {
    pub address: usize,
    /// Tells apart those of one address, such as the elements of a `Vec`, since no home covers the heap.
    position: usize,
}

/// Something that GPU code never changes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Mark {
    pub(super) spot: Spot,
    pub(super) state: u64,
    pub(super) variable: Option<VariableId>,
}

/// What is in a place.
#[derive(Default)]
pub struct Watch {
    pub(super) addresses: Range<usize>,
    pub(crate) marks: Vec<Mark>,
    /// The place was reached through a `&mut`.
    pub(super) is_mutable: bool,
    /// It has data that cannot be compared.
    pub(super) has_plain: bool,
    /// Other state may be changed through it, or its own through a shared borrow.
    pub(super) reaches_further: bool,
    pub(super) is_function: bool,
    pub(super) is_ours: bool,
    pub(super) is_view: bool,
    pub(super) hides_handles: bool,
}

fn address_of<T: ?Sized>(place: &T) -> usize {
    std::ptr::from_ref(place).addr()
}

fn hash(state: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(state)
}

impl Watch {
    pub(crate) fn of<V: Value + ?Sized>(value: &V) -> Self {
        let mut watch = Self::default();
        value.watch(&mut watch);
        watch
    }

    /// Notes the state of something that holds no other marks.
    pub(crate) fn mark<T: ?Sized>(&mut self, place: &T, state: impl Hash, handle: Option<Handle>) {
        let variable = if let Some(Handle::Variable(variable)) = handle { Some(variable) } else { None };
        self.marks.push(Mark { spot: Spot { address: address_of(place), position: 0 }, state: hash(state), variable });
    }

    /// Notes the state of a container, and what `contents` notes inside it.
    pub(crate) fn mark_around<T>(&mut self, place: &T, state: impl Hash, contents: impl FnOnce(&mut Self)) {
        let first = self.marks.len();
        contents(self);
        for (position, mark) in (1..).zip(&mut self.marks[first..]) {
            mark.spot = Spot { address: address_of(place), position };
        }
        self.mark(place, state, None);
    }

    /// Notes which case an `Option` is. What it holds may start at the same address, and may be an `Option` too.
    pub(crate) fn mark_presence<T>(&mut self, place: &T, is_some: bool) {
        let position = hash(std::any::type_name::<T>()) as usize;
        self.marks.push(Mark {
            spot: Spot { address: address_of(place), position },
            state: is_some.into(),
            variable: None,
        });
    }

    /// Notes a reference, but does not follow it.
    pub(crate) fn mark_reference<P, T: ?Sized>(&mut self, place: &P, target: &T, is_mutable: bool) {
        self.mark(place, (address_of(target), size_of_val(target)), None);
        self.reaches_further |= is_mutable || !has_no_cell::<T>();
    }

    /// Adds a field of a struct.
    pub fn include(&mut self, field: Self) {
        self.marks.extend(field.marks);
        self.has_plain |= field.has_plain && !field.is_function && !field.is_ours;
        self.reaches_further |= field.reaches_further || field.is_mutable;
        self.is_mutable |= field.is_mutable && field.has_plain && !field.is_function && !field.is_ours;
    }
}

/// A place, or what it points at if it is a `&mut`.
pub struct Referent<'a, T: ?Sized>(&'a T, Watch);

// This is also what rustc picks for a type that it does not know yet.
impl<'a, V: Data> Probe<&'a V> {
    pub fn referent(self) -> Referent<'a, V> {
        self.itself()
    }
}

pub trait MutableReferent<'a, T: ?Sized> {
    fn referent(self) -> Referent<'a, T>;
}

impl<'a, T: ?Sized> MutableReferent<'a, T> for Probe<&'a &mut T> {
    fn referent(self) -> Referent<'a, T> {
        let mut watch = Watch { is_mutable: true, ..Watch::default() };
        watch.mark(self.0, (address_of(&**self.0), size_of_val(&**self.0)), None);
        Referent(&**self.0, watch)
    }
}

pub trait DirectReferent<'a, T: ?Sized> {
    /// For a place that is the subject itself, or whose type only later calls settle.
    fn itself(&self) -> Referent<'a, T>;

    fn referent(&self) -> Referent<'a, T> {
        self.itself()
    }
}

impl<'a, T: ?Sized> DirectReferent<'a, T> for Probe<&'a T> {
    fn itself(&self) -> Referent<'a, T> {
        Referent(self.0, Watch::default())
    }
}

impl<T: ?Sized> Referent<'_, T> {
    fn located(self) -> Watch {
        let start = address_of(self.0);
        let addresses = start..start + size_of_val(self.0);
        Watch {
            addresses,
            is_function: is_function::<T>(),
            is_ours: is_ours::<T>(),
            is_view: is_view::<T>(),
            hides_handles: hides_handles::<T>(),
            ..self.1
        }
    }
}

impl<T: Value + ?Sized> Referent<'_, T> {
    pub fn watched(mut self) -> Watch {
        self.0.watch(&mut self.1);
        self.located()
    }
}

pub trait PlainReferent {
    fn watched(self) -> Watch;
}

impl<T: ?Sized> PlainReferent for Referent<'_, T> {
    fn watched(self) -> Watch {
        let has_plain = size_of_val(self.0) > 0;
        Watch { has_plain, reaches_further: !borrows_nothing_mutable::<T>() || !has_no_cell::<T>(), ..self.located() }
    }
}
