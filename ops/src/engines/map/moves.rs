//! Pads, flips and rolls: remaps in which each axis moves on its own.

use super::{
    is_large_transpose,
    remap::{Load, Origin, Walk, remap},
    run_length,
    segments::move_large,
    widest,
};
use crate::{
    engines::copy::{contiguous_as, fill},
    engines::split::is_large,
    shape::{self, Dims},
};
use smallvec::SmallVec;
use tilewright_runtime::{Literal, Result, prelude::*};

/// Where the input's elements go along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Move {
    Keep,
    /// On by the amount, with filler on both sides.
    Shift,
    /// To every `step`th position from the amount on, with filler between.
    Spread,
    Reverse,
    /// On by the amount, which is less than the size, and round the end.
    Rotate,
    /// On by the amount, with mirror images on both sides.
    Reflect,
}

/// One axis of the result of [`move_axes`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub how: Move,
    pub size: usize,
    pub amount: i64,
    pub step: usize,
}

impl Axis {
    pub fn new(how: Move, size: usize, amount: i64) -> Self {
        Self { how, size, amount, step: 1 }
    }

    /// Whether an axis of `size` elements stays as it is.
    pub(super) fn keeps(&self, size: usize) -> bool {
        self.size == size && self.amount == 0 && (self.how != Move::Reverse || size == 1)
    }

    /// The axes of a plain copy.
    pub fn all_kept(input: &Tensor) -> SmallVec<[Self; 6]> {
        input.sizes().iter().map(|&size| Self::new(Move::Keep, size, 0)).collect()
    }
}

/// An [`Axis`] with the input's size and stride.
#[derive(Clone, Copy)]
struct Paired {
    axis: Axis,
    size: usize,
    stride: usize,
}

impl Paired {
    fn new(mut axis: Axis, size: usize, stride: usize) -> Self {
        if axis.keeps(size) {
            axis.how = Move::Keep;
        }
        Self { axis, size, stride }
    }

    /// This axis and the next as one, if that moves the same elements.
    fn joined(self, inner: Self) -> Option<Self> {
        use Move::*;
        let is_one_move = matches!((self.axis.how, inner.axis.how), (Keep | Shift | Rotate, Keep) | (Reverse, Reverse));
        (is_one_move && (self.size == 1 || self.stride == inner.size * inner.stride)).then(|| {
            let amount = self.axis.amount.saturating_mul(inner.size as i64);
            let axis = Axis::new(self.axis.how, self.axis.size.saturating_mul(inner.size), amount);
            Self { axis, size: self.size * inner.size, ..inner }
        })
    }

    fn run(self, lanes: usize, elements: usize) -> usize {
        match self.axis.how {
            Move::Spread | Move::Reverse | Move::Reflect => 1,
            _ => run_length(self.size | self.axis.size | self.axis.amount as usize, lanes, elements),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Moves(SmallVec<[Move; 8]>);

/// The numbers are each axis's amount and step. The last amount counts runs, so that its alignment is known.
impl Load for Moves {
    fn load(&self, from: &Origin<'_>, index: Vector<usize>, run: Val<usize>) -> Vector<Any> {
        let (numbers, mut source, mut is_filler) = (from.numbers.to_vec(), Vec::new(), Val::from(false));
        for (axis, (&how, at)) in self.0.iter().zip(index).enumerate() {
            let amount = if axis + 1 == self.0.len() { numbers[2 * axis] * run } else { numbers[2 * axis] };
            let (at, is_outside) = source_of(how, at, from.input.size(axis.into()), amount, numbers[2 * axis + 1]);
            source.push(at);
            is_filler = is_filler | is_outside;
        }
        let values = from.input.masked(!is_filler).load(Vector::from(&source[..]), run);
        values.map(|value| select(is_filler, from.filler, value))
    }
}

/// The position in the input that goes to `at`, and whether there is none.
#[device]
fn source_of(how: Move, at: usize, size: usize, amount: usize, step: usize) -> (usize, bool) {
    let shifted = at - amount;
    match how {
        Move::Keep => (at, false),
        Move::Shift => (shifted, shifted >= size),
        Move::Spread => (shifted / step, (at < amount) | (shifted % step != 0) | (shifted / step >= size)),
        Move::Reverse => (size - 1 - at, false),
        Move::Rotate => (select(at < amount, shifted + size, shifted), false),
        Move::Reflect => {
            // Of a wrapped number and its negative, the lesser is the magnitude.
            let mirrored = shifted.min(amount - at);
            (mirrored.min(2 * (size - 1) - mirrored), false)
        }
    }
}

/// A new tensor, with this order of axes in memory, in which the input's elements have moved along each axis.
pub(crate) fn move_axes(input: &Tensor, axes: &[Axis], filler: Literal, order: &[usize]) -> Result<Tensor> {
    let bytes = axes.iter().fold(input.dtype().size() as u64, |bytes, axis| bytes.saturating_mul(axis.size as u64));
    let is_split = is_large(input) || bytes > input.device().target().max_binding_bytes;
    let moves = |(axis, &size): (&Axis, _)| !axis.keeps(size);
    if is_split && bytes > 0 && !input.is_empty() && axes.iter().zip(input.sizes()).any(moves) {
        return move_large(input, axes, filler, order);
    }
    move_whole(input, axes, filler, order)
}

pub(super) fn move_whole(input: &Tensor, axes: &[Axis], filler: Literal, order: &[usize]) -> Result<Tensor> {
    let sizes: Dims = axes.iter().map(|axis| axis.size).collect();
    if input.is_empty() || sizes.contains(&0) {
        let out = shape::empty_in_order(input.device(), &sizes, order, input.dtype())?;
        return fill(&out, filler).map(|()| out);
    }
    let mut ordered = input.permute(order)?;
    if order.iter().all(|&axis| axes[axis].keeps(input.size(axis))) {
        let out = shape::empty_in_order(input.device(), &sizes, order, input.dtype())?;
        return crate::engines::copy::copy_into(&out, input).map(|()| out);
    }
    if is_large_transpose(&ordered) {
        ordered = contiguous_as(&ordered, input.dtype())?;
    }
    let paired = merged(order.iter().map(|&axis| Paired::new(axes[axis], input.size(axis), 0)), ordered.strides());
    let (input_sizes, strides): (Dims, Dims) = paired.iter().map(|paired| (paired.size, paired.stride)).unzip();
    let run = paired[paired.len() - 1].run(widest(input.dtype()), input.len());
    let mut numbers: SmallVec<[i64; 12]> = paired.iter().flat_map(|p| [p.axis.amount, p.axis.step as i64]).collect();
    numbers[2 * (paired.len() - 1)] /= run as i64;
    let walk = Walk {
        input: &ordered.as_strided(&input_sizes, &strides, ordered.offset())?,
        sizes: &paired.iter().map(|paired| paired.axis.size).collect::<Dims>(),
        run,
        numbers: &numbers,
        filler,
    };
    remap(Moves(paired.iter().map(|paired| paired.axis.how).collect()), &walk, &sizes, order)
}

/// As few axes as can be, with these strides in the input.
fn merged(axes: impl Iterator<Item = Paired>, strides: &[usize]) -> SmallVec<[Paired; 6]> {
    let mut merged = SmallVec::<[Paired; 6]>::new();
    for inner in axes.zip(strides).map(|(paired, &stride)| Paired { stride, ..paired }) {
        match merged.last().and_then(|outer| outer.joined(inner)) {
            _ if inner.axis.how == Move::Keep && inner.size == 1 => {}
            Some(joined) => *merged.last_mut().expect("it was just joined") = joined,
            None => merged.push(inner),
        }
    }
    merged
}
