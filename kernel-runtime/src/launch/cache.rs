//! The specialisations that a device has compiled.

use super::{grid::Mapping, signature::Entry};
use crate::{Device, device::Program, lang::Slots};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use std::{
    any::{Any, TypeId},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};
use tilewright_ir::HostValue;

/// Past this many, the half that was used longest ago is dropped.
const CAPACITY: usize = 8192;

/// What tells one specialisation from another, the comptime values aside.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key<'a> {
    pub kernel: TypeId,
    pub workgroup_size: usize,
    pub mapping: Mapping,
    pub slots: Slots,
    pub entries: &'a [Entry],
}

pub(super) struct Specialisation {
    key: Key<'static>,
    entries: Box<[Entry]>,
    comptime: Box<dyn Any + Send + Sync>,
    last_used: AtomicU64,
    pub compiled: Compiled,
}

pub(super) struct Compiled {
    pub program: Arc<Program>,
    pub parameters: Vec<HostValue>,
    /// For each binding, the position of a view of its buffer, or none for the device's faults.
    pub buffers: Vec<Option<u16>>,
}

/// By the hash of the key and the comptime values. Of two that collide, the later is kept.
#[derive(Default)]
pub(super) struct KernelCache {
    by_hash: RwLock<FxHashMap<u64, Arc<Specialisation>>>,
    insertions: AtomicU64,
}

impl Device {
    /// How many kernels have been compiled for this device.
    pub fn kernel_count(&self) -> u64 {
        self.attached::<KernelCache>().insertions.load(Relaxed)
    }
}

impl KernelCache {
    pub(super) fn find(
        &self,
        hash: u64,
        key: Key<'_>,
        is_same: &dyn Fn(&dyn Any) -> bool,
    ) -> Option<Arc<Specialisation>> {
        let found = self.by_hash.read().get(&hash)?.clone();
        found.last_used.store(self.insertions.load(Relaxed), Relaxed);
        (Key { entries: &found.entries, ..found.key } == key && is_same(&*found.comptime)).then_some(found)
    }

    pub(super) fn insert(
        &self,
        hash: u64,
        key: Key<'_>,
        comptime: Box<dyn Any + Send + Sync>,
        compiled: Compiled,
    ) -> Arc<Specialisation> {
        let Key { kernel, workgroup_size, mapping, slots, entries } = key;
        let key = Key { kernel, workgroup_size, mapping, slots, entries: &[] };
        let last_used = self.insertions.fetch_add(1, Relaxed).into();
        let new = Arc::new(Specialisation { key, entries: entries.into(), comptime, last_used, compiled });
        let mut by_hash = self.by_hash.write();
        if by_hash.len() >= CAPACITY {
            let mut ages: Vec<_> = by_hash.iter().map(|(&hash, kept)| (kept.last_used.load(Relaxed), hash)).collect();
            ages.sort_unstable();
            for (_, hash) in &ages[..CAPACITY / 2] {
                by_hash.remove(hash);
            }
        }
        by_hash.insert(hash, new.clone());
        new
    }
}
