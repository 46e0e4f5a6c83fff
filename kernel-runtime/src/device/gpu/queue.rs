//! Keeps commands in order, and decides when to submit them and when the host has run too far ahead.
//!
//! A batch whose kernels are still being compiled is *held*, as is each one after it. The host goes on meanwhile, and so finds
//! the next kernels to compile.

use super::batch::{Batch, Command, MAX_DATA_BYTES};
use super::bind_groups::BindGroups;
use super::pipelines::MAX_PARAMETER_BYTES;
use super::platform::Submission;
use super::submitter::Submitter;
use super::timestamps::Timer;
use super::uploads::Uploads;
use super::{Context, Pipeline, exit};
use crate::Result;
use crate::device::buffer::Window;
use crate::device::record::{RECORDS, Record};
use rustc_hash::FxHashSet;
use std::collections::VecDeque;
use std::sync::Arc;
use wgpu::{Buffer, BufferUsages};

/// After a wait the device is idle, so the first batch is short. Each one after it is twice as long, up to the longest.
const FIRST_BATCH: usize = 4;
const LONGEST_BATCH: usize = 64;
const MAX_IN_FLIGHT: usize = 32;
/// Past this many batches that the submitter has, the host waits for it.
const MAX_HANDED_OVER: usize = 8;
/// While the GPU keeps up, batches are this short, so that little is left for the next wait to submit.
const SHORT_BATCH: usize = 16;
/// Past this many held batches, the host waits for the compiler.
pub(super) const MAX_HELD: usize = 256;
pub(super) const UPLOAD_PIECE: usize = 16 << 20;
/// Uploads wait for the device rather than hold more staging memory than this.
const MAX_STAGED: usize = 2 * UPLOAD_PIECE;

pub(super) const RECORD_BYTES: usize = RECORDS * size_of::<Record>();

/// Which batch is submitted.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Open,
    FirstHeld,
}

pub(super) struct Queue {
    batch: Batch,
    /// The batches that it has come before all others.
    pub submitter: Option<Submitter>,
    /// They come before `batch`, each with the staging buffer of its large upload.
    held: VecDeque<(Batch, Option<Buffer>)>,
    /// The bytes of the buffers that were released while batches were held, which may keep them alive.
    kept_alive: u64,
    batch_length: usize,
    /// The share of a submission's work that the batch has.
    load: f32,
    bind_groups: BindGroups,
    uploads: Uploads,
    /// Submissions that may not be done, each with the bytes that were staged for it.
    pub in_flight: VecDeque<(Submission, usize)>,
    /// The sum of those bytes.
    staged: usize,
    last: Option<Submission>,
    /// Where kernels report their faults.
    records: Buffer,
    context: Arc<Context>,
}

impl Queue {
    pub fn new(context: Arc<Context>, parameter_layout: &wgpu::BindGroupLayout) -> Result<Self> {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Ok(Self {
            batch: Batch::new(&context, parameter_layout)?,
            // The threads of a software adapter need the processors.
            submitter: (!context.is_software).then(|| Submitter::start(&context)).flatten(),
            held: VecDeque::new(),
            kept_alive: 0,
            batch_length: FIRST_BATCH,
            load: 0.0,
            bind_groups: BindGroups::default(),
            uploads: Uploads::new(&context, MAX_DATA_BYTES)?,
            in_flight: VecDeque::new(),
            staged: 0,
            last: None,
            records: context.create_buffer(RECORD_BYTES as u64, usage)?,
            context,
        })
    }

    pub fn launch(
        &mut self,
        pipeline: &Arc<Pipeline>,
        bindings: &[Option<Window<'_>>],
        parameters: &[u32],
        workgroups: [u32; 3],
        load: f32,
    ) -> Result<()> {
        self.context.check()?;
        if self.load + load > 1.0 {
            self.flush()?;
        }
        self.load += load;
        let group = self.bind_groups.get(&self.context, pipeline, bindings, &self.records)?;
        self.batch.launch(pipeline, group, parameters, workgroups);
        self.flush_if_due()
    }

    pub fn push(&mut self, command: Command) -> Result<()> {
        self.context.check()?;
        self.batch.push(command);
        self.flush_if_due()
    }

    /// Uploads at most [`UPLOAD_PIECE`] bytes.
    pub fn write(&mut self, buffer: &Buffer, offset: u64, data: &[u8]) -> Result<()> {
        self.context.check()?;
        if data.len() <= MAX_PARAMETER_BYTES {
            self.batch.write(buffer, offset, data);
            return self.flush_if_due();
        }
        // The device works meanwhile, and the batch's own data cannot be left without staging.
        self.flush()?;
        let (staging, range) = (self.uploads.stage(&self.context, data)?, 0..data.len().next_multiple_of(4));
        self.batch.push(Command::Copy { from: staging.clone(), range, to: buffer.clone(), offset });
        self.end_batch(Some(staging))
    }

    /// Whether all commands have been submitted.
    pub fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.held.is_empty() && self.submitter.as_ref().is_none_or(Submitter::is_idle)
    }

    pub fn time_next_pass(&mut self, timer: Option<Timer>) {
        self.batch.timer = timer;
    }

    /// Queues a copy of the fault records to the start of `staging`.
    pub fn fetch_records(&mut self, staging: &Buffer) {
        let range = 0..RECORD_BYTES;
        self.batch.push(Command::Copy { from: self.records.clone(), range, to: staging.clone(), offset: 0 });
    }

    pub fn clear_record(&mut self, record: usize) -> Result<()> {
        let bytes = size_of::<Record>() as u64;
        self.push(Command::Clear { buffer: self.records.clone(), offset: record as u64 * bytes, bytes })
    }

    /// Lets go of the buffers with these ids, which have so many `bytes`. Gives the bytes that a wait would free.
    pub fn forget(&mut self, ids: &FxHashSet<u64>, bytes: u64) -> Result<u64> {
        self.bind_groups.forget(ids);
        self.flush()?;
        self.kept_alive = if self.held.is_empty() { bytes } else { self.kept_alive + bytes };
        Ok(self.kept_alive)
    }

    /// As [`last_submission`](Self::last_submission), for a caller that will wait for it.
    pub fn flush_for_wait(&mut self) -> Result<Option<Submission>> {
        self.batch_length = FIRST_BATCH;
        // The submitter has wgpu's code and data in its caches, and so is quicker at it.
        if !self.batch.is_empty() && self.submitter.as_ref().is_some_and(Submitter::is_awake) {
            self.hand_over()?;
        }
        let last = self.last_submission();
        self.submitter.iter().for_each(Submitter::forget_backlog);
        last
    }

    /// Submits what is queued, none of which may await the compiler.
    pub fn last_submission(&mut self) -> Result<Option<Submission>> {
        self.flush().map(|()| self.last.clone())
    }

    /// The submission that the next one would wait for inside the driver, where nothing can interrupt it.
    ///
    /// Lavapipe takes one at a time. So on a software adapter a full batch is left to a caller that has waited for this.
    pub fn in_the_way(&self) -> Option<Submission> {
        self.last.clone().filter(|_| self.context.is_software)
    }

    fn flush_if_due(&mut self) -> Result<()> {
        if self.context.is_software && self.batch.has_room_for_data() { Ok(()) } else { self.flush_if_full() }
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        let is_hungry = self.held.is_empty() && self.submitter.as_ref().is_some_and(Submitter::is_hungry);
        if !self.batch.is_full(if is_hungry { self.batch_length.min(SHORT_BATCH) } else { self.batch_length }) {
            return Ok(());
        }
        self.batch_length = (2 * self.batch_length).min(LONGEST_BATCH);
        self.hand_over()
    }

    /// Gives the batch to the submitter if that can take it, and else flushes.
    fn hand_over(&mut self) -> Result<()> {
        if self.submitter.is_none() || !self.is_ready() || self.batch.timer.is_some() {
            return self.flush();
        }
        let data = Some(self.batch.data()).filter(|data| !data.is_empty());
        let data = data.map(|data| self.uploads.stage(&self.context, data)).transpose()?;
        if let Some(submitter) = &mut self.submitter {
            submitter.hand_over(self.batch.detach(), data);
        }
        self.load = 0.0;
        self.catch_up(MAX_HANDED_OVER)
    }

    /// Notes what the submitter has submitted, and waits until it has at most `most` batches left.
    fn catch_up(&mut self, most: usize) -> Result<()> {
        while let Some(submitted) = self.submitter.as_mut().and_then(|submitter| submitter.take(most)) {
            let (index, data) = submitted?;
            self.note_submission(index, data, None)?;
        }
        Ok(())
    }

    /// Submits the batch, or holds it.
    pub fn flush(&mut self) -> Result<()> {
        if self.batch.is_empty() { self.catch_up(0) } else { self.end_batch(None) }
    }

    /// Holds the batch if it cannot be submitted now.
    pub fn hold_unless_ready(&mut self) -> Result<()> {
        if self.is_ready() { Ok(()) } else { self.flush() }
    }

    fn is_ready(&self) -> bool {
        self.held.is_empty() && self.batch.awaited().is_none()
    }

    /// `upload` is the staging buffer of a copy in the batch.
    fn end_batch(&mut self, upload: Option<Buffer>) -> Result<()> {
        if self.is_ready() {
            self.submit(Next::Open, upload)?;
        } else {
            self.held.push_back((self.batch.detach(), upload));
        }
        self.load = 0.0;
        Ok(())
    }

    pub fn held_count(&self) -> usize {
        self.held.len()
    }

    pub fn first_held(&self) -> Option<&Batch> {
        self.held.front().map(|(batch, _)| batch)
    }

    /// Submits the first held batch, if its kernels are compiled.
    pub fn submit_held(&mut self) -> Result<()> {
        match self.held.front() {
            Some((batch, upload)) if batch.awaited().is_none() => self.submit(Next::FirstHeld, upload.clone()),
            _ => Ok(()),
        }
    }

    /// If there is no memory to stage its data, the batch stays where it is.
    fn submit(&mut self, next: Next, upload: Option<Buffer>) -> Result<()> {
        self.catch_up(0)?;
        if self.context.is_software {
            exit::wait_at_thread_end(&self.context);
        }
        let batch = if next == Next::Open { &mut self.batch } else { &mut self.held[0].0 };
        let data = Some(batch.data()).filter(|data| !data.is_empty());
        let data = data.map(|data| self.uploads.stage(&self.context, data)).transpose()?;
        let index = self.context.submit(|| batch.encode(&self.context, data.as_ref()))?;
        if next == Next::FirstHeld {
            self.held.pop_front();
            self.kept_alive = if self.held.is_empty() { 0 } else { self.kept_alive };
        }
        self.note_submission(index, data, upload)
    }

    fn note_submission(&mut self, index: Submission, data: Option<Buffer>, upload: Option<Buffer>) -> Result<()> {
        let staged = upload.as_ref().map_or(0, |staging| staging.size() as usize);
        self.in_flight.push_back((index.clone(), staged));
        (self.last, self.staged) = (Some(index), self.staged + staged);
        data.into_iter().chain(upload).try_for_each(|staging| self.uploads.recycle(&self.context, staging))
    }

    /// Whether the host should wait before it queues more.
    pub fn is_ahead(&self) -> bool {
        let may_move_held =
            self.held.len() > MAX_HELD || self.first_held().is_some_and(|batch| batch.awaited().is_none());
        may_move_held
            || self.in_flight.len() >= MAX_IN_FLIGHT
            || self.staged > MAX_STAGED
            || self.batch.is_full(self.batch_length)
    }

    /// The submission to wait for if the host [is ahead](Self::is_ahead), which from here on counts as done.
    pub fn take_overdue(&mut self) -> Option<Submission> {
        let kept = if self.in_flight.len() >= MAX_IN_FLIGHT { MAX_IN_FLIGHT / 2 } else { MAX_IN_FLIGHT };
        let mut overdue = None;
        while (self.in_flight.len() > kept || self.staged > MAX_STAGED)
            && let Some((index, staged)) = self.in_flight.pop_front()
        {
            (overdue, self.staged) = (Some(index), self.staged - staged);
        }
        overdue
    }
}
