//! Brings bytes and the fault records back to the host.

use super::Gpu;
use super::batch::Command;
use super::platform::Submission;
use super::staging::{HEADER, LARGE_PIECE, SMALL_PIECE};
use crate::device::buffer::{Piece, Sink, pieces};
use crate::device::record::Record;
use crate::{Error, ErrorKind, Result};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc;
use wgpu::{Buffer, BufferAsyncError, BufferUsages};

/// A copy to a staging buffer that has been submitted.
struct Transfer {
    staging: Buffer,
    piece: Piece,
    submission: Option<Submission>,
    mapped: mpsc::Receiver<Result<(), BufferAsyncError>>,
}

impl Gpu {
    /// Waits for all queued work, and fills `records` with what it reported.
    pub fn synchronize(&self, records: Option<&mut [Record]>) -> Result<()> {
        if records.is_none() {
            return self.wait_for_all();
        }
        let staging = self.staging.take(&self.context, SMALL_PIECE)?;
        let transfer = self.start(None, Piece { blocks: 0..0, wanted: 0..0 }, staging, true)?;
        self.finish(transfer, &mut |_| Ok(()), records).map(|staging| self.staging.put(staging))
    }

    /// Passes a range that is not empty to `sink`, and fills `records` with what the work before it reported.
    ///
    /// If it runs out of memory, it has done nothing.
    pub fn read(
        &self,
        buffer: &Buffer,
        range: Range<usize>,
        sink: Sink<'_>,
        mut records: Option<&mut [Record]>,
    ) -> Result<()> {
        check_readable(buffer)?;
        let bytes = range.end - range.start / 16 * 16;
        let take = |piece| self.staging.take(&self.context, piece).map(|staging| (piece, staging));
        let (most, first) =
            if bytes > SMALL_PIECE { take(LARGE_PIECE).or_else(|_| take(SMALL_PIECE)) } else { take(SMALL_PIECE) }?;
        // With a second, the device copies each piece while the host takes the one before.
        let second = (bytes > most).then(|| self.staging.take(&self.context, most).ok()).flatten();
        let mut pieces = pieces(range, most);
        let first_pieces = [(first, records.is_some())].into_iter().chain(second.zip(Some(false))).zip(&mut pieces);
        let mut transfers = first_pieces
            .map(|((staging, with_records), piece)| self.start(Some(buffer), piece, staging, with_records))
            .collect::<Result<VecDeque<_>>>()?;
        while let Some(transfer) = transfers.pop_front() {
            let staging = self.finish(transfer, sink, records.take())?;
            match pieces.next() {
                Some(piece) => transfers.push_back(self.start(Some(buffer), piece, staging, false)?),
                None => self.staging.put(staging),
            }
        }
        Ok(())
    }

    fn start(&self, source: Option<&Buffer>, piece: Piece, staging: Buffer, with_records: bool) -> Result<Transfer> {
        let mut queue = self.queue_at_its_turn()?;
        if with_records {
            queue.fetch_records(&staging);
        }
        if let Some(source) = source {
            let range = piece.blocks.clone();
            queue.push(Command::Copy { from: source.clone(), range, to: staging.clone(), offset: HEADER as u64 })?;
        }
        let submission = queue.flush_for_wait()?;
        drop(queue);

        let (sender, mapped) = mpsc::sync_channel(1);
        self.context
            .guard(|| staging.map_async(wgpu::MapMode::Read, used(&piece), move |result| _ = sender.send(result)))?;
        Ok(Transfer { staging, piece, submission, mapped })
    }

    /// Returns the staging buffer.
    fn finish(&self, transfer: Transfer, sink: Sink<'_>, records: Option<&mut [Record]>) -> Result<Buffer> {
        let Transfer { staging, piece, submission, mapped } = transfer;
        self.context.wait_awake(submission)?;
        // Another thread's wait may have taken on the mapping, and not be through with it yet.
        mapped.recv().unwrap_or(Err(BufferAsyncError)).map_err(|error| self.context.fail(error))?;
        self.unpack(&staging, piece, sink, records).map(|()| staging)
    }

    /// Empties a staging buffer that is mapped, and unmaps it.
    pub(super) fn unpack(
        &self,
        staging: &Buffer,
        piece: Piece,
        sink: Sink<'_>,
        records: Option<&mut [Record]>,
    ) -> Result<()> {
        let bytes = staging.get_mapped_range(used(&piece)).map_err(|error| self.context.fail_to_map(error))?;
        if let Some(records) = records {
            bytemuck::cast_slice_mut(records).copy_from_slice(&bytes[..HEADER]);
        }
        sink(&bytes[HEADER..][piece.wanted])?;
        drop(bytes);
        self.context.guard(|| staging.unmap())
    }
}

pub(super) fn check_readable(buffer: &Buffer) -> Result<()> {
    if !buffer.usage().contains(BufferUsages::COPY_SRC) {
        let cause = "a tensor cannot be read if its buffer was made without `BufferUsages::COPY_SRC`";
        return Err(Error::new(ErrorKind::InvalidArgument, cause));
    }
    Ok(())
}

/// The part of a staging buffer that a piece takes.
pub(super) fn used(piece: &Piece) -> Range<u64> {
    0..(HEADER + piece.blocks.len()) as u64
}
