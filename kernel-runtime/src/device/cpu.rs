//! The interpreter as a device. A launch is done when the call returns, so there is no queue.

use super::buffer::{Sink, Window, out_of_memory, pieces, split_words};
use super::record::Record;
use crate::{Error, ErrorKind, Result};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tilewright_ir::interpreter;

pub(super) struct Cpu {
    pub checking: bool,
    /// It stands in for another library's device, so its kernels are kept as text and never run.
    pub is_stand_in: bool,
}

impl Cpu {
    /// Returns what the kernel reported.
    pub fn run(
        &self,
        program: &interpreter::Program,
        windows: &[Option<Window<'_>>],
        parameters: &[u32],
        workgroups: [u32; 3],
    ) -> Result<Record> {
        let record = Record::default().map(AtomicU32::new);
        let buffers = windows.iter().map(|window| match window {
            Some(Window { buffer, bytes }) => &buffer.on_cpu()[bytes.start as usize / 4..bytes.end as usize / 4],
            None => &record[..],
        });
        let outcome = program.run(&buffers.collect::<SmallVec<[_; 8]>>(), parameters, workgroups, self.checking);
        outcome.map_err(|fault| Error::new(ErrorKind::Fault, fault.to_string()))?;
        Ok(record.map(AtomicU32::into_inner))
    }

    pub fn read(&self, words: &[AtomicU32], range: Range<usize>, sink: Sink<'_>) -> Result<()> {
        let mut copy = [0u64; 512];
        for piece in pieces(range, size_of_val(&copy)) {
            let source = &words[piece.blocks.start / 4..piece.blocks.end / 4];
            for (to, from) in bytemuck::cast_slice_mut::<_, u32>(&mut copy).iter_mut().zip(source) {
                *to = from.load(Relaxed);
            }
            sink(&bytemuck::cast_slice(&copy)[piece.wanted])?;
        }
        Ok(())
    }
}

pub(super) fn allocate(bytes: u64) -> Result<Box<[AtomicU32]>> {
    let (mut words, len) = (Vec::new(), bytes as usize / 4);
    words.try_reserve_exact(len).map_err(|_| out_of_memory(bytes))?;
    words.resize_with(len, AtomicU32::default);
    Ok(words.into())
}

pub(super) fn fill(words: &[AtomicU32], value: u32) {
    words.iter().for_each(|word| word.store(value, Relaxed));
}

pub(super) fn write(words: &[AtomicU32], data: &[u8]) {
    let (whole, last) = split_words(data);
    for (word, bytes) in words.iter().zip(whole.as_chunks().0.iter().chain(&last)) {
        word.store(u32::from_le_bytes(*bytes), Relaxed);
    }
}
