//! Loads and stores of consecutive elements, each as wide as what is known of its address allows.

use super::{
    Raw, Val, refuse,
    trace::{build, with_trace},
};
use crate::DType;
use tilewright_ir::{Access, Binary, MemoryId};

/// The most that one instruction moves.
pub(crate) const WIDEST_BYTES: usize = 16;

/// A buffer, or an array in workgroup memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    pub id: MemoryId,
    pub dtype: DType,
}

impl Memory {
    /// The most elements that can be moved at once from `address` on, in a run of `count`.
    pub fn width(self, address: Val<usize>, count: usize) -> usize {
        (WIDEST_BYTES / self.dtype.size()).min(address.alignment()).min(1 << count.trailing_zeros().min(30))
    }

    /// Adds this to what [`candidates`](Self::candidates) gives.
    pub fn make_swappable(self) {
        let is_late = with_trace(|trace| {
            let builder = &trace.builder;
            let is_late = builder.is_in_loop()
                && trace
                    .swappable
                    .iter()
                    .any(|&(_, birth)| builder.is_still_open(birth) && !builder.runs_once_from(birth));
            trace.swappable.push((self, builder.point()));
            is_late
        });
        // Accesses earlier in the loop have not tested for it.
        if is_late {
            refuse("views that are swapped must be declared together: move this one out of the loop");
        }
    }

    /// Each memory that a view of this one may be by now, with the condition under which it is.
    pub fn candidates(self, choice: Option<Val<u32>>) -> Vec<(Self, Val<bool>)> {
        let Some(choice) = choice else { return vec![(self, true.into())] };
        if let Some(number) = choice.bits_if_constant() {
            return vec![(Self { id: MemoryId(number as u32), ..self }, true.into())];
        }
        let mut all = with_trace(|trace| Vec::from_iter(trace.swappable.iter().map(|&(memory, _)| memory)));
        all.retain(|memory| memory.dtype == self.dtype);
        all.sort_by_key(|memory| memory.id);
        all.dedup_by_key(|memory| memory.id);
        all.into_iter().map(|memory| (memory, choice.test(Binary::Eq, memory.id.0.into()))).collect()
    }

    fn parts(self) -> usize {
        1 + usize::from(self.dtype.is_complex())
    }

    pub fn access(self, address: Val<usize>, width: usize, guard: Val<bool>) -> Access {
        let index = (address / Val::from(width)).id();
        Access { memory: self.id, index, lanes: (width * self.parts()) as u8, guard: Some(guard.id()) }
    }

    pub fn load(self, address: Val<usize>, width: usize, guard: Val<bool>) -> Vec<Raw> {
        let access = self.access(address, width, guard);
        let scalars = build(|builder| builder.load(access));
        scalars.chunks(self.parts()).map(|parts| Raw::from_parts(self.dtype, parts)).collect()
    }

    pub fn store(self, address: Val<usize>, values: &[Raw], guard: Val<bool>) {
        let access = self.access(address, values.len(), guard);
        let scalars: Vec<_> = values.iter().flat_map(|value| value.cast_to(self.dtype).parts()).collect();
        build(|builder| builder.store(access, &scalars));
    }
}
