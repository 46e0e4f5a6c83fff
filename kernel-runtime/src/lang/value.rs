//! Things that are made of scalars, and so can be held in variables and chosen between at run time.

use super::{
    Handle, Val, refuse,
    trace::{build, with_trace},
};
use crate::expansion::{Watch, require_no_copy};
use tilewright_ir::{MemoryId, ValueId};

/// Scalars, and tuples, arrays, [`Vector`](super::Vector)s, tiles and `#[device]` structs of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be held in a GPU variable",
    note = "use scalars, or tuples, arrays or vectors of them, or mark the struct `#[device]`"
)]
pub trait Value {
    #[doc(hidden)]
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>));

    /// Notes what plain Rust must not change.
    #[doc(hidden)]
    fn watch(&self, _watch: &mut Watch) {}
}

/// One piece of a [`Value`].
#[doc(hidden)]
pub enum Part<'a> {
    Scalar(&'a mut Handle),
    /// Something known when the kernel is specialised, which two values must share to be interchangeable.
    Fixed(u64),
    Memory(MemoryId),
    /// Lets a view be swapped at run time, at the cost of a test in each access.
    Swappable(&'a mut dyn FnMut()),
    /// Plain Rust data that cannot be compared.
    Opaque,
}

/// A value taken apart.
#[derive(Default)]
pub(crate) struct Pieces {
    pub handles: Vec<Handle>,
    /// `None` for what is opaque.
    shape: Vec<Option<u64>>,
}

impl Pieces {
    pub fn of(value: &mut dyn Value) -> Self {
        let mut pieces = Self::default();
        value.visit(&mut |part| match part {
            Part::Scalar(handle) => pieces.handles.push(*handle),
            Part::Fixed(mark) => pieces.shape.push(Some(mark)),
            Part::Memory(memory) => pieces.shape.push(Some(memory.0.into())),
            Part::Swappable(_) => {}
            Part::Opaque => pieces.shape.push(None),
        });
        pieces
    }

    pub fn require_interchangeable(&self, other: &Self) {
        if self.shape != other.shape || self.shape.contains(&None) || self.handles.len() != other.handles.len() {
            refuse_choice();
        }
    }
}

pub(crate) fn refuse_choice() -> ! {
    refuse(
        "only scalars can be chosen at run time, but these values differ in a dtype, a length, a reference or other \
         plain data: mark their enum or struct `#[device]`, use each where it is made, or choose by a `#[comptime]` value",
    )
}

/// Replaces each scalar, in order.
pub(crate) fn map_scalars(value: &mut dyn Value, f: &mut dyn FnMut(ValueId) -> ValueId) {
    value.visit(&mut |part| {
        if let Part::Scalar(handle) = part {
            *handle = Handle::Value(f(handle.get()));
        }
    });
}

/// The value as it is now, whatever its variables become.
pub(crate) fn snapshot<V: Value>(mut value: V) -> V {
    map_scalars(&mut value, &mut |scalar| scalar);
    value
}

/// Puts each scalar in a new variable.
pub(crate) fn declare(value: &mut dyn Value, name: &'static str) {
    value.visit(&mut |part| {
        if let Part::Scalar(handle) = part {
            let first = handle.get();
            *handle = Handle::Variable(build(|builder| builder.declare(name, first)));
        }
    });
}

/// `*place = value`.
pub fn assign<V: Value>(place: &mut V, mut value: V) {
    assign_pieces(&Pieces::of(place), &Pieces::of(&mut value));
}

fn assign_pieces(place: &Pieces, value: &Pieces) {
    place.require_interchangeable(value);
    let values: Vec<_> = value.handles.iter().map(|handle| handle.get()).collect();
    place.handles.iter().zip(values).for_each(|(handle, value)| assign_scalar(*handle, value));
}

pub(crate) fn assign_scalar(place: Handle, value: ValueId) {
    let Handle::Variable(variable) = place else {
        refuse(
            "this is not a GPU variable: bind it with `let mut` first, mark any struct around it `#[device]`, \
             and give any type parameter that stands for it the bound `Value`",
        )
    };
    require_no_copy(variable);
    build(|builder| builder.assign(variable, value));
    if let Some(mirror) = with_trace(|trace| trace.mirrors.get(&variable).cloned()) {
        mirror();
    }
}

/// `mem::swap`.
pub fn swap<V: Value>(a: &mut V, b: &mut V) {
    let (a, b) = (Pieces::of(a), Pieces::of(b));
    let old = Pieces {
        handles: a.handles.iter().map(|handle| Handle::Value(handle.get())).collect(),
        shape: a.shape.clone(),
    };
    assign_pieces(&a, &b);
    assign_pieces(&b, &old);
}

/// `mem::replace`.
pub fn replace<V: Value>(place: &mut V, mut value: V) -> V {
    declare(&mut value, "old");
    swap(place, &mut value);
    snapshot(value)
}

/// `if condition { a } else { b }` with no branch: both are computed.
pub fn select<V: Value>(condition: Val<bool>, mut a: V, mut b: V) -> V {
    select_into(condition.id(), &mut a, &mut b);
    a
}

pub(crate) fn select_into(condition: ValueId, a: &mut dyn Value, b: &mut dyn Value) {
    let others = Pieces::of(b);
    Pieces::of(a).require_interchangeable(&others);
    let mut others = others.handles.into_iter().map(Handle::get);
    map_scalars(a, &mut |scalar| {
        let other = others.next().expect("interchangeable values have equally many scalars");
        build(|builder| builder.select(condition, scalar, other))
    });
}

impl<T> Value for Val<T> {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        visit(Part::Fixed(self.dtype as u64));
        visit(Part::Scalar(&mut self.real));
        if let Some(imaginary) = &mut self.imaginary {
            visit(Part::Scalar(imaginary));
        }
    }

    fn watch(&self, watch: &mut Watch) {
        watch.mark(self, (self.real, self.imaginary), Some(self.real));
    }
}

impl<V: Value> Value for [V] {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        self.iter_mut().for_each(|element| element.visit(visit));
    }

    fn watch(&self, watch: &mut Watch) {
        self.iter().for_each(|element| element.watch(watch));
    }
}

impl<V: Value, const N: usize> Value for [V; N] {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        self.as_mut_slice().visit(visit);
    }

    fn watch(&self, watch: &mut Watch) {
        self.as_slice().watch(watch);
    }
}

impl<V: Value> Value for Vec<V> {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        visit(Part::Fixed(self.len() as u64));
        self.as_mut_slice().visit(visit);
    }

    fn watch(&self, watch: &mut Watch) {
        watch.mark_around(self, self.len(), |watch| self.as_slice().watch(watch));
    }
}

impl<V: Value> Value for Option<V> {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        visit(Part::Fixed(self.is_some().into()));
        self.as_mut_slice().visit(visit);
    }

    fn watch(&self, watch: &mut Watch) {
        watch.mark_presence(self, self.is_some());
        self.as_slice().watch(watch);
    }
}

impl<T: ?Sized> Value for &T {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        // Two things of no size, such as closures, may share an address.
        let size = size_of_val(*self);
        visit(if size == 0 { Part::Opaque } else { Part::Fixed(std::ptr::from_ref::<T>(self).addr() as u64) });
        visit(Part::Fixed(size as u64));
    }

    fn watch(&self, watch: &mut Watch) {
        watch.mark_reference(self, &**self, false);
    }
}

impl<T: ?Sized> Value for &mut T {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        (&mut &**self).visit(visit);
    }

    fn watch(&self, watch: &mut Watch) {
        watch.mark_reference(self, &**self, true);
    }
}

/// Calls a macro with the types and positions of tuples of each length.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement!();
        $implement!(A 0);
        $implement!(A 0 B 1);
        $implement!(A 0 B 1 C 2);
        $implement!(A 0 B 1 C 2 D 3);
        $implement!(A 0 B 1 C 2 D 3 E 4);
        $implement!(A 0 B 1 C 2 D 3 E 4 F 5);
        $implement!(A 0 B 1 C 2 D 3 E 4 F 5 G 6);
        $implement!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
    };
}
pub(crate) use for_each_tuple;

macro_rules! tuple {
    ($($ty:ident $position:tt)*) => {
        impl<$($ty: Value),*> Value for ($($ty,)*) {
            fn visit(&mut self, _visit: &mut dyn FnMut(Part<'_>)) {
                $(self.$position.visit(_visit);)*
            }

            fn watch(&self, _watch: &mut Watch) {
                $(self.$position.watch(_watch);)*
            }
        }
    };
}

for_each_tuple!(tuple);
