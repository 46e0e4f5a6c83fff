//! A read that does not block. All of it is queued at once, so it gives the values of that moment, whatever comes after.

use super::staging::{HEADER, LARGE_PIECE, SMALL_PIECE};
use super::{Gpu, batch::Command, readback};
use crate::Result;
use crate::device::buffer::{Piece, Sink, pieces};
use crate::device::record::Record;
use futures_channel::oneshot;
use std::ops::Range;
use wgpu::{Buffer, BufferAsyncError};

/// The staging buffer of each piece. The first has the fault records too.
pub(in crate::device) struct Fetch(Vec<(Piece, Buffer)>);

type Mapped = oneshot::Receiver<Result<(), BufferAsyncError>>;

pub(in crate::device) struct Mapping(Vec<(Piece, Buffer, Mapped)>);

impl Gpu {
    /// Queues copies of the fault records, and of a range that is not empty. This never waits.
    pub fn queue_fetch(&self, source: Option<(&Buffer, Range<usize>)>) -> Result<Fetch> {
        let pieces = match &source {
            Some((buffer, range)) => {
                readback::check_readable(buffer)?;
                pieces(range.clone(), LARGE_PIECE).collect()
            }
            None => vec![Piece { blocks: 0..0, wanted: 0..0 }],
        };
        let stage = |piece: Piece| {
            let size = if piece.blocks.len() > SMALL_PIECE { LARGE_PIECE } else { SMALL_PIECE };
            self.staging.take(&self.context, size).map(|staging| (piece, staging))
        };
        let parts = pieces.into_iter().map(stage).collect::<Result<Vec<_>>>()?;
        self.enqueue(|queue| {
            queue.fetch_records(&parts[0].1);
            let Some((buffer, _)) = source else { return Ok(()) };
            parts.iter().try_for_each(|(piece, staging)| {
                let (range, offset) = (piece.blocks.clone(), HEADER as u64);
                queue.push(Command::Copy { from: buffer.clone(), range, to: staging.clone(), offset })
            })
        })?;
        Ok(Fetch(parts))
    }

    /// Submits the copies, and asks for their bytes. Where a thread can block, this one does until they have come.
    pub fn map_fetch(&self, fetch: Fetch) -> Result<Mapping> {
        let submission = self.queue_at_its_turn()?.flush_for_wait()?;
        let map = |(piece, staging): (Piece, Buffer)| {
            let (sender, mapped) = oneshot::channel();
            let answer = move |outcome| _ = sender.send(outcome);
            self.context.guard(|| staging.map_async(wgpu::MapMode::Read, readback::used(&piece), answer))?;
            Ok((piece, staging, mapped))
        };
        let parts = fetch.0.into_iter().map(map).collect::<Result<_>>()?;
        self.context.wait(submission).map(|()| Mapping(parts))
    }

    pub async fn finish_fetch(&self, mapping: Mapping, sink: Sink<'_>, records: &mut [Record]) -> Result<()> {
        let mut records = Some(records);
        for (piece, staging, mapped) in mapping.0 {
            let outcome = mapped.await.unwrap_or(Err(BufferAsyncError));
            // A refused submission leaves old bytes in a buffer that maps as well as any.
            self.context.settle().await?;
            outcome.map_err(|error| self.context.fail(error))?;
            self.unpack(&staging, piece, sink, records.take())?;
            self.staging.put(staging);
        }
        Ok(())
    }
}
