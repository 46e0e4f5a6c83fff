//! Takes the faults that running kernels report to those whom they concern.

mod ledger;
mod messages;
mod operator;

pub(crate) use messages::Message;
pub use operator::OperatorScope;

use super::record::{RECORDS, Record, word};
use super::{buffer::Window, gpu::Gpu, gpu::platform, program::Program};
use crate::Result;
use ledger::{Entry, Ledger, Suspect};
use messages::Messages;
use parking_lot::{Mutex, MutexGuard};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Default)]
pub(super) struct Faults {
    pub messages: Messages,
    /// Taken before the queue's lock, and never held during a wait.
    ledger: Mutex<Ledger>,
    /// A copy of [`Ledger::is_watching`], so that most launches take no lock here.
    is_watching: AtomicBool,
}

impl Faults {
    /// Queues a launch on a GPU. `queue` is given the number of the launch's record, if it may fault.
    #[inline]
    pub fn launch(
        &self,
        gpu: &Gpu,
        program: &Program,
        bindings: &[Option<Window<'_>>],
        queue: impl FnOnce(Option<usize>) -> Result<()>,
    ) -> Result<()> {
        // A kernel that turns out not to compile spoils what it should have written, as a fault does.
        let doubtful = program.doubtful_pipeline();
        let is_suspect = program.may_fault() || doubtful.is_some();
        if !is_suspect && !self.is_watching.load(Relaxed) {
            return queue(None);
        }
        // The lock is held until the launch is queued, so that a wait covers every suspect that was noted before it.
        let mut ledger = self.ledger_with_room(gpu)?;
        if is_suspect {
            let record = program.may_fault().then(|| ledger.next_record());
            queue(record)?;
            let compiling = doubtful.map(|pipeline| (pipeline.clone(), program.name.clone()));
            ledger.note_suspect(Suspect::new(record, compiling), entries(program, bindings));
            self.is_watching.store(true, Relaxed);
        } else {
            queue(None)?;
            ledger.note(entries(program, bindings));
            self.is_watching.store(ledger.is_watching(), Relaxed);
        }
        Ok(())
    }

    fn ledger_with_room(&self, gpu: &Gpu) -> Result<MutexGuard<'_, Ledger>> {
        loop {
            if let Some(ledger) = Some(self.ledger.lock()).filter(|ledger| !ledger.is_full()) {
                return Ok(ledger);
            }
            platform::may_block("await a read or `synchronize_async` sooner after launches that may fault")?;
            self.settle(gpu, |records| gpu.synchronize(records))?;
        }
    }

    /// Notes a launch that the interpreter has run.
    pub fn note_finished(&self, program: &Program, bindings: &[Option<Window<'_>>], record: Record) {
        if record[word::CODE] == 0 && !self.is_watching.load(Relaxed) {
            return;
        }
        let mut ledger = self.ledger.lock();
        ledger.note_suspect(Suspect::new(None, None), entries(program, bindings));
        ledger.settle(u64::MAX, |suspect| self.messages.explain(record, suspect.operator));
        self.is_watching.store(ledger.is_watching(), Relaxed);
    }

    /// Runs a wait for all queued work. If any of that work may have faulted, `wait` is given the records to fill.
    pub fn settle(&self, gpu: &Gpu, wait: impl FnOnce(Option<&mut [Record]>) -> Result<()>) -> Result<()> {
        let Some(count) = self.unsettled() else { return wait(None) };
        let mut records = vec![Record::default(); RECORDS];
        wait(Some(&mut records))?;
        self.settle_with(gpu, count, &records)
    }

    /// How many launches may have faulted so far, if any of them is unsettled.
    pub fn unsettled(&self) -> Option<u64> {
        self.ledger.lock().unsettled()
    }

    /// `records` were copied after the first `count` of those launches.
    pub fn settle_with(&self, gpu: &Gpu, count: u64, records: &[Record]) -> Result<()> {
        let (mut ledger, mut used) = (self.ledger.lock(), Vec::new());
        ledger.settle(count, |suspect| {
            let explain =
                |record: usize| self.messages.explain(records[record], suspect.operator).inspect(|_| used.push(record));
            suspect.compile_error().or_else(|| suspect.record.and_then(explain))
        });
        self.is_watching.store(ledger.is_watching(), Relaxed);
        // Still under the lock, so that no launch is given a record before it is cleared.
        used.into_iter().try_for_each(|record| gpu.clear_record(record))
    }

    /// Drops what is known of buffers that will not be used again.
    pub fn forget(&self, buffers: impl Iterator<Item = u64>) {
        if self.is_watching.load(Relaxed) {
            self.ledger.lock().note(|log| log.extend(buffers.map(Entry::Renewed)));
        }
    }

    /// The outcome of a read, which has been settled. `buffer` is the one that was read, unless it is renewed.
    pub fn report_to_reader(&self, buffer: Option<u64>) -> Result<()> {
        self.ledger.lock().report_to_reader(buffer).map_or(Ok(()), Err)
    }

    /// A fault that no thread has been told of, and that stays so.
    pub fn unannounced(&self) -> Result<()> {
        self.ledger.lock().unannounced().map_or(Ok(()), Err)
    }

    /// The outcome of a `synchronize`, which has been settled.
    pub fn report_to_waiter(&self) -> Result<()> {
        self.ledger.lock().report_to_waiter().map_or(Ok(()), Err)
    }
}

/// Logs what a launch does to its storages.
fn entries(program: &Program, bindings: &[Option<Window<'_>>]) -> impl FnOnce(&mut Vec<Entry>) {
    move |log| {
        for (binding, &is_written) in bindings.iter().zip(program.written()) {
            let Some(Window { buffer, .. }) = binding else { continue };
            if buffer.take_renewal() {
                log.push(Entry::Renewed(buffer.id));
            }
            log.push(if is_written { Entry::Writes(buffer.id) } else { Entry::Reads(buffer.id) });
        }
    }
}
