//! Gives a storage other memory, which PyTorch does only for a device with an allocator in C++.

use crate::{Error, torch::Torch};
use pyo3::prelude::*;

/// The start of a `c10::StorageImpl`.
#[repr(C)]
struct Storage {
    _table_and_counts: [usize; 2],
    memory: Memory,
}

/// A `c10::DataPtr`, which owns the memory, and the size that follows it.
#[repr(C)]
struct Memory {
    address: usize,
    _owner_and_device: [usize; 3],
    bytes: usize,
}

/// Exchanges the memory and the sizes of two `torch.UntypedStorage`s. Tensors stay with their storage.
#[pyfunction]
#[pyo3(name = "_swap_memory")]
pub(super) fn swap_memory(first: &Bound<'_, PyAny>, second: &Bound<'_, PyAny>) -> PyResult<()> {
    let (first, second) = (memory_of(first)?, memory_of(second)?);
    // SAFETY: both live as long as the arguments, and nothing points into them. As for PyTorch's own `resize_`, no other
    // thread may use the storages meanwhile.
    unsafe { std::ptr::swap(first, second) };
    Ok(())
}

fn memory_of(storage: &Bound<'_, PyAny>) -> PyResult<*mut Memory> {
    if !storage.is_instance(&Torch::get(storage.py())?.module.bind(storage.py()).getattr("UntypedStorage")?)? {
        return Err(Error::new_err(format!("expected a torch.UntypedStorage, got {}", storage.get_type())));
    }
    let expected = (storage.call_method0("data_ptr")?.extract()?, storage.call_method0("nbytes")?.extract()?);
    let raw = std::ptr::with_exposed_provenance_mut::<Storage>(storage.getattr("_cdata")?.extract()?);
    // SAFETY: `_cdata` is the address of the living `StorageImpl`, which is longer than the part that we describe.
    let (memory, found) = unsafe { (&raw mut (*raw).memory, ((*raw).memory.address, (*raw).memory.bytes)) };
    if found != expected {
        return Err(Error::new_err("a storage cannot be resized, since this PyTorch lays it out in another way"));
    }
    Ok(memory)
}
