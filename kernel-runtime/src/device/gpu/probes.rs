//! Small shaders that find out what no API says about a driver.

use super::{context::Context, pipelines::create_layout};
use crate::{Result, f16};
#[cfg(vulkan)]
use tilewright_ir::Spread;
use tilewright_ir::wgsl;
use wgpu::{BufferUsages, util::DeviceExt};

/// Ties, near ties, overflows and subnormals, of both signs.
#[rustfmt::skip]
const VALUES: [f32; 16] = [
    2049.0, 2051.0, 2049.5, 2050.5, -2049.0, -2051.0, -2049.5, 0.999_999,
    65_519.0, 65_520.0, 90_000.0, -90_000.0, 1e-6, -1e-7, 4e-8, 6.103e-5,
];

/// Whether the driver converts to the nearest f16, with ties to even. WGSL lets it round either way, and Direct3D
/// rounds towards zero.
pub(super) fn rounds_to_nearest(context: &Context) -> Result<bool> {
    let source = wgpu::ShaderSource::Wgsl(wgsl::ROUNDING_PROBE.into());
    let module =
        context.guard(|| context.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }))?;
    let results = run(context, &module, &[VALUES, [0.0; 16]].concat())?;
    let nearest = [VALUES.map(|value| f16::from_f32(value).to_bits()); 2];
    Ok(bytemuck::cast_slice::<_, u16>(&results[VALUES.len()..]) == nearest.as_flattened())
}

/// The size of a pipeline's subgroups, where wgpu can tell: on Metal. Only Apple's own GPUs give one size to all.
pub(super) fn subgroup_size(context: &Context) -> Result<Option<u32>> {
    let device = &context.device;
    if !device.features().contains(wgpu::Features::COMPUTE_PIPELINE_SUBGROUP_SIZE)
        || !device.adapter_info().name.starts_with("Apple")
    {
        return Ok(None);
    }
    let source = wgpu::ShaderSource::Wgsl(wgsl::ROUNDING_PROBE.into());
    context.guard(|| {
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let descriptor = wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: Some("main"),
            compilation_options: Default::default(),
            cache: None,
        };
        device.create_compute_pipeline(&descriptor).get_subgroup_size()
    })
}

/// How fragments of this size are spread over a subgroup of `lanes`, if it is in a way that tiles can use.
#[cfg(vulkan)]
pub(super) fn spread(context: &Context, size: u32, lanes: u32) -> Result<Option<Spread>> {
    if Spread::all(size, lanes).next().is_none() || !super::spirv::is_taken_by(&context.device) {
        return Ok(None);
    }
    let source = wgsl::spread_probe(size);
    let module = super::spirv::module(context, &source, wgpu::ShaderRuntimeChecks::unchecked());
    let (side, len) = (size as usize, size.pow(2) as usize);
    let results = run(context, &module.map_err(|cause| context.fail(cause))?, &vec![0.0; 2 * len])?;
    let (held, twice) = results.split_at(len);
    let explains = |spread: &Spread| {
        let places = (0..len).map(|at| spread.place(side, at / Spread::ELEMENTS, at % Spread::ELEMENTS));
        places.map(|[row, column]| (row * side + column) as f32).eq(held.iter().copied())
    };
    let is_alike = (0..len).all(|at| twice[at] == 2.0 * at as f32);
    Ok(Spread::all(size, lanes).find(explains).filter(|_| is_alike))
}

/// Runs one workgroup on one buffer, and gives what that then holds.
fn run(context: &Context, module: &wgpu::ShaderModule, contents: &[f32]) -> Result<Vec<f32>> {
    let (device, bytes) = (&context.device, size_of_val(contents) as u64);
    let staging = context.create_buffer(bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
    let submission = context.submit(|| {
        let layout = create_layout(device, [(wgpu::BufferBindingType::Storage { read_only: false }, bytes)]);
        let layouts =
            wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&device.create_pipeline_layout(&layouts)),
            module,
            entry_point: Some("main"),
            compilation_options: Default::default(),
            cache: None,
        });
        let buffer = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(contents),
            usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC,
        });
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }],
        });
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        drop(pass);
        encoder.copy_buffer_to_buffer(&buffer, 0, &staging, 0, bytes);
        encoder.finish()
    })?;
    let (sender, mapped) = std::sync::mpsc::channel();
    staging.map_async(wgpu::MapMode::Read, ..bytes, move |outcome| _ = sender.send(outcome));
    context.wait_at_most(Some(submission), None)?;
    // On a program's device, it may be another thread that calls back.
    mapped.recv().map_err(|cause| context.fail(cause))?.map_err(|cause| context.fail(cause))?;
    let results = staging.get_mapped_range(..bytes).map_err(|cause| context.fail(cause))?;
    Ok(bytemuck::pod_collect_to_vec(&results[..]))
}
