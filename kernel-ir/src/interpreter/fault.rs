//! What stops a launch, and how it is put into words.

use crate::{Barrier, Location};
use std::fmt;

/// Why a kernel stopped: what happened, in which threads, and where in the author's source.
#[derive(Clone, Debug)]
pub struct Fault {
    kernel: String,
    location: Option<Location>,
    cause: Box<Cause>,
}

impl Fault {
    pub(super) fn new(kernel: &str, location: Option<Location>, cause: Cause) -> Self {
        Self { kernel: kernel.to_owned(), location, cause: Box::new(cause) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "kernel `{}`", self.kernel)?;
        if let Some(location) = self.location {
            write!(f, " at {location}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for Fault {}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("the interpreter cannot run {0}")]
    Unsupported(&'static str),
    #[error("the launch has {given} {what}, but the kernel takes {expected}")]
    Arguments { what: &'static str, expected: usize, given: usize },
    #[error("index out of range: {thread} {action} {element}, but the length is {len}")]
    OutOfRange { thread: Thread, action: Action, element: Element, len: usize },
    #[error("read of unset workgroup memory: {thread} {action} {element}, which no thread has written")]
    Unset { thread: Thread, action: Action, element: Element },
    #[error(
        "data race: {thread} {action} {element}, and {other} {other_action} it at {other_location}, {}",
        missing_order(thread, other, *barrier)
    )]
    Race {
        thread: Thread,
        action: Action,
        element: Element,
        other: Thread,
        other_action: Action,
        other_location: Location,
        barrier: Barrier,
    },
    #[error("divergent barrier: {present} reaches it, but thread {missing} does not")]
    DivergentBarrier { present: Thread, missing: usize },
    #[error("divergent fragment: {present} works on it, but lane {lane} of its subgroup of {size} does not")]
    DivergentFragment { present: Thread, lane: usize, size: usize },
    #[error("divergent fragment: it starts at {element} in {thread}, but elsewhere in thread {other}")]
    ScatteredFragment { thread: Thread, element: Element, other: usize },
    #[error(
        "misaligned fragment: {thread} {action} it at {element} with a stride of {stride}, \
         but both must be multiples of 16 bytes"
    )]
    MisalignedFragment { thread: Thread, action: Action, element: Element, stride: usize },
    #[error("assertion failed in {thread}: {message}")]
    Assertion { thread: Thread, message: String },
    #[error("integer division by zero in {thread}")]
    DivisionByZero { thread: Thread },
}

fn missing_order(thread: &Thread, other: &Thread, barrier: Barrier) -> &'static str {
    match barrier {
        _ if thread.workgroup != other.workgroup => "and no barrier can order two workgroups",
        Barrier::Storage => "with no storage barrier between them",
        Barrier::Subgroup => "with no subgroup barrier between them",
        Barrier::Workgroup => "with no workgroup barrier between them",
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Thread {
    pub workgroup: [u32; 3],
    pub local: usize,
    /// It stands for its whole subgroup, which works on a fragment.
    pub with_subgroup: bool,
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let subgroup = if self.with_subgroup { "the subgroup of " } else { "" };
        write!(f, "{subgroup}thread {} of workgroup {:?}", self.local, self.workgroup)
    }
}

/// A scalar of a memory.
#[derive(Clone, Debug)]
pub(super) struct Element {
    pub memory: String,
    pub index: u64,
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}[{}]`", self.memory, self.index)
    }
}

/// What a thread does to a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Read,
    Write,
    Atomic,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::Atomic => "atomically updates",
        })
    }
}
