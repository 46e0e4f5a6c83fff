//! Lays out workgroup memory, so that a kernel needs its peak and not its total.
//!
//! WGSL has no unions. Arrays that `lives` lets overlap become ranges of one declared array, a pool, and so must agree
//! on an element. Scalars of 32 bits stand in for each other through bitcasts. A pool may also have shorter vectors
//! than a member would choose, but that slows the member's accesses, so it is done only to make a kernel fit.

use super::{layout::Element, shape::Scalar};
use crate::{Kernel, MemoryId, Space, Target, lives::Lives};
use std::{cmp::Reverse, ops::Range};

/// Arrays start and end at multiples of this many bytes, which fragments and the widest accesses need.
const ALIGNMENT: u64 = 16;

/// One `var<workgroup>`.
pub(super) struct Pool {
    pub element: Element,
    pub bytes: u64,
    /// Each array, and the bytes of the pool that it takes.
    pub members: Vec<(MemoryId, Range<u64>)>,
}

pub(super) struct Pools {
    /// In the order of their first arrays.
    pub all: Vec<Pool>,
    /// Arrays with vectors of different lengths may be in one pool.
    pub narrowed: bool,
}

#[derive(Clone, Copy)]
struct Array {
    memory: MemoryId,
    element: Element,
    bytes: u64,
}

impl Pools {
    /// `elements` are what each memory that is used would choose by itself.
    pub fn of(kernel: &Kernel, target: &Target, elements: &[Option<Element>]) -> Self {
        let arrays = (0..).zip(&kernel.memories).zip(elements).filter_map(|((id, memory), element)| {
            let Space::Workgroup { len } = memory.space else { return None };
            let bytes = (u64::from(len) * u64::from(memory.format.bytes())).max(1).next_multiple_of(ALIGNMENT);
            Some(Array { memory: MemoryId(id), element: (*element)?, bytes })
        });
        let mut arrays: Vec<_> = arrays.collect();
        if arrays.len() < 2 {
            return Self { all: arrays.into_iter().map(|array| pool(&[(array, 0)])).collect(), narrowed: false };
        }
        // The small ones fill the gaps that the large ones leave.
        arrays.sort_by_key(|array| Reverse(array.bytes));
        let lives = Lives::of(kernel);
        let fastest = Self::pack(&arrays, &lives, target, false);
        if fastest.bytes() <= target.workgroup_bytes.into() {
            return fastest;
        }
        std::cmp::min_by_key(fastest, Self::pack(&arrays, &lives, target, true), Self::bytes)
    }

    pub fn bytes(&self) -> u64 {
        self.all.iter().map(|pool| pool.bytes).sum()
    }

    fn pack(arrays: &[Array], lives: &Lives, target: &Target, narrowed: bool) -> Self {
        // The arrays that agree on an element, each with its first byte, in the order of those.
        let mut kinds: Vec<Vec<(Array, u64)>> = Vec::new();
        for &array in arrays {
            let Some(placed) = kinds.iter_mut().find(|kind| agree(kind[0].0.element, array.element, narrowed)) else {
                kinds.push(vec![(array, 0)]);
                continue;
            };
            let mut start = 0;
            for &(other, at) in placed.iter().filter(|(other, _)| !lives.may_overlap(array.memory, other.memory)) {
                if at < start + array.bytes {
                    start = start.max(at + other.bytes);
                }
            }
            placed.insert(placed.partition_point(|&(_, at)| at <= start), (array, start));
        }
        let mut all: Vec<_> = kinds.iter().flat_map(|placed| overlapping_runs(placed)).map(pool).collect();
        if all.len() > target.max_workgroup_arrays as usize {
            all = kinds.iter().map(|placed| pool(placed)).collect();
        }
        all.sort_by_key(|pool| pool.members[0].0);
        Self { all, narrowed }
    }
}

fn agree(a: Element, b: Element, narrowed: bool) -> bool {
    let is_word = |element: Element| !element.atomic && element.shape.scalar.bytes() == 4;
    let has_one_scalar = is_word(a) && is_word(b) || (a.shape.scalar, a.atomic) == (b.shape.scalar, b.atomic);
    has_one_scalar && (narrowed || a.shape.count == b.shape.count)
}

/// Cuts a row of placed arrays wherever no array lies across the cut.
fn overlapping_runs(placed: &[(Array, u64)]) -> Vec<&[(Array, u64)]> {
    let mut end = 0;
    let runs = placed.chunk_by(|&(array, start), &(_, next)| {
        end = end.max(start + array.bytes);
        next < end
    });
    runs.collect()
}

fn pool(placed: &[(Array, u64)]) -> Pool {
    let element = placed.iter().map(|(array, _)| array.element).reduce(common).expect("a pool has an array");
    let range = |array: Array, start: u64| start - placed[0].1..start - placed[0].1 + array.bytes;
    let mut members: Vec<_> = placed.iter().map(|&(array, start)| (array.memory, range(array, start))).collect();
    members.sort_by_key(|(memory, _)| *memory);
    Pool { element, bytes: members.iter().map(|(_, bytes)| bytes.end).max().unwrap_or(0), members }
}

/// An element that serves for two that [`agree`].
fn common(a: Element, b: Element) -> Element {
    let has_fragments = a.has_fragments || b.has_fragments;
    let scalar = match a.shape.scalar {
        scalar if scalar == b.shape.scalar => scalar,
        // naga takes a fragment's scalar from the pointer.
        _ if has_fragments => Scalar::F32,
        _ => Scalar::U32,
    };
    Element { shape: scalar.times(a.shape.count.min(b.shape.count)), atomic: a.atomic, has_fragments }
}
