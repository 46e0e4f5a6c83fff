//! The axes of a reduction, sorted into kept and reduced ones and merged as far as all its tensors allow.

use super::{plan::Scope, schedule::Work};
use crate::{
    engines::copy::copy_into,
    engines::map::{is_large_transpose, run_length, widest},
    shape::{Dims, broadcast_stride, empty_like, memory_order},
};
use smallvec::SmallVec;
use tilewright_runtime::{Result, Tensor};

/// A set of axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axes(u64);

impl Axes {
    pub const ALL: Self = Self(u64::MAX);

    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    /// Every other axis.
    pub fn complement(self) -> Self {
        Self(!self.0)
    }

    /// The elements in a row.
    pub fn length(self, sizes: &[usize]) -> usize {
        let reduced = (0..sizes.len()).filter(|&axis| self.contains(axis));
        reduced.fold(1, |length, axis| length.saturating_mul(sizes[axis]))
    }

    /// The sizes of a result with one value for each row. With `keep`, these axes stay, with size 1.
    pub fn reduce(self, sizes: &[usize], keep: bool) -> Dims {
        let size = |axis| if self.contains(axis) { keep.then_some(1) } else { Some(sizes[axis]) };
        (0..sizes.len()).filter_map(size).collect()
    }
}

impl FromIterator<usize> for Axes {
    fn from_iter<I: IntoIterator<Item = usize>>(axes: I) -> Self {
        Self(axes.into_iter().fold(0, |set, axis| set | 1 << axis))
    }
}

/// A size, and the innermost of the axes that were merged into it, if it has more than one position.
type Merged = SmallVec<[(usize, Option<usize>); 4]>;

pub(super) struct Arrangement {
    rank: usize,
    kept: Merged,
    reduced: Merged,
    across: bool,
    lanes: usize,
}

impl Arrangement {
    /// Follows the layout of `guide`. If `is_ordered`, positions in a row count in row-major order whatever the layout.
    pub fn new(sizes: &[usize], axes: Axes, is_ordered: bool, guide: &Tensor, tensors: &[&Tensor]) -> Self {
        let (rank, order) = (sizes.len(), memory_order(sizes.len(), [guide].into_iter()));
        let kept = merge(sizes, order.iter().copied().filter(|&axis| !axes.contains(axis)), tensors);
        let reduced = (0..rank).map(|place| if is_ordered { place } else { order[place] });
        let reduced = merge(sizes, reduced.filter(|&axis| axes.contains(axis)), tensors);
        let step = |axes: &Merged| match stride(guide, rank, axes[axes.len() - 1].1) {
            0 => usize::MAX,
            step => step,
        };
        let across = step(&kept) < step(&reduced);
        let inner = if across { kept[kept.len() - 1] } else { reduced[reduced.len() - 1] };
        let others = kept.iter().chain(&reduced).filter(|&&axis| axis != inner);
        let multiples = others.fold(guide.offset() | inner.0, |all, &(_, axis)| all | stride(guide, rank, axis));
        let most = if stride(guide, rank, inner.1) > 1 { 1 } else { widest(guide.dtype()).min(8) };
        Self { rank, kept, reduced, across, lanes: run_length(multiples, most, guide.len()) }
    }

    /// The axes in the order of the kernel's views, each with whether it is reduced.
    fn axes(&self) -> impl Iterator<Item = (usize, Option<usize>, bool)> {
        let (first, second) = if self.across { (&self.reduced, &self.kept) } else { (&self.kept, &self.reduced) };
        let first = first.iter().map(|&(size, axis)| (size, axis, self.across));
        first.chain(second.iter().map(|&(size, axis)| (size, axis, !self.across)))
    }

    pub fn view(&self, tensor: &Tensor, scope: Scope) -> Result<Tensor> {
        let axes = self.axes().map(|(size, axis, is_reduced)| {
            (if is_reduced && scope == Scope::Row { 1 } else { size }, stride(tensor, self.rank, axis))
        });
        let (sizes, strides): (Dims, Dims) = axes.unzip();
        tensor.as_strided(&sizes, &strides, tensor.offset())
    }

    /// A view to read an input through. A large one whose layout runs against the guide's is transposed first.
    pub fn input(&self, input: &Tensor, guide: &Tensor) -> Result<Tensor> {
        let view = self.view(input, Scope::Element)?;
        if !is_large_transpose(&view) || input.len() < guide.len() || input.strides() == guide.strides() {
            return Ok(view);
        }
        let copy = empty_like(&self.view(guide, Scope::Element)?, input.dtype(), None)?;
        copy_into(&copy, &view).map(|()| copy)
    }

    /// The sizes of the kept axes and of the reduced ones, in chunks.
    pub fn sizes(&self) -> [Dims; 2] {
        [(&self.kept, self.across), (&self.reduced, !self.across)].map(|(axes, is_inner)| {
            let lanes = |place: usize| if is_inner && place + 1 == axes.len() { self.lanes } else { 1 };
            axes.iter().enumerate().map(|(place, &(size, _))| size / lanes(place)).collect()
        })
    }

    pub fn work(&self, guide: &Tensor, streams: usize, writes_elements: bool) -> Work {
        let ([kept, reduced], &Self { across, lanes, .. }) = (self.sizes(), self);
        let (bundles, chunks) = (kept.iter().product(), reduced.iter().product());
        let (neighbours, chunk_bytes) = (kept[kept.len() - 1], lanes * guide.dtype().size());
        Work { across, lanes, chunk_bytes, bundles, neighbours, chunks, streams, writes_elements }
    }
}

fn stride(tensor: &Tensor, rank: usize, axis: Option<usize>) -> usize {
    axis.map_or(0, |axis| broadcast_stride(tensor, rank, axis))
}

/// Leaves at least one axis.
fn merge(sizes: &[usize], axes: impl Iterator<Item = usize> + Clone, tensors: &[&Tensor]) -> Merged {
    if axes.clone().any(|axis| sizes[axis] == 0) {
        return Merged::from_elem((0, None), 1);
    }
    let mut merged = Merged::new();
    for axis in axes.filter(|&axis| sizes[axis] != 1) {
        let continues = |outer: Option<usize>, tensor: &Tensor| {
            stride(tensor, sizes.len(), outer) == sizes[axis] * stride(tensor, sizes.len(), Some(axis))
        };
        match merged.last_mut() {
            Some((size, outer)) if tensors.iter().all(|tensor| continues(*outer, tensor)) => {
                (*size, *outer) = (size.saturating_mul(sizes[axis]), Some(axis));
            }
            _ => merged.push((sizes[axis], Some(axis))),
        }
    }
    if merged.is_empty() { Merged::from_elem((1, None), 1) } else { merged }
}
