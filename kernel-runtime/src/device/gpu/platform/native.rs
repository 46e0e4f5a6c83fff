//! Outside a browser, wgpu reports errors at once, and does its work when it is polled.

use crate::Result;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub type Submission = wgpu::SubmissionIndex;

/// Whether a call that blocks is possible. `instead` is its `async` form.
pub fn may_block(_instead: &str) -> Result<()> {
    Ok(())
}

/// The error scopes that have been closed.
#[derive(Default)]
pub struct Scopes {}

impl Scopes {
    /// The scope's error.
    pub fn close(&self, scope: wgpu::ErrorScopeGuard, _failure: &Arc<OnceLock<String>>) -> Option<String> {
        pollster::block_on(scope.pop()).map(|error| error.to_string())
    }

    /// Waits until the error of each closed scope is known.
    pub async fn settle(&self) {}
}

/// There is none if the device is lost.
pub fn submit(queue: &wgpu::Queue, commands: wgpu::CommandBuffer) -> Option<Submission> {
    queue.submit([commands])
}

/// Whether the submission, or all of them, got done in time.
pub fn wait(device: &wgpu::Device, submission: Option<Submission>, timeout: Option<Duration>) -> Result<bool, String> {
    match device.poll(wgpu::PollType::Wait { submission_index: submission, timeout }) {
        Ok(_) => Ok(true),
        Err(wgpu::PollError::Timeout) => Ok(false),
        Err(cause) => Err(cause.to_string()),
    }
}

/// Ends a wait that [`wait`] could not.
pub async fn finish_wait(_queue: &wgpu::Queue, _submission: &Submission) {}

/// A handle of a device lists the buffers that were made through it, to unmap them, and wgpu walks the whole list
/// whenever one is dropped. So each of the countless buffers of tensors, which are never mapped, has its own.
pub fn handle_for_storage(device: &wgpu::Device) -> wgpu::Device {
    device.as_core().map_or_else(|| device.clone(), wgpu::Device::from_core)
}

/// What the compiler said of a module, which wgpu's error leaves out.
pub fn remarks(module: &wgpu::ShaderModule) -> String {
    pollster::block_on(module.get_compilation_info()).messages.into_iter().map(|remark| remark.message).collect()
}

/// Frees a buffer when the submissions that use it are done.
pub fn free(_buffer: wgpu::Buffer) {}
