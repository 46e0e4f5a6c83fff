//! Encodes and submits batches on a thread of its own, since that is most of what a launch costs the host.

use super::spin::spin;
use super::{Context, batch::Batch, platform::Submission, without_panic};
use crate::Result;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::Release};
use std::sync::{Arc, mpsc};
use std::{thread::JoinHandle, time::Duration};
use wgpu::Buffer;

/// A GPU with this many submissions left cannot run out of work while the host fills the longest batch.
const BACKLOG: usize = 4;

/// Each with the staging buffer of the batch's data, if it has any.
type HandedOver = (Batch, Option<Buffer>);
pub(super) type Submitted = (Submission, Option<Buffer>);

pub(super) struct Submitter {
    /// Dropping the sender ends the thread.
    thread: Option<(mpsc::Sender<HandedOver>, JoinHandle<()>)>,
    submitted: mpsc::Receiver<Result<Submitted>>,
    /// Batches that were handed over, and have not been taken back.
    pending: usize,
    status: Arc<Status>,
    context: Arc<Context>,
}

/// What the thread tells the host. Only speed depends on it.
#[derive(Default)]
struct Status {
    /// The GPU had a [`BACKLOG`] at the last submission.
    has_backlog: AtomicBool,
    is_awake: AtomicBool,
}

impl Submitter {
    /// None where there are no threads.
    pub fn start(context: &Arc<Context>) -> Option<Self> {
        let ((sender, batches), (report, submitted)) = (mpsc::channel::<HandedOver>(), mpsc::channel());
        let status = Arc::<Status>::default();
        let (own, told) = (context.clone(), status.clone());
        let work = move || {
            let mut recent = VecDeque::new();
            while let Some((mut batch, data)) = told.receive(&batches) {
                let index = without_panic(|| own.submit(|| batch.encode(&own, data.as_ref())));
                let index = index.unwrap_or_else(|cause| Err(own.fail(cause)));
                drop(batch);
                recent.extend(index.iter().cloned());
                if recent.len() == BACKLOG {
                    // A failure stays with the context, and the next call reports it.
                    let is_done = own.wait_at_most(recent.pop_front(), Some(Duration::ZERO)).unwrap_or(true);
                    told.has_backlog.store(!is_done, Relaxed);
                }
                _ = report.send(index.map(|index| (index, data)));
                own.handed_over.fetch_sub(1, Release);
            }
        };
        let thread = std::thread::Builder::new().name("tilewright-submit".into()).spawn(work).ok()?;
        Some(Self { thread: Some((sender, thread)), submitted, pending: 0, status, context: context.clone() })
    }

    pub fn is_idle(&self) -> bool {
        self.pending == 0
    }

    /// Whether both the thread and the GPU could soon take more work.
    pub fn is_hungry(&self) -> bool {
        self.context.handed_over.load(Relaxed) == 0 && !self.status.has_backlog.load(Relaxed)
    }

    /// Whether the thread would start on a batch at once.
    pub fn is_awake(&self) -> bool {
        self.status.is_awake.load(Relaxed)
    }

    /// The caller is about to wait for all submissions.
    pub fn forget_backlog(&self) {
        self.status.has_backlog.store(false, Relaxed);
    }

    /// `data` is the staged data of the batch.
    pub fn hand_over(&mut self, batch: Batch, data: Option<Buffer>) {
        super::exit::wait_at_thread_end(&self.context);
        self.context.handed_over.fetch_add(1, Release);
        self.pending += 1;
        if let Some((sender, _)) = &self.thread {
            _ = sender.send((batch, data));
        }
    }

    /// The oldest batch that was handed over, if it is submitted. This waits for it while more than `most` are pending.
    pub fn take(&mut self, most: usize) -> Option<Result<Submitted>> {
        let submitted = match self.pending > most {
            true => spin(|| try_receive(&self.submitted)).unwrap_or_else(|| self.submitted.recv().ok())?,
            false => self.submitted.try_recv().ok()?,
        };
        self.pending -= 1;
        Some(submitted)
    }
}

impl Status {
    /// The next batch, unless the submitter was dropped.
    fn receive(&self, batches: &mpsc::Receiver<HandedOver>) -> Option<HandedOver> {
        // With a backlog there is no hurry.
        let soon = (!self.has_backlog.load(Relaxed)).then(|| spin(|| try_receive(batches))).flatten();
        soon.unwrap_or_else(|| {
            self.is_awake.store(false, Relaxed);
            batches.recv().ok().inspect(|_| self.is_awake.store(true, Relaxed))
        })
    }
}

/// None while there may be more to come.
fn try_receive<T>(receiver: &mpsc::Receiver<T>) -> Option<Option<T>> {
    match receiver.try_recv() {
        Err(mpsc::TryRecvError::Empty) => None,
        outcome => Some(outcome.ok()),
    }
}

impl Drop for Submitter {
    fn drop(&mut self) {
        // A forked process does not have the thread.
        if let Some((sender, thread)) = self.thread.take().filter(|_| self.context.process.is_current()) {
            drop(sender);
            _ = thread.join();
        }
    }
}
