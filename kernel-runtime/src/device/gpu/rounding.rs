//! Finds out how a driver converts to f16. WGSL lets it round either way, and Direct3D rounds towards zero.

use super::context::Context;
use crate::{Result, f16};
use wgpu::{BufferUsages, util::DeviceExt};

/// Ties, near ties, overflows and subnormals, of both signs.
#[rustfmt::skip]
const VALUES: [f32; 16] = [
    2049.0, 2051.0, 2049.5, 2050.5, -2049.0, -2051.0, -2049.5, 0.999_999,
    65_519.0, 65_520.0, 90_000.0, -90_000.0, 1e-6, -1e-7, 4e-8, 6.103e-5,
];

/// Whether the driver's conversion gives the nearest f16, with ties to even.
pub(super) fn is_to_nearest(context: &Context) -> Result<bool> {
    let (device, inputs) = (&context.device, size_of_val(&VALUES) as u64);
    let staging = context.create_buffer(inputs, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
    let submission = context.submit(|| {
        let source = wgpu::ShaderSource::Wgsl(tilewright_ir::wgsl::ROUNDING_PROBE.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let buffer = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(&[VALUES, [0.0; 16]]),
            usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC,
        });
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }],
        });
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        drop(pass);
        encoder.copy_buffer_to_buffer(&buffer, inputs, &staging, 0, inputs);
        encoder.finish()
    })?;
    let (sender, mapped) = std::sync::mpsc::channel();
    staging.map_async(wgpu::MapMode::Read, ..inputs, move |outcome| _ = sender.send(outcome));
    context.wait_at_most(Some(submission), None)?;
    // On a program's device, it may be another thread that calls back.
    mapped.recv().map_err(|cause| context.fail(cause))?.map_err(|cause| context.fail(cause))?;
    let results = staging.get_mapped_range(..inputs).map_err(|cause| context.fail(cause))?;
    Ok(results[..] == *bytemuck::cast_slice::<_, u8>(&[VALUES.map(|value| f16::from_f32(value).to_bits()); 2]))
}
