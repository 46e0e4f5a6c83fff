//! Bind groups, cached by the buffers that they hold.

use super::{Context, Pipeline};
use crate::device::buffer::Window;
use crate::{Error, ErrorKind, Result};
use rustc_hash::{FxHashMap, FxHashSet};

/// A full cache is emptied: a group takes only microseconds to make again.
const CAPACITY: usize = 8192;
/// No pooled buffer has this id.
const FAULTS_ID: u64 = 0;

#[derive(Default)]
pub(super) struct BindGroups {
    /// A key is the mask of written bindings, then the id of each buffer and the start of its window.
    groups: FxHashMap<Box<[u64]>, wgpu::BindGroup>,
    /// Reused, so that a hit allocates nothing.
    key: Vec<u64>,
}

impl BindGroups {
    pub fn get(
        &mut self,
        context: &Context,
        pipeline: &Pipeline,
        bindings: &[Option<Window<'_>>],
        faults: &wgpu::Buffer,
    ) -> Result<wgpu::BindGroup> {
        self.key.clear();
        self.key.push(pipeline.signature.written);
        for binding in bindings {
            self.key.extend_from_slice(&match binding {
                Some(Window { buffer, bytes }) => [buffer.id, bytes.start],
                None => [FAULTS_ID, 0],
            });
        }
        if let Some(group) = self.groups.get(&self.key[..]) {
            return Ok(group.clone());
        }

        check_aliasing(pipeline, &ids(&self.key).collect::<Vec<_>>())?;
        let resources = bindings.iter().map(|binding| match binding {
            Some(Window { buffer, bytes }) => wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer: buffer.on_gpu(),
                offset: bytes.start,
                size: wgpu::BufferSize::new(bytes.end - bytes.start),
            }),
            None => faults.as_entire_binding(),
        });
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let entries = &(0..).zip(resources).map(entry).collect::<Vec<_>>();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &pipeline.layout, entries };
        let group = context.guard(|| context.device.create_bind_group(&descriptor))?;
        if self.groups.len() == CAPACITY {
            self.groups.clear();
        }
        self.groups.insert(self.key[..].into(), group.clone());
        Ok(group)
    }

    /// Drops the groups that keep any of these buffers alive.
    pub fn forget(&mut self, gone: &FxHashSet<u64>) {
        self.groups.retain(|key, _| !ids(key).any(|id| gone.contains(&id)));
    }
}

fn ids(key: &[u64]) -> impl Iterator<Item = u64> {
    key[1..].iter().step_by(2).copied()
}

/// wgpu refuses a buffer that is bound both for reading and for writing, and with it the whole submission.
fn check_aliasing(pipeline: &Pipeline, ids: &[u64]) -> Result<()> {
    let writes = |binding| pipeline.signature.writes(binding);
    if (0..ids.len()).any(|a| (0..a).any(|b| ids[a] == ids[b] && writes(a) != writes(b))) {
        return Err(Error::new(ErrorKind::Kernel, "one buffer is bound both as read-only and as writable"));
    }
    Ok(())
}
