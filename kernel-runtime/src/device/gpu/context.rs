//! The calls into wgpu that can fail, with their failures turned into errors.

use super::platform::{self, Scopes, Submission};
use super::spin::spin;
use super::workers::Workers;
use crate::device::buffer::out_of_memory;
use crate::device::fork::Process;
use crate::{Error, ErrorKind, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use wgpu::ErrorFilter;

/// How long a wait goes on before it asks whether it is interrupted.
const PATIENCE: Duration = Duration::from_millis(50);

/// Who requested the wgpu device, and so sets its error handlers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::device) enum Owner {
    Runtime,
    Program,
}

pub(in crate::device) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub is_software: bool,
    /// Batches that another thread has yet to submit.
    pub handed_over: std::sync::atomic::AtomicUsize,
    pub process: Process,
    /// The threads that compile pipelines.
    pub compiler: Workers,
    pub is_interrupted: OnceLock<fn() -> bool>,
    /// The last wait was given up, so the next asks at once: the rest of an operator may have many.
    was_interrupted: AtomicBool,
    owner: Owner,
    scopes: Scopes,
    /// The first failure. It is final: queued work may have been dropped, so no later result can be trusted.
    failure: Arc<OnceLock<String>>,
}

impl Context {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, owner: Owner) -> Self {
        let is_software = device.adapter_info().device_type == wgpu::DeviceType::Cpu;
        let (process, is_interrupted, failure) = (Process::current(), OnceLock::new(), Arc::default());
        let context = Self {
            device,
            queue,
            is_software,
            handed_over: 0.into(),
            process,
            compiler: Workers::default(),
            is_interrupted,
            was_interrupted: false.into(),
            owner,
            scopes: Scopes::default(),
            failure,
        };
        if owner == Owner::Runtime {
            context.install_handlers();
        }
        context
    }

    fn install_handlers(&self) {
        let (on_error, on_loss) = (self.failure.clone(), self.failure.clone());
        self.device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| format!("the device has failed: {error}"));
        }));
        self.device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| format!("the device was lost ({reason:?}) {message}").trim_end().into());
        });
    }

    /// Runs `work`, any error of which fails the device. Where the handlers are the program's, that takes error scopes.
    /// So it does in a browser, which may call a handler after the read that the error has spoiled.
    pub fn guard<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        if self.owner == Owner::Runtime && !cfg!(web) {
            return Ok(work());
        }
        let outcome = self.capture(ErrorFilter::OutOfMemory, || self.capture_refusal(work));
        outcome.flatten().map_err(|cause| self.fail(cause))
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(Error::new(ErrorKind::Device, cause)))
    }

    /// A lost device's buffers are invalid at once, but wgpu reports the loss only when its queue has drained.
    pub fn fail_to_map(&self, cause: impl std::fmt::Display) -> Error {
        self.fail(format_args!("it seems to be lost, since its memory cannot be mapped: {cause}"))
    }

    /// As [`check`](Self::check), once the errors of all calls so far have come in.
    pub async fn settle(&self) -> Result<()> {
        self.scopes.settle().await;
        self.check()
    }

    /// Marks the device as failed, and returns the first cause.
    pub fn fail(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Device, self.failure.get_or_init(|| format!("the device has failed: {cause}")))
    }

    /// One that the host can write starts out mapped.
    pub fn create_buffer(&self, size: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let size = size.next_multiple_of(crate::device::pool::GRANULE);
        let mapped_at_creation = usage.contains(wgpu::BufferUsages::MAP_WRITE);
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation };
        let is_storage = usage.contains(wgpu::BufferUsages::STORAGE);
        let device = if is_storage { platform::handle_for_storage(&self.device) } else { self.device.clone() };
        let buffer = self.guard(|| self.capture(ErrorFilter::OutOfMemory, || device.create_buffer(&descriptor)))?;
        self.check()?;
        buffer.map_err(|_| out_of_memory(size))
    }

    /// Runs `work`, and returns the text with which wgpu or the driver refused it.
    pub fn capture_refusal<T>(&self, work: impl FnOnce() -> T) -> Result<T, String> {
        self.capture(ErrorFilter::Internal, || self.capture(ErrorFilter::Validation, work))?
    }

    /// Runs `work`, and returns its first error of one kind, which then does the device no harm, except in a browser.
    fn capture<T>(&self, filter: ErrorFilter, work: impl FnOnce() -> T) -> Result<T, String> {
        let scope = self.device.push_error_scope(filter);
        let value = work();
        self.scopes.close(scope, &self.failure).map_or(Ok(value), Err)
    }

    /// wgpu also retires finished submissions here, without blocking, so a long run needs no other poll.
    pub fn submit(&self, encode: impl FnOnce() -> wgpu::CommandBuffer) -> Result<Submission> {
        let index = self.guard(|| platform::submit(&self.queue, encode()))?;
        self.check()?;
        index.ok_or_else(|| self.fail("it was lost before a submission"))
    }

    /// Waits for one submission and those before it, or for all. The caller must hold no lock, as the program may be called.
    pub fn wait(&self, submission: Option<Submission>) -> Result<()> {
        if self.is_interrupted.get().is_none() || cfg!(web) {
            return self.wait_at_most(submission, None).map(drop);
        }
        self.wait_until(|patience| self.wait_at_most(submission.clone(), Some(patience)))
    }

    /// As [`wait`](Self::wait), for a caller that leaves the GPU idle until it goes on.
    pub fn wait_awake(&self, submission: Option<Submission>) -> Result<()> {
        let attempt =
            || self.wait_at_most(submission.clone(), Some(Duration::ZERO)).map(|is_done| is_done.then_some(()));
        // The threads of a software adapter need the processors.
        let may_spin = !self.is_software && !cfg!(web);
        let outcome = may_spin.then(|| spin(|| attempt().transpose())).flatten();
        outcome.unwrap_or_else(|| self.wait(submission))
    }

    /// Repeats a wait of limited length until it gives true, or the program interrupts it.
    pub fn wait_until(&self, mut is_over: impl FnMut(Duration) -> Result<bool>) -> Result<()> {
        let mut patience = if self.was_interrupted.swap(false, Relaxed) { Duration::ZERO } else { PATIENCE };
        while !is_over(patience)? {
            if self.is_interrupted.get().is_some_and(|is_interrupted| is_interrupted()) {
                self.was_interrupted.store(true, Relaxed);
                return Err(Error::new(ErrorKind::Interrupted, "the wait for the device was interrupted"));
            }
            patience = PATIENCE;
        }
        Ok(())
    }

    /// A wait that nothing interrupts. Returns whether the work is done.
    pub fn wait_at_most(&self, submission: Option<Submission>, timeout: Option<Duration>) -> Result<bool> {
        self.check()?;
        // wgpu panics if the device is lost during the wait.
        let status = without_panic(|| platform::wait(&self.device, submission, timeout));
        let is_done = status.flatten().map_err(|cause| self.fail(cause))?;
        self.check().map(|()| is_done)
    }
}

/// Returns the message of a panic in `work`.
pub(in crate::device) fn without_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        text.unwrap_or("wgpu panicked").into()
    })
}
