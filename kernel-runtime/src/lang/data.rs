//! What a run-time `Option` can hold, and what `==` can compare.

use super::{
    Handle, Raw, Scalar, Val, Value, compare,
    value::{for_each_tuple, snapshot},
};
use crate::DType;
use rustc_hash::FxHashMap;
use std::{
    any::{Any, TypeId},
    sync::{LazyLock, Mutex, PoisonError},
};
use tilewright_ir::Binary;

/// A [`Value`] whose shape its type settles: scalars, and tuples, arrays and `#[device]` structs and enums of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not made of GPU scalars",
    note = "use scalars, tuples or arrays of them, or a `#[device]` struct or enum that has no generics"
)]
pub trait Data: Sized {
    /// What is kept in variables. It differs only in that a reference is replaced by its scalar.
    #[doc(hidden)]
    type Stored: Value;

    #[doc(hidden)]
    fn store(self) -> Self::Stored;

    #[doc(hidden)]
    fn load(stored: Self::Stored) -> Self;

    /// Zeros, unless a field has a shape of its own or is plain Rust.
    #[doc(hidden)]
    fn blank() -> Option<Self::Stored>;
}

/// What `==` compares on the GPU.
#[doc(hidden)]
pub trait Same {
    fn same(&self, other: &Self) -> Val<bool>;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Data for Val<T> {
    type Stored = Self;

    fn store(self) -> Self {
        self
    }

    fn load(stored: Self) -> Self {
        stored
    }

    fn blank() -> Option<Self> {
        super::scalar::known_dtype::<T>().map(|dtype| Val::from_literal(0.into(), dtype))
    }
}

impl<T: Scalar> Same for Val<T> {
    fn same(&self, other: &Self) -> Val<bool> {
        compare(Binary::Eq, self.raw(), other.raw())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Data for &Val<T> {
    type Stored = Val<T>;

    fn store(self) -> Val<T> {
        snapshot(*self)
    }

    fn load(stored: Val<T>) -> Self {
        interned(snapshot(stored))
    }

    fn blank() -> Option<Val<T>> {
        Val::<T>::blank()
    }
}

impl<V: Same + ?Sized> Same for &V {
    fn same(&self, other: &Self) -> Val<bool> {
        V::same(self, other)
    }
}

/// A reference to a value that was chosen at run time, and so lies in no Rust place.
///
/// A handle is a small number that every kernel counts from zero, so the table is bounded by the largest kernel.
fn interned<T: Scalar>(value: Val<T>) -> &'static Val<T> {
    struct Interned(&'static dyn Any);
    // SAFETY: it points at a `Val`, which is integers that never change. `Val` is not `Sync` only to catch misuse.
    unsafe impl Send for Interned {}
    type Key = (TypeId, DType, Handle, Option<Handle>);
    static TABLE: LazyLock<Mutex<FxHashMap<Key, Interned>>> = LazyLock::new(Mutex::default);

    let Raw { dtype, real, imaginary, .. } = value.raw();
    let mut table = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (TypeId::of::<T>(), dtype, real, imaginary);
    let entry = table.entry(key).or_insert_with(|| Interned(Box::leak(Box::new(value))));
    entry.0.downcast_ref().expect("the type is part of the key")
}

#[diagnostic::do_not_recommend]
impl<V: Data, const N: usize> Data for [V; N] {
    type Stored = [V::Stored; N];

    fn store(self) -> Self::Stored {
        self.map(V::store)
    }

    fn load(stored: Self::Stored) -> Self {
        stored.map(V::load)
    }

    fn blank() -> Option<Self::Stored> {
        (0..N).map(|_| V::blank()).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

impl<V: Same, const N: usize> Same for [V; N] {
    fn same(&self, other: &Self) -> Val<bool> {
        self.iter().zip(other).fold(true.into(), |all: Val<bool>, (a, b)| all & a.same(b))
    }
}

macro_rules! tuple {
    ($($ty:ident $position:tt)*) => {
        #[allow(clippy::unused_unit)]
        #[diagnostic::do_not_recommend]
        impl<$($ty: Data),*> Data for ($($ty,)*) {
            type Stored = ($($ty::Stored,)*);

            fn store(self) -> Self::Stored {
                ($(self.$position.store(),)*)
            }

            fn load(_stored: Self::Stored) -> Self {
                ($($ty::load(_stored.$position),)*)
            }

            fn blank() -> Option<Self::Stored> {
                Some(($($ty::blank()?,)*))
            }
        }

        impl<$($ty: Same),*> Same for ($($ty,)*) {
            fn same(&self, _other: &Self) -> Val<bool> {
                Val::from(true) $(& self.$position.same(&_other.$position))*
            }
        }
    };
}

for_each_tuple!(tuple);
