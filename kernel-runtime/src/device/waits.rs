//! The ways to wait for queued work, and to give a wait up.

use super::buffer::Sink;
use super::gpu::in_background;
use super::gpu::platform::{self, Submission};
use super::record::{RECORDS, Record};
use super::{Device, Engine};
use crate::Result;
use std::{ops::Range, time::Duration};

/// A place in the order of a device's work, from [`Device::marker`].
#[derive(Clone, Debug)]
pub struct Marker {
    device: Device,
    /// There is none if nothing was ever submitted, as on the interpreter.
    submission: Option<Submission>,
}

impl Device {
    /// Waits until all queued work is done. Returns a fault that this thread caused, or that no thread has heard of.
    pub fn synchronize(&self) -> Result<()> {
        self.settle()?;
        self.0.faults.report_to_waiter()
    }

    /// As [`synchronize`](Self::synchronize), without blocking. It waits for what is queued when it is first polled.
    pub async fn synchronize_async(&self) -> Result<()> {
        self.fetch(None, &mut |_| Ok(())).await?;
        self.0.faults.report_to_waiter()
    }

    /// An error in a browser, unless this is the interpreter. `instead` tells the program what to do there.
    pub(super) fn may_block(&self, instead: &str) -> Result<()> {
        self.0.engine.gpu().map_or(Ok(()), |_| platform::may_block(instead))
    }

    /// As [`settle`](Self::settle), without blocking. On a GPU, it also passes a range that is not empty to `sink`.
    pub(super) async fn fetch(&self, source: Option<(&wgpu::Buffer, Range<usize>)>, sink: Sink<'_>) -> Result<()> {
        self.check_process()?;
        if let Engine::Gpu(gpu) = &self.0.engine {
            let (count, device) = (self.0.faults.unsettled(), self.clone());
            let fetch = self.retry_with_empty_pool(|| gpu.queue_fetch(source.clone()))?;
            let mapping = in_background(move || device.gpu()?.map_fetch(fetch)).await?;
            let mut records = vec![Record::default(); RECORDS];
            gpu.finish_fetch(mapping, sink, &mut records).await?;
            count.map_or(Ok(()), |count| self.0.faults.settle_with(gpu, count, &records))?;
        }
        self.trim_pool(0)
    }

    /// Waits for all queued work, and learns of its faults.
    pub(super) fn settle(&self) -> Result<()> {
        self.check_process()?;
        self.may_block("use `synchronize_async`")?;
        if let Engine::Gpu(gpu) = &self.0.engine {
            self.retry_with_empty_pool(|| self.0.faults.settle(gpu, |records| gpu.synchronize(records)))?;
        }
        self.trim_pool(0)
    }

    /// As [`synchronize`](Self::synchronize), for the sake of a measurement: the program's own wait gets the fault too.
    pub(crate) fn synchronize_leaving_faults(&self) -> Result<()> {
        self.settle()?;
        self.0.faults.unannounced()
    }

    /// Submits what is queued, once its kernels are compiled, and marks its end. This does not wait for the work.
    pub fn marker(&self) -> Result<Marker> {
        self.check_process()?;
        let submission = match &self.0.engine {
            Engine::Gpu(gpu) => gpu.last_submission()?,
            Engine::Cpu(_) => None,
        };
        Ok(Marker { device: self.clone(), submission })
    }

    /// Has a thread that waits for the GPU call `is_interrupted` 20 times a second, with no lock held.
    ///
    /// If that gives true, a read, an upload or a wait ends with [`ErrorKind::Interrupted`](crate::ErrorKind), and a
    /// launch stops waiting for room in the queue. Queued work goes on. A device keeps the first function it is given.
    pub fn interrupt_waits_when(&self, is_interrupted: fn() -> bool) {
        if let Engine::Gpu(gpu) = &self.0.engine {
            _ = gpu.context().is_interrupted.set(is_interrupted);
        }
    }
}

impl Marker {
    /// Whether the work before the marker is done.
    pub fn is_reached(&self) -> Result<bool> {
        self.device.check_process()?;
        let (Engine::Gpu(gpu), Some(_)) = (&self.device.0.engine, &self.submission) else { return Ok(true) };
        gpu.context().wait_at_most(self.submission.clone(), Some(Duration::ZERO))
    }

    /// Waits for the work before the marker. Its faults are left for a read or [`Device::synchronize`].
    pub fn wait(&self) -> Result<()> {
        self.device.check_process()?;
        let (Engine::Gpu(gpu), Some(_)) = (&self.device.0.engine, &self.submission) else { return Ok(()) };
        platform::may_block("use `wait_async`")?;
        gpu.context().wait_awake(self.submission.clone())
    }

    /// As [`wait`](Self::wait), without blocking. In a browser it may wait for later work too.
    pub async fn wait_async(&self) -> Result<()> {
        self.device.check_process()?;
        let (Engine::Gpu(gpu), Some(submission)) = (&self.device.0.engine, &self.submission) else { return Ok(()) };
        let Self { device, submission: awaited } = self.clone();
        in_background(move || device.gpu()?.context().wait(awaited)).await?;
        platform::finish_wait(&gpu.context().queue, submission).await;
        gpu.context().settle().await
    }
}
