//! A wgpu device with a batching queue.

mod background;
mod batch;
mod bind_groups;
mod context;
mod disk_cache;
mod exit;
mod fetch;
mod pipelines;
pub(super) mod platform;
mod probes;
mod progress;
mod queue;
mod readback;
mod spin;
#[cfg(vulkan)]
mod spirv;
mod staging;
mod submitter;
#[cfg(test)]
mod tests;
mod timer;
mod timestamps;
mod uploads;
mod workers;

pub(crate) use background::in_background;
pub(super) use context::{Owner, without_panic};
pub(super) use pipelines::{MAX_PARAMETER_BYTES, Pipeline};

use super::buffer::{Buffer, Window};
use crate::{ErrorKind, Result};
use batch::Command;
use context::Context;
use parking_lot::{Mutex, MutexGuard};
use pipelines::Pipelines;
use platform::Submission;
use progress::Progress;
use queue::Queue;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tilewright_ir::{Kernel, wgsl};
use web_time::Instant;
use wgpu::BufferUsages;

/// The largest staging buffer.
pub(super) const LEAST_BUFFER_BYTES: u64 = queue::UPLOAD_PIECE as u64;
/// Giving back this much is worth a wait, so that the memory is free before the next allocation.
const LARGE_RELEASE: u64 = 64 << 20;

pub(super) struct Gpu {
    queue: Mutex<Queue>,
    /// A copy of [`Queue::is_ahead`] as of the last command, so that asking takes no lock.
    is_ahead: AtomicBool,
    pipelines: Pipelines,
    staging: staging::Staging,
    context: Arc<Context>,
}

impl Gpu {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, owner: Owner) -> Result<Self> {
        let context = Arc::new(Context::new(device, queue, owner));
        exit::wait_at_thread_end(&context);
        let pipelines = context.guard(|| Pipelines::new(&context.device))?;
        let queue = Mutex::new(context.guard(|| Queue::new(context.clone(), &pipelines.parameter_layout))??);
        Ok(Self { queue, is_ahead: false.into(), pipelines, staging: staging::Staging::new(&context)?, context })
    }

    pub fn handles(&self) -> (&wgpu::Device, &wgpu::Queue) {
        (&self.context.device, &self.context.queue)
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn is_software(&self) -> bool {
        self.context.is_software
    }

    /// Whether buffers take none of the host's memory.
    pub fn has_own_memory(&self) -> bool {
        self.context.device.adapter_info().device_type == wgpu::DeviceType::DiscreteGpu
    }

    /// The one size that the subgroups of this device's kernels have, where its adapter reports a range.
    pub fn pinned_subgroup_size(&self) -> Result<Option<u32>> {
        #[cfg(vulkan)]
        if spirv::pins_subgroups(&self.context.device) {
            return Ok(super::vulkan::default_subgroup_size(&self.context.device));
        }
        probes::subgroup_size(&self.context)
    }

    /// Fills in what only small shaders can tell, and waits for those.
    pub fn probe(&self, target: &mut crate::Target) -> Result<()> {
        target.rounds_to_f16 = target.f16 && probes::rounds_to_nearest(&self.context)?;
        #[cfg(vulkan)]
        if let (Some(fragments), Some(subgroups)) = (&mut target.fragments, target.subgroups)
            && target.rounds_to_f16
        {
            fragments.spread = probes::spread(&self.context, fragments.size, subgroups.max)?;
        }
        Ok(())
    }

    /// Why wgpu would not bind this buffer, which is the only way to learn that it is destroyed or of another device.
    pub fn try_binding(&self, buffer: &wgpu::Buffer) -> Result<(), String> {
        let (device, signature) = (&self.context.device, pipelines::Signature { buffers: 1, written: 1 });
        let start = wgpu::BufferBinding { buffer, offset: 0, size: wgpu::BufferSize::new(16) };
        let entries = &[wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::Buffer(start) }];
        self.context.capture_refusal(|| {
            let layout = &self.pipelines.layout(device, signature);
            _ = device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });
        })
    }

    /// Drops every reference to one buffer, without waiting.
    pub fn forget(&self, id: u64) -> Result<()> {
        self.queue.lock().forget(&[id].into_iter().collect(), 0).map(drop)
    }

    pub fn flush(&self) -> Result<()> {
        self.context.check()?;
        self.compiled_queue()?.flush()
    }

    /// Submits what is queued.
    pub fn last_submission(&self) -> Result<Option<Submission>> {
        self.context.check()?;
        if let Some(mut queue) = Some(self.compiled_queue()?).filter(|queue| queue.is_empty()) {
            return queue.last_submission();
        }
        self.queue_at_its_turn()?.last_submission()
    }

    /// The pipeline is compiled on another thread, and can be launched meanwhile.
    pub fn compile(&self, kernel: &Kernel, shader: wgsl::Shader, target: &crate::Target) -> Result<Arc<Pipeline>> {
        self.pipelines.get(&self.context, pipelines::Recipe::new(kernel, shader, target))
    }

    pub fn allocate(&self, bytes: u64) -> Result<wgpu::Buffer> {
        self.context.create_buffer(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST)
    }

    /// Drops every reference to these buffers. wgpu frees each when the last submission that uses it is done.
    pub fn release(&self, buffers: Vec<Buffer>) -> Result<()> {
        let bytes: u64 = buffers.iter().map(|buffer| buffer.bytes).sum();
        let bytes = self.queue.lock().forget(&buffers.iter().map(|buffer| buffer.id).collect(), bytes)?;
        buffers.into_iter().for_each(|buffer| platform::free(buffer.on_gpu().clone()));
        if bytes >= LARGE_RELEASE { self.wait_for_all() } else { Ok(()) }
    }

    /// This never waits: [`hold_back`](Self::hold_back) must follow.
    pub fn launch(
        &self,
        pipeline: &Arc<Pipeline>,
        bindings: &[Option<Window<'_>>],
        parameters: &[u32],
        workgroups: [u32; 3],
        load: f32,
    ) -> Result<()> {
        self.enqueue(|queue| queue.launch(pipeline, bindings, parameters, workgroups, load))
    }

    pub fn clear(&self, buffer: &wgpu::Buffer, bytes: u64) -> Result<()> {
        self.enqueue(|queue| queue.push(Command::Clear { buffer: buffer.clone(), offset: 0, bytes }))?;
        self.hold_back()
    }

    /// This never waits.
    pub fn clear_record(&self, record: usize) -> Result<()> {
        self.enqueue(|queue| queue.clear_record(record))
    }

    pub fn write(&self, buffer: &wgpu::Buffer, data: &[u8]) -> Result<()> {
        // A lock for each piece lets other threads launch during a long upload.
        for (offset, piece) in (0..).step_by(queue::UPLOAD_PIECE).zip(data.chunks(queue::UPLOAD_PIECE)) {
            if piece.len() > MAX_PARAMETER_BYTES {
                // It is submitted at once, after what is queued.
                self.last_submission().and_then(|_| self.wait_for_turn())?;
            }
            self.enqueue(|queue| queue.write(buffer, offset, piece))?;
            self.wait_for_room()?;
        }
        Ok(())
    }

    #[inline]
    fn enqueue(&self, command: impl FnOnce(&mut Queue) -> Result<()>) -> Result<()> {
        let mut queue = self.queue.lock();
        command(&mut queue).map(|()| self.is_ahead.store(queue.is_ahead(), Relaxed))
    }

    /// Waits if the host is too far ahead. An interruption only ends the wait, so that no operator is left half done.
    #[inline]
    pub fn hold_back(&self) -> Result<()> {
        self.wait_for_room().or_else(|error| if error.kind() == ErrorKind::Interrupted { Ok(()) } else { Err(error) })
    }

    #[inline]
    fn wait_for_room(&self) -> Result<()> {
        if !self.is_ahead.load(Relaxed) {
            return Ok(());
        }
        self.submit_held(queue::MAX_HELD, &mut Progress::on_standard_error())?;
        self.wait_for_turn()?;
        let mut queue = self.queue.lock();
        queue.flush_if_full()?;
        let overdue = queue.take_overdue();
        drop(queue);
        if overdue.is_some() { self.context.wait(overdue) } else { Ok(()) }
    }

    /// Waits until the driver would take a submission at once.
    fn wait_for_turn(&self) -> Result<()> {
        let in_the_way = self.queue.lock().in_the_way();
        if in_the_way.is_some() { self.context.wait(in_the_way) } else { Ok(()) }
    }

    /// Waits for all queued work.
    pub fn wait_for_all(&self) -> Result<()> {
        let last = self.queue_at_its_turn()?.flush_for_wait()?;
        self.context.wait_awake(last)
    }

    /// As [`compiled_queue`](Self::compiled_queue), when the driver would also take a submission at once.
    fn queue_at_its_turn(&self) -> Result<MutexGuard<'_, Queue>> {
        if self.context.is_software {
            drop(self.compiled_queue()?);
            self.wait_for_turn()?;
        }
        self.compiled_queue()
    }

    /// The queue, once no batch is held and the open one awaits no kernel.
    fn compiled_queue(&self) -> Result<MutexGuard<'_, Queue>> {
        let mut progress = Progress::on_standard_error();
        loop {
            let mut queue = self.queue.lock();
            queue.hold_unless_ready()?;
            if queue.held_count() == 0 {
                return Ok(queue);
            }
            drop(queue);
            self.submit_held(0, &mut progress)?;
        }
    }

    /// Submits the held batches that are ready, and waits for the compiler while more than `most` are left.
    fn submit_held(&self, most: usize, progress: &mut Progress) -> Result<()> {
        loop {
            let queue = self.queue.lock();
            let (count, awaited) = (queue.held_count(), queue.first_held().map(|batch| batch.awaited().cloned()));
            drop(queue);
            match awaited {
                Some(None) => self.wait_for_turn().and_then(|()| self.queue.lock().submit_held())?,
                Some(Some(pipeline)) if count > most => self.wait_showing(&pipeline, progress)?,
                _ => return Ok(()),
            }
        }
    }

    pub fn wait_for_compiler(&self, pipeline: &Pipeline) -> Result<()> {
        self.wait_showing(pipeline, &mut Progress::on_standard_error())
    }

    fn wait_showing(&self, pipeline: &Pipeline, progress: &mut Progress) -> Result<()> {
        let compiler = &self.context.compiler;
        self.context.wait_until(|patience| {
            let start = Instant::now();
            let is_done = compiler.wait_at_most(patience, || !pipeline.is_compiling());
            progress.note(start.elapsed(), compiler.counts());
            Ok(is_done)
        })
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // A forked process has none of the threads.
        if self.context.process.is_current() {
            self.context.compiler.stop();
        }
    }
}
