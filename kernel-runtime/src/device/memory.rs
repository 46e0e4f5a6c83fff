//! How much memory a device holds, and what it does when there is no more.

use super::buffer::{Buffer, Contents};
use super::pool::Memory;
use super::{Device, Engine, cpu};
use crate::{ErrorKind, Result};
use web_time::Instant;

impl Device {
    /// The memory that the device holds. This does not wait for queued work.
    pub fn memory(&self) -> Memory {
        self.0.pool.lock().memory()
    }

    /// The bytes of the GPU's memory that are free, and that it has in all. Only Vulkan's drivers tell.
    pub fn free_and_total_memory(&self) -> Option<(u64, u64)> {
        #[cfg(vulkan)]
        return super::vulkan::free_and_total_memory(self.as_wgpu()?.0);
        #[cfg(not(vulkan))]
        None
    }

    /// Starts the peaks of [`memory`](Self::memory) again from the present.
    pub fn reset_peak_memory(&self) {
        self.0.pool.lock().reset_peaks();
    }

    /// Waits for all queued work, and gives every idle buffer back to the driver, for other programs to use.
    pub fn empty_pool(&self) -> Result<()> {
        self.check_process()?;
        let idle = self.0.pool.lock().drain();
        self.0.faults.forget(idle.iter().map(|buffer| buffer.id));
        match &self.0.engine {
            Engine::Gpu(gpu) => gpu.release(idle).and_then(|()| gpu.wait_for_all()),
            Engine::Cpu(_) => Ok(()),
        }
    }

    #[cold]
    pub(super) fn allocate(&self, bytes: u64) -> Result<Buffer> {
        self.trim_pool(bytes)?;
        let contents = self.retry_with_empty_pool(|| match &self.0.engine {
            Engine::Gpu(gpu) => gpu.allocate(bytes).map(Contents::Gpu),
            Engine::Cpu(_) => cpu::allocate(bytes).map(Contents::Cpu),
        })?;
        self.0.pool.lock().add_new(bytes);
        Ok(Buffer::new(bytes, contents))
    }

    /// `work` must have done nothing that matters if it runs out of memory.
    pub(super) fn retry_with_empty_pool<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        match work() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => self.empty_pool().and_then(|()| work()),
            result => result,
        }
    }

    /// Gives back what the pool should not keep, with `coming` more bytes about to be in use.
    pub(super) fn trim_pool(&self, coming: u64) -> Result<()> {
        let evicted = self.0.pool.lock().trim(Instant::now(), coming);
        if evicted.is_empty() {
            return Ok(());
        }
        self.0.faults.forget(evicted.iter().map(|buffer| buffer.id));
        match &self.0.engine {
            Engine::Gpu(gpu) => gpu.release(evicted),
            Engine::Cpu(_) => Ok(()),
        }
    }
}
