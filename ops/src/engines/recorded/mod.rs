//! Runs an operator with the engines noting what they are asked for, in place of launching it.

mod access;
mod kernel;

pub(crate) use access::{Access, Buffer};
pub(crate) use kernel::{Core, Kernel, Node, Nodes, Operation, Store};

use tilewright_runtime::capture::{Capture, Launch, Noted};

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
                launches.iter().flat_map(Launch::storages).map(|used| (used.id, used.is_written)).collect()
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

/// Whether the operator that is running is being recorded for a graph.
pub(super) fn is_on() -> bool {
    Capture::takes_descriptions()
}

/// An engine describes its work. If this gives true the work is recorded, and the engine must not launch it.
#[inline]
pub(super) fn offer(describe: impl FnOnce() -> Option<Kernel>) -> bool {
    Capture::describe(describe)
}

/// What `work` gives, and its steps in order.
pub(crate) fn steps_of<T>(capture: &Capture, work: impl FnOnce() -> T) -> (T, Vec<FusionStep>) {
    let (result, noted) = capture.take_described(work);
    let step = |noted| match noted {
        Noted::Launch(launch) => FusionStep::Opaque(vec![launch]),
        Noted::Description(kernel) => FusionStep::Kernel(kernel.downcast().expect("only engines describe themselves")),
    };
    (result, noted.into_iter().map(step).collect())
}
