//! The commands of one submission, and their encoding.

use super::context::Context;
use super::pipelines::{MAX_PARAMETER_BYTES, Pipeline};
use super::timestamps::Timer;
use crate::Result;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;
use wgpu::{BindGroup, Buffer, BufferUsages};

/// A batch is submitted once it carries this much data.
const DATA_BUDGET: usize = 256 << 10;
pub(super) const MAX_DATA_BYTES: usize = DATA_BUDGET + MAX_PARAMETER_BYTES;

pub(super) enum Command {
    Launch(Launch),
    Clear { buffer: Buffer, offset: u64, bytes: u64 },
    Copy { from: Buffer, range: Range<usize>, to: Buffer, offset: u64 },
}

pub(super) struct Launch {
    pipeline: Arc<Pipeline>,
    buffers: BindGroup,
    /// In `Batch::immediates` or else `Batch::data`.
    parameters: Range<usize>,
    workgroups: [u32; 3],
}

/// Its lists are reused from one submission to the next.
pub(super) struct Batch {
    commands: Vec<Command>,
    immediates: Vec<u8>,
    /// Uniform parameters and small uploads, which reach the device in one write.
    data: Vec<u8>,
    /// Holds `data`. One is enough, since each write to it runs after the submissions before it.
    data_buffer: Buffer,
    data_group: BindGroup,
    data_alignment: usize,
    /// The pipelines of its launches that were still being compiled when they were queued.
    awaited: Vec<Arc<Pipeline>>,
    /// For the next pass.
    pub timer: Option<Timer>,
}

impl Batch {
    pub fn new(context: &Context, parameter_layout: &wgpu::BindGroupLayout) -> Result<Self> {
        let data_alignment = context.device.limits().min_uniform_buffer_offset_alignment as usize;
        let usage = BufferUsages::UNIFORM | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let data_buffer = context.create_buffer(MAX_DATA_BYTES as u64, usage)?;
        let window = wgpu::BufferBinding {
            buffer: &data_buffer,
            offset: 0,
            size: wgpu::BufferSize::new(MAX_PARAMETER_BYTES as u64),
        };
        let data_group = context.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: parameter_layout,
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::Buffer(window) }],
        });
        let (commands, immediates, data, awaited) = Default::default();
        Ok(Self { commands, immediates, data, data_buffer, data_group, data_alignment, awaited, timer: None })
    }

    /// Moves the commands to a batch of their own.
    pub fn detach(&mut self) -> Self {
        Self {
            commands: take(&mut self.commands),
            immediates: take(&mut self.immediates),
            data: take(&mut self.data),
            data_buffer: self.data_buffer.clone(),
            data_group: self.data_group.clone(),
            data_alignment: self.data_alignment,
            awaited: take(&mut self.awaited),
            timer: self.timer.take(),
        }
    }

    /// A pipeline that must be compiled before the batch is encoded.
    pub fn awaited(&self) -> Option<&Arc<Pipeline>> {
        self.awaited.iter().rfind(|pipeline| pipeline.is_compiling())
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    pub fn is_full(&self, most_commands: usize) -> bool {
        self.commands.len() >= most_commands || !self.has_room_for_data()
    }

    pub fn has_room_for_data(&self) -> bool {
        self.data.len() < DATA_BUDGET
    }

    pub fn push(&mut self, command: Command) {
        self.commands.push(command);
    }

    pub fn launch(&mut self, pipeline: &Arc<Pipeline>, buffers: BindGroup, parameters: &[u32], workgroups: [u32; 3]) {
        if pipeline.is_compiling() {
            self.awaited.push(pipeline.clone());
        }
        let bytes = bytemuck::cast_slice(parameters);
        let parameters = match pipeline.immediates {
            true => append(&mut self.immediates, bytes, 4),
            false => append(&mut self.data, bytes, self.data_alignment),
        };
        self.push(Command::Launch(Launch { pipeline: pipeline.clone(), buffers, parameters, workgroups }));
    }

    /// An upload of at most [`MAX_PARAMETER_BYTES`] that keeps its place among the commands.
    pub fn write(&mut self, to: &Buffer, offset: u64, bytes: &[u8]) {
        let range = append(&mut self.data, bytes, self.data_alignment);
        self.push(Command::Copy { from: self.data_buffer.clone(), range, to: to.clone(), offset });
    }

    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// Empties the batch into a command buffer. `staged` holds its [`data`](Self::data), if it has any.
    pub fn encode(&mut self, context: &Context, staged: Option<&Buffer>) -> wgpu::CommandBuffer {
        let mut encoder = context.device.create_command_encoder(&Default::default());
        if let Some(staged) = staged {
            encoder.copy_buffer_to_buffer(staged, 0, &self.data_buffer, 0, self.data.len() as u64);
        }
        for run in self.commands.chunk_by(|a, b| matches!((a, b), (Command::Launch(_), Command::Launch(_)))) {
            match &run[0] {
                Command::Launch(_) => {
                    let timer = self.timer.take();
                    self.encode_pass(&mut encoder, run, timer.as_ref());
                    timer.inspect(|timer| timer.resolve(&mut encoder));
                }
                Command::Clear { buffer, offset, bytes } => encoder.clear_buffer(buffer, *offset, Some(*bytes)),
                Command::Copy { from, range, to, offset } => {
                    encoder.copy_buffer_to_buffer(from, range.start as u64, to, *offset, range.len() as u64);
                }
            }
        }
        self.commands.clear();
        self.immediates.clear();
        self.data.clear();
        self.awaited.clear();
        encoder.finish()
    }

    fn encode_pass(&self, encoder: &mut wgpu::CommandEncoder, launches: &[Command], timer: Option<&Timer>) {
        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes: timer.map(Timer::writes) };
        let mut pass = encoder.begin_compute_pass(&descriptor);
        let mut previous: Option<&Launch> = None;
        for command in launches {
            let Command::Launch(launch) = command else { continue };
            // The fault ledger reports a kernel that did not compile.
            let Some(pipeline) = launch.pipeline.raw() else { continue };
            if previous.is_none_or(|previous| !Arc::ptr_eq(&previous.pipeline, &launch.pipeline)) {
                pass.set_pipeline(pipeline);
            }
            if previous.is_none_or(|previous| previous.buffers != launch.buffers) {
                pass.set_bind_group(0, &launch.buffers, &[]);
            }
            if launch.pipeline.immediates {
                pass.set_immediates(0, &self.immediates[launch.parameters.clone()]);
            } else {
                pass.set_bind_group(1, &self.data_group, &[launch.parameters.start as u32]);
            }
            let [x, y, z] = launch.workgroups;
            pass.dispatch_workgroups(x, y, z);
            previous = Some(launch);
        }
    }
}

/// Appends `bytes` and pads the list to `alignment`. Returns their place, in whole words.
fn append(list: &mut Vec<u8>, bytes: &[u8], alignment: usize) -> Range<usize> {
    let start = list.len();
    list.extend_from_slice(bytes);
    list.resize(list.len().next_multiple_of(alignment), 0);
    start..start + bytes.len().next_multiple_of(4)
}
