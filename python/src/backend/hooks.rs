//! The C++ object that PyTorch asks for pinned memory and for generators. Python cannot answer.

use super::{generators, vtable};
use crate::Error;
use pyo3::prelude::*;

const PINNED_ALLOCATOR: &str = "getPinnedMemoryAllocator";

/// Takes over a new `torch._C._acc.PrivateUse1Hooks`. Pinned memory is ordinary memory, since an upload gains nothing from it.
///
/// `functions` names the virtual functions of its class in their order. `allocator_getter` is the address of
/// `c10::GetCPUAllocator`. `generators` has that of `at::detail::createCPUGenerator`, and the offset of a generator's device.
#[pyfunction]
#[pyo3(name = "_take_over_hooks")]
pub(super) fn take_over(
    hooks: &Bound<'_, PyAny>,
    functions: Vec<String>,
    allocator_getter: usize,
    generators: Option<(usize, usize)>,
) -> PyResult<()> {
    let class = hooks.py().import("torch._C._acc")?.getattr("PrivateUse1Hooks")?;
    if !hooks.is_instance(&class)? || !functions.iter().any(|name| name == PINNED_ALLOCATOR) {
        return Err(Error::new_err("PyTorch's hooks for a device are not as expected"));
    }
    let entry = |name: &str, former| match (name, generators) {
        (PINNED_ALLOCATOR, _) => std::ptr::with_exposed_provenance(allocator_getter),
        ("getNewGenerator", Some((create, device_offset))) => generators::maker(create, device_offset),
        _ => former,
    };
    // SAFETY: the class is as `replace` wants it, and PyTorch has not been given the object yet. The getter takes no
    // argument, and returns the address of an allocator as the original does. The maker returns a generator.
    unsafe { vtable::replace(hooks, &functions, entry) };
    Ok(())
}
