//! What a type is like, asked in generic code and of closures, where method resolution cannot tell.

use std::{
    any::type_name,
    iter::FusedIterator,
    marker::PhantomData,
    panic::{RefUnwindSafe, UnwindSafe},
};

/// Defines a function that says whether its type parameter has a trait.
///
/// `fuse` is documented to do nothing to a `FusedIterator`, so an iterator that resumes shows whether it is one.
macro_rules! has_trait {
    ($(#[$doc:meta])* $name:ident: $bound:path) => {
        $(#[$doc])*
        pub fn $name<T: ?Sized>() -> bool {
            struct Resumes<T: ?Sized>(bool, PhantomData<T>);

            impl<T: ?Sized> Iterator for Resumes<T> {
                type Item = ();

                fn next(&mut self) -> Option<()> {
                    if std::mem::replace(&mut self.0, true) { Some(()) } else { None }
                }
            }

            impl<T: ?Sized + $bound> FusedIterator for Resumes<T> {}

            let mut fused = Resumes::<T>(false, PhantomData).fuse();
            fused.next();
            fused.next().is_some()
        }
    };
}

has_trait! {
    /// Whether there is no `&mut` in it, and no shared cell.
    borrows_nothing_mutable: UnwindSafe
}

has_trait! {
    /// Whether there is no cell in it, owned or shared. A `dyn` type may have one.
    has_no_cell: RefUnwindSafe
}

has_trait!(drops_on_gpu: super::DropsOnGpu);

has_trait!(is_value: crate::lang::Value);

/// Whether this is plain data that borrows nothing, and yet has GPU scalars in it, of which no snapshot can be taken.
pub fn hides_handles<T: ?Sized>() -> bool {
    let name = type_name::<T>();
    !is_value::<T>() && !is_ours::<T>() && name.contains("::Val<") && !name.contains(['&', '\'', '{'])
}

/// Whether this is a closure or a `dyn Fn`.
pub fn is_function<T: ?Sized>() -> bool {
    let name = outermost(type_name::<T>());
    name.ends_with("{{closure}}") || name.starts_with("dyn core::ops::function::")
}

/// Whether this is a type of the language's library, which keeps the rule by itself.
pub fn is_ours<T: ?Sized>() -> bool {
    outermost(type_name::<T>()).starts_with(concat!(env!("CARGO_CRATE_NAME"), "::"))
}

/// Whether this is one of the cells that a static can hold, which no auto trait shows.
pub fn is_shared_cell<T: ?Sized>() -> bool {
    let name = outermost(type_name::<T>());
    ["std::thread::local::", "core::sync::atomic::", "std::sync::poison::"]
        .iter()
        .any(|module| name.starts_with(module))
}

pub fn is_view<T: ?Sized>() -> bool {
    type_name::<T>().starts_with(concat!(env!("CARGO_CRATE_NAME"), "::lang::view::View<"))
}

/// Looks through references, arrays and tuples.
fn outermost(name: &str) -> &str {
    match ["&", "mut ", "[", "("].iter().find_map(|wrapper| name.strip_prefix(wrapper)) {
        Some(inner) => outermost(inner),
        None => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{cell::Cell, rc::Rc, slice};

    #[test]
    fn types_are_told_apart() {
        assert!(borrows_nothing_mutable::<slice::Iter<'_, u8>>() && borrows_nothing_mutable::<Cell<u8>>());
        assert!(!borrows_nothing_mutable::<slice::IterMut<'_, u8>>() && !borrows_nothing_mutable::<&Cell<u8>>());
        assert!(has_no_cell::<&mut Vec<u8>>() && !has_no_cell::<(u8, Rc<Cell<u8>>)>());
        assert!(is_function::<&mut dyn FnMut()>() && !is_function::<Vec<u8>>());
        assert!(is_view::<crate::lang::View<u8>>() && !is_view::<[crate::lang::View<u8>; 2]>());
        assert!(is_shared_cell::<&std::sync::Mutex<u8>>() && is_shared_cell::<std::thread::LocalKey<u8>>());
        assert!(
            hides_handles::<Box<crate::lang::Val<u8>>>() && !hides_handles::<slice::Iter<'_, crate::lang::Val<u8>>>()
        );
        assert!(is_ours::<&mut [crate::Grid]>() && !is_ours::<Cell<crate::Grid>>());
    }
}
