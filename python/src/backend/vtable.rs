//! Replaces virtual functions of a C++ object that PyTorch lets Python make, but not fully define.

use pyo3::{ffi, prelude::*};

/// The words before a table's first function, which tell the object's class.
const TYPE_WORDS: usize = 2;

/// A C++ object, which starts with the address of its table.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Object(*mut *const *const ());

/// The name of each entry of a table. A destructor has two, except with Microsoft's compiler.
fn entries(functions: &[String]) -> Vec<&str> {
    let count = |name: &str| if name.starts_with('~') && !cfg!(target_env = "msvc") { 2 } else { 1 };
    functions.iter().flat_map(|name| std::iter::repeat_n(name.as_str(), count(name))).collect()
}

/// Gives an object a table of its own. `entry` gets the name and the address of each function, and gives that to use.
///
/// # Safety
///
/// `instance` must be of a pybind11 class with one base, whose virtual functions are `functions`, in their order. No
/// other thread may use it. A replacement must take a prefix of the arguments of its original, and return the same.
pub(super) unsafe fn replace(
    instance: &Bound<'_, PyAny>,
    functions: &[String],
    mut entry: impl FnMut(&str, *const ()) -> *const (),
) {
    let names = entries(functions);
    // SAFETY: such an instance holds the address of its C++ object after Python's header.
    let object = unsafe { instance.as_ptr().byte_add(size_of::<ffi::PyObject>()).cast::<Object>().read() };
    // SAFETY: the object's table has an entry for each name.
    let former = unsafe { std::slice::from_raw_parts(object.0.read().sub(TYPE_WORDS), TYPE_WORDS + names.len()) };
    let table = former.to_vec().leak();
    for (address, name) in table[TYPE_WORDS..].iter_mut().zip(names) {
        *address = entry(name, *address);
    }
    // SAFETY: the table is never freed, and the caller answers for its entries.
    unsafe { object.0.write(table[TYPE_WORDS..].as_ptr()) };
}
