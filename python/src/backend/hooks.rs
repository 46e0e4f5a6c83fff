//! The C++ object that PyTorch asks for pinned memory, wherever a program wants that. Python cannot answer.

use super::vtable;
use crate::Error;
use pyo3::prelude::*;

const PINNED_ALLOCATOR: &str = "getPinnedMemoryAllocator";

/// Has a new `torch._C._acc.PrivateUse1Hooks` give ordinary memory, since an upload gains nothing from pinned memory.
///
/// `functions` names the virtual functions of its class in their order. `getter` is the address of `c10::GetCPUAllocator`.
#[pyfunction]
#[pyo3(name = "_pin_with_cpu_allocator")]
pub(super) fn pin_with_cpu_allocator(hooks: &Bound<'_, PyAny>, functions: Vec<String>, getter: usize) -> PyResult<()> {
    let class = hooks.py().import("torch._C._acc")?.getattr("PrivateUse1Hooks")?;
    if !hooks.is_instance(&class)? || !functions.iter().any(|name| name == PINNED_ALLOCATOR) {
        return Err(Error::new_err("PyTorch's hooks for a device are not as expected"));
    }
    let getter = std::ptr::with_exposed_provenance(getter);
    let entry = |name: &str, former| if name == PINNED_ALLOCATOR { getter } else { former };
    // SAFETY: the class is as `replace` wants it, and PyTorch has not been given the object yet. The getter takes no
    // argument, and returns the address of an allocator as the original does.
    unsafe { vtable::replace(hooks, &functions, entry) };
    Ok(())
}
