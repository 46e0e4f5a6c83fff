//! Reductions and scans among the threads of a workgroup.
//!
//! Threads whose ids differ only in low bits meet by subgroup shuffles, and the others in workgroup memory. The order in
//! which values are combined depends only on the device, so a result has the same bits on every run.

use super::{
    Raw,
    memory::Memory,
    shared::allocate,
    trace::{build, with_trace},
    value::{Pieces, map_scalars},
};
use crate::prelude::*;

/// The most values that a thread reads from workgroup memory between two barriers.
const MOST_READS: usize = 16;

/// Combines the values of each group of `threads` consecutive threads, and gives all of them the result.
///
/// `threads` is a constant power of two that divides the workgroup's size, and `combine` is associative and commutative.
/// Like a [`barrier`], this must be reached by every thread of the workgroup.
pub fn group_reduce<V: Value + Clone>(value: V, threads: Val<usize>, combine: impl Fn(V, V) -> V) -> V {
    reduce(value, 1, group_size(threads), &combine)
}

/// [`group_reduce`] down the columns of a workgroup whose rows have `stride` threads: it combines the values of the threads
/// with the same `local_id() % stride`. The workgroup's size must be a power of two.
pub fn strided_reduce<V: Value + Clone>(value: V, stride: Val<usize>, combine: impl Fn(V, V) -> V) -> V {
    reduce(value, group_size(stride), group_size(workgroup_size()), &combine)
}

/// The sum over the workgroup, whose size must be a power of two. Every thread must reach this.
#[device]
pub fn workgroup_sum<T: Number>(value: T) -> T {
    group_reduce(value, workgroup_size(), |a, b| a + b)
}

/// The greatest in the workgroup, whose size must be a power of two, or NaN if any is. Every thread must reach this.
#[device]
pub fn workgroup_max<T: Scalar>(value: T) -> T {
    group_reduce(value, workgroup_size(), |a, b| a.maximum(b))
}

/// What [`group_scan`] gives each thread.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Scan<V> {
    /// The values of the group's earlier threads, combined.
    pub exclusive: V,
    /// Those and this thread's own.
    pub inclusive: V,
    /// The values of the whole group.
    pub total: V,
}

/// Running results along each group of `threads` consecutive threads.
///
/// As for [`group_reduce`], but `combine(earlier, later)` need not be commutative, and `identity` must change nothing.
pub fn group_scan<V: Value + Clone>(
    value: V,
    threads: Val<usize>,
    identity: V,
    combine: impl Fn(V, V) -> V,
) -> Scan<V> {
    let (threads, mut step) = (group_size(threads), 1);
    let (mut exclusive, mut total) = (identity, value.clone());
    // Before each round, `total` covers a block of `step` threads, and `exclusive` starts at that block.
    while step < threads {
        let blocks = if step < shuffle_width() { 2 } else { (threads / step).min(MOST_READS) };
        let (block, own) = (local_id() / step.into(), digit(step, blocks));
        let totals: Vec<V> = if step < shuffle_width() {
            let (other, is_first) = (subgroup_shuffle_xor(total.clone(), step.into()), is_less(own, 1.into()));
            vec![select(is_first, total.clone(), other.clone()), select(is_first, other, total)]
        } else {
            let board =
                Board::post(total, block, is_less(digit(1, step), 1.into()), workgroup_size().constant() / step);
            (0..blocks).map(|other| board.read(block - own + other.into())).collect()
        };
        for (other, earlier) in totals[..blocks - 1].iter().enumerate().rev() {
            exclusive = select(is_less(other.into(), own), combine(earlier.clone(), exclusive.clone()), exclusive);
        }
        total = combine_all(&totals, &combine);
        step *= blocks;
    }
    Scan { inclusive: combine(exclusive.clone(), value), exclusive, total }
}

fn group_size(threads: Val<usize>) -> usize {
    let (threads, all) = (threads.constant(), workgroup_size().constant());
    if !threads.is_power_of_two() || !all.is_multiple_of(threads) {
        refuse(format!(
            "{threads} threads cannot work together in a workgroup of {all}: use a power of two that divides it"
        ));
    }
    threads
}

/// How many consecutive threads are sure to be in one subgroup.
fn shuffle_width() -> usize {
    target().subgroups.map_or(1, |sizes| sizes.min as usize)
}

#[device]
fn is_less(a: usize, b: usize) -> bool {
    a < b
}

/// Which of `count` blocks of `step` threads this thread is in.
fn digit(step: usize, count: usize) -> Val<usize> {
    local_id() / step.into() % count.into()
}

pub(crate) fn combine_all<V: Clone>(values: &[V], combine: &dyn Fn(V, V) -> V) -> V {
    match values.split_at(values.len() / 2) {
        ([], [only]) => only.clone(),
        (first, second) => combine(combine_all(first, combine), combine_all(second, combine)),
    }
}

/// Combines the values of `count` lanes that are `stride` apart.
fn butterfly<V: Value + Clone>(value: V, stride: usize, count: usize, combine: &dyn Fn(V, V) -> V) -> V {
    let masks = (0..count.ilog2()).map(|bit| stride << bit);
    masks.fold(value, |value, mask| combine(value.clone(), subgroup_shuffle_xor(value, mask.into())))
}

/// Combines the values of threads that are a multiple of `stride` apart, within each `span` consecutive ones.
fn reduce<V: Value + Clone>(value: V, stride: usize, span: usize, combine: &dyn Fn(V, V) -> V) -> V {
    let lanes = (shuffle_width().min(span) / stride).max(1);
    let (mut value, mut step) = (butterfly(value, stride, lanes, combine), stride * lanes);
    // Before each round, `value` covers a block of `step` threads.
    while step < span {
        let blocks = (span / step).min(lanes * MOST_READS);
        let (column, block) = (digit(1, stride), local_id() / step.into());
        let slot = |block: Val<usize>| block * stride.into() + column;
        let is_writer = is_less(digit(stride, step / stride), 1.into());
        let board = Board::post(value, slot(block), is_writer, workgroup_size().constant() / step * stride);
        // Lanes of one subgroup share the reading.
        let readers = lanes.min(blocks);
        let first = block - digit(step, blocks) + digit(stride, readers);
        let values: Vec<V> = (0..blocks).step_by(readers).map(|other| board.read(slot(first + other.into()))).collect();
        value = butterfly(combine_all(&values, combine), stride, readers, combine);
        step *= blocks;
    }
    value
}

/// Values that threads have put in workgroup memory, with an array for each of their scalars.
struct Board<V> {
    pattern: V,
    arrays: Vec<View<Any>>,
}

impl<V: Value + Clone> Board<V> {
    fn post(mut value: V, slot: Val<usize>, is_writer: Val<bool>, slots: usize) -> Self {
        let scalars = Pieces::of(&mut value).handles.into_iter().map(|handle| register(handle.get()));
        let scalars: Vec<Raw> = scalars.collect();
        let arrays = borrow_arrays(&scalars, slots);
        for (array, &scalar) in arrays.iter().zip(&scalars) {
            array.masked(is_writer).store(slot, Vector::from([scalar]));
        }
        barrier();
        Self { pattern: value, arrays }
    }

    fn read(&self, slot: Val<usize>) -> V {
        let (mut value, mut arrays) = (self.pattern.clone(), self.arrays.iter());
        map_scalars(&mut value, &mut |scalar| {
            let array = arrays.next().expect("each scalar has an array");
            array.get(slot).cast_to(register(scalar).dtype()).id()
        });
        value
    }
}

fn register(scalar: tilewright_ir::ValueId) -> Raw {
    Raw::new(DType::of_register(build(|builder| builder.ty(scalar))), scalar)
}

/// An array for each scalar that no thread is still reading. All of a kernel's reductions and scans share the same few.
fn borrow_arrays(scalars: &[Raw], len: usize) -> Vec<View<Any>> {
    let mut spare = with_trace(|trace| trace.exchange_arrays.clone());
    if !spare.is_empty() || build(|builder| builder.is_in_loop()) {
        barrier();
    }
    let borrow = |scalar: &Raw| {
        let dtype = if scalar.dtype() == DType::Bool { DType::U32 } else { scalar.dtype() };
        let fits = spare.iter().position(|&(memory, room)| memory.dtype == dtype && room >= len);
        let memory = fits.map_or_else(|| new_array(dtype, len), |position| spare.remove(position).0);
        // SAFETY: a slot is a block's number and a column, and `len` counts every pair of them.
        unsafe { View::new(memory, 0.into(), vec![[len.into(), 1.into()]], true).unchecked() }
    };
    scalars.iter().map(borrow).collect()
}

fn new_array(dtype: DType, len: usize) -> Memory {
    let memory = allocate("exchange", dtype, [len.into()].into()).memory();
    with_trace(|trace| trace.exchange_arrays.push((memory, len)));
    memory
}
