//! Made-up addresses, by which PyTorch's storages name ours.
//!
//! An address is a marker bit, the number of a slot, and a count of bytes. PyTorch adds a view's offset to it.

use crate::device::is_in_bad_fork;
use std::sync::{Mutex, MutexGuard, PoisonError};
use tilewright::Tensor;

/// No process has memory here, so code that takes an address for a real one stops, and spoils nothing.
const MARKER: u64 = 1 << 62;
/// A storage has fewer than 2³¹ elements of at most 8 bytes.
const OFFSET_BITS: u32 = 35;

struct Slots {
    tensors: Vec<Option<Tensor>>,
    free: Vec<usize>,
}

static SLOTS: Mutex<Slots> = Mutex::new(Slots { tensors: Vec::new(), free: Vec::new() });

fn slots() -> MutexGuard<'static, Slots> {
    SLOTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn slot_of(address: u64) -> usize {
    ((address ^ MARKER) >> OFFSET_BITS) as usize
}

/// The address of the start of a tensor's storage, which lives until [`release`].
pub(super) fn assign(tensor: Tensor) -> u64 {
    let mut slots = slots();
    let slot = slots.free.pop().unwrap_or_else(|| {
        slots.tensors.push(None);
        slots.tensors.len() - 1
    });
    slots.tensors[slot] = Some(tensor);
    MARKER | (slot as u64) << OFFSET_BITS
}

pub(super) fn release(address: u64) {
    let mut slots = match SLOTS.try_lock() {
        Ok(slots) => slots,
        // The thread that holds the lock is not in this process.
        Err(_) if is_in_bad_fork() => return,
        Err(_) => slots(),
    };
    slots.tensors[slot_of(address)] = None;
    slots.free.push(slot_of(address));
}

/// Gives `view` a tensor of the storage that holds this address, and the bytes that come before the address.
pub(super) fn with_storage<T>(address: u64, view: impl FnOnce(&Tensor, usize) -> T) -> Option<T> {
    let slots = slots();
    Some(view(slots.tensors.get(slot_of(address))?.as_ref()?, (address % (1 << OFFSET_BITS)) as usize))
}
