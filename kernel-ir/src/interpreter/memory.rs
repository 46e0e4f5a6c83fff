//! Scalars of each format, in memory that is made of 32-bit words.

use crate::Format;
use half::f16;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[derive(Clone, Copy)]
pub(super) struct Scalars<'a> {
    pub words: &'a [AtomicU32],
    pub format: Format,
    /// Other workers may be writing to the neighbours of a scalar.
    pub contended: bool,
}

impl Scalars<'_> {
    pub fn len(self) -> usize {
        self.words.len() * 4 / self.format.bytes() as usize
    }

    /// The value that a load gives.
    #[inline(always)]
    pub fn load(self, index: usize) -> u64 {
        let bits = self.bits(index);
        match self.format {
            Format::Bool => u64::from(bits != 0),
            Format::F16 => f16::from_bits(bits as u16).to_f32().to_bits().into(),
            Format::Bf16 => bits << 16,
            Format::I8 => (bits as i8 as u32).into(),
            Format::I16 => (bits as i16 as u32).into(),
            _ => bits,
        }
    }

    /// The bits that a store of this value leaves in memory.
    #[inline(always)]
    pub fn encode(self, value: u64) -> u64 {
        match self.format {
            Format::Bool => u64::from(value != 0),
            Format::U8 | Format::I8 => value & 0xff,
            Format::U16 | Format::I16 => value & 0xffff,
            Format::F16 => f16::from_f32(f32::from_bits(value as u32)).to_bits().into(),
            Format::Bf16 => value >> 16,
            _ => value,
        }
    }

    #[inline(always)]
    pub fn bits(self, index: usize) -> u64 {
        let word = |index: usize| u64::from(self.words[index].load(Relaxed));
        match self.format.bytes() {
            8 => word(2 * index) | word(2 * index + 1) << 32,
            4 => word(index),
            _ => {
                let (index, shift, mask) = self.field(index);
                (word(index) & u64::from(mask)) >> shift
            }
        }
    }

    #[inline(always)]
    pub fn store(self, index: usize, value: u64) {
        let bits = self.encode(value);
        match self.format.bytes() {
            8 => {
                self.words[2 * index].store(bits as u32, Relaxed);
                self.words[2 * index + 1].store((bits >> 32) as u32, Relaxed);
            }
            4 => self.words[index].store(bits as u32, Relaxed),
            _ => {
                let (index, shift, mask) = self.field(index);
                let (word, merge) = (&self.words[index], |old: u32| old & !mask | (bits as u32) << shift);
                if self.contended {
                    word.update(Relaxed, Relaxed, merge);
                } else {
                    word.store(merge(word.load(Relaxed)), Relaxed);
                }
            }
        }
    }

    /// The word that holds a narrow scalar, and the scalar's shift and mask in it.
    #[inline(always)]
    fn field(self, index: usize) -> (usize, u32, u32) {
        let width = 8 * self.format.bytes();
        let per_word = (32 / width) as usize;
        let shift = (index % per_word) as u32 * width;
        (index / per_word, shift, ((1 << width) - 1) << shift)
    }
}
