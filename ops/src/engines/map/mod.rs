//! The strided map: one result for each element, from the matching elements of any number of operands.
//!
//! All operands are walked in one order, that of the result in memory. [`remap`] and [`join`] walk it in the same way,
//! but load from other positions.

mod blocks;
mod flat;
pub(crate) mod join;
mod lanes;
pub(crate) mod many;
pub(crate) mod moves;
pub(crate) mod remap;
mod segments;
#[cfg(test)]
mod tests;

use super::{
    formula::{Formula, Scalarwise},
    recorded::{self, Kernel},
    split::{Cut, in_parts, is_large},
};
use crate::{
    Operand,
    shape::{self, Dims},
};
pub(crate) use lanes::{Body, Rows, common_power_of_two, run_length, widest};
use smallvec::SmallVec;
use tilewright_runtime::capture::{Capture, settled_first};
use tilewright_runtime::{DType, Error, Literal, Result, Tensor};

/// The launch-time words that a kernel can take.
const MOST_WORDS: usize = 64;
/// Those that a grid takes if it is folded.
const GRID_WORDS: usize = 9;
/// A smaller transposed input stays in the cache however it is read.
const BLOCKS_FROM: usize = 1 << 12;
/// A transposed input of this many elements is worth a launch of its own.
const LARGE: usize = 1 << 19;

/// An operand with the name of its parameter, for errors.
pub(crate) type Named<'a> = (&'static str, Operand<'a>);

/// What a [`Scalarwise`] gets as one argument.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a> {
    /// The matching element of a tensor that broadcasts to the outputs.
    Tensor(&'a Tensor),
    Number(Literal, DType),
}

impl<'a> Source<'a> {
    pub fn tensor(&self) -> Option<&'a Tensor> {
        if let Self::Tensor(tensor) = *self { Some(tensor) } else { None }
    }

    /// The same sources with the next of `tensors` in place of each tensor.
    pub fn replaced(sources: &[Self], tensors: &mut impl Iterator<Item = &'a Tensor>) -> Vec<Self> {
        sources
            .iter()
            .map(|&source| source.tensor().and_then(|_| tensors.next()).map_or(source, Self::Tensor))
            .collect()
    }
}

fn tensors<'a>(operands: &[Named<'a>]) -> impl Iterator<Item = (&'static str, &'a Tensor)> + Clone {
    operands
        .iter()
        .filter_map(|&(name, operand)| if let Operand::Tensor(tensor) = operand { Some((name, tensor)) } else { None })
}

fn broadcast_sizes(operands: &[Named<'_>], mut sizes: Dims) -> Result<Dims> {
    tensors(operands).try_for_each(|(name, tensor)| shape::broadcast(name, &mut sizes, tensor.sizes()))?;
    Ok(sizes)
}

/// A new tensor of `dtype`, with the broadcast sizes of the operands and their order in memory.
pub(crate) fn map(formula: Formula, operands: &[Named<'_>], dtype: DType) -> Result<Tensor> {
    let no_tensor = || Error::invalid(operands[0].0, "is a number, but at least one operand must be a tensor");
    let device = tensors(operands).next().ok_or_else(no_tensor)?.1.device();
    let sizes = broadcast_sizes(operands, Dims::new())?;
    let order = shape::memory_order(sizes.len(), tensors(operands).map(|(_, tensor)| tensor));
    let out = shape::empty_in_order(device, &sizes, &order, dtype)?;
    run(formula, &sources(operands, formula.compute()), &[&out])?;
    Ok(out)
}

/// Writes to `out`, which the operands must broadcast to, and may overlap in any way.
pub(crate) fn map_into(formula: Formula, operands: &[Named<'_>], out: &Tensor) -> Result<()> {
    refuse_self_overlap(out)?;
    for operand in operands {
        let sizes = broadcast_sizes(&[*operand], out.sizes().into())?;
        if *sizes != *out.sizes() {
            return Err(Error::invalid(
                operand.0,
                format!("would make the result {sizes:?}, but it is {:?}", out.sizes()),
            ));
        }
    }
    let is_hazard = |tensor: &Tensor| {
        let same_stride =
            |axis| shape::broadcast_stride(tensor, out.rank(), axis) == shape::broadcast_stride(out, out.rank(), axis);
        tensor.may_overlap(out) && !(tensor.offset() == out.offset() && (0..out.rank()).all(same_stride))
    };
    if tensors(operands).any(|(_, tensor)| is_hazard(tensor)) {
        let result = shape::empty_like(out, out.dtype(), None)?;
        run(formula, &sources(operands, formula.compute()), &[&result])?;
        return crate::engines::copy::copy_into(out, &result);
    }
    if !tensors(operands).any(|(_, tensor)| tensor.shares_storage(out)) {
        note_overwrite(out);
    }
    run(formula, &sources(operands, formula.compute()), &[out])
}

/// Every element of `out` is about to be set. If that is its whole storage, no earlier fault has a part in it.
pub(crate) fn note_overwrite(out: &Tensor) {
    if out.len() * out.dtype().size() == out.storage_bytes() {
        out.forget_faults();
    }
}

/// An in-place operator's first argument must have a place in memory for each element.
pub(crate) fn refuse_self_overlap(input: &Tensor) -> Result<()> {
    if input.overlaps_itself() {
        return Err(Error::invalid("input", "is written to, but several of its elements are one place in memory"));
    }
    Ok(())
}

fn sources<'a>(operands: &[Named<'a>], compute: DType) -> SmallVec<[Source<'a>; 4]> {
    let source = |&(_, operand): &Named<'a>| match operand {
        Operand::Tensor(tensor) => Source::Tensor(tensor),
        Operand::Number(number) => Source::Number(number, compute),
    };
    operands.iter().map(source).collect()
}

/// Writes each of the body's results to one of `outputs`, which have the same sizes. A source may be an output itself,
/// but must not overlap one in any other way.
pub(crate) fn run(body: impl Scalarwise, sources: &[Source<'_>], outputs: &[&Tensor]) -> Result<()> {
    if outputs[0].is_empty() || recorded::offer(|| Kernel::of_map(body.fusable()?, sources, outputs)) {
        return Ok(());
    }
    let (inputs, rank) = (sources.iter().filter_map(Source::tensor), outputs[0].rank());
    if !inputs.clone().chain(outputs.iter().copied()).any(is_large) {
        return run_whole(body, sources, outputs);
    }
    let written = outputs.iter().map(|output| Cut::broadcast(output, rank).written());
    let cuts: Vec<_> = inputs.map(|input| Cut::broadcast(input, rank)).chain(written).collect();
    in_parts(outputs[0].sizes(), &cuts, &|part| {
        let tensors = &mut part.tensors.iter();
        run_whole(body.clone(), &Source::replaced(sources, tensors), &tensors.collect::<Vec<_>>())
    })
}

fn run_whole(body: impl Scalarwise, sources: &[Source<'_>], outputs: &[&Tensor]) -> Result<()> {
    let (sizes, len) = (outputs[0].sizes(), outputs[0].len());
    let is_number = sources.iter().map(|source| matches!(source, Source::Number(..))).collect();
    let body = Body { function: body, is_number };
    let (mut tensors, mut numbers) = (SmallVec::<[&Tensor; 4]>::new(), SmallVec::new());
    for source in sources {
        match *source {
            Source::Tensor(tensor) => tensors.push(tensor),
            Source::Number(number, dtype) => numbers.push((number, dtype)),
        }
    }
    let mut operands = Operands { views: SmallVec::new(), input_count: tensors.len(), numbers };
    tensors.extend_from_slice(outputs);
    if tensors.iter().all(|tensor| tensor.len() == len && tensor.is_contiguous()) {
        for tensor in tensors {
            operands.views.push(tensor.as_strided(&[len], &[1], tensor.offset())?);
        }
        return flat::launch(&operands, body);
    }

    let order = shape::memory_order(sizes.len(), outputs.iter().copied());
    operands.views = tensors.iter().map(|tensor| merged(tensor, sizes, &order)).collect::<Result<_>>()?;
    // Blocks divide to find one index for all operands, so they also take fewer words.
    let is_crowded = flat::words(&operands) > MOST_WORDS
        && !Capture::is_exact()
        && operands.views.iter().any(|view| view.rank() > 1);
    let is_transposed = operands.views.iter().any(|view| transposed_axis(view).is_some());
    if is_crowded || is_transposed && settled_first("blocks", len >= BLOCKS_FROM, len) {
        let alike = Operands { views: merged_alike(&tensors, sizes, &order)?, ..operands.clone() };
        if is_crowded || blocks::pays(&alike) {
            return blocks::launch(&alike, body);
        }
    }
    flat::launch(&operands, body)
}

/// What a kernel is launched with.
#[derive(Clone)]
struct Operands {
    /// The inputs and then the outputs, each with an element for every position of the walk.
    views: SmallVec<[Tensor; 4]>,
    input_count: usize,
    numbers: SmallVec<[(Literal, DType); 4]>,
}

impl Operands {
    fn outputs(&self) -> &[Tensor] {
        &self.views[self.input_count..]
    }
}

/// A tensor broadcast to `sizes`, with its axes in this order and as few as its strides allow.
pub(crate) fn merged(tensor: &Tensor, sizes: &[usize], order: &[usize]) -> Result<Tensor> {
    let axes = order.iter().map(|&axis| (sizes[axis], shape::broadcast_stride(tensor, sizes.len(), axis)));
    let (sizes, strides) = shape::merge_axes(axes);
    tensor.as_strided(&sizes, &strides, tensor.offset())
}

/// As [`merged`], but axes are joined only where the strides of every tensor allow it.
fn merged_alike(tensors: &[&Tensor], sizes: &[usize], order: &[usize]) -> Result<SmallVec<[Tensor; 4]>> {
    let stride = |tensor: &Tensor, axis: usize| shape::broadcast_stride(tensor, sizes.len(), axis);
    let axes: Dims = order.iter().copied().filter(|&axis| sizes[axis] != 1).collect();
    let joins = |&outer: &usize, &inner: &usize| {
        tensors.iter().all(|tensor| stride(tensor, outer) == sizes[inner] * stride(tensor, inner))
    };
    let group = |axes: &[usize]| (axes.iter().map(|&axis| sizes[axis]).product::<usize>(), axes[axes.len() - 1]);
    let (sizes, innermost): (Dims, Dims) = axes.chunk_by(joins).map(group).unzip();
    let view = |tensor: &&Tensor| {
        let strides: Dims = innermost.iter().map(|&axis| stride(tensor, axis)).collect();
        tensor.as_strided(&sizes, &strides, tensor.offset())
    };
    tensors.iter().map(view).collect()
}

/// A view's contiguous axis, if walking its last axis jumps through memory instead.
fn transposed_axis(view: &Tensor) -> Option<usize> {
    let last = view.rank() - 1;
    (0..last).find(|&axis| view.stride(last) > 1 && view.stride(axis) == 1 && view.size(axis) >= 4)
}

/// Whether a view is better copied in blocks than read along its last axis by a kernel that does more.
pub(crate) fn is_large_transpose(view: &Tensor) -> bool {
    view.len() >= LARGE && transposed_axis(view).is_some()
}
