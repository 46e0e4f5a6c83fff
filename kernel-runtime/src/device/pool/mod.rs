//! Idle buffers, sorted by size, and the choice of which to give back.
//!
//! A loop frees its working set at the end of each step, and wants it again in the next. So what the device may hold
//! follows the most that was in use lately, and not what is in use now.

#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use web_time::{Duration, Instant};

/// The driver packs buffers end to end, so one of another size would push all later ones off their cache lines.
pub(super) const GRANULE: u64 = 512;

/// What a [`Device`](crate::Device) holds for tensors, in bytes of whole buffers. Staging buffers and compiled kernels are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// Held by living tensors.
    pub in_use: u64,
    /// Waiting in the pool for new tensors.
    pub idle: u64,
    /// The most in use at once, since the device was opened or `Device::reset_peak_memory` was called.
    pub peak_in_use: u64,
    /// Likewise, the most in use and idle together.
    pub peak_held: u64,
    /// How many times the pool had no buffer for a tensor, so that the driver was asked for one.
    pub allocations: u64,
}

/// A buffer serves one size only, so a loop needs more than its peak. This says how much more the device may hold.
#[derive(Clone, Copy)]
pub(super) struct Spare {
    least: u64,
    times_the_peak: u64,
}

impl Spare {
    /// Where buffers are the host's memory.
    pub const SHARED: Self = Self { least: 64 << 20, times_the_peak: 1 };
    /// On a card with its own. Inference has a low peak and many sizes, and there a new buffer costs many launches.
    pub const OWN: Self = Self { least: 256 << 20, times_the_peak: 8 };

    /// Large work needs no more than half as much again.
    fn beyond(self, peak: u64) -> u64 {
        (peak * self.times_the_peak).clamp(self.least, 2 << 30).max(peak / 2)
    }
}

/// A peak is remembered for one to three of these.
const EPOCH: Duration = Duration::from_secs(3);

/// The size of the buffer that holds `bytes`: a multiple of [`GRANULE`], and past that rounding at most an eighth larger.
pub(super) fn size_class(bytes: u64) -> u64 {
    let bytes = bytes.max(GRANULE);
    bytes.next_multiple_of((1 << bytes.ilog2() >> 3).clamp(GRANULE, 16 << 20))
}

pub(super) struct Pool<B> {
    /// By size, each in falling order of ids, with when it was freed.
    idle: FxHashMap<u64, VecDeque<(u64, Instant, B)>>,
    memory: Memory,
    spare: Spare,
    /// The most in use in the last epoch and in this one.
    peaks: [u64; 2],
    epoch_end: Instant,
}

impl<B> Pool<B> {
    pub fn new(spare: Spare, now: Instant) -> Self {
        Self { idle: FxHashMap::default(), memory: Memory::default(), spare, peaks: [0; 2], epoch_end: now + EPOCH }
    }

    pub fn memory(&self) -> Memory {
        self.memory
    }

    pub fn reset_peaks(&mut self) {
        let Memory { in_use, idle, .. } = self.memory;
        (self.memory.peak_in_use, self.memory.peak_held) = (in_use, in_use + idle);
    }

    /// The buffer of this size with the least id. That does not depend on the order of freeing, so each step of a loop gets
    /// the same buffers, and finds its bind groups made.
    pub fn take(&mut self, bytes: u64) -> Option<B> {
        let (.., buffer) = self.idle.get_mut(&bytes)?.pop_back()?;
        self.memory.idle -= bytes;
        self.adopt(bytes);
        Some(buffer)
    }

    /// Counts a buffer that was allocated because [`take`](Self::take) had none.
    pub fn add_new(&mut self, bytes: u64) {
        self.memory.allocations += 1;
        self.adopt(bytes);
    }

    /// Counts a buffer as in use.
    pub fn adopt(&mut self, bytes: u64) {
        let memory = &mut self.memory;
        memory.in_use += bytes;
        memory.peak_in_use = memory.peak_in_use.max(memory.in_use);
        memory.peak_held = memory.peak_held.max(memory.in_use + memory.idle);
    }

    pub fn put(&mut self, bytes: u64, id: u64, buffer: B, now: Instant) {
        self.forget(bytes, now);
        let idle = self.idle.entry(bytes).or_default();
        idle.insert(idle.partition_point(|&(other, ..)| other > id), (id, now, buffer));
        self.memory.idle += bytes;
    }

    /// Stops counting a buffer as in use.
    pub fn forget(&mut self, bytes: u64, now: Instant) {
        self.recent_peak(now);
        self.memory.in_use -= bytes;
    }

    /// Removes the buffers that would be taken last, the longest idle first, until the device holds no more than it may with `coming` more bytes in use.
    pub fn trim(&mut self, now: Instant, coming: u64) -> Vec<B> {
        let in_use = self.memory.in_use + coming;
        // What is coming may be refused, so it is no peak yet.
        let peak = self.recent_peak(now).max(in_use);
        let most_idle = peak - in_use + self.spare.beyond(peak);
        let mut evicted = Vec::new();
        while self.memory.idle > most_idle
            && let Some((_, bytes)) = self.oldest()
        {
            evicted.extend(self.idle.get_mut(&bytes).and_then(VecDeque::pop_front).map(|(.., buffer)| buffer));
            self.memory.idle -= bytes;
        }
        evicted
    }

    pub fn drain(&mut self) -> Vec<B> {
        self.memory.idle = 0;
        self.idle.drain().flat_map(|(_, buffers)| buffers).map(|(.., buffer)| buffer).collect()
    }

    /// Notes what is in use now. Doing so before each fall catches every peak.
    fn recent_peak(&mut self, now: Instant) -> u64 {
        if now >= self.epoch_end {
            self.peaks = [if now < self.epoch_end + EPOCH { self.peaks[1] } else { 0 }, 0];
            self.epoch_end = now + EPOCH;
        }
        self.peaks[1] = self.peaks[1].max(self.memory.in_use);
        self.peaks[0].max(self.peaks[1])
    }

    fn oldest(&self) -> Option<(Instant, u64)> {
        self.idle.iter().filter_map(|(&bytes, buffers)| Some((buffers.front()?.1, bytes))).min()
    }
}
