//! The GPU's own time for a compute pass.

use super::Gpu;
use crate::Result;
use std::time::Duration;
use wgpu::{BufferUsages, CommandEncoder, ComputePassTimestampWrites};

const BYTES: usize = 2 * size_of::<u64>();

/// The timestamps of a pass's start and end, and the buffer that they are read from.
#[derive(Clone)]
pub(super) struct Timer {
    queries: wgpu::QuerySet,
    ticks: wgpu::Buffer,
}

impl Timer {
    pub fn writes(&self) -> ComputePassTimestampWrites<'_> {
        ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        }
    }

    pub fn resolve(&self, encoder: &mut CommandEncoder) {
        encoder.resolve_query_set(&self.queries, 0..2, &self.ticks, 0);
    }
}

impl Gpu {
    pub fn has_timestamps(&self) -> bool {
        self.context.device.features().contains(wgpu::Features::TIMESTAMP_QUERY)
    }

    /// The time of the pass that `queue` launches in.
    pub fn time_pass(&self, queue: &dyn Fn() -> Result<()>) -> Result<Duration> {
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
