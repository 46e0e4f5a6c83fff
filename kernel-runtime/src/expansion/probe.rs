//! Treats GPU values one way and plain Rust data another, in code that cannot see types.
//!
//! Rust prefers an inherent method whose bounds hold to a trait's method of the same name. So each operation is an
//! inherent method of [`Probe`] for GPU values, and a trait's method for everything else.

use super::{
    lift::{Lift, PlainScalar},
    state::note_hidden_state,
};
use crate::lang::{
    Handle, Scalar, Val, Value, compare, refuse,
    trace::{build, with_trace},
    value::{Part, declare, snapshot},
};
use std::any::type_name;
use tilewright_ir::Binary;

pub struct Probe<V>(pub V);

impl<V: Lift> Probe<V> {
    pub fn lift(self) -> Probe<V::Lifted> {
        Probe(self.0.lift())
    }
}

fn give_name(value: &mut dyn Value, name: &'static str) {
    value.visit(&mut |part| {
        if let Part::Scalar(Handle::Value(scalar)) = part {
            build(|builder| builder.name(*scalar, name));
        }
    });
}

// A step of its own after `lift`, since a type parameter may be known to be a `Value` and no more.
impl<V: Value> Probe<V> {
    pub fn snapshot(self) -> V {
        snapshot(self.0)
    }

    pub fn bind(self, name: &'static str) -> V {
        let mut value = self.snapshot();
        give_name(&mut value, name);
        value
    }

    pub fn declare(mut self, name: &'static str) -> V {
        declare(&mut self.0, name);
        with_trace(|trace| trace.variable_types.insert(type_name::<V>()));
        self.0
    }

    pub fn independent(self) -> V {
        self.0
    }

    pub fn own_receiver(self, is_variable: bool) -> V {
        if is_variable { self.declare("this") } else { snapshot(self.0) }
    }
}

impl<V: Value> Probe<&mut V> {
    pub fn visit_field(self, visit: &mut dyn FnMut(Part<'_>)) {
        self.0.visit(visit);
    }
}

impl<V: PlainScalar> Probe<&V> {
    pub fn lift_receiver(self) -> V::Lifted {
        (*self.0).lift()
    }
}

impl<T: Scalar> Probe<&Val<T>> {
    pub fn equals(self, [other]: [&Val<T>; 1]) -> Val<bool> {
        compare(Binary::Eq, self.0.raw(), other.raw())
    }
}

pub trait Plain<V>: Sized {
    fn into_plain(self) -> V;

    fn snapshot(self) -> V {
        note_hidden_state::<V>();
        self.into_plain()
    }

    fn lift(self) -> Self {
        self
    }

    fn bind(self, _name: &'static str) -> V {
        self.into_plain()
    }

    fn declare(self, _name: &'static str) -> V {
        self.into_plain()
    }

    /// Generic code cannot see the variables in a type that has no bound, so its copy would share them.
    fn independent(self) -> V {
        if with_trace(|trace| trace.variable_types.contains(type_name::<V>())) {
            refuse("this copies a GPU variable in generic code: give its type parameter the bound `Value`");
        }
        self.into_plain()
    }

    fn own_receiver(self, is_variable: bool) -> V {
        if is_variable { self.independent() } else { self.into_plain() }
    }

    fn lift_receiver(self) -> V {
        self.into_plain()
    }

    fn visit_field(self, visit: &mut dyn FnMut(Part<'_>)) {
        visit(Part::Opaque);
    }
}

impl<V> Plain<V> for Probe<V> {
    fn into_plain(self) -> V {
        self.0
    }
}

pub trait PlainReference<V> {
    fn equals<W>(self, other: [&W; 1]) -> Val<bool>
    where
        V: PartialEq<W>;
}

impl<V> PlainReference<V> for Probe<&V> {
    fn equals<W>(self, [other]: [&W; 1]) -> Val<bool>
    where
        V: PartialEq<W>,
    {
        (self.0 == other).into()
    }
}
