//! The GPU's own time for a compute pass.

use super::Gpu;
use super::timestamps::{BYTES, Timer};
use crate::Result;
use std::time::Duration;
use wgpu::BufferUsages;

impl Gpu {
    pub fn has_timestamps(&self) -> bool {
        self.context.device.features().contains(wgpu::Features::TIMESTAMP_QUERY)
    }

    /// The time of the pass that `queue` launches in.
    pub fn time_pass(&self, queue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        let timer = Timer {
            queries: self.context.guard(|| self.context.device.create_query_set(&descriptor))?,
            ticks: self.context.create_buffer(BYTES as u64, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?,
        };
        self.wait_for_all()?;
        self.queue.lock().time_next_pass(Some(timer.clone()));
        queue().inspect_err(|_| self.queue.lock().time_next_pass(None))?;
        let mut ticks = [0_u64; 2];
        let mut keep = |bytes: &[u8]| {
            ticks = bytemuck::pod_read_unaligned(bytes);
            Ok(())
        };
        self.read(&timer.ticks, 0..BYTES, &mut keep, None)?;
        let nanoseconds =
            ticks[1].saturating_sub(ticks[0]) as f64 * f64::from(self.context.queue.get_timestamp_period());
        Ok(Duration::from_nanos(nanoseconds as u64))
    }
}
