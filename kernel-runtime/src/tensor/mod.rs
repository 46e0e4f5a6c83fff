//! Tensors: shared storage on a device, seen through a layout.

#[cfg(feature = "arithmetic")]
pub mod arithmetic;
mod display;
mod interop;
mod overlap;
mod read;
mod spec;
#[cfg(test)]
mod tests;
mod views;

pub use spec::TensorSpec;

use crate::device::Storage;
use crate::{DType, Device, Element, Error, Result, recorder};
use std::fmt;
use std::sync::Arc;

/// An array of numbers on a [`Device`], with sizes, strides and an offset as in PyTorch.
///
/// Clones and views share their storage, and cost no launch. The storage is recycled when the last of them is dropped.
///
/// ```
/// # use tilewright_runtime::{Device, Tensor};
/// let device = Device::new()?;
/// let x = Tensor::from_slice(&device, &[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// assert_eq!(x.t()?.narrow(0, 1, 2)?.to_vec::<i32>()?, [2, 5, 3, 6]);
/// # Ok::<(), tilewright_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    storage: Arc<Storage>,
    layout: TensorSpec,
}

impl Tensor {
    /// A contiguous tensor with unspecified values.
    pub fn empty(device: &Device, sizes: &[usize], dtype: DType) -> Result<Self> {
        Self::allocate(device, TensorSpec::new(dtype, sizes))
    }

    /// A tensor with unspecified values, whose storage is just long enough for these strides.
    pub fn empty_strided(device: &Device, sizes: &[usize], strides: &[usize], dtype: DType) -> Result<Self> {
        Self::allocate(device, TensorSpec::strided(dtype, sizes, strides, 0))
    }

    /// As [`empty_strided`](Self::empty_strided), and with the offset of `spec` too.
    pub fn empty_with_spec(device: &Device, spec: &TensorSpec) -> Result<Self> {
        spec.check()?;
        let len = if spec.is_empty() { 0 } else { spec.offset() + spec.span() };
        Self::empty(device, &[len], spec.dtype())?.as_strided(spec.sizes(), spec.strides(), spec.offset())
    }

    /// A contiguous tensor of zeros.
    pub fn zeros(device: &Device, sizes: &[usize], dtype: DType) -> Result<Self> {
        let tensor = Self::empty(device, sizes, dtype)?;
        recorder::clear(&tensor.storage)?;
        Ok(tensor)
    }

    /// A contiguous tensor with these values, in row-major order.
    pub fn from_slice<T: Element>(device: &Device, values: &[T], sizes: &[usize]) -> Result<Self> {
        Self::upload(device, bytemuck::cast_slice(values), TensorSpec::new(T::DTYPE, sizes))
    }

    /// A tensor of rank 1 with these little-endian elements.
    pub fn from_bytes(device: &Device, bytes: &[u8], dtype: DType) -> Result<Self> {
        if !bytes.len().is_multiple_of(dtype.size()) {
            let cause = format!("{} bytes are not a whole number of {dtype} elements", bytes.len());
            return Err(Error::invalid("bytes", cause));
        }
        Self::upload(device, bytes, TensorSpec::new(dtype, &[bytes.len() / dtype.size()]))
    }

    fn upload(device: &Device, bytes: &[u8], layout: TensorSpec) -> Result<Self> {
        if layout.len().checked_mul(layout.dtype.size()) != Some(bytes.len()) {
            let cause = format!("{:?} does not fit {} values", layout.sizes, bytes.len() / layout.dtype.size());
            return Err(Error::invalid("sizes", cause));
        }
        let tensor = Self::allocate(device, layout)?;
        recorder::refuse("an upload")?;
        tensor.storage.write(bytes)?;
        Ok(tensor)
    }

    fn allocate(device: &Device, layout: TensorSpec) -> Result<Self> {
        layout.check()?;
        let storage = recorder::new_storage(device, layout.span() as u64 * layout.dtype.size() as u64)?;
        Ok(Self { storage, layout })
    }

    /// The device that holds the storage.
    pub fn device(&self) -> &Device {
        self.storage.device()
    }

    /// The dtype and the layout.
    pub fn spec(&self) -> TensorSpec {
        self.layout.clone()
    }

    /// The elements that the storage was made for. Every view stays within them.
    pub fn storage_len(&self) -> usize {
        self.storage.bytes() / self.dtype().size()
    }

    /// The bytes that the storage was made for.
    #[inline]
    pub fn storage_bytes(&self) -> usize {
        self.storage.bytes()
    }

    /// A number that the views of this storage share with no other living tensor.
    pub fn storage_id(&self) -> u64 {
        self.storage.id()
    }

    /// Whether both are views of one storage.
    pub fn shares_storage(&self, other: &Self) -> bool {
        self.storage.id() == other.storage.id()
    }

    /// Whether both are views of one storage, and their [spans](Self::span) intersect.
    pub fn may_overlap(&self, other: &Self) -> bool {
        self.shares_storage(other) && {
            let (ours, theirs) = (self.span_bytes(), other.span_bytes());
            ours.start.max(theirs.start) < ours.end.min(theirs.end)
        }
    }

    pub(crate) fn layout(&self) -> &TensorSpec {
        &self.layout
    }

    /// `layout` must lie within the storage.
    pub(crate) fn from_parts(storage: Arc<Storage>, layout: TensorSpec) -> Self {
        Self { storage, layout }
    }

    pub(crate) fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    pub(crate) fn span_bytes(&self) -> std::ops::Range<usize> {
        self.offset() * self.dtype().size()..(self.offset() + self.span()) * self.dtype().size()
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("dtype", &self.dtype())
            .field("sizes", &self.sizes())
            .field("strides", &self.strides())
            .field("offset", &self.offset())
            .field("device", self.device())
            .finish()
    }
}
