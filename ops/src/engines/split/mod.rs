//! Cuts work into parts whose tensors a kernel can bind.
//!
//! The work names the axes along which its results are independent, and which axis of each tensor follows them. A
//! tensor's part is a view. Where that still reaches over too much memory, as some columns of a tall matrix do, it is a
//! compact copy.

mod lengths;

use crate::{
    engines::copy::copy_into,
    shape::{Dims, empty_like},
};
use smallvec::SmallVec;
use std::ops::Range;
use tilewright_runtime::{Result, Tensor};

/// Whether a tensor's storage is larger than a binding. Work on other tensors needs no splitting.
#[inline]
pub(crate) fn is_large(tensor: &Tensor) -> bool {
    tensor.storage_bytes() as u64 > tensor.device().target().max_binding_bytes
}

/// Whether a copy of a tensor would be no larger than a binding.
pub(crate) fn fits_a_binding(tensor: &Tensor) -> bool {
    tensor.len() as u64 * tensor.dtype().size() as u64 <= tensor.device().target().max_binding_bytes
}

/// A tensor of the work, and how it is cut.
#[derive(Clone)]
pub(crate) struct Cut<'a> {
    tensor: &'a Tensor,
    /// For each axis of the work, the tensor's. Its size is a multiple of the work's extent, or else 1.
    axes: SmallVec<[Option<usize>; 6]>,
    is_written: bool,
    /// How many times larger than a part's elements a copy is that the work makes of them, if it makes one.
    growth: f64,
}

impl<'a> Cut<'a> {
    pub fn along(tensor: &'a Tensor, axes: impl IntoIterator<Item = Option<usize>>) -> Self {
        Self { tensor, axes: axes.into_iter().collect(), is_written: false, growth: 0.0 }
    }

    /// A tensor that broadcasts to the `rank` axes of the work.
    pub fn broadcast(tensor: &'a Tensor, rank: usize) -> Self {
        Self::along(tensor, (0..rank).map(|axis| (axis + tensor.rank()).checked_sub(rank)))
    }

    pub fn written(self) -> Self {
        Self { is_written: true, ..self }
    }

    pub fn copied(self, growth: f64) -> Self {
        Self { growth, ..self }
    }

    /// For each axis of the work that cuts the tensor: that axis, the tensor's, and the tensor's positions for one of its.
    fn followed(&self, extents: &[usize]) -> impl Iterator<Item = (usize, usize, usize)> {
        let follow = |(free, (own, extent)): (_, (&Option<usize>, _))| {
            own.map(|own| (free, own, self.tensor.size(own) / extent))
        };
        self.axes.iter().zip(extents).enumerate().filter_map(follow).filter(|&(.., unit)| unit > 0)
    }

    fn view(&self, extents: &[usize], part: &Part) -> Result<Tensor> {
        self.followed(extents).try_fold(self.tensor.clone(), |view, (free, own, unit)| {
            view.narrow(own, part.starts[free] * unit, part.extents[free] * unit)
        })
    }
}

/// A box of the work.
pub(crate) struct Part {
    pub starts: Dims,
    pub extents: Dims,
    /// One for each [`Cut`].
    pub tensors: SmallVec<[Tensor; 4]>,
}

/// Calls `work` for each part. An axis that must stay whole has the extent 1.
///
/// A written tensor must differ from part to part, and may overlap another only by being the same view.
pub(crate) fn in_parts(extents: &[usize], cuts: &[Cut<'_>], work: &dyn Fn(&Part) -> Result<()>) -> Result<()> {
    let extents: Dims = extents.iter().map(|&extent| extent.max(1)).collect();
    let lengths = lengths::choose(&extents, cuts)?;
    let mut starts = Dims::from_elem(0, extents.len());
    loop {
        let own = (0..extents.len()).map(|axis| lengths[axis].min(extents[axis] - starts[axis])).collect();
        run(&extents, cuts, Part { starts: starts.clone(), extents: own, tensors: SmallVec::new() }, work)?;
        let Some(axis) = (0..extents.len()).rfind(|&axis| starts[axis] + lengths[axis] < extents[axis]) else {
            return Ok(());
        };
        starts[axis] += lengths[axis];
        starts[axis + 1..].fill(0);
    }
}

/// Whether [`in_parts`] would find parts that are small enough.
pub(crate) fn can_be_cut(extents: &[usize], cuts: &[Cut<'_>]) -> bool {
    lengths::choose(&extents.iter().map(|&extent| extent.max(1)).collect::<Dims>(), cuts).is_ok()
}

/// [`in_parts`], if any tensor is large, for work whose axes are the first ones of every tensor.
pub(crate) fn along_leading(
    extents: &[usize],
    inputs: &[&Tensor],
    outputs: &[&Tensor],
    work: impl Fn(&[&Tensor], &[&Tensor]) -> Result<()>,
) -> Result<()> {
    if !inputs.iter().chain(outputs).any(|tensor| is_large(tensor)) {
        return work(inputs, outputs);
    }
    let cut = |tensor| Cut::along(tensor, (0..extents.len()).map(Some));
    let cuts: Vec<_> =
        inputs.iter().copied().map(cut).chain(outputs.iter().map(|output| cut(output).written())).collect();
    in_parts(extents, &cuts, &|part| {
        let tensors: Vec<_> = part.tensors.iter().collect();
        work(&tensors[..inputs.len()], &tensors[inputs.len()..])
    })
}

fn run(extents: &[usize], cuts: &[Cut<'_>], mut part: Part, work: &dyn Fn(&Part) -> Result<()>) -> Result<()> {
    let views = cuts.iter().map(|cut| cut.view(extents, &part)).collect::<Result<Vec<_>>>()?;
    for view in &views {
        // All views of a storage that is written share one binding.
        let sharers = || cuts.iter().zip(&views).filter(|(_, other)| other.shares_storage(view));
        let spans = sharers().filter(|(_, other)| !other.is_empty()).map(|(_, other)| span_bytes(other));
        let hull = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let bound = hull.filter(|_| sharers().any(|(cut, _)| cut.is_written)).unwrap_or_else(|| span_bytes(view));
        let fits = view.device().target().binding_start(bound).is_some();
        part.tensors.push(if fits { view.clone() } else { compact(view)? });
    }
    work(&part)?;
    let mut written = cuts.iter().zip(views.iter().zip(&part.tensors)).filter(|(cut, _)| cut.is_written);
    written.try_for_each(|(_, (view, used))| if used.shares_storage(view) { Ok(()) } else { copy_into(view, used) })
}

fn span_bytes(tensor: &Tensor) -> Range<u64> {
    let bytes = |elements: usize| elements as u64 * tensor.dtype().size() as u64;
    bytes(tensor.offset())..bytes(tensor.offset() + tensor.span())
}

/// A copy without gaps, in which broadcast axes stay so.
fn compact(view: &Tensor) -> Result<Tensor> {
    let size = |axis| if view.stride(axis) == 0 { view.size(axis).min(1) } else { view.size(axis) };
    let distinct = view.as_strided(&(0..view.rank()).map(size).collect::<Dims>(), view.strides(), view.offset())?;
    let copy = empty_like(&distinct, view.dtype(), None)?;
    copy_into(&copy, &distinct)?;
    copy.expand(view.sizes())
}
