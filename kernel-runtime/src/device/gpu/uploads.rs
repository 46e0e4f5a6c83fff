//! Takes bytes to the device, through staging buffers that are reused.
//!
//! `Queue::write_buffer` would do this, but wgpu loses the device when it has no memory for that call's staging.

use super::{Context, platform};
use crate::device::buffer::split_words;
use crate::{ErrorKind, Result};
use std::sync::mpsc;
use wgpu::{Buffer, BufferUsages};

const SMALLEST: u64 = 32 << 10;
const MAX_IDLE_BYTES: u64 = 48 << 20;

pub(super) struct Uploads {
    /// Mapped, the smallest first.
    idle: Vec<Buffer>,
    /// How many have yet to come back. One that cannot be mapped comes back as none.
    away: usize,
    sender: mpsc::Sender<Option<Buffer>>,
    returned: mpsc::Receiver<Option<Buffer>>,
}

impl Uploads {
    /// Staging up to `reserved` bytes will never run out of memory.
    pub fn new(context: &Context, reserved: usize) -> Result<Self> {
        let (sender, returned) = mpsc::channel();
        Ok(Self { idle: vec![create(context, size_for(reserved))?], away: 0, sender, returned })
    }

    /// A buffer that starts with `data`, padded with zeros to whole words. Submit its copy, then [`recycle`](Self::recycle) it.
    pub fn stage(&mut self, context: &Context, data: &[u8]) -> Result<Buffer> {
        let buffer = self.take(context, size_for(data.len()))?;
        let (whole, last) = split_words(data);
        let mut bytes = buffer
            .get_mapped_range_mut(..data.len().next_multiple_of(4) as u64)
            .map_err(|error| context.fail_to_map(error))?;
        bytes.slice(..whole.len()).copy_from_slice(whole);
        if let Some(last) = last {
            bytes.slice(whole.len()..).copy_from_slice(&last);
        }
        drop(bytes);
        context.guard(|| buffer.unmap())?;
        Ok(buffer)
    }

    pub fn recycle(&mut self, context: &Context, buffer: Buffer) -> Result<()> {
        let (sender, mapped) = (self.sender.clone(), buffer.clone());
        self.away += 1;
        context.guard(|| {
            buffer.map_async(wgpu::MapMode::Write, .., move |done| _ = sender.send(done.ok().map(|()| mapped)))
        })
    }

    fn take(&mut self, context: &Context, size: u64) -> Result<Buffer> {
        while let Ok(buffer) = self.returned.try_recv() {
            self.receive(buffer);
        }
        if let Some(at) = self.idle.iter().position(|buffer| buffer.size() == size) {
            return Ok(self.idle.remove(at));
        }
        match create(context, size) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                context.wait_at_most(None, None)?;
                while self.away > 0 {
                    self.receive(self.returned.recv().unwrap_or(None));
                }
                self.idle.iter().position(|buffer| buffer.size() >= size).map(|at| self.idle.remove(at)).ok_or(error)
            }
            created => created,
        }
    }

    fn receive(&mut self, buffer: Option<Buffer>) {
        self.away -= 1;
        self.idle.extend(buffer);
        self.idle.sort_by_key(Buffer::size);
        while self.idle.iter().map(Buffer::size).sum::<u64>() > MAX_IDLE_BYTES {
            self.idle.pop().into_iter().for_each(platform::free);
        }
    }
}

fn size_for(bytes: usize) -> u64 {
    (bytes as u64).next_power_of_two().max(SMALLEST)
}

fn create(context: &Context, size: u64) -> Result<Buffer> {
    context.create_buffer(size, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC)
}
