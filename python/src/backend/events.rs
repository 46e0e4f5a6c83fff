//! What stands behind a `torch.Event`.

use crate::{device::opened, raise};
use pyo3::prelude::*;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use tilewright::Marker;

#[derive(Default)]
pub(super) struct Event(Mutex<Recording>);

#[derive(Clone, Default)]
struct Recording {
    /// There is none if the device was not open, so that no work came before.
    marker: Option<Marker>,
    reached_at: Option<Instant>,
}

impl Event {
    fn recording(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A timed event waits for the work before it, and reads the host's clock: not every GPU has timestamps.
    pub fn record(&self, py: Python<'_>, is_timed: bool) -> PyResult<()> {
        let marker = opened(py)?.map(|device| py.detach(|| device.marker())).transpose().map_err(raise)?;
        *self.recording() = Recording { marker, reached_at: None };
        if is_timed {
            self.wait(py)?;
            self.recording().reached_at = Some(Instant::now());
        }
        Ok(())
    }

    pub fn is_reached(&self, py: Python<'_>) -> PyResult<bool> {
        let marker = self.recording().marker.clone();
        marker.map_or(Ok(true), |marker| py.detach(|| marker.is_reached()).map_err(raise))
    }

    pub fn wait(&self, py: Python<'_>) -> PyResult<()> {
        let marker = self.recording().marker.clone();
        marker.map_or(Ok(()), |marker| py.detach(|| marker.wait()).map_err(raise))
    }

    /// Negative if `end` was recorded first.
    pub fn milliseconds_until(&self, end: &Self) -> Option<f64> {
        let start = self.recording().reached_at?;
        let end = end.recording().reached_at?;
        Some(((end - start).as_secs_f64() - (start - end).as_secs_f64()) * 1e3)
    }
}
