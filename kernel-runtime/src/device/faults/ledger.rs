//! Which buffers a fault has spoiled, and who has yet to hear of it.
//!
//! The host learns of a fault long after the launch. So from the first launch that may fault, a *suspect*, it logs which
//! buffers each launch uses. A wait *settles* the suspects. If one did fault, the log shows where its values went.

use super::operator::OperatorScope;
use crate::Error;
use crate::device::{gpu::Pipeline, record::RECORDS};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, ThreadId};

/// A log of this length is settled before it grows further.
const LONGEST_LOG: usize = 1 << 17;
/// Threads that end without waiting leave their faults behind. Past this many, the oldest is dropped.
const MOST_UNHEARD: usize = 1024;

/// Buffers are named by their ids.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    /// Nothing that the buffer held matters from here on.
    Renewed(u64),
    Reads(u64),
    Writes(u64),
    /// The end of the entries of one launch.
    End {
        is_suspect: bool,
    },
}

pub(super) struct Suspect {
    pub operator: Option<&'static str>,
    /// The one that it reports in, if it does.
    pub record: Option<usize>,
    /// Its pipeline and the name of its kernel, if that was not yet known to compile.
    compiling: Option<(Arc<Pipeline>, String)>,
    thread: ThreadId,
}

impl Suspect {
    /// A launch of this thread's.
    pub fn new(record: Option<usize>, compiling: Option<(Arc<Pipeline>, String)>) -> Self {
        Self { operator: OperatorScope::current(), record, compiling, thread: thread::current().id() }
    }

    pub fn compile_error(&self) -> Option<Error> {
        let (pipeline, kernel) = self.compiling.as_ref()?;
        Some(pipeline.error()?.caused_by(self.operator.unwrap_or(kernel)))
    }
}

/// A fault that the thread which launched it has not been told of, and that no read has met.
struct Unheard {
    fault: Arc<Error>,
    thread: ThreadId,
    /// Another thread's `synchronize` has returned it.
    is_announced: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// From the launch of the first of `suspects` on.
    log: Vec<Entry>,
    suspects: VecDeque<Suspect>,
    /// How many suspects came before those.
    settled: u64,
    /// Records are given out in turn.
    next_record: usize,
    records_in_use: usize,
    /// As of the start of the log.
    spoiled: FxHashMap<u64, Arc<Error>>,
    unheard: VecDeque<Unheard>,
}

impl Ledger {
    /// Whether a launch that is no suspect can spoil anything.
    pub fn is_watching(&self) -> bool {
        !(self.suspects.is_empty() && self.spoiled.is_empty())
    }

    pub fn is_full(&self) -> bool {
        self.records_in_use == RECORDS || self.log.len() >= LONGEST_LOG
    }

    /// How many suspects there have been, if any of them is unsettled.
    pub fn unsettled(&self) -> Option<u64> {
        (!self.suspects.is_empty()).then(|| self.count())
    }

    pub fn next_record(&self) -> usize {
        self.next_record
    }

    fn count(&self) -> u64 {
        self.settled + self.suspects.len() as u64
    }

    pub fn note(&mut self, entries: impl FnOnce(&mut Vec<Entry>)) {
        entries(&mut self.log);
        self.log.push(Entry::End { is_suspect: false });
        if self.suspects.is_empty() {
            self.settle(self.settled, |_| None);
        }
    }

    /// A suspect that has a record has the [next](Self::next_record).
    pub fn note_suspect(&mut self, suspect: Suspect, entries: impl FnOnce(&mut Vec<Entry>)) {
        entries(&mut self.log);
        self.log.push(Entry::End { is_suspect: true });
        if suspect.record.is_some() {
            (self.next_record, self.records_in_use) = ((self.next_record + 1) % RECORDS, self.records_in_use + 1);
        }
        self.suspects.push_back(suspect);
    }

    /// Settles the first `count` suspects that there have been. `judge` gives each one's fault.
    pub fn settle(&mut self, count: u64, mut judge: impl FnMut(&Suspect) -> Option<Error>) {
        let (mut log, mut done) = (std::mem::take(&mut self.log), 0);
        for launch in log.split_inclusive(|entry| matches!(entry, Entry::End { .. })) {
            let own = match launch.last() {
                Some(Entry::End { is_suspect: true }) if self.settled >= count => break,
                Some(Entry::End { is_suspect: true }) => self.settle_next(&mut judge),
                _ => None,
            };
            if own.is_some() || !self.spoiled.is_empty() {
                self.spread(launch, own);
            }
            done += launch.len();
        }
        log.drain(..done);
        self.log = log;
    }

    fn settle_next(&mut self, judge: impl FnOnce(&Suspect) -> Option<Error>) -> Option<Arc<Error>> {
        let suspect = self.suspects.pop_front()?;
        self.settled += 1;
        self.records_in_use -= usize::from(suspect.record.is_some());
        let (fault, thread) = (Arc::new(judge(&suspect)?), suspect.thread);
        if self.unheard.len() == MOST_UNHEARD {
            self.unheard.pop_front();
        }
        self.unheard.push_back(Unheard { fault: fault.clone(), thread, is_announced: false });
        Some(fault)
    }

    /// A launch spoils all that it writes, with the fault of what it was given or else with its own.
    fn spread(&mut self, launch: &[Entry], own: Option<Arc<Error>>) {
        let mut given = None;
        for entry in launch {
            match entry {
                Entry::Renewed(buffer) => _ = self.spoiled.remove(buffer),
                Entry::Reads(buffer) | Entry::Writes(buffer) => given = given.or(self.spoiled.get(buffer).cloned()),
                Entry::End { .. } => {}
            }
        }
        let Some(fault) = given.or(own) else { return };
        for entry in launch {
            if let Entry::Writes(buffer) = entry {
                self.spoiled.insert(*buffer, fault.clone());
            }
        }
    }

    /// The fault that spoiled the buffer which this thread has read, or else one of this thread's own.
    pub fn report_to_reader(&mut self, buffer: Option<u64>) -> Option<Error> {
        let spoiler = buffer.and_then(|buffer| self.spoiled.get(&buffer)).cloned();
        if let Some(fault) = &spoiler {
            self.unheard.retain(|unheard| !Arc::ptr_eq(&unheard.fault, fault));
        }
        let own = self.take_own();
        spoiler.or(own).map(Arc::unwrap_or_clone)
    }

    /// One of this thread's own faults, or else one that no thread has been told of.
    pub fn report_to_waiter(&mut self) -> Option<Error> {
        let fault = self.take_own().map(Arc::unwrap_or_clone).or_else(|| self.unannounced());
        self.unheard.iter_mut().for_each(|unheard| unheard.is_announced = true);
        fault
    }

    pub fn unannounced(&self) -> Option<Error> {
        self.unheard.iter().find(|unheard| !unheard.is_announced).map(|unheard| Error::clone(&unheard.fault))
    }

    /// The first of this thread's faults, which stands for them all.
    fn take_own(&mut self) -> Option<Arc<Error>> {
        let thread = thread::current().id();
        let first = self.unheard.iter().find(|unheard| unheard.thread == thread)?.fault.clone();
        self.unheard.retain(|unheard| unheard.thread != thread);
        Some(first)
    }
}
