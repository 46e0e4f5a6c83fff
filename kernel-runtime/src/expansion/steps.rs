//! Ranges of integers, with `step_by` and `rev`.

use super::{Items, less, less_or_equal, loops::MAX_UNROLLED};
use crate::{
    DType,
    lang::{Dyn, Raw, Val, refuse, select, trace::build},
};
use std::marker::PhantomData;
use tilewright_ir::{Binary, Label, Type};

/// `first + n * stride` for `n` from 0 to `last`, in wrapping arithmetic, which is exact for any bounds.
///
/// Only `Int` makes one. A bound here as well would add a second error to a range of floats.
#[derive(Clone, Copy)]
pub struct Steps<T> {
    first: Val<Dyn>,
    stride: Val<Dyn>,
    /// Unsigned.
    last: Raw,
    is_empty: Val<bool>,
    /// While the range is open and ascending, a plain loop up to this may do.
    end: Option<Val<Dyn>>,
    item: PhantomData<T>,
}

impl<T: Copy> Steps<T> {
    pub(crate) fn new(bounds: [Val<T>; 2], closed: bool) -> Self {
        let [start, end] = bounds.map(Val::retype::<Dyn>);
        let unsigned = if start.ty().bits() == 64 { DType::U64 } else { DType::U32 };
        let span = end.cast_to(unsigned).binary(Binary::Sub, start.cast_to(unsigned));
        let last = span.binary(Binary::Sub, span.like(!closed));
        let is_empty = if closed { less(end, start) } else { less_or_equal(end, start) };
        Self { first: start, stride: start.like(1), last, is_empty, end: (!closed).then_some(end), item: PhantomData }
    }

    /// Every `step`th value.
    pub fn step_by(self, step: Val<usize>) -> Self {
        super::assert([less(0.into(), step)], "a range's step must not be zero".into());
        let last = self.last.binary(Binary::Div, step.cast_to(self.last.dtype()));
        // The plain loop needs a stride that has not wrapped.
        let end = self.end.filter(|_| self.stride.bits_if_constant() == Some(1) && self.first.dtype() == DType::U32);
        Self { stride: self.stride * self.own(step.raw()), last, end, ..self }
    }

    /// The same values, from the last to the first.
    pub fn rev(self) -> Self {
        Self { first: self.nth(self.last), stride: -self.stride, end: None, ..self }
    }

    /// How many values there are.
    pub fn len(self) -> Val<usize> {
        self.count().cast()
    }

    /// Whether there are none.
    pub fn is_empty(self) -> Val<bool> {
        self.is_empty
    }

    /// Whether the value is in a range that has no step.
    pub fn contains(self, value: &Val<T>) -> Val<bool> {
        if self.stride.bits_if_constant() != Some(1) {
            refuse("`contains` takes a plain range, without `step_by` or `rev`");
        }
        let unsigned = self.last.dtype();
        !self.is_empty
            & less_or_equal(value.raw().cast_to(unsigned).binary(Binary::Sub, self.first.cast_to(unsigned)), self.last)
    }

    fn own(self, value: Raw) -> Val<Dyn> {
        value.cast_to(self.first.dtype()).retype()
    }

    fn nth(self, n: Raw) -> Val<Dyn> {
        self.first + self.own(n) * self.stride
    }

    /// Saturates: no loop of that many rounds would end in time anyway.
    fn count(self) -> Raw {
        let most = Raw::from_bits_of(self.last.dtype(), self.last.ty().mask() - 1);
        select(self.is_empty, self.last.like(0), self.last.fast_min(most).binary(Binary::Add, self.last.like(1)))
    }

    /// Whether item `n` lies past the end, and that item.
    pub(super) fn probe(self, n: Val<usize>) -> (Val<bool>, Val<Dyn>) {
        let n = n.cast_to(self.last.dtype());
        (self.is_empty | less(self.last, n), self.nth(n))
    }

    pub(super) fn open_unless_unrolled(self, unroll: bool) -> Option<(Label, Val<Dyn>)> {
        match self.count().bits_if_constant() {
            Some(count) if unroll && count > MAX_UNROLLED => refuse(format!("{count} rounds are too many to unroll")),
            Some(count) if unroll || count <= 1 => None,
            None if unroll => refuse("`#[unroll]` needs constant bounds: make them `#[comptime]`, or remove it"),
            _ => Some(self.open()),
        }
    }

    /// Opens the loop, and gives its item.
    fn open(self) -> (Label, Val<Dyn>) {
        let is_unit = self.stride.bits_if_constant() == Some(1);
        let cannot_wrap = |end: &Val<Dyn>| {
            is_unit || (end.ty() == Type::U32 && end.facts().max.checked_add(self.stride.facts().max).is_some())
        };
        if let Some(end) = self.end.filter(cannot_wrap) {
            // A step of zero would never end.
            let (start, end, step) = (self.first.id(), end.id(), self.stride.fast_max(self.stride.like(1)).id());
            let (label, counter) = build(|builder| builder.begin_for(start, end, step));
            return (label, Val::new(self.first.dtype(), counter));
        }
        let [start, end, step] = [self.last.like(0), self.count(), self.last.like(1)].map(Val::id);
        let (label, counter) = build(|builder| builder.begin_for(start, end, step));
        (label, self.nth(Raw::new(self.last.dtype(), counter)))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Copy> super::Sequence for Steps<T> {
    type Item = Val<T>;

    fn items<'a>(Self { first, stride, last, is_empty, end, .. }: Self) -> Items<'a, Val<T>>
    where
        Self: 'a,
        Self::Item: 'a,
    {
        Items::of_range(Steps { first, stride, last, is_empty, end, item: PhantomData })
    }
}
