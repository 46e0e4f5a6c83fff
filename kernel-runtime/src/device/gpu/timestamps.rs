//! The timestamps of one compute pass.

use wgpu::{CommandEncoder, ComputePassTimestampWrites};

pub(super) const BYTES: usize = 2 * size_of::<u64>();

/// The timestamps of a pass's start and end, and the buffer that they are read from.
#[derive(Clone)]
pub(super) struct Timer {
    pub queries: wgpu::QuerySet,
    pub ticks: wgpu::Buffer,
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
