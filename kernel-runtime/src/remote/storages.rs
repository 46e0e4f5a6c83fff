//! Storages by number, which mean the same on both sides.

use crate::device::Storage;
use crate::{DType, Device, Error, ErrorKind, Result, Tensor, TensorSpec, recorder};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A tensor, as a layout over one of some [`Storages`].
#[derive(Clone, Serialize, Deserialize)]
pub struct View {
    /// The number of its storage.
    pub storage: usize,
    dtype: DType,
    sizes: Vec<usize>,
    strides: Vec<usize>,
    offset: usize,
}

/// The storages of one call. One that only the other side has named is made at its first use.
pub struct Storages {
    pub(super) device: Device,
    sizes: Vec<u64>,
    made: Vec<Option<Arc<Storage>>>,
    numbers: FxHashMap<u64, usize>,
}

impl Storages {
    /// With none.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), sizes: Vec::new(), made: Vec::new(), numbers: FxHashMap::default() }
    }

    /// The bytes of each.
    pub fn sizes(&self) -> &[u64] {
        &self.sizes
    }

    /// Takes on the other side's [`sizes`](Self::sizes), which start with these.
    pub fn grow_to(&mut self, sizes: &[u64]) {
        self.sizes.extend(sizes.iter().skip(self.sizes.len()));
        self.made.resize(self.sizes.len(), None);
    }

    /// The [`Tensor::storage_id`] of each that has been made.
    pub fn ids(&self) -> FxHashSet<u64> {
        self.numbers.keys().copied().collect()
    }

    /// Gives a tensor's storage a number, if it has none.
    pub fn view_of(&mut self, tensor: &Tensor) -> Result<View> {
        let (dtype, sizes, strides) = (tensor.dtype(), tensor.sizes().into(), tensor.strides().into());
        Ok(View { storage: self.number(tensor.storage())?, dtype, sizes, strides, offset: tensor.offset() })
    }

    /// A view of all of the storage with this id, if it has a number.
    pub fn whole(&self, id: u64) -> Option<View> {
        let storage = *self.numbers.get(&id)?;
        let bytes = self.sizes[storage] as usize;
        let fits = |dtype: &DType| bytes.is_multiple_of(dtype.size()) && bytes / dtype.size() <= i32::MAX as usize;
        let dtype = [DType::I32, DType::I64, DType::F16].into_iter().find(fits).unwrap_or(DType::U8);
        Some(View { storage, dtype, sizes: vec![bytes / dtype.size()], strides: vec![1], offset: 0 })
    }

    /// The tensor that a view stands for.
    pub fn tensor(&mut self, view: &View) -> Result<Tensor> {
        let layout = TensorSpec::strided(view.dtype, &view.sizes, &view.strides, view.offset);
        Tensor::from_parts(self.get(view.storage)?, TensorSpec::new(view.dtype, &[0])).reinterpreted(layout)
    }

    /// Lets go of a storage that will not be used again.
    pub fn release(&mut self, number: usize) {
        self.made[number] = None;
    }

    pub(super) fn number(&mut self, storage: &Arc<Storage>) -> Result<usize> {
        if *storage.device() != self.device {
            return Err(Error::new(ErrorKind::InvalidArgument, "a tensor is on another device"));
        }
        Ok(*self.numbers.entry(storage.id()).or_insert_with(|| {
            self.sizes.push(storage.bytes() as u64);
            self.made.push(Some(storage.clone()));
            self.made.len() - 1
        }))
    }

    pub(super) fn get(&mut self, number: usize) -> Result<Arc<Storage>> {
        if let Some(storage) = &self.made[number] {
            return Ok(storage.clone());
        }
        let storage = recorder::new_storage(&self.device, self.sizes[number])?;
        self.numbers.insert(storage.id(), number);
        Ok(self.made[number].insert(storage).clone())
    }
}
