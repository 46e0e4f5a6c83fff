//! `base[index]`, for views, vectors, arrays and slices.

use super::{Lift, Probe, Visit, Visited, Watch, check_index, control::when, less, state::refuse_changed};
use crate::lang::trace::{build, with_trace};
use crate::lang::{
    Data, Handle, Scalar, Val, Value, Vector, View, refuse, select,
    value::{Pieces, assign, assign_scalar, declare, map_scalars, snapshot},
};
use std::{
    marker::PhantomData,
    ops::{self, Deref, DerefMut},
    rc::Rc,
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

    type ElementMut<'a>
    where
        Self: 'a;

    fn element_at(&self, index: I) -> Self::Element<'_>;

    fn element_at_mut(&mut self, index: I) -> Self::ElementMut<'_>;

    fn update_element(&mut self, index: I, change: impl FnMut(&mut Self::Item));

    fn set_element(&mut self, index: I, [mut value]: [Self::Item; 1], visit: Visit<Self::Item>) {
        self.update_element(index, |element| assign(&mut Visited(element, visit), Visited(&mut value, visit)));
    }
}

/// Passes on a change of one scalar of an element, given its number and all the element's variables.
type WriteBack = Rc<dyn Fn(usize, &[Handle])>;

/// An element that has been read, or that holds the same variables as the element itself.
pub struct StandIn<V: Value> {
    element: V,
    /// There is none if it holds the element's own variables.
    write_back: Option<WriteBack>,
    /// What it was when it was first borrowed mutably.
    lent: Option<Watch>,
}

impl<V: Value> StandIn<V> {
    fn new(element: V, write_back: Option<WriteBack>) -> Self {
        Self { element, write_back, lent: None }
    }

    /// Puts it in variables of its own, and has each assignment to them reach the element too.
    fn mirror(&mut self, write_back: WriteBack) {
        declare(&mut self.element, "element");
        let handles: Rc<[Handle]> = Pieces::of(&mut self.element).handles.into();
        for (number, handle) in handles.iter().enumerate() {
            let (Handle::Variable(variable), write_back, handles) = (*handle, write_back.clone(), handles.clone())
            else {
                continue;
            };
            with_trace(|trace| trace.mirrors.insert(variable, Rc::new(move || write_back(number, &handles))));
        }
    }
}

fn stand_in_for<V: Lift + Clone>(items: &[V], index: Val<usize>) -> StandIn<V::Lifted> {
    let element = choose(items, index);
    if index.bits_if_constant().is_some() {
        return StandIn::new(element, None);
    }
    let (index, places) =
        (snapshot(index), Vec::from_iter(items.iter().map(|item| Pieces::of(&mut item.clone().lift()))));
    let write_back = move |number: usize, handles: &[Handle]| {
        for (position, is_meant) in candidates(index, places.len()) {
            when(is_meant, || assign_scalar(places[position].handles[number], handles[number].get()));
        }
    };
    StandIn::new(element, Some(Rc::new(write_back)))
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
        if let Some(write_back) = self.write_back.take() {
            self.mirror(write_back);
        }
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

    pub fn indexed(self) -> StandIn<V> {
        self.0
    }
}

impl<T: Scalar, const R: usize, I> Indexed<Position<I, R>> for View<T, R> {
    type Item = Val<T>;
    type Element<'a> = StandIn<Val<T>>;
    type ElementMut<'a> = StandIn<Val<T>>;

    fn element_at(&self, index: Position<I, R>) -> StandIn<Val<T>> {
        let (view, index) = (snapshot(self.clone()), self.meant(index));
        let write_back = move |_, handles: &[Handle]| {
            let parts = Vec::from_iter(handles.iter().map(|handle| handle.get()));
            view.clone().store(index, Vector::from([Val::<T>::from_parts(view.dtype(), &parts)]));
        };
        StandIn::new(self.get(index), Some(Rc::new(write_back)))
    }

    fn element_at_mut(&mut self, index: Position<I, R>) -> StandIn<Val<T>> {
        self.element_at(index)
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
pub(super) fn candidates(index: Val<usize>, len: usize) -> Vec<(usize, Val<bool>)> {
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
        stand_in_for(self.0.items, self.0.index)
    }

    pub fn indexed(self) -> StandIn<V::Lifted> {
        self.stand_in()
    }
}

pub trait PlainElement<'a, V: 'a>: Sized {
    fn stand_in(self) -> &'a V;

    fn indexed(self) -> &'a V {
        self.stand_in()
    }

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

/// The same, borrowed mutably.
pub struct ChoiceMut<'a, V> {
    items: &'a mut [V],
    index: Val<usize>,
}

impl<V: Lift + Data + Clone> Probe<ChoiceMut<'_, V>> {
    pub fn stand_in(self) -> StandIn<V::Lifted> {
        stand_in_for(self.0.items, self.0.index)
    }
}

pub trait PlainElementMut<'a, V> {
    fn stand_in(self) -> &'a mut V;
}

impl<'a, V> PlainElementMut<'a, V> for Probe<ChoiceMut<'a, V>> {
    fn stand_in(self) -> &'a mut V {
        &mut self.0.items[self.0.index]
    }
}

impl<'a, T: Scalar, const R: usize> Probe<Choice<'a, View<T, R>>> {
    /// `views[which]` in `views[which][index]`.
    pub fn indexed(self) -> Box<Choice<'a, View<T, R>>> {
        Box::new(self.0)
    }
}

impl<T: Scalar, const R: usize> Choice<'_, View<T, R>> {
    pub fn element_at<I>(&self, Position(index, _): Position<I, R>) -> StandIn<Val<T>> {
        let elements = candidates(self.index, self.items.len()).into_iter().map(|(position, is_meant)| {
            (is_meant, self.items[position].masked(is_meant).element_at(Position::<I, R>(index, PhantomData)))
        });
        let chosen = elements
            .reduce(|(_, others), (is_meant, own)| (is_meant, StandIn::new(select(is_meant, *own, *others), None)));
        chosen.expect("there is always a candidate").1
    }
}

impl<V> Indexed<Single> for [V] {
    type Item = V;
    type Element<'a>
        = Choice<'a, V>
    where
        V: 'a;
    type ElementMut<'a>
        = ChoiceMut<'a, V>
    where
        V: 'a;

    fn element_at(&self, index: Single) -> Choice<'_, V> {
        Choice { items: self, index: index.only() }
    }

    fn element_at_mut(&mut self, index: Single) -> ChoiceMut<'_, V> {
        ChoiceMut { items: self, index: index.only() }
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
    type ElementMut<'a> = StandIn<Val<T>>;

    fn element_at(&self, index: Single) -> StandIn<Val<T>> {
        stand_in_for(&self.handles(), index.only())
    }

    fn element_at_mut(&mut self, index: Single) -> StandIn<Val<T>> {
        self.element_at(index)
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
