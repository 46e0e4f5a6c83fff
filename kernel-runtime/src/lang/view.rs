//! Strided views of tensors and of workgroup memory.
// On a handle, `+=` assigns to a GPU variable.
#![allow(clippy::assign_op_pattern)]

use super::{
    Raw, Scalar, Val, Value, Vector,
    memory::Memory,
    refuse,
    scalar::known_dtype,
    select,
    value::{Part, snapshot},
};
use crate::{DType, expansion};
use std::{hash::BuildHasher, marker::PhantomData};
use tilewright_ir::Binary;

/// The rank of a view whose rank is known when the kernel is specialised, but not to rustc.
pub const DYN: usize = usize::MAX;

/// A tensor as a kernel sees it: elements of type `T` along `R` axes.
///
/// No access leaves the view: a stray read gives zero, and a stray write is dropped. The checker reports a stray
/// `view[index]` as a mistake; [`get`](Self::get), [`load`](Self::load) and [`store`](Self::store) may stray on purpose.
#[derive(Clone, Debug)]
pub struct View<T, const R: usize = 1> {
    layout: Layout,
    element: PhantomData<*const T>,
}

#[derive(Clone, Debug)]
struct Layout {
    memory: Memory,
    /// The number of the memory, if that is chosen at run time. `memory` is then only one that it may be.
    choice: Option<Val<u32>>,
    offset: Val<usize>,
    /// The size and the stride of each.
    axes: Vec<[Val<usize>; 2]>,
    /// Where this is false the view has no elements.
    present: Val<bool>,
    checked: bool,
    writable: bool,
}

/// A position in a view of rank `R`: an array with a `usize` for each axis, a [`Vector`] of them, or a lone `usize`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index into this view",
    note = "give one `usize` for each axis, as in `x[i]` or `x[[row, column]]`, and cast other integers with `as usize`"
)]
pub trait Index<const R: usize> {
    #[doc(hidden)]
    fn coordinates(self) -> Vec<Val<usize>>;

    #[doc(hidden)]
    fn position([index]: [Self; 1]) -> expansion::Position<Self, R>
    where
        Self: Sized,
    {
        expansion::Position(index.coordinates().into_iter().collect(), PhantomData)
    }
}

macro_rules! indices {
    ($($ty:ty: $rank:tt, |$index:ident| $coordinates:expr;)*) => {$(
        indices!(@one $ty: $rank, |$index| $coordinates);
        indices!(@one $ty: DYN, |$index| $coordinates);
    )*};
    (@one $ty:ty: $rank:tt, |$index:ident| $coordinates:expr) => {
        #[diagnostic::do_not_recommend]
        impl Index<$rank> for $ty {
            fn coordinates(self) -> Vec<Val<usize>> {
                let $index = self;
                $coordinates
            }
        }
    };
    ($($rank:tt)*) => { indices!($([Val<usize>; $rank]: $rank, |index| index.into();)*); };
}

indices!(Val<usize>: 1, |index| vec![index];);
indices!(0 1 2 3 4 5 6);

#[diagnostic::do_not_recommend]
impl<const R: usize> Index<R> for Vector<usize> {
    fn coordinates(self) -> Vec<Val<usize>> {
        self.to_vec()
    }
}

/// What [`View::store`] takes: a [`Vector`] or a tile.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a view",
    note = "`store` takes a `Vector` or a `Tile`; write one element with `view[index] = value`"
)]
pub trait Storable {
    #[doc(hidden)]
    fn store_in(self, view: &mut View<super::Any, DYN>, index: Vector<usize>);
}

impl<S: Scalar> Storable for Vector<S> {
    fn store_in(self, view: &mut View<super::Any, DYN>, index: Vector<usize>) {
        view.layout.store(&index.to_vec(), &self.into_iter().map(Val::raw).collect::<Vec<_>>());
    }
}

/// An address and its guard.
type Piece = (Val<usize>, Val<bool>);

fn below(a: Val<usize>, b: Val<usize>) -> Val<bool> {
    a.test(Binary::Lt, b)
}

impl<T, const R: usize> Value for View<T, R> {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        visit(Part::Fixed(self.layout.fingerprint()));
        visit(Part::Swappable(&mut || self.layout.make_swappable()));
        match &mut self.layout.choice {
            Some(choice) => choice.visit(visit),
            None => visit(Part::Memory(self.layout.memory.id)),
        }
    }

    fn watch(&self, watch: &mut expansion::Watch) {
        let choice = self.layout.choice.map(|choice| choice.real);
        watch.mark(self, (self.layout.fingerprint(), self.layout.memory.id, choice), choice);
    }
}

impl Layout {
    /// Stands for all but the memory.
    fn fingerprint(&self) -> u64 {
        let axes = Vec::from_iter(self.axes.as_flattened().iter().map(|value| value.real));
        let flags = (self.memory.dtype, self.checked, self.writable);
        rustc_hash::FxBuildHasher.hash_one((self.offset.real, axes, self.present.real, flags))
    }

    fn make_swappable(&mut self) {
        // Only workgroup memory has a layout that another view can share.
        if self.choice.is_none() && self.writable && self.offset.bits_if_constant().is_some() {
            self.memory.make_swappable();
            self.choice = Some(self.memory.id.0.into());
        }
    }

    fn only_memory(&self) -> Memory {
        match self.memory.candidates(self.choice)[..] {
            [(memory, _)] => memory,
            _ => refuse("a view that is swapped at run time takes only loads and stores: choose it with `if`"),
        }
    }

    fn axis(&self, axis: Val<usize>) -> usize {
        let (axis, rank) = (axis.constant(), self.axes.len());
        if axis < rank { axis } else { refuse(format!("a view of rank {rank} has no axis {axis}")) }
    }

    /// Each coordinate with the size and the stride of its axis.
    fn along<'a>(&'a self, index: &'a [Val<usize>]) -> impl Iterator<Item = (&'a Val<usize>, &'a [Val<usize>; 2])> {
        if index.len() != self.axes.len() {
            refuse(format!("an index of rank {} is used in a view of rank {}", index.len(), self.axes.len()));
        }
        index.iter().zip(&self.axes)
    }

    fn address(&self, index: &[Val<usize>]) -> Val<usize> {
        self.along(index).fold(self.offset, |address, (&at, &[_, stride])| address + at * stride)
    }

    fn contains(&self, index: &[Val<usize>]) -> Val<bool> {
        self.along(index).fold(self.present, |inside, (&at, &[size, _])| inside & below(at, size))
    }

    fn guard(&self, index: &[Val<usize>]) -> Val<bool> {
        if self.checked { self.contains(index) } else { self.present }
    }

    /// Splits a run along the last axis into pieces that are each wholly inside the view or wholly outside it.
    /// Gives their width too.
    fn pieces(&self, index: &[Val<usize>], count: usize) -> (usize, Vec<Piece>) {
        let address = self.address(index);
        let (Some(&at), Some(&[size, stride])) = (index.last(), self.axes.last()) else {
            return (1, vec![(address, self.present); count]);
        };
        let mut width = if stride.bits_if_constant() == Some(1) { self.memory.width(address, count) } else { 1 };
        let end = at.facts().max.checked_add(count as u32);
        let stays_inside = size.bits_if_constant().zip(end).is_some_and(|(size, end)| u64::from(end) <= size);
        if self.checked && !stays_inside {
            width = width.min(at.alignment()).min(size.alignment());
        }
        let piece = |first: usize| {
            let moved = [&index[..index.len() - 1], &[at + first.into()]].concat();
            (address + stride * first.into(), self.guard(&moved))
        };
        (width, (0..count).step_by(width).map(piece).collect())
    }

    fn load(&self, index: &[Val<usize>], count: usize) -> Vec<Raw> {
        let (width, pieces) = self.pieces(index, count);
        let mut values: Vec<Raw> = Vec::with_capacity(count);
        for (position, &(address, guard)) in pieces.iter().enumerate() {
            // Along a broadcast axis every piece is the first.
            if position > 0 && (address.id(), guard.id()) == (pieces[0].0.id(), pieces[0].1.id()) {
                values.extend_from_within(..width);
            } else {
                let loaded = self.memory.candidates(self.choice).into_iter();
                let loaded = loaded.map(|(memory, is_meant)| (is_meant, memory.load(address, width, guard & is_meant)));
                values.extend(
                    loaded
                        .reduce(|(_, others), (is_meant, own)| (is_meant, select(is_meant, own, others)))
                        .into_iter()
                        .flat_map(|(_, run)| run),
                );
            }
        }
        values
    }

    fn store(&self, index: &[Val<usize>], values: &[Raw]) {
        self.require_writable();
        let (width, pieces) = self.pieces(index, values.len());
        for (values, (address, guard)) in values.chunks(width).zip(pieces) {
            for (memory, is_meant) in self.memory.candidates(self.choice) {
                memory.store(address, values, guard & is_meant);
            }
        }
    }

    fn require_writable(&self) {
        if !self.writable {
            refuse("this view comes from a `&View` parameter, which is for reading: make the parameter `&mut View`");
        }
    }
}

impl<T, const R: usize> View<T, R> {
    pub(crate) fn new(memory: Memory, offset: Val<usize>, axes: Vec<[Val<usize>; 2]>, writable: bool) -> Self {
        Self::of(Layout { memory, choice: None, offset, axes, present: true.into(), checked: true, writable })
    }

    fn of(layout: Layout) -> Self {
        Self { layout, element: PhantomData }
    }

    fn changed<U, const S: usize>(&self, change: impl FnOnce(&mut Layout)) -> View<U, S> {
        let mut layout = Layout { choice: snapshot(self.layout.choice), ..self.layout.clone() };
        change(&mut layout);
        View::of(layout)
    }

    pub(crate) fn memory(&self) -> Memory {
        self.layout.only_memory()
    }

    pub(crate) fn is_writable(&self) -> bool {
        self.layout.writable
    }

    /// Where an atomic operation goes.
    pub(super) fn atomic_access(&self, index: &[Val<usize>]) -> tilewright_ir::Access {
        self.layout.require_writable();
        self.memory().access(self.layout.address(index), 1, self.layout.guard(index))
    }

    /// Has the checker stop at an index that is out of range.
    pub(crate) fn expect_inside(&self, index: &[Val<usize>]) {
        if super::trace::is_checking() {
            let sizes: Vec<_> = self.layout.axes.iter().map(|&[size, _]| size).collect();
            expansion::check_index(!self.layout.present | self.layout.contains(index), index, &sizes);
        }
    }
}

impl<T: Scalar, const R: usize> View<T, R> {
    /// The dtype of the elements.
    pub fn dtype(&self) -> DType {
        self.layout.memory.dtype
    }

    /// How many axes there are.
    pub fn rank(&self) -> usize {
        self.layout.axes.len()
    }

    /// The length of an axis.
    pub fn size(&self, axis: Val<usize>) -> Val<usize> {
        self.layout.axes[self.layout.axis(axis)][0]
    }

    /// The length of each axis.
    pub fn sizes(&self) -> Vector<usize> {
        self.layout.axes.iter().map(|&[size, _]| size).collect()
    }

    /// Elements in memory from one position along an axis to the next.
    pub fn stride(&self, axis: Val<usize>) -> Val<usize> {
        self.layout.axes[self.layout.axis(axis)][1]
    }

    /// How many elements there are.
    pub fn len(&self) -> Val<usize> {
        self.sizes().fold(1.into(), |product: Val<usize>, size| product * size)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> Val<bool> {
        !below(0.into(), self.len())
    }

    /// Whether neighbours along an axis are known, when the kernel is specialised, to be neighbours in memory.
    pub fn is_contiguous(&self, axis: Val<usize>) -> bool {
        self.stride(axis).bits_if_constant() == Some(1)
    }

    /// Whether an index is inside the view.
    pub fn contains(&self, index: impl Index<R>) -> Val<bool> {
        self.layout.contains(&index.coordinates())
    }

    /// The index of the element that is at `position` in row-major order. Past the end, so is its first coordinate.
    pub fn unravel(&self, position: Val<usize>) -> Vector<usize> {
        super::unravel(position, self.sizes())
    }

    /// One element, or zero outside the view.
    pub fn get(&self, index: impl Index<R>) -> Val<T> {
        self.layout.load(&index.coordinates(), 1)[0].retype()
    }

    /// `count` elements along the last axis, with zeros for those outside the view.
    ///
    /// The loads are as wide as is known to be safe: up to 16 bytes, if the axis is contiguous, the tensor aligned, and
    /// the last coordinate a known multiple, such as `8 * i`.
    pub fn load(&self, index: impl Index<R>, count: Val<usize>) -> Vector<T> {
        self.layout.load(&index.coordinates(), count.constant()).into_iter().map(Val::retype).collect()
    }

    /// Stores a vector along the last axis, or a tile along the last two, converted to the view's dtype.
    pub fn store(&mut self, index: impl Index<R>, values: impl Storable) {
        values.store_in(&mut self.changed(|_| ()), index.coordinates().into_iter().collect());
    }

    /// The same elements with two axes swapped.
    pub fn transpose(&self, a: Val<usize>, b: Val<usize>) -> Self {
        let (a, b) = (self.layout.axis(a), self.layout.axis(b));
        self.changed(|layout| layout.axes.swap(a, b))
    }

    /// The same elements with the last two axes swapped.
    pub fn t(&self) -> Self {
        let last = self.rank().max(2) - 1;
        self.transpose((last - 1).into(), last.into())
    }

    /// The elements at one position along an axis, without that axis. Outside the view there are none.
    pub fn select(&self, axis: Val<usize>, position: Val<usize>) -> View<T, DYN> {
        let axis = self.layout.axis(axis);
        self.changed(|layout| {
            let [size, stride] = layout.axes.remove(axis);
            layout.offset = layout.offset + position * stride;
            if layout.checked {
                layout.present = layout.present & below(position, size);
            }
        })
    }

    /// The elements at one position along the first axis.
    pub fn at(&self, position: Val<usize>) -> View<T, DYN> {
        self.select(0.into(), position)
    }

    /// At most `len` positions along an axis, from `start` on.
    pub fn narrow(&self, axis: Val<usize>, start: Val<usize>, len: Val<usize>) -> Self {
        let axis = self.layout.axis(axis);
        self.changed(|layout| {
            let [size, stride] = layout.axes[axis];
            layout.offset = layout.offset + start * stride;
            layout.axes[axis][0] = len.min(size - start.min(size));
        })
    }

    /// This view where `condition` holds. Elsewhere it reads as zeros and ignores writes.
    pub fn masked(&self, condition: Val<bool>) -> Self {
        self.changed(|layout| layout.present = layout.present & condition)
    }

    /// This view under another element type or rank, which must be [`Any`](super::Any), [`DYN`] or its own.
    pub fn typed<U: Scalar, const S: usize>(&self) -> View<U, S> {
        let (dtype, rank) = (self.dtype(), self.rank());
        if known_dtype::<U>().is_some_and(|wanted| wanted != dtype) || ![DYN, rank].contains(&S) {
            refuse(format!("this view has dtype {dtype} and rank {rank}: `typed` cannot change either"));
        }
        self.changed(|_| ())
    }

    /// This view without its bounds checks. A mask still applies.
    ///
    /// # Safety
    /// Every access through the result, or through a view made from it, must be inside this view or masked off.
    pub unsafe fn unchecked(&self) -> Self {
        self.changed(|layout| layout.checked = false)
    }

    /// Other axes over the same memory, from `offset` elements after this view's first.
    ///
    /// # Safety
    /// Every element that is accessed through the result must be an element of this view.
    pub unsafe fn as_strided(&self, offset: Val<usize>, sizes: Vector<usize>, strides: Vector<usize>) -> View<T, DYN> {
        self.changed(|layout| {
            layout.offset = layout.offset + offset;
            layout.axes = sizes.into_iter().zip(strides).map(<[_; 2]>::from).collect();
        })
    }
}
