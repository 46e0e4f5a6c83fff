//! Runs an operator with the engines noting what they are asked for, in place of launching it.

mod access;
mod kernel;

pub(crate) use access::{Access, Buffer};
pub(crate) use kernel::{Core, Kernel, Node, Nodes, Operation, Store};

use std::{cell::RefCell, rc::Rc};
use tilewright_runtime::capture::{Capture, Launch};

/// What an operator does to storage.
pub(crate) enum FusionStep {
    Kernel(Box<Kernel>),
    /// Launches that nothing fuses with.
    Opaque(Vec<Launch>),
}

impl FusionStep {
    /// The id of each storage that the step uses, and whether it is written.
    fn storages(&self) -> Vec<(u64, bool)> {
        match self {
            Self::Kernel(kernel) => {
                let written = kernel.stores.iter().map(|store| (store.access.buffer.id(), true));
                kernel.reads().map(|id| (id, false)).chain(written).collect()
            }
            Self::Opaque(launches) => {
                let tensors = launches.iter().flat_map(Launch::tensors);
                tensors.map(|(tensor, is_written)| (tensor.storage_id(), is_written)).collect()
            }
        }
    }

    pub fn reads(&self) -> impl Iterator<Item = u64> + use<> {
        self.storages().into_iter().filter_map(|(id, is_written)| (!is_written).then_some(id))
    }

    pub fn writes(&self) -> impl Iterator<Item = u64> + use<> {
        self.storages().into_iter().filter_map(|(id, is_written)| is_written.then_some(id))
    }
}

struct Recorder {
    capture: Rc<Capture>,
    steps: Vec<FusionStep>,
}

impl Recorder {
    fn note_launches(&mut self) {
        self.steps.extend(self.capture.take().into_iter().map(|launch| FusionStep::Opaque(vec![launch])));
    }
}

thread_local! {
    static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) };
}

/// Whether the operator that is running is being recorded for a graph.
pub(super) fn is_on() -> bool {
    RECORDER.with_borrow(Option::is_some)
}

/// An engine describes its work. If this gives true the work is recorded, and the engine must not launch it.
#[inline]
pub(super) fn offer(describe: impl FnOnce() -> Option<Kernel>) -> bool {
    is_on() && describe().map(note).is_some()
}

fn note(kernel: Kernel) {
    RECORDER.with_borrow_mut(|recorder| {
        let Some(recorder) = recorder else { return };
        recorder.note_launches();
        recorder.steps.push(FusionStep::Kernel(Box::new(kernel)));
    });
}

/// Stops the recorder even if the work panics.
struct Stop;

impl Drop for Stop {
    fn drop(&mut self) {
        RECORDER.take();
    }
}

/// What `work` gives, and its steps in order.
pub(crate) fn steps_of<T>(capture: &Rc<Capture>, work: impl FnOnce() -> T) -> (T, Vec<FusionStep>) {
    let _stop = Stop;
    RECORDER.set(Some(Recorder { capture: capture.clone(), steps: Vec::new() }));
    let result = work();
    let mut recorder = RECORDER.take().expect("only this function stops the recorder");
    recorder.note_launches();
    (result, recorder.steps)
}
