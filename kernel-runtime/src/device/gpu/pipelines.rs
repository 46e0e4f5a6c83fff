//! Compiles WGSL, and shares pipelines and their layouts.

use super::batch::MAX_PARAMETER_BYTES;
use super::context::{Context, without_panic};
use crate::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Weak};
use tilewright_ir::{Kernel, Kind, Op, walk, wgsl};
use wgpu::{BindGroupLayout, BufferBindingType};

/// Which of a kernel's buffers it writes: bit `i` for binding `i`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    pub buffers: u32,
    pub written: u64,
}

impl Signature {
    pub fn writes(self, binding: usize) -> bool {
        self.written >> binding & 1 == 1
    }
}

/// All that a pipeline depends on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Recipe {
    pub source: String,
    pub signature: Signature,
    /// 0 if the parameters are in a uniform buffer.
    pub immediate_bytes: u32,
    pub may_loop_forever: bool,
    pub multiplies_fragments: bool,
}

impl Recipe {
    pub fn new(kernel: &Kernel, shader: wgsl::Shader) -> Self {
        let written = kernel.bindings.iter().rfold(0, |bits, &memory| bits << 1 | u64::from(kernel.writes(memory)));
        let mut may_loop_forever = false;
        walk(&kernel.body, &mut |statement| may_loop_forever |= matches!(statement.kind, Kind::Loop { .. }));
        Self {
            source: shader.source,
            signature: Signature { buffers: kernel.bindings.len() as u32, written },
            immediate_bytes: if shader.immediates { kernel.parameters.len() as u32 * 4 } else { 0 },
            may_loop_forever,
            multiplies_fragments: kernel.values.iter().any(|value| matches!(value.op, Op::FragmentMulAdd(..))),
        }
    }
}

pub(in crate::device) struct Pipeline {
    pub(super) raw: wgpu::ComputePipeline,
    pub(super) signature: Signature,
    pub(super) layout: BindGroupLayout,
    pub(super) immediates: bool,
}

pub(super) struct Pipelines {
    /// Group 1 of the kernels that have no immediates.
    pub parameter_layout: BindGroupLayout,
    layouts: Mutex<FxHashMap<Signature, BindGroupLayout>>,
    compiled: Mutex<FxHashMap<Recipe, Weak<Pipeline>>>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let parameter_layout = create_layout(device, [(BufferBindingType::Uniform, MAX_PARAMETER_BYTES as u64)]);
        Self { parameter_layout, layouts: Default::default(), compiled: Default::default() }
    }

    /// Holds no lock while it compiles, so two threads may compile one recipe, and both results are good.
    pub fn get(&self, context: &Context, recipe: Recipe) -> Result<Arc<Pipeline>> {
        context.check()?;
        if let Some(pipeline) = self.compiled.lock().get(&recipe).and_then(Weak::upgrade) {
            return Ok(pipeline);
        }
        let outcome = without_panic(|| {
            let module = create_module(context, &recipe)?;
            context.capture_refusal(|| self.create_pipeline(&context.device, &recipe, &module))
        });
        context.check()?;
        let failed = |text| Error::new(ErrorKind::Kernel, format!("the shader does not compile: {text}"));
        let pipeline = Arc::new(outcome.flatten().map_err(failed)?);

        let mut compiled = self.compiled.lock();
        compiled.retain(|_, pipeline| pipeline.strong_count() > 0);
        compiled.insert(recipe, Arc::downgrade(&pipeline));
        Ok(pipeline)
    }

    fn create_pipeline(&self, device: &wgpu::Device, recipe: &Recipe, module: &wgpu::ShaderModule) -> Pipeline {
        let layout = self.layout(device, recipe.signature);
        let immediates = recipe.immediate_bytes > 0;
        let groups = [Some(&layout), Some(&self.parameter_layout)];
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: if immediates { &groups[..1] } else { &groups },
            immediate_size: recipe.immediate_bytes,
        });
        let raw = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&pipeline_layout),
            module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Pipeline { raw, signature: recipe.signature, layout, immediates }
    }

    pub fn layout(&self, device: &wgpu::Device, signature: Signature) -> BindGroupLayout {
        let entry = |binding| (BufferBindingType::Storage { read_only: !signature.writes(binding) }, 16);
        let create = || create_layout(device, (0..signature.buffers as usize).map(entry));
        self.layouts.lock().entry(signature).or_insert_with(create).clone()
    }
}

fn create_module(context: &Context, recipe: &Recipe) -> Result<wgpu::ShaderModule, String> {
    let checks = wgpu::ShaderRuntimeChecks {
        int_div_checks: true,
        force_loop_bounding: recipe.may_loop_forever,
        ..wgpu::ShaderRuntimeChecks::unchecked()
    };
    #[cfg(vulkan)]
    if recipe.multiplies_fragments
        && context.device.adapter_info().backend == wgpu::Backend::Vulkan
        && context.device.features().contains(wgpu::Features::PASSTHROUGH_SHADERS)
    {
        let main = wgpu::PassthroughShaderEntryPoint { name: "main".into(), workgroup_size: (0, 0, 0) };
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            spirv: Some(super::spirv::compile(&recipe.source, checks)?.into()),
            entry_points: vec![main].into(),
            ..Default::default()
        };
        // SAFETY: naga has validated the shader, and it is safe for the same reasons as the one below.
        return context.capture_refusal(|| unsafe { context.device.create_shader_module_passthrough(descriptor) });
    }
    let source = wgpu::ShaderSource::Wgsl(recipe.source.as_str().into());
    let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
    let mut messages = Vec::new();
    let module = context.capture_refusal(|| {
        // SAFETY: the language guards every access that its author has not marked `unsafe`, and counted loops end.
        let module = unsafe { context.device.create_shader_module_trusted(descriptor, checks) };
        messages = pollster::block_on(module.get_compilation_info()).messages;
        module
    });
    // wgpu's error leaves out what the compiler said.
    module.map_err(|error| messages.iter().fold(error, |text, next| text + &next.message))
}

/// Each entry has its least size, which spares wgpu a check at every dispatch.
fn create_layout(
    device: &wgpu::Device,
    buffers: impl IntoIterator<Item = (BufferBindingType, u64)>,
) -> BindGroupLayout {
    let entry = |(binding, (ty, least))| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: ty == BufferBindingType::Uniform,
            min_binding_size: wgpu::BufferSize::new(least),
        },
        count: None,
    };
    let entries: Vec<_> = (0..).zip(buffers).map(entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
}
