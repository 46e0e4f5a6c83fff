//! Pooled buffers: how they are got, filled, read and given back.

use super::buffer::{Buffer, Contents, Sink, Window};
use super::{Device, Engine, cpu, pool};
use crate::{DType, Error, ErrorKind, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::{Weak, atomic::Ordering};
use web_time::Instant;

/// The buffers that the program holds too. Each has one storage, so that a launch sees which of its tensors alias.
#[derive(Default)]
pub(super) struct SharedBuffers(pub Mutex<FxHashMap<wgpu::Buffer, (Weak<Storage>, DType)>>);

/// One buffer, of a multiple of 16 bytes and at least 16, that returns to the pool when dropped, unless it is shared.
///
/// The next owner may use it at once: whatever it queues runs after the launches that still use the buffer.
pub(crate) struct Storage {
    device: Device,
    buffer: ManuallyDrop<Buffer>,
    bytes: usize,
}

impl Storage {
    fn holding(device: &Device, buffer: Buffer, bytes: u64) -> Self {
        Self { device: device.clone(), buffer: ManuallyDrop::new(buffer), bytes: bytes as usize }
    }

    fn check_size(device: &Device, bytes: u64) -> Result<()> {
        device.check_process()?;
        let limit = device.target().max_buffer_bytes;
        if bytes > limit {
            let cause = format!("a buffer of {bytes} bytes is past the limit of {limit} bytes on {}", device.name());
            return Err(Error::new(ErrorKind::Unsupported, cause).too_large());
        }
        Ok(())
    }

    /// Stands for a storage that is yet to be given, with whatever faults that has.
    pub fn placeholder(device: &Device, bytes: u64) -> Result<Self> {
        Self::check_size(device, bytes)
            .map(|()| Self::holding(device, Buffer::new(bytes, Contents::Placeholder), bytes))
    }

    /// Room for `bytes`, with unspecified contents.
    pub fn new(device: &Device, bytes: u64) -> Result<Self> {
        Self::check_size(device, bytes)?;
        let class = pool::size_class(bytes).min(device.target().max_buffer_bytes);
        let pooled = device.0.pool.lock().take(class);
        let mut buffer = pooled.map_or_else(|| device.allocate(class), Ok)?;
        buffer.is_renewed = true.into();
        if device.is_checking() {
            // NaN in every float format, so that a result which depends on unset memory shows it.
            cpu::fill(buffer.on_cpu(), u32::MAX);
        }
        Ok(Self::holding(device, buffer, bytes))
    }

    /// The whole of a buffer of the program's.
    pub(super) fn adopt(device: &Device, raw: &wgpu::Buffer) -> Self {
        device.0.pool.lock().adopt(raw.size());
        let buffer = Buffer::new(raw.size(), Contents::Gpu(raw.clone()));
        let buffer = Buffer { is_shared: true.into(), is_renewed: true.into(), ..buffer };
        Self::holding(device, buffer, raw.size())
    }

    /// Hands the buffer to the program.
    pub(super) fn share(&self) -> Result<wgpu::Buffer> {
        let Contents::Gpu(raw) = &self.buffer.contents else {
            return Err(Error::new(ErrorKind::Unsupported, "the tensor has no wgpu buffer"));
        };
        self.buffer.is_shared.store(true, Ordering::Relaxed);
        Ok(raw.clone())
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Differs from that of every other living storage.
    pub fn id(&self) -> u64 {
        self.buffer.id
    }

    /// As asked for at creation.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_placeholder(&self) -> bool {
        matches!(self.buffer.contents, Contents::Placeholder)
    }

    /// Parts the storage from the faults that have spoiled it so far.
    pub fn renew(&self) {
        self.buffer.is_renewed.store(true, Ordering::Relaxed);
    }

    pub fn is_renewed(&self) -> bool {
        self.buffer.is_renewed.load(Ordering::Relaxed)
    }

    /// `what` is about to reach the memory itself.
    fn require_memory(&self, what: &str) -> Result<()> {
        self.device.check_process()?;
        if self.is_placeholder() {
            return Err(Error::new(ErrorKind::InvalidArgument, format!("{what} needs a tensor, not a placeholder")));
        }
        Ok(())
    }

    /// As much as one binding holds, from this byte on.
    #[inline]
    pub(super) fn window(&self, start: u64) -> Window<'_> {
        let end = self.buffer.bytes.min(start + self.device.target().max_binding_bytes);
        Window { buffer: &self.buffer, bytes: start..end }
    }

    /// Sets every byte to zero, in order with launches.
    pub fn clear(&self) -> Result<()> {
        self.require_memory("a clear")?;
        let bytes = self.bytes.next_multiple_of(16);
        match &self.device.0.engine {
            Engine::Gpu(gpu) => gpu.clear(self.buffer.on_gpu(), bytes as u64)?,
            Engine::Cpu(_) => cpu::fill(&self.buffer.on_cpu()[..bytes / 4], 0),
        }
        self.renew();
        Ok(())
    }

    /// Sets the first bytes, in order with launches, and the rest of the last word to zero.
    pub fn write(&self, data: &[u8]) -> Result<()> {
        self.require_memory("an upload")?;
        match &self.device.0.engine {
            Engine::Gpu(gpu) => self.device.retry_with_empty_pool(|| gpu.write(self.buffer.on_gpu(), data))?,
            Engine::Cpu(_) => cpu::write(self.buffer.on_cpu(), data),
        }
        Ok(())
    }

    /// Waits for all queued work, and passes a range of bytes to `sink`. They are wrong if a fault is returned.
    pub fn read(&self, range: Range<usize>, sink: Sink<'_>) -> Result<()> {
        self.require_memory("a read")?;
        let (device, faults) = (&self.device, &self.device.0.faults);
        device.may_block("use `to_vec_async`, `item_async` or `read_span_async`")?;
        match &device.0.engine {
            _ if range.is_empty() => device.settle()?,
            Engine::Gpu(gpu) => device.retry_with_empty_pool(|| {
                faults.settle(gpu, |records| gpu.read(self.buffer.on_gpu(), range.clone(), sink, records))
            })?,
            Engine::Cpu(cpu) => cpu.read(self.buffer.on_cpu(), range, sink)?,
        }
        device.trim_pool(0)?;
        faults.report_to_reader((!self.is_renewed()).then(|| self.id()))
    }

    /// As [`read`](Self::read), without blocking.
    pub async fn read_async(&self, range: Range<usize>, sink: Sink<'_>) -> Result<()> {
        self.require_memory("a read")?;
        if self.device.0.engine.gpu().is_none() {
            return self.read(range, sink);
        }
        // What is read is the storage as it is now, even if it is overwritten before the values have come.
        let buffer = (!self.is_renewed()).then(|| self.id());
        self.device.fetch((!range.is_empty()).then(|| (self.buffer.on_gpu(), range)), sink).await?;
        self.device.0.faults.report_to_reader(buffer)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // In a forked process the pool's lock may be held for ever.
        if self.is_placeholder() || !self.device.0.process.is_current() {
            return;
        }
        // SAFETY: nothing uses the field after this.
        let buffer = unsafe { ManuallyDrop::take(&mut self.buffer) };
        let now = Instant::now();
        if buffer.is_shared.load(Ordering::Relaxed) {
            self.device.0.pool.lock().forget(buffer.bytes, now);
            self.device.0.faults.forget([buffer.id].into_iter());
            self.device.attached::<SharedBuffers>().0.lock().retain(|_, (storage, _)| storage.strong_count() > 0);
            if let Engine::Gpu(gpu) = &self.device.0.engine {
                // A failure stays with the device, for its next caller.
                _ = gpu.forget(buffer.id);
            }
            return;
        }
        self.device.0.pool.lock().put(buffer.bytes, buffer.id, buffer, now);
    }
}
