//! Chooses the element type of each memory from how the kernel accesses it.

use super::shape::{Scalar, Shape};
use crate::{Format, Kernel, Kind, Memory, Op, Space, Target, walk};
use std::fmt;

/// What a memory is an array of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Element {
    pub shape: Shape,
    pub atomic: bool,
    /// Fragments are loaded from it or stored to it.
    pub has_fragments: bool,
}

impl Element {
    /// What a load of `lanes` scalars gives. Less than a word lies in the low bits of one, below anything at all.
    pub fn packet(self, format: Format, lanes: u32, target: &Target) -> Shape {
        holder(format, lanes, self.shape.scalar == Scalar::F16, target)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.atomic { write!(f, "atomic<{}>", self.shape) } else { self.shape.fmt(f) }
    }
}

pub(super) fn has_wide_atomics(target: &Target) -> bool {
    target.wide_atomics && target.i64
}

/// The least type that holds `lanes` scalars.
fn holder(format: Format, lanes: u32, native_f16: bool, target: &Target) -> Shape {
    if format == Format::F16 && native_f16 && lanes <= 4 {
        Scalar::F16.times(lanes)
    } else if format.bytes() < 4 {
        Scalar::U32.times((format.bytes() * lanes).div_ceil(4))
    } else {
        let one = Shape::of(format.value_type(), target);
        one.scalar.times(one.count * lanes)
    }
}

/// In lanes.
#[derive(Clone, Copy, Default, PartialEq)]
struct Accesses {
    widest_load: Option<u8>,
    narrowest_store: Option<u8>,
    narrowest_fragment: Option<u8>,
    atomic: bool,
}

/// The element of each memory, if the kernel accesses or binds it.
pub(super) fn elements(kernel: &Kernel, target: &Target) -> Vec<Option<Element>> {
    let mut all = vec![Accesses::default(); kernel.memories.len()];
    let narrow = |least: &mut Option<u8>, lanes: u8| *least = Some(least.map_or(lanes, |least| least.min(lanes)));
    let widen = |most: &mut Option<u8>, lanes: u8| *most = Some(lanes).max(*most);
    kernel.bindings.iter().for_each(|memory| widen(&mut all[memory.index()].widest_load, 1));
    walk(&kernel.body, &mut |statement| match statement.kind {
        Kind::Store(at, _) => narrow(&mut all[at.memory.index()].narrowest_store, at.lanes),
        Kind::FragmentStore(at, _) => narrow(&mut all[at.memory.index()].narrowest_fragment, at.lanes),
        Kind::Let(id) => match kernel.value(id).op {
            Op::Load(at) => widen(&mut all[at.memory.index()].widest_load, at.lanes),
            Op::FragmentLoad(_, at) => narrow(&mut all[at.memory.index()].narrowest_fragment, at.lanes),
            Op::Atomic(_, at, _) => all[at.memory.index()].atomic = true,
            _ => {}
        },
        _ => {}
    });
    all.iter().zip(&kernel.memories).map(|(accesses, memory)| accesses.element(memory, target)).collect()
}

impl Accesses {
    fn element(self, memory: &Memory, target: &Target) -> Option<Element> {
        let has_fragments = self.narrowest_fragment.is_some();
        if self.atomic {
            return Some(Element { shape: atomic_scalar(memory, target).times(1), atomic: true, has_fragments });
        }
        let lanes = match self.narrowest_fragment {
            // naga takes a fragment's scalar from the pointer, so pairs of bf16 pose as f32.
            Some(lanes) if memory.format == Format::Bf16 => {
                let lanes = lanes.min(self.narrowest_store.unwrap_or(lanes));
                return Some(Element { shape: Scalar::F32.times(u32::from(lanes) / 2), atomic: false, has_fragments });
            }
            Some(lanes) => {
                let from_vectors = target.fragments.is_some_and(|fragments| fragments.from_vectors);
                if from_vectors && lanes.min(self.narrowest_store.unwrap_or(lanes)) >= 4 { 4 } else { 1 }
            }
            // No thread may write part of a vector.
            None => u32::from(self.narrowest_store.or(self.widest_load)?),
        };
        // Where f16 can be stored it carries the bits of a lone bf16, which then needs no atomics.
        let is_carried = memory.format == Format::Bf16 && self.narrowest_store == Some(1);
        let shape = holder(if is_carried { Format::F16 } else { memory.format }, lanes, target.f16, target);
        let stores_part_of_a_word = self.narrowest_store.is_some() && memory.format.bytes() * lanes < shape.bytes();
        Some(Element { shape, atomic: stores_part_of_a_word, has_fragments })
    }
}

fn atomic_scalar(memory: &Memory, target: &Target) -> Scalar {
    match memory.format {
        Format::I32 => Scalar::I32,
        Format::F32 if target.f32_atomics && memory.space == Space::Storage => Scalar::F32,
        Format::I64 if has_wide_atomics(target) => Scalar::I64,
        Format::U64 | Format::F64 if has_wide_atomics(target) => Scalar::U64,
        _ => Scalar::U32,
    }
}
