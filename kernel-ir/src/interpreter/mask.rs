//! Sets of the threads of a workgroup.

use std::cell::Cell;
use std::ops::{BitOr, BitOrAssign, Range, Sub};

/// Threads in a word of a mask.
pub(super) const WORD: usize = 32;
pub(super) const MAX_THREADS: usize = 1024;

/// A bit for each thread.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Mask([u32; MAX_THREADS / WORD]);

/// The threads of a mask that are in one subgroup.
#[derive(Clone, Copy)]
pub(super) struct Members {
    /// The subgroup's first thread, member or not.
    pub first: usize,
    /// A bit for each lane.
    bits: u128,
}

impl Members {
    pub fn has(self, lane: u32) -> bool {
        self.bits.unbounded_shr(lane) & 1 != 0
    }

    pub fn lanes(self) -> impl Iterator<Item = usize> {
        let mut rest = self.bits;
        std::iter::from_fn(move || {
            let lane = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(lane)
        })
    }

    /// The first thread that is a member.
    pub fn leader(self) -> usize {
        self.first + self.bits.trailing_zeros() as usize
    }

    /// The first lane that is not, which may be past the last.
    pub fn first_absent_lane(self) -> usize {
        self.bits.trailing_ones() as usize
    }
}

/// The positions of the bits that are set.
#[inline(always)]
fn ones(mut word: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(position)
    })
}

impl Mask {
    /// Threads `0..count`.
    pub fn first(count: usize) -> Self {
        Self(std::array::from_fn(|at| {
            let threads = count.saturating_sub(at * WORD).min(WORD);
            ((1u64 << threads) - 1) as u32
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    /// The shortest range that holds every thread.
    pub fn span(&self) -> Range<usize> {
        let Some(first) = self.0.iter().position(|&word| word != 0) else { return 0..0 };
        let last = self.0.iter().rposition(|&word| word != 0).unwrap_or(first);
        let start = first * WORD + self.0[first].trailing_zeros() as usize;
        start..(last + 1) * WORD - self.0[last].leading_zeros() as usize
    }

    /// The threads of this set in which a boolean is true.
    pub fn such_that(&self, condition: &[Cell<u32>]) -> Self {
        let mut result = *self;
        for (word, lanes) in result.0.iter_mut().zip(condition.as_chunks::<WORD>().0) {
            if *word != 0 {
                *word &= (0..WORD).fold(0, |bits, lane| bits | (lanes[lane].get().wrapping_neg() & 1 << lane));
            }
        }
        result
    }

    /// The longest ranges of consecutive threads, in order. A full mask is one range.
    #[inline(always)]
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.next_unlike(end, 0)?;
            end = self.next_unlike(start, u32::MAX).unwrap_or(MAX_THREADS);
            Some(start..end)
        })
    }

    /// The first thread from `from` on whose bit differs from those of `skipped`.
    #[inline]
    fn next_unlike(&self, from: usize, skipped: u32) -> Option<usize> {
        let at = from / WORD;
        let rest = (self.0.get(at)? ^ skipped) >> (from % WORD);
        if rest != 0 {
            return Some(from + rest.trailing_zeros() as usize);
        }
        let found = at + 1 + self.0[at + 1..].iter().position(|&word| word != skipped)?;
        Some(found * WORD + (self.0[found] ^ skipped).trailing_zeros() as usize)
    }

    pub fn threads(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(at, &word)| ones(word).map(move |bit| at * WORD + bit))
    }

    /// The members in each subgroup that has any. `size` is a power of two, up to 128.
    pub fn subgroups(&self, size: usize) -> impl Iterator<Item = Members> {
        let span = self.span();
        (span.start / size..span.end.div_ceil(size)).filter_map(move |subgroup| {
            let first = subgroup * size;
            let words = &self.0[first / WORD..][..size.div_ceil(WORD)];
            let joined = words.iter().rfold(0, |high, &word| high << WORD | u128::from(word));
            let bits = joined >> (first % WORD) & u128::MAX >> (128 - size);
            (bits != 0).then_some(Members { first, bits })
        })
    }
}

impl BitOr for Mask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }
}

impl BitOrAssign for Mask {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Sub for Mask {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] & !other.0[i]))
    }
}
