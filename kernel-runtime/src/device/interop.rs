//! Shares a device, a queue and buffers with the rest of a wgpu program.

use super::gpu::{Gpu, LEAST_BUFFER_BYTES, MAX_PARAMETER_BYTES, Owner};
use super::storage::{SharedBuffers, Storage};
use super::{Device, Engine, adapter, opening::Opened};
use crate::{DType, Error, ErrorKind, Result};
use std::sync::Arc;

impl Device {
    /// The features and limits of `adapter` that kernels gain from. Add your own, and request a device with it.
    ///
    /// wgpu counts matrix fragments as experimental, so they are left out unless `experimental` is enabled.
    pub fn wgpu_descriptor(
        adapter: &wgpu::Adapter,
        experimental: wgpu::ExperimentalFeatures,
    ) -> wgpu::DeviceDescriptor<'static> {
        adapter::descriptor(adapter, experimental)
    }

    /// As [`from_wgpu`](Self::from_wgpu), with whatever fragments the driver offers.
    pub(crate) fn from_wgpu_untried(
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
    ) -> Result<Self> {
        let (info, limits) = (adapter.get_info(), device.limits());
        if info != device.adapter_info() {
            return Err(Error::invalid("adapter", format!("the device was not requested from {}", info.name)));
        }
        // A kernel's parameters may take a second bind group, with a uniform buffer at a dynamic offset.
        let takes_parameters = limits.max_bind_groups >= 2
            && limits.max_uniform_buffers_per_shader_stage.min(limits.max_dynamic_uniform_buffers_per_pipeline_layout)
                >= 1
            && limits.max_uniform_buffer_binding_size >= MAX_PARAMETER_BYTES as u64
            && limits.min_uniform_buffer_offset_alignment <= MAX_PARAMETER_BYTES as u32;
        let holds_buffers = limits.max_storage_buffers_per_shader_stage >= 4
            && limits.max_buffer_size >= LEAST_BUFFER_BYTES
            && limits.max_storage_buffer_binding_size
                >= 1024.max(4 * u64::from(limits.min_storage_buffer_offset_alignment));
        let takes_grids = limits.max_compute_workgroups_per_dimension >= super::dispatch::MAX_WORKGROUPS_PER_AXIS;
        if !(takes_parameters && holds_buffers && takes_grids) {
            return Err(Error::invalid("device", "its limits for compute are below `Limits::downlevel_defaults()`"));
        }
        let (features, restriction) = (device.features(), Some("the program did not request it".into()));
        let target = adapter::target(adapter, features, &limits);
        let opened = Opened { device: device.clone(), queue: queue.clone(), target, features, restriction };
        Self::with_gpu(adapter, opened, Owner::Program)
    }

    /// The wgpu device and queue that kernels run on. The interpreter has none.
    ///
    /// One that the runtime opened may be for compute alone, and then refuses textures. To draw, use [`Self::from_wgpu`].
    pub fn as_wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        self.gpu().ok().map(Gpu::handles)
    }

    /// Submits all queued work, once its kernels are compiled, so that whatever the program submits next runs after it.
    pub fn flush(&self) -> Result<()> {
        self.gpu().map_or(Ok(()), Gpu::flush)
    }

    pub(super) fn gpu(&self) -> Result<&Gpu> {
        match &self.0.engine {
            Engine::Gpu(gpu) => Ok(gpu),
            Engine::Cpu(_) => Err(Error::new(ErrorKind::Unsupported, "the interpreter has no wgpu buffers")),
        }
    }

    /// The storage of a buffer of the program's, which holds elements of `dtype`.
    pub(crate) fn adopt(&self, buffer: &wgpu::Buffer, dtype: DType) -> Result<Arc<Storage>> {
        self.check_buffer(buffer)?;
        let mut known = self.attached::<SharedBuffers>().0.lock();
        let living = known.get(buffer).and_then(|(storage, dtype)| Some((storage.upgrade()?, *dtype)));
        let (storage, held) = living.unwrap_or_else(|| (Arc::new(Storage::adopt(self, buffer)), dtype));
        known.insert(buffer.clone(), (Arc::downgrade(&storage), held));
        // Dropping a storage takes this lock.
        drop(known);
        if held != dtype {
            return Err(Error::invalid("layout", format!("has dtype {dtype}, but a tensor of {held} has this buffer")));
        }
        Ok(storage)
    }

    /// The buffer of a storage, which from now on is the program's too.
    pub(crate) fn share(&self, storage: &Arc<Storage>, dtype: DType) -> Result<wgpu::Buffer> {
        self.gpu()?.flush()?;
        let buffer = storage.share()?;
        self.attached::<SharedBuffers>().0.lock().insert(buffer.clone(), (Arc::downgrade(storage), dtype));
        Ok(buffer)
    }

    fn check_buffer(&self, buffer: &wgpu::Buffer) -> Result<()> {
        let (gpu, bytes) = (self.gpu()?, buffer.size());
        let cause = if !buffer.usage().contains(wgpu::BufferUsages::STORAGE) {
            "was made without `BufferUsages::STORAGE`".into()
        } else if bytes == 0 || !bytes.is_multiple_of(16) {
            format!("has {bytes} bytes, and kernels need a positive multiple of 16")
        } else if let Err(refusal) = gpu.try_binding(buffer) {
            format!("cannot be bound on this device: {refusal}")
        } else {
            return Ok(());
        };
        Err(Error::invalid("buffer", cause))
    }
}
