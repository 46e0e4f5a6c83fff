//! Takes the faults that running kernels report to those whom they concern.

mod ledger;
mod messages;
mod operator;

pub(super) use ledger::RECORDS;
pub(crate) use messages::{FIRST_RECORD, Message, RECORD_PARAMETER, Record, word};
pub use operator::OperatorScope;

use super::gpu::Gpu;
use super::{Binding, Device, Engine, Program, Storage};
use crate::Result;
use ledger::{Entry, Ledger};
use messages::Messages;
use parking_lot::{Mutex, MutexGuard};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Default)]
pub(super) struct Faults {
    messages: Messages,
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
        bindings: &[Binding<'_>],
        queue: impl FnOnce(Option<usize>) -> Result<()>,
    ) -> Result<()> {
        if !program.may_fault() && !self.is_watching.load(Relaxed) {
            return queue(None);
        }
        // The lock is held until the launch is queued, so that a wait covers every suspect that was noted before it.
        let mut ledger = self.ledger_with_room(gpu)?;
        if program.may_fault() {
            queue(Some(ledger.next_record()))?;
            ledger.note_suspect(OperatorScope::current(), entries(program, bindings));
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
            self.settle(gpu, |records| gpu.synchronize(records))?;
        }
    }

    /// Notes a launch that the interpreter has run.
    pub fn note_finished(&self, program: &Program, bindings: &[Binding<'_>], record: Record) {
        if record[word::CODE] == 0 && !self.is_watching.load(Relaxed) {
            return;
        }
        let mut ledger = self.ledger.lock();
        ledger.note_suspect(OperatorScope::current(), entries(program, bindings));
        ledger.settle(u64::MAX, |_, operator| self.messages.explain(record, operator));
        self.is_watching.store(ledger.is_watching(), Relaxed);
    }

    /// Runs a wait for all queued work. If any of that work may have faulted, `wait` is given the records to fill.
    pub fn settle(&self, gpu: &Gpu, wait: impl FnOnce(Option<&mut [Record]>) -> Result<()>) -> Result<()> {
        let Some(count) = self.ledger.lock().unsettled() else { return wait(None) };
        let mut records = vec![Record::default(); RECORDS];
        wait(Some(&mut records))?;
        let (mut ledger, mut used) = (self.ledger.lock(), Vec::new());
        ledger.settle(count, |record, operator| {
            self.messages.explain(records[record], operator).inspect(|_| used.push(record))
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

    /// The outcome of a read of `storage`, which has been settled.
    pub fn report_to_reader(&self, storage: &Storage) -> Result<()> {
        let buffer = (!storage.is_renewed()).then(|| storage.id());
        self.ledger.lock().report_to_reader(buffer).map_or(Ok(()), Err)
    }

    /// The outcome of a `synchronize`, which has been settled.
    pub fn report_to_waiter(&self) -> Result<()> {
        self.ledger.lock().report_to_waiter().map_or(Ok(()), Err)
    }
}

/// Logs what a launch does to its storages.
fn entries(program: &Program, bindings: &[Binding<'_>]) -> impl FnOnce(&mut Vec<Entry>) {
    move |log| {
        for (binding, &is_written) in bindings.iter().zip(program.written()) {
            let Binding::Storage(storage, _) = binding else { continue };
            if storage.take_renewal() {
                log.push(Entry::Renewed(storage.id()));
            }
            log.push(if is_written { Entry::Writes(storage.id()) } else { Entry::Reads(storage.id()) });
        }
    }
}

impl Device {
    /// The code that a kernel puts in its record to report this message. Never 0.
    pub(crate) fn fault_code(&self, message: Message) -> u32 {
        self.0.faults.messages.code(message)
    }

    /// The message of each code so far, from 1 up.
    pub(crate) fn fault_messages(&self) -> Vec<String> {
        self.0.faults.messages.all()
    }

    /// Waits for all queued work, and learns of its faults.
    pub(super) fn settle(&self) -> Result<()> {
        self.check_process()?;
        if let Engine::Gpu(gpu) = &self.0.engine {
            self.retry_with_empty_pool(|| self.0.faults.settle(gpu, |records| gpu.synchronize(records)))?;
        }
        self.trim_pool(0)
    }

    /// As [`synchronize`](Self::synchronize), for the sake of a measurement: the program's own wait gets the fault too.
    pub(crate) fn synchronize_leaving_faults(&self) -> Result<()> {
        self.settle()?;
        self.0.faults.ledger.lock().unannounced().map_or(Ok(()), Err)
    }
}
