//! The public face of a recording.

use crate::Result;
use crate::recorder::{self, Launch, Noted, Purpose, Recording};
use std::any::Any;

/// While this lives, its thread's launches are noted and not run, and its new tensors are placeholders with no memory.
///
/// Uploading, clearing or reading a tensor is an error meanwhile. So is any use of a placeholder afterwards, other than
/// to make a [`Replay`](super::Replay).
pub struct Capture(Recording);

impl Capture {
    /// Starts a capture. A thread has one at a time.
    pub fn begin() -> Result<Self> {
        // An export is set aside while a graph is planned.
        if recorder::mode().noting != Some(Purpose::Export) {
            Self::refuse("another capture")?;
        }
        Ok(Self(Recording::begin(Purpose::Replay)))
    }

    /// Starts a capture for another library to run, in which new tensors may be [zeros](Self::finish).
    #[doc(hidden)]
    pub fn begin_for_host() -> Self {
        Self(Recording::begin(Purpose::Host))
    }

    /// The ids of the storages that must start as zeros.
    #[doc(hidden)]
    pub fn finish(self) -> Vec<u64> {
        self.0.take().zeros.into_iter().collect()
    }

    /// An error that names `what`, if this thread is capturing. It is for work that a replay could not repeat.
    pub fn refuse(what: &str) -> Result<()> {
        recorder::refuse(what)
    }

    /// Whether this thread is within [`exactly`](Self::exactly).
    pub fn is_exact() -> bool {
        recorder::mode().is_exact
    }

    /// Runs `work`, whose kernels get their sizes, strides and `usize` arguments as constants.
    ///
    /// Views then share their index arithmetic and take no launch-time words, but each layout compiles a pipeline.
    pub fn exactly<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.with(|mode| mode.is_exact = true, work)
    }

    /// The launches since the last call of this.
    pub fn take(&self) -> Vec<Launch> {
        self.0.take_work().into_launches()
    }

    /// Runs `work`, parts of which may [`describe`](Self::describe) themselves, as they do for fusion. Gives all that was noted.
    #[doc(hidden)]
    pub fn take_described<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<Noted>) {
        (self.0.with(|mode| mode.takes_descriptions = true, work), self.0.take_work().work)
    }

    /// Whether this thread is within [`take_described`](Self::take_described).
    #[doc(hidden)]
    #[inline]
    pub fn takes_descriptions() -> bool {
        recorder::mode().takes_descriptions
    }

    /// Notes a description, if one is wanted and there is one. The work must then launch nothing.
    #[doc(hidden)]
    #[inline]
    pub fn describe<T: Any>(description: impl FnOnce() -> Option<T>) -> bool {
        let note = |description| recorder::note(Noted::Description(Box::new(description)));
        Self::takes_descriptions() && description().map(note).is_some()
    }
}
