//! `base[index]`, for views, vectors, arrays and slices.

use super::{Lift, Probe, Visit, Visited, Watch, check_index, control::when, less, state::refuse_changed};
use crate::lang::trace::build;
use crate::lang::{
    Scalar, Val, Value, Vector, View, refuse, select,
    value::{assign, declare, map_scalars},
};
use std::{
    marker::PhantomData,
    ops::{self, Deref, DerefMut},
};
use tilewright_ir::Binary;

/// The coordinates of an index of type `I`, which is known to suit rank `R`.
#[derive(Clone, Copy)]
pub struct Position<I, const R: usize>(pub(crate) Vector<usize>, pub(crate) PhantomData<I>);

/// The position of an element of a slice or a vector.
type Single = Position<Val<usize>, 1>;

impl Single {
    fn only(self) -> Val<usize> {
        self.0.to_vec()[0]
    }
}

pub trait Indexed<I> {
    type Item;
    type Element<'a>
    where
        Self: 'a;

    fn element_at(&self, index: I) -> Self::Element<'_>;

    fn update_element(&mut self, index: I, change: impl FnMut(&mut Self::Item));

    fn set_element(&mut self, index: I, [mut value]: [Self::Item; 1], visit: Visit<Self::Item>) {
        self.update_element(index, |element| assign(&mut Visited(element, visit), Visited(&mut value, visit)));
    }
}

/// An element that has been read, or that holds the same variables as the element itself.
pub struct StandIn<V: Value> {
    element: V,
    /// What it was when it was first borrowed mutably.
    lent: Option<Watch>,
}

impl<V: Value> StandIn<V> {
    fn new(element: V) -> Self {
        Self { element, lent: None }
    }
}

impl<V: Value> Drop for StandIn<V> {
    fn drop(&mut self) {
        let has_changed = |before: &Watch| before.marks != Watch::of(&self.element).marks;
        if !std::thread::panicking() && self.lent.as_ref().is_some_and(has_changed) {
            refuse_changed(build(|builder| builder.location), "this element");
        }
    }
}

impl<V: Value> Deref for StandIn<V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.element
    }
}

impl<V: Value> DerefMut for StandIn<V> {
    fn deref_mut(&mut self) -> &mut V {
        self.lent.get_or_insert_with(|| Watch::of(&self.element));
        &mut self.element
    }
}

impl<V: Value + Copy> Probe<StandIn<V>> {
    pub fn read_element(self) -> V {
        *self.0
    }

    pub fn stand_in(self) -> StandIn<V> {
        self.0
    }
}

impl<T: Scalar, const R: usize, I> Indexed<Position<I, R>> for View<T, R> {
    type Item = Val<T>;
    type Element<'a> = StandIn<Val<T>>;

    fn element_at(&self, index: Position<I, R>) -> StandIn<Val<T>> {
        StandIn::new(self.get(self.meant(index)))
    }

    fn update_element(&mut self, index: Position<I, R>, mut change: impl FnMut(&mut Val<T>)) {
        let index = self.meant(index);
        let mut element = self.get(index);
        declare(&mut element, "element");
        change(&mut element);
        self.store(index, Vector::from([element]));
    }

    fn set_element(&mut self, index: Position<I, R>, value: [Val<T>; 1], _: Visit<Val<T>>) {
        self.store(self.meant(index), Vector::from(value));
    }
}

impl<T: Scalar, const R: usize> View<T, R> {
    /// An index that the author means to be in range.
    fn meant<I>(&self, Position(index, _): Position<I, R>) -> Vector<usize> {
        self.expect_inside(&index.to_vec());
        index
    }
}

/// An element of a slice, before it is known whether its type can be chosen at run time.
pub struct Choice<'a, V> {
    items: &'a [V],
    index: Val<usize>,
}

fn constant_position(index: Val<usize>, len: usize) -> usize {
    let position = index.constant();
    if position < len { position } else { refuse(format!("element {position} is wanted, but there are only {len}")) }
}

/// Registers cannot be indexed, so a run-time index is compared with each position.
fn candidates(index: Val<usize>, len: usize) -> Vec<(usize, Val<bool>)> {
    if index.bits_if_constant().is_some() || len == 0 {
        return vec![(constant_position(index, len), true.into())];
    }
    check_index(less(index, len.into()), &[index], &[len.into()]);
    (0..len).map(|position| (position, index.test(Binary::Eq, position.into()))).collect()
}

fn choose<V: Lift + Clone>(items: &[V], index: Val<usize>) -> V::Lifted {
    let item = |position: usize| items[position].clone().lift();
    if index.bits_if_constant().is_some() {
        return item(constant_position(index, items.len()));
    }
    let candidates = candidates(index, items.len());
    let mut zero = item(0);
    map_scalars(&mut zero, &mut |scalar| build(|builder| builder.constant(builder.ty(scalar), 0)));
    candidates.into_iter().fold(zero, |others, (position, is_meant)| select(is_meant, item(position), others))
}

impl<V: Lift + Clone> Probe<Choice<'_, V>> {
    pub fn read_element(self) -> V::Lifted {
        choose(self.0.items, self.0.index)
    }

    pub fn stand_in(self) -> StandIn<V::Lifted> {
        StandIn::new(choose(self.0.items, self.0.index))
    }
}

pub trait PlainElement<'a, V: 'a>: Sized {
    fn stand_in(self) -> &'a V;

    fn read_element(self) -> V
    where
        V: Copy,
    {
        *self.stand_in()
    }
}

impl<'a, V> PlainElement<'a, V> for Probe<Choice<'a, V>> {
    fn stand_in(self) -> &'a V {
        &self.0.items[self.0.index]
    }
}

impl<V> Indexed<Single> for [V] {
    type Item = V;
    type Element<'a>
        = Choice<'a, V>
    where
        V: 'a;

    fn element_at(&self, index: Single) -> Choice<'_, V> {
        Choice { items: self, index: index.only() }
    }

    fn update_element(&mut self, index: Single, mut change: impl FnMut(&mut V)) {
        for (position, is_meant) in candidates(index.only(), self.len()) {
            when(is_meant, || change(&mut self[position]));
        }
    }
}

impl<T: Scalar> Indexed<Single> for Vector<T> {
    type Item = Val<T>;
    type Element<'a> = StandIn<Val<T>>;

    fn element_at(&self, index: Single) -> StandIn<Val<T>> {
        StandIn::new(choose(&self.handles(), index.only()))
    }

    fn update_element(&mut self, index: Single, change: impl FnMut(&mut Val<T>)) {
        self.handles().update_element(index, change);
    }
}

impl<V> ops::Index<Val<usize>> for [V] {
    type Output = V;

    fn index(&self, index: Val<usize>) -> &V {
        &self[constant_position(index, self.len())]
    }
}

impl<V> ops::IndexMut<Val<usize>> for [V] {
    fn index_mut(&mut self, index: Val<usize>) -> &mut V {
        &mut self[constant_position(index, self.len())]
    }
}

impl<V> ops::Index<Val<usize>> for Vec<V> {
    type Output = V;

    fn index(&self, index: Val<usize>) -> &V {
        &self.as_slice()[index]
    }
}

impl<V> ops::IndexMut<Val<usize>> for Vec<V> {
    fn index_mut(&mut self, index: Val<usize>) -> &mut V {
        &mut self.as_mut_slice()[index]
    }
}
