//! `#[device]` enums, and patterns that name a variant or a constant.
//!
//! Such an enum becomes a struct with a constant for each variant. Plain Rust cannot match on that, so it cannot
//! mistake a value that is chosen at run time for one variant.

use super::{Lift, Probe, Watch};
use crate::{
    DType,
    lang::{Handle, Val, Value, data::Same, refuse, value::Part},
};
use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
};
use tilewright_ir::Type;

/// The discriminant.
#[derive(Clone, Copy)]
pub struct Variant(Handle);

impl Variant {
    pub const fn new(discriminant: i32) -> Self {
        Self(Handle::Literal(Type::I32, discriminant as u64))
    }

    pub fn number(self) -> Val<i32> {
        Val::new(DType::I32, self.0.get())
    }

    fn known(self) -> i32 {
        let bits = if let Handle::Literal(_, bits) = self.0 { Some(bits) } else { self.number().bits_if_constant() };
        bits.unwrap_or_else(|| {
            refuse("plain Rust cannot compare an enum that is chosen at run time: mark it `#[device]`")
        }) as i32
    }
}

impl PartialEq for Variant {
    fn eq(&self, other: &Self) -> bool {
        self.known() == other.known()
    }
}

impl Eq for Variant {}

impl PartialOrd for Variant {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Variant {
    fn cmp(&self, other: &Self) -> Ordering {
        self.known().cmp(&other.known())
    }
}

impl Hash for Variant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.known().hash(state);
    }
}

impl fmt::Debug for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.known().fmt(f)
    }
}

impl Value for Variant {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        visit(Part::Scalar(&mut self.0));
    }

    fn watch(&self, watch: &mut Watch) {
        watch.mark(self, self.0, Some(self.0));
    }
}

impl Same for Variant {
    fn same(&self, other: &Self) -> Val<bool> {
        self.number().same(&other.number())
    }
}

// The probe holds the pattern, whose type is always known.
impl<V: Lift<Lifted: Same> + Copy> Probe<&V> {
    pub fn matched_by(self, subject: &V::Lifted) -> Val<bool> {
        (*self.0).lift().same(subject)
    }
}

pub trait PlainConstant<V> {
    fn matched_by(self, subject: &V) -> Val<bool>;
}

impl<V: PartialEq> PlainConstant<V> for Probe<&V> {
    fn matched_by(self, subject: &V) -> Val<bool> {
        (self.0 == subject).into()
    }
}

/// A constant in a pattern has `PartialEq`, so anything else is a variant.
pub trait PlainVariant<V> {
    fn matched_by(&self, subject: &V) -> Val<bool>;
}

impl<V> PlainVariant<V> for Probe<&V> {
    fn matched_by(&self, subject: &V) -> Val<bool> {
        (std::mem::discriminant(self.0) == std::mem::discriminant(subject)).into()
    }
}
