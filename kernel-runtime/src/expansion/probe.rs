//! Treats GPU values one way and plain Rust data another, in code that cannot see types.
//!
//! Rust prefers an inherent method whose bounds hold to a trait's method of the same name. So each operation is an
//! inherent method of [`Probe`] for GPU values, and a trait's method for everything else.

use super::{
    lift::{Castable, Lift, Lower, Operand, PlainScalar},
    state::{note_hidden_state, note_static},
};
use crate::lang::{
    Handle, Val, Value,
    data::Same,
    refuse,
    trace::{build, with_trace},
    value::{Part, declare, snapshot},
};
use std::any::type_name;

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

    /// For a variable that is swapped or assigned somewhere in its function.
    pub fn swappable(mut self) -> Self {
        self.0.visit(&mut |part| {
            if let Part::Swappable(allow) = part {
                allow();
            }
        });
        self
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

impl<V: Same> Probe<&V> {
    pub fn equals(self, [other]: [&V; 1]) -> Val<bool> {
        self.0.same(other)
    }
}

impl<V: Operand> Probe<V> {
    pub fn operand(self) -> Val<V::Scalar> {
        self.0.operand()
    }
}

impl<V: Castable> Probe<V> {
    pub fn castable(self) -> Val<V::Scalar> {
        self.0.castable()
    }
}

impl<V: Lower> Probe<V> {
    pub fn lowered(self) -> V::Plain {
        self.0.lower()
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

    fn swappable(self) -> Self {
        self
    }

    fn operand(self) -> V {
        self.into_plain()
    }

    fn castable(self) -> V {
        self.into_plain()
    }

    fn lowered(self) -> V {
        self.into_plain()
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
        note_static::<V>();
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
