//! Iterators that depend on run-time values.
//!
//! Rust's own do all that needs only their length, such as `map` and `zip`, and are unrolled. The macro turns one into
//! [`Items`] at the first method that takes a scalar or a condition, and a range at any method that it lacks.

use super::{
    Lift, Loop, Operand, Ordered, Probe, Sequence, Steps, less, less_or_equal,
    loops::{Halt, Pull, Round},
    options::Optional,
    state::guarded,
    variable,
};
use crate::lang::{
    Data, Dyn, Maybe, Number, Scalar, Val, Value, refuse,
    trace::build,
    value::{assign, snapshot, transform},
};
use std::{cell::Cell, rc::Rc};
use tilewright_ir::Point;

/// An iterator of GPU code.
pub struct Items<'a, T> {
    pub(super) pull: Box<Pull<'a, T>>,
    /// The range that leads it, if one loop on the GPU can do all its rounds.
    pub(super) range: Option<Rc<Cell<Steps<Dyn>>>>,
    /// Whether reversing that range reverses it.
    is_symmetric: bool,
    /// Whether it runs none of the author's closures, so that its items can be made in any order.
    is_pure: bool,
    birth: Point,
}

fn here() -> Point {
    build(|builder| builder.point())
}

/// Gives 0, 1, 2 and so on.
fn counter() -> impl FnMut() -> Val<usize> {
    let mut count = variable(Val::from(0_usize), "count");
    move || {
        let before = snapshot(count);
        count += 1.into();
        before
    }
}

impl<'a, I: Iterator + 'a> Probe<I> {
    pub fn items(self) -> Items<'a, I::Item> {
        Items::of(self.0)
    }

    pub fn plain_items(self) -> Items<'a, I::Item> {
        Items::of(self.0)
    }
}

impl<'a, I: Iterator<Item: Ordered> + 'a> Probe<I> {
    /// Rust finds the least of plain data by itself.
    pub fn ordered_items(self) -> Items<'a, I::Item> {
        Items::of(self.0)
    }
}

impl<'a, I: Iterator<Item: Optional> + 'a> Probe<I> {
    /// Rust flattens anything else by itself.
    pub fn optional_items(self) -> Items<'a, I::Item> {
        Items::of(self.0)
    }
}

type Snapshot<V> = fn(V) -> V;

impl<I: Iterator<Item: Value>> Probe<I> {
    /// `copied` would copy the handles of variables, and not their values.
    pub fn snapshots(self) -> std::iter::Map<I, Snapshot<I::Item>> {
        self.0.map(snapshot)
    }
}

impl<T: Scalar> Probe<Steps<T>> {
    pub fn items<'a>(self) -> Items<'a, Val<T>> {
        Sequence::items(self.0)
    }

    pub fn ordered_items<'a>(self) -> Items<'a, Val<T>> {
        Sequence::items(self.0)
    }

    pub fn range_items<'a>(self) -> Items<'a, Val<T>> {
        Sequence::items(self.0)
    }
}

pub trait NoItems<V>: Sized {
    fn items(self) -> V;

    fn plain_items(self) -> V {
        self.items()
    }

    fn ordered_items(self) -> V {
        self.items()
    }

    fn optional_items(self) -> V {
        self.items()
    }

    fn snapshots(self) -> V {
        self.items()
    }

    fn range_items(self) -> V {
        self.items()
    }
}

impl<V> NoItems<V> for Probe<V> {
    fn items(self) -> V {
        self.0
    }
}

impl<'a, T: Copy + 'a> Items<'a, Val<T>> {
    pub(super) fn of_range(steps: Steps<Dyn>) -> Self {
        let range = Rc::new(Cell::new(steps));
        let (own, mut next) = (range.clone(), counter());
        let pull = Box::new(move |round: &Round| match round.counter {
            Some(item) => Ok(item.retype()),
            None => {
                let (is_past, item) = own.get().probe(next());
                round.stop_if(is_past).map(|()| item.retype())
            }
        });
        Self { pull, range: Some(range), is_symmetric: true, is_pure: true, birth: here() }
    }
}

/// The methods are those of `Iterator`.
#[allow(clippy::should_implement_trait)]
impl<'a, T: 'a> Items<'a, T> {
    pub(super) fn of<I: Iterator<Item = T> + 'a>(iterator: I) -> Self {
        let mut iterator = guarded(iterator);
        let pull = Box::new(move |round: &Round| {
            round.require_every_round();
            iterator.next().ok_or(Halt::End)
        });
        Self {
            pull,
            range: None,
            is_symmetric: false,
            is_pure: !std::any::type_name::<I>().contains("{{closure}}"),
            birth: here(),
        }
    }

    /// An adaptor whose items depend on their order.
    fn then<U>(self, mut next: impl FnMut(&mut Pull<'a, T>, &Round) -> Result<U, Halt> + 'a) -> Items<'a, U> {
        let Self { mut pull, range, is_pure, birth, .. } = self;
        Items { pull: Box::new(move |round| next(&mut *pull, round)), range, is_symmetric: false, is_pure, birth }
    }

    /// An adaptor that calls one of the author's closures on each item.
    fn each<U>(self, mut f: impl FnMut(T, &Round) -> Result<U, Halt> + 'a) -> Items<'a, U> {
        let is_symmetric = self.is_symmetric;
        Items { is_symmetric, is_pure: false, ..self.then(move |pull, round| f(pull(round)?, round)) }
    }

    fn in_order(self) -> Self {
        Self { is_symmetric: false, ..self }
    }

    pub fn into_iter(self) -> Self {
        self
    }

    pub fn map<U>(self, mut f: impl FnMut(T) -> U + 'a) -> Items<'a, U> {
        self.each(move |item, _| Ok(f(item)))
    }

    pub fn inspect(self, mut f: impl FnMut(&T) + 'a) -> Self {
        self.each(move |item, _| Ok(item).inspect(&mut f))
    }

    pub fn filter(self, mut test: impl FnMut(&T) -> Val<bool> + 'a) -> Self {
        self.each(move |item, round| round.skip_if(!test(&item)).map(|()| item))
    }

    pub fn filter_map<U: Data + 'a>(self, f: impl FnMut(T) -> Maybe<U> + 'a) -> Items<'a, U> {
        self.map(f).filter(Maybe::is_some).map(Maybe::contents)
    }

    pub fn flatten(self) -> Items<'a, T::Contents>
    where
        T: Optional,
    {
        self.filter(T::holds).map(T::contents)
    }

    pub fn take_while(self, mut test: impl FnMut(&T) -> Val<bool> + 'a) -> Self {
        self.each(move |item, round| round.stop_if(!test(&item)).map(|()| item)).in_order()
    }

    pub fn map_while<U: Data + 'a>(self, f: impl FnMut(T) -> Maybe<U> + 'a) -> Items<'a, U> {
        self.map(f).take_while(Maybe::is_some).map(Maybe::contents)
    }

    pub fn skip_while(self, mut test: impl FnMut(&T) -> Val<bool> + 'a) -> Self {
        let mut is_skipping = variable(Val::from(true), "is_skipping");
        let keeps = move |item: &T| {
            let still = super::control::either(is_skipping, || test(item), || false.into());
            assign(&mut is_skipping, still);
            !still
        };
        self.filter(keeps).in_order()
    }

    pub fn scan<S: Value + 'a, U: Data + 'a>(
        self,
        state: S,
        mut f: impl FnMut(&mut S, T) -> Maybe<U> + 'a,
    ) -> Items<'a, U> {
        let mut state = variable(state, "state");
        self.map_while(move |item| f(&mut state, item))
    }

    pub fn enumerate(self) -> Items<'a, (Val<usize>, T)> {
        let mut next = counter();
        self.then(move |pull, round| pull(round).map(|item| (next(), item)))
    }

    pub fn skip(self, count: Val<usize>) -> Self {
        self.enumerate().then(move |pull, round| {
            let (position, item) = pull(round)?;
            round.skip_if(less(position, count)).map(|()| item)
        })
    }

    pub fn step_by(self, step: Val<usize>) -> Self {
        super::assert([less(0.into(), step)], "a step must not be zero".into());
        self.enumerate().then(move |pull, round| {
            let (position, item) = pull(round)?;
            round.skip_if(less(0.into(), position % step)).map(|()| item)
        })
    }

    pub fn take(self, count: Val<usize>) -> Self {
        let mut taken = variable(Val::from(0_usize), "taken");
        self.then(move |pull, round| {
            round.stop_if(less_or_equal(count, taken))?;
            pull(round).inspect(|_| taken += 1.into())
        })
    }

    pub fn zip<S: Sequence<Item: 'a> + 'a>(self, other: S) -> Items<'a, (T, S::Item)> {
        let Items { pull: mut follow, range: other_range, is_pure, .. } = Sequence::items(other);
        let is_pure = is_pure && self.is_pure;
        let pairs = self.then(move |pull, round| Ok((pull(round)?, round.follow(&mut *follow)?)));
        Items { range: pairs.range.filter(|_| other_range.is_some()), is_pure, ..pairs }
    }

    pub fn rev(self) -> Self {
        match &self.range {
            Some(range) if self.is_symmetric => range.set(range.get().rev()),
            _ if self.is_pure => return Self::of(self.collect::<Vec<_>>().into_iter().rev()),
            _ => refuse("this iterator cannot be reversed here: put `rev` straight after the range or the array"),
        }
        self
    }

    pub fn next(&mut self) -> Maybe<T::Lifted>
    where
        T: Lift<Lifted: Data>,
    {
        if !build(|builder| builder.runs_once_from(self.birth)) {
            refuse("`next` would advance this iterator once, whatever the GPU does: loop over it with `for`");
        }
        self.range = None;
        self.next_known().map(T::lift).into()
    }

    fn next_known(&mut self) -> Option<T> {
        Round::known().follow(&mut *self.pull).ok()
    }

    /// Rust's own iterator, whose length must be known when the kernel is specialised.
    fn known(mut self) -> impl Iterator<Item = T> + 'a {
        std::iter::from_fn(move || self.next_known()).fuse()
    }

    pub fn collect<C: FromIterator<T>>(self) -> C {
        self.known().collect()
    }

    pub fn cycle(self) -> Self
    where
        T: Clone,
    {
        if !self.is_pure {
            refuse("`cycle` cannot run a closure again: put it straight after the range or the array");
        }
        Self::of(self.collect::<Vec<_>>().into_iter().cycle())
    }

    pub fn chain(self, other: impl Sequence<Item = T> + 'a) -> Self {
        Self::of(self.known().chain(Sequence::items(other).known()))
    }

    pub fn flat_map<S: Sequence<Item: 'a> + 'a>(self, mut f: impl FnMut(T) -> S + 'a) -> Items<'a, S::Item> {
        Items::of(self.known().flat_map(move |item| Sequence::items(f(item)).known()))
    }

    pub fn for_each(self, mut body: impl FnMut(T)) {
        let mut rounds = Sequence::rounds(self, false);
        let repeat = Loop::new(false);
        while let Some(item) = repeat.next(&mut rounds) {
            body(item);
        }
        repeat.close_for();
    }

    pub fn fold<A: Value>(self, first: A, mut f: impl FnMut(A, T) -> A) -> A {
        let mut whole = Some(variable(first, "folded"));
        self.for_each(|item| whole = whole.take().map(|whole| transform(whole, |whole| f(whole, item))));
        snapshot(whole.expect("each round puts it back"))
    }

    pub fn count(self) -> Val<usize> {
        self.fold(0.into(), |count: Val<usize>, _| count + 1.into())
    }

    pub fn sum<S: Number>(self) -> Val<S>
    where
        T: Operand<Scalar = S>,
    {
        self.fold(S::zero(), |sum, item| sum + item.operand())
    }

    pub fn product<S: Number>(self) -> Val<S>
    where
        T: Operand<Scalar = S>,
    {
        self.fold(S::one(), |product, item| product * item.operand())
    }

    pub fn find_map<U: Data>(self, mut f: impl FnMut(T) -> Maybe<U>) -> Maybe<U> {
        let mut found = variable(Maybe::default(), "found");
        let mut rounds = Sequence::rounds(self, false);
        let repeat = Loop::new(false);
        while let Some(item) = repeat.next(&mut rounds) {
            let candidate = f(item);
            super::control::when(candidate.is_some, || {
                assign(&mut found, candidate);
                repeat.leave([()]);
            });
        }
        repeat.close_for();
        snapshot(found)
    }

    pub fn any<B: Into<Val<bool>>>(self, mut test: impl FnMut(T) -> B) -> Val<bool> {
        self.find_map(|item| test(item).into().then_some(())).is_some
    }

    pub fn all<B: Into<Val<bool>>>(self, mut test: impl FnMut(T) -> B) -> Val<bool> {
        !self.any(|item| !test(item).into())
    }

    pub fn position<B: Into<Val<bool>>>(self, mut test: impl FnMut(T) -> B) -> Maybe<Val<usize>> {
        self.enumerate().find_map(|(position, item)| test(item).into().then_some(position))
    }

    pub fn rposition(self, mut test: impl FnMut(T) -> Val<bool>) -> Maybe<Val<usize>> {
        self.enumerate().rev().find_map(|(position, item)| test(item).then_some(position))
    }
}

impl<'a, 'b: 'a, V: Copy + Lift + 'a> Items<'a, &'b V> {
    pub fn copied(self) -> Items<'a, V::Lifted> {
        self.then(|pull, round| pull(round).map(|item| snapshot((*item).lift())))
    }

    pub fn cloned(self) -> Items<'a, V::Lifted> {
        self.copied()
    }
}
