//! Where a kernel's loads and stores lie in storage.

use crate::shape::{Dims, broadcast_stride};
use std::{
    hash::{Hash, Hasher},
    rc::Rc,
};
use tilewright_runtime::{DType, Result, Tensor};

/// A storage, held by any view of it.
#[derive(Clone)]
pub(crate) struct Buffer(Rc<Tensor>);

impl Buffer {
    pub fn of(tensor: &Tensor) -> Self {
        Self(Rc::new(tensor.clone()))
    }

    pub fn id(&self) -> u64 {
        self.0.storage_id()
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    pub fn len(&self) -> usize {
        self.0.storage_len()
    }
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Buffer {}

impl Hash for Buffer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

/// An element of a storage for each index of a kernel. The stride of an axis of size 1 is 0.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub buffer: Buffer,
    pub strides: Dims,
    pub offset: usize,
}

impl Access {
    /// A tensor that broadcasts to `rank` axes.
    pub fn of(tensor: &Tensor, rank: usize) -> Self {
        let strides = (0..rank).map(|axis| broadcast_stride(tensor, rank, axis)).collect();
        Self { buffer: Buffer::of(tensor), strides, offset: tensor.offset() }
    }

    /// As a tensor of these sizes.
    pub fn expanded(&self, sizes: &[usize]) -> Result<Tensor> {
        self.buffer.0.as_strided(sizes, &self.strides, self.offset)
    }

    /// As a tensor that broadcasts to these sizes, and repeats nothing.
    pub fn compact(&self, sizes: &[usize]) -> Result<Tensor> {
        let own = sizes.iter().zip(&self.strides).map(|(&size, &stride)| if stride == 0 { 1 } else { size });
        self.expanded(&own.collect::<Dims>())
    }

    /// At how many indices each element is reached through broadcasting.
    pub fn repeats(&self, sizes: &[usize]) -> usize {
        sizes.iter().zip(&self.strides).filter(|&(_, &stride)| stride == 0).map(|(size, _)| size).product()
    }

    /// How many elements it reaches, if they are the first of the storage and only broadcasting repeats any.
    pub fn dense_len(&self, sizes: &[usize]) -> Option<usize> {
        let mut axes: Dims = (0..sizes.len()).filter(|&axis| self.strides[axis] != 0).collect();
        axes.sort_by_key(|&axis| self.strides[axis]);
        let follow = |len: usize, &axis: &usize| (self.strides[axis] == len).then(|| len * sizes[axis]);
        axes.iter().try_fold(1, follow).filter(|_| self.offset == 0)
    }

    /// Whether it reaches every element of the storage, and only broadcasting repeats any.
    pub fn is_whole(&self, sizes: &[usize]) -> bool {
        self.dense_len(sizes) == Some(self.buffer.len())
    }

    /// The access of an imagined storage in which each element's repeats lie side by side.
    pub fn unrepeated(&self, sizes: &[usize]) -> Self {
        let (repeats, mut next) = (self.repeats(sizes), 1);
        let mut strides = self.strides.clone();
        for (stride, &size) in strides.iter_mut().zip(sizes).rev().filter(|&(_, &size)| size > 1) {
            (*stride, next) = if *stride == 0 { (next, next * size) } else { (*stride * repeats, next) };
        }
        Self { buffer: self.buffer.clone(), strides, offset: self.offset * repeats }
    }
}
