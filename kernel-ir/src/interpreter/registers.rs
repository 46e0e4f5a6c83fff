//! The values of a workgroup, laid out so that one operation over all threads is a loop over slices.

use super::mask::WORD;
use std::cell::Cell;
use std::ops::Range;

/// One 32-bit word for each thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Slot(pub u32);

impl Slot {
    /// Never written.
    pub const ZERO: Self = Self(0);
}

/// Where a scalar lives. The high half of a narrow one is [`Slot::ZERO`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Register {
    pub low: Slot,
    pub high: Slot,
}

impl Register {
    pub fn is_wide(self) -> bool {
        self.high != Slot::ZERO
    }

    pub fn slots(self) -> impl Iterator<Item = Slot> {
        [self.low].into_iter().chain(self.is_wide().then_some(self.high))
    }
}

/// Cells let a step borrow its result and its operands at once.
pub(super) struct Registers {
    words: Vec<Cell<u32>>,
    stride: usize,
}

/// A register in a range of threads.
#[derive(Clone, Copy)]
pub(super) struct Lanes<'a> {
    low: &'a [Cell<u32>],
    high: &'a [Cell<u32>],
    wide: bool,
}

impl Lanes<'_> {
    #[inline(always)]
    pub fn get(self, lane: usize) -> u64 {
        u64::from(self.low[lane].get()) | if self.wide { u64::from(self.high[lane].get()) << 32 } else { 0 }
    }

    #[inline(always)]
    pub fn set(self, lane: usize, bits: u64) {
        self.low[lane].set(bits as u32);
        if self.wide {
            self.high[lane].set((bits >> 32) as u32);
        }
    }
}

impl Registers {
    pub fn new(slots: usize, threads: usize, subgroup_size: usize) -> Self {
        let stride = threads.next_multiple_of(subgroup_size.max(WORD));
        Self { words: vec![Cell::new(0); slots * stride], stride }
    }

    /// A slot's words, padded to whole subgroups and whole words of a mask.
    #[inline(always)]
    pub fn slot(&self, slot: Slot) -> &[Cell<u32>] {
        let start = (slot.0 as usize).wrapping_mul(self.stride);
        &self.words[start..][..self.stride]
    }

    /// `wide` is an argument so that loops can be compiled for one width.
    #[inline(always)]
    pub fn lanes(&self, register: Register, wide: bool, threads: &Range<usize>) -> Lanes<'_> {
        let low = &self.slot(register.low)[threads.clone()];
        Lanes { low, high: if wide { &self.slot(register.high)[threads.clone()] } else { low }, wide }
    }

    /// A register in every thread.
    #[inline]
    pub fn all(&self, register: Register) -> Lanes<'_> {
        self.lanes(register, register.is_wide(), &(0..self.stride))
    }

    pub fn fill(&self, slot: Slot, word: u32) {
        self.slot(slot).iter().for_each(|cell| cell.set(word));
    }

    pub fn copy(&self, to: Slot, from: Slot, threads: Range<usize>) {
        let from = &self.slot(from)[threads.clone()];
        self.slot(to)[threads].iter().zip(from).for_each(|(to, from)| to.set(from.get()));
    }
}
