//! The staging buffers of reads, which are reused.

use super::{context::Context, platform, queue::RECORD_BYTES};
use crate::Result;
use crate::device::pool::GRANULE;
use parking_lot::Mutex;
use wgpu::{Buffer, BufferUsages};

/// A staging buffer starts with room for the fault records.
pub(super) const HEADER: usize = RECORD_BYTES;
pub(super) const SMALL_PIECE: usize = 64 << 10;
pub(super) const LARGE_PIECE: usize = 8 << 20;
const MAX_IDLE: usize = 8;

/// Idle staging buffers, of two sizes. A small one is there from the start, so a full device can still be read.
pub(super) struct Staging(Mutex<Vec<Buffer>>);

impl Staging {
    pub fn new(context: &Context) -> Result<Self> {
        let staging = Self(Mutex::default());
        staging.put(staging.take(context, SMALL_PIECE)?);
        Ok(staging)
    }

    /// `piece` is one of the two sizes.
    pub fn take(&self, context: &Context, piece: usize) -> Result<Buffer> {
        let size = ((HEADER + piece) as u64).next_multiple_of(GRANULE);
        let idle = self.0.lock().extract_if(.., |buffer| buffer.size() == size).next();
        idle.map_or_else(|| context.create_buffer(size, BufferUsages::MAP_READ | BufferUsages::COPY_DST), Ok)
    }

    pub fn put(&self, buffer: Buffer) {
        let mut idle = self.0.lock();
        idle.push(buffer);
        // One of the size that there are more of makes room.
        idle.sort_by_key(Buffer::size);
        if idle.len() > MAX_IDLE {
            platform::free(idle.remove(MAX_IDLE / 2));
        }
    }
}
