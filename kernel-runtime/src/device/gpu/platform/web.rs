//! In a browser nothing can block, and every answer of the device is a promise. `native.rs` says what each item is for.

use crate::{Error, ErrorKind, Result};
use futures_channel::oneshot;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Whether it is done.
pub type Submission = Arc<AtomicBool>;

pub fn may_block(instead: &str) -> Result<()> {
    Err(Error::new(ErrorKind::Unsupported, format!("a browser cannot block until the GPU answers: {instead}")))
}

/// Their errors come too late to be recovered from, so each fails the device.
#[derive(Default)]
pub struct Scopes {
    /// Ends when the last job has.
    last: Mutex<Option<oneshot::Receiver<()>>>,
}

impl Scopes {
    pub fn close(&self, scope: wgpu::ErrorScopeGuard, failure: &Arc<OnceLock<String>>) -> Option<String> {
        let (error, failure) = (scope.pop(), failure.clone());
        self.in_turn(async move {
            if let Some(error) = error.await {
                failure.get_or_init(|| format!("the device has failed: {error}"));
            }
        });
        None
    }

    pub async fn settle(&self) {
        let (sender, reached) = oneshot::channel();
        self.in_turn(async move { _ = sender.send(()) });
        _ = reached.await;
    }

    /// Promises settle in any order, and the first error is the cause of the others.
    fn in_turn(&self, job: impl Future<Output = ()> + 'static) {
        let (sender, done) = oneshot::channel();
        let previous = self.last.lock().replace(done);
        wasm_bindgen_futures::spawn_local(async move {
            if let Some(previous) = previous {
                _ = previous.await;
            }
            job.await;
            _ = sender.send(());
        });
    }
}

pub fn submit(queue: &wgpu::Queue, commands: wgpu::CommandBuffer) -> Option<Submission> {
    queue.submit([commands]);
    let submission = Submission::default();
    let is_done = submission.clone();
    queue.on_submitted_work_done(move || is_done.store(true, Relaxed));
    Some(submission)
}

/// This only looks. So the host is never held back, and the browser queues all that it is given.
pub fn wait(_: &wgpu::Device, submission: Option<Submission>, _: Option<Duration>) -> Result<bool, String> {
    Ok(submission.is_some_and(|is_done| is_done.load(Relaxed)))
}

pub async fn finish_wait(queue: &wgpu::Queue, submission: &Submission) {
    if !submission.load(Relaxed) {
        let (sender, done) = oneshot::channel();
        queue.on_submitted_work_done(move || _ = sender.send(()));
        _ = done.await;
        submission.store(true, Relaxed);
    }
}

pub fn handle_for_storage(device: &wgpu::Device) -> wgpu::Device {
    device.clone()
}

/// A browser's error has them already.
pub fn remarks(_: &wgpu::ShaderModule) -> String {
    String::new()
}

/// The collector of garbage does not know how much a handle holds, and might never come.
pub fn free(buffer: wgpu::Buffer) {
    buffer.destroy();
}
