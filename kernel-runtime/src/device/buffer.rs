//! A buffer of either back end, and the parts of one that are bound or copied.

use crate::{Error, ErrorKind, Result};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

/// Receives the bytes of a read, in order. Each piece is as aligned as its offset in the buffer, up to 8 bytes.
pub(crate) type Sink<'a> = &'a mut (dyn FnMut(&[u8]) -> Result<()> + Send);

pub(super) struct Buffer {
    pub id: u64,
    pub bytes: u64,
    /// The program holds it too, so it never enters the pool.
    pub is_shared: AtomicBool,
    /// The faults that the device knows for it are those of earlier contents. The next launch to be logged says so.
    pub is_renewed: AtomicBool,
    pub contents: Contents,
}

pub(super) enum Contents {
    Gpu(wgpu::Buffer),
    Cpu(Box<[AtomicU32]>),
    /// It has no memory, and stands for a buffer that will be given later.
    Placeholder,
}

impl Buffer {
    pub fn new(bytes: u64, contents: Contents) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        Self { id, bytes, is_shared: false.into(), is_renewed: false.into(), contents }
    }

    /// Whether the buffer is renewed, which the caller must log: it is told once.
    #[inline]
    pub fn take_renewal(&self) -> bool {
        // The ledger's lock is held, so this needs no swap.
        let is_renewed = self.is_renewed.load(Relaxed);
        self.is_renewed.store(false, Relaxed);
        is_renewed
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

/// The bytes of a buffer that a launch binds. In a list of these, `None` stands for the device's fault records.
pub(super) struct Window<'a> {
    pub buffer: &'a Buffer,
    pub bytes: Range<u64>,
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

pub(super) fn out_of_memory(bytes: u64) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("the device has no memory left for a buffer of {bytes} bytes"))
}
