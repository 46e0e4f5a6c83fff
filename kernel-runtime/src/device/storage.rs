//! Pooled buffers: how they are got, filled, read and given back.

use super::{Device, Engine, cpu, pool};
use crate::capture::{self, Capture, Mode};
use crate::{Error, ErrorKind, Result};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

/// Receives the bytes of a read, in order. Each piece is as aligned as its offset in the buffer, up to 8 bytes.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

pub(super) struct Buffer {
    pub id: u64,
    pub bytes: u64,
    /// The program holds it too, so it never enters the pool.
    is_shared: AtomicBool,
    contents: Contents,
}

pub(super) enum Contents {
    Gpu(wgpu::Buffer),
    Cpu(Box<[AtomicU32]>),
    /// That of a tensor made during a capture.
    Placeholder,
}

impl Buffer {
    pub fn new(bytes: u64, contents: Contents) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), bytes, is_shared: false.into(), contents }
    }

    pub fn on_gpu(&self) -> &wgpu::Buffer {
        let Contents::Gpu(buffer) = &self.contents else { unreachable!("a buffer stays with the device that made it") };
        buffer
    }

    pub fn on_cpu(&self) -> &[AtomicU32] {
        let Contents::Cpu(words) = &self.contents else { unreachable!("a buffer stays with the device that made it") };
        words
    }
}

/// One buffer, of a multiple of 16 bytes and at least 16, that returns to the pool when dropped, unless it is shared.
///
/// The next owner may use it at once: whatever it queues runs after the launches that still use the buffer.
pub(crate) struct Storage {
    device: Device,
    buffer: ManuallyDrop<Buffer>,
    bytes: usize,
    /// The faults that the device knows for the buffer are those of earlier contents. The next launch to be logged says so.
    is_renewed: AtomicBool,
}

impl Storage {
    fn holding(device: &Device, buffer: Buffer, bytes: u64) -> Self {
        // A placeholder stands for a storage that is yet to be given, with whatever faults that has.
        let is_renewed = AtomicBool::new(!matches!(buffer.contents, Contents::Placeholder));
        Self { device: device.clone(), buffer: ManuallyDrop::new(buffer), bytes: bytes as usize, is_renewed }
    }

    /// Room for `bytes`, with unspecified contents.
    pub fn new(device: &Device, bytes: u64) -> Result<Self> {
        device.check_process()?;
        let limit = device.target().max_buffer_bytes;
        if bytes > limit {
            let cause = format!("a buffer of {bytes} bytes is past the limit of {limit} bytes on {}", device.name());
            return Err(Error::new(ErrorKind::Unsupported, cause).too_large());
        }
        if capture::mode() != Mode::Off {
            return Ok(Self::holding(device, Buffer::new(bytes, Contents::Placeholder), bytes));
        }
        let class = pool::size_class(bytes).min(limit);
        let pooled = device.0.pool.lock().take(class);
        let buffer = pooled.map_or_else(|| device.allocate(class), Ok)?;
        if device.is_checking() {
            // NaN in every float format, so that a result which depends on unset memory shows it.
            cpu::fill(buffer.on_cpu(), u32::MAX);
        }
        Ok(Self::holding(device, buffer, bytes))
    }

    /// The whole of a buffer of the program's.
    pub(super) fn adopt(device: &Device, raw: &wgpu::Buffer) -> Self {
        device.0.pool.lock().adopt(raw.size());
        let buffer = Buffer { is_shared: true.into(), ..Buffer::new(raw.size(), Contents::Gpu(raw.clone())) };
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
        self.is_renewed.store(true, Ordering::Relaxed);
    }

    pub fn is_renewed(&self) -> bool {
        self.is_renewed.load(Ordering::Relaxed)
    }

    /// Whether the storage is renewed, which the caller must log: it is told once.
    #[inline]
    pub(super) fn take_renewal(&self) -> bool {
        // The ledger's lock is held, so this needs no swap.
        let is_renewed = self.is_renewed();
        self.is_renewed.store(false, Ordering::Relaxed);
        is_renewed
    }

    /// `what` is about to reach the memory itself.
    fn require_memory(&self, what: &str) -> Result<()> {
        self.device.check_process()?;
        Capture::refuse(what)?;
        if self.is_placeholder() {
            return Err(Error::new(ErrorKind::InvalidArgument, format!("{what} needs a tensor, not a placeholder")));
        }
        Ok(())
    }

    pub(super) fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// Sets every byte to zero, in order with launches.
    pub fn clear(&self) -> Result<()> {
        if self.is_placeholder() && crate::export::note_zeros(self.id()) {
            return Ok(());
        }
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
        match &device.0.engine {
            _ if range.is_empty() => device.settle()?,
            Engine::Gpu(gpu) => device.retry_with_empty_pool(|| {
                faults.settle(gpu, |records| gpu.read(self.buffer.on_gpu(), range.clone(), sink, records))
            })?,
            Engine::Cpu(cpu) => cpu.read(self.buffer.on_cpu(), range, sink)?,
        }
        device.trim_pool(0)?;
        faults.report_to_reader(self)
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
            return self.device.let_go_of(buffer.id);
        }
        self.device.0.pool.lock().put(buffer.bytes, buffer, now);
    }
}

/// A part of a read. Back ends copy whole 16-byte blocks, of which the reader may want less.
pub(super) struct Piece {
    /// In the buffer.
    pub blocks: Range<usize>,
    /// From the start of the blocks.
    pub wanted: Range<usize>,
}

/// Cuts a range that is not empty into pieces of at most `most` bytes, which is a multiple of 16.
pub(super) fn pieces(range: Range<usize>, most: usize) -> impl Iterator<Item = Piece> {
    (range.start / 16 * 16..range.end).step_by(most).map(move |start| {
        let end = range.end.min(start + most);
        Piece { blocks: start..end.next_multiple_of(16), wanted: range.start.saturating_sub(start)..end - start }
    })
}

/// The whole words of `data`, and the rest, if there is any, padded with zeros.
pub(super) fn split_words(data: &[u8]) -> (&[u8], Option<[u8; 4]>) {
    let (whole, rest) = data.split_at(data.len() / 4 * 4);
    (whole, (!rest.is_empty()).then(|| std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0))))
}
