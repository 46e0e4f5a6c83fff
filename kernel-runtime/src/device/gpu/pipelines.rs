//! Compiles WGSL in the background, and shares pipelines and their layouts.

use super::context::{Context, without_panic};
use super::{disk_cache::DiskCache, exit, platform};
use crate::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock, Weak};
use tilewright_ir::{Kernel, Kind, Op, Target, walk, wgsl};
use wgpu::{BindGroupLayout, BufferBindingType};

/// The size of the window through which a kernel with no immediates sees its parameters.
pub(in crate::device) const MAX_PARAMETER_BYTES: usize = 16 << 10;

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
    /// The size of subgroup that it was written for, if it depends on one.
    pub lanes: Option<u32>,
}

impl Recipe {
    pub fn new(kernel: &Kernel, shader: wgsl::Shader, target: &Target) -> Self {
        let written = kernel.bindings.iter().rfold(0, |bits, &memory| bits << 1 | u64::from(kernel.writes(memory)));
        let mut may_loop_forever = false;
        walk(&kernel.body, &mut |statement| may_loop_forever |= matches!(statement.kind, Kind::Loop { .. }));
        let uses_subgroups = ["subgroup", "coop_mat"].iter().any(|word| shader.source.contains(word));
        Self {
            lanes: target.subgroups.filter(|sizes| uses_subgroups && sizes.min == sizes.max).map(|sizes| sizes.max),
            source: shader.source,
            signature: Signature { buffers: kernel.bindings.len() as u32, written },
            immediate_bytes: if shader.immediates { kernel.parameters.len() as u32 * 4 } else { 0 },
            may_loop_forever,
            multiplies_fragments: kernel.values.iter().any(|value| matches!(value.op, Op::FragmentMulAdd(..))),
        }
    }
}

/// It can be queued at once, and encoded when it is compiled.
pub(in crate::device) struct Pipeline {
    /// With the compiler's text, if that refused it.
    outcome: OnceLock<Result<wgpu::ComputePipeline, String>>,
    pub(super) signature: Signature,
    pub(super) layout: BindGroupLayout,
    pub(super) immediates: bool,
}

impl Pipeline {
    #[inline]
    pub fn is_compiling(&self) -> bool {
        self.outcome.get().is_none()
    }

    #[inline]
    pub fn raw(&self) -> Option<&wgpu::ComputePipeline> {
        self.outcome.get()?.as_ref().ok()
    }

    pub fn error(&self) -> Option<Error> {
        let text = self.outcome.get()?.as_ref().err()?;
        Some(Error::new(ErrorKind::Kernel, format!("the shader does not compile: {text}")))
    }
}

pub(super) struct Pipelines {
    /// Group 1 of the kernels that have no immediates.
    pub parameter_layout: BindGroupLayout,
    layouts: Mutex<FxHashMap<Signature, BindGroupLayout>>,
    known: Mutex<FxHashMap<Arc<Recipe>, Weak<Pipeline>>>,
    /// The first compilation opens it, so that the host does not wait for the file.
    on_disk: Arc<OnceLock<Option<DiskCache>>>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let parameter_layout = create_layout(device, [(BufferBindingType::Uniform, MAX_PARAMETER_BYTES as u64)]);
        Self { parameter_layout, layouts: Default::default(), known: Default::default(), on_disk: Default::default() }
    }

    /// Starts to compile the recipe, unless that is done or under way.
    pub fn get(&self, context: &Arc<Context>, recipe: Recipe) -> Result<Arc<Pipeline>> {
        context.check()?;
        let mut known = self.known.lock();
        if let Some(pipeline) = known.get(&recipe).and_then(Weak::upgrade) {
            return Ok(pipeline);
        }
        let (signature, immediates) = (recipe.signature, recipe.immediate_bytes > 0);
        let layout = context.guard(|| self.layout(&context.device, signature))?;
        let (recipe, pipeline) =
            (Arc::new(recipe), Arc::new(Pipeline { outcome: OnceLock::new(), signature, layout, immediates }));
        known.retain(|_, pipeline| pipeline.strong_count() > 0);
        known.insert(recipe.clone(), Arc::downgrade(&pipeline));
        drop(known);
        self.compile(context, recipe, pipeline.clone());
        Ok(pipeline)
    }

    fn compile(&self, context: &Arc<Context>, recipe: Arc<Recipe>, pipeline: Arc<Pipeline>) {
        exit::wait_at_thread_end(context);
        let (shared, parameter_layout) = (context.clone(), self.parameter_layout.clone());
        let (on_disk, to_save) = (self.on_disk.clone(), self.on_disk.clone());
        let job = move || {
            let outcome = without_panic(|| {
                let open = || shared.capture_refusal(|| DiskCache::open(&shared.device)).ok().flatten();
                let (module, cache) = (create_module(&shared, &recipe)?, on_disk.get_or_init(open).as_ref());
                let groups = [Some(&pipeline.layout), Some(&parameter_layout)];
                let groups = if pipeline.immediates { &groups[..1] } else { &groups };
                let raw =
                    shared.capture_refusal(|| create_pipeline(&shared.device, &recipe, groups, &module, cache))?;
                check_lanes(recipe.lanes, raw.get_subgroup_size()).map(|()| raw)
            });
            pipeline.outcome.get_or_init(|| outcome.flatten());
        };
        let save = move || _ = without_panic(|| to_save.get().and_then(Option::as_ref).map(DiskCache::save));
        context.compiler.give(Box::new(job), Box::new(save));
    }

    pub fn layout(&self, device: &wgpu::Device, signature: Signature) -> BindGroupLayout {
        let entry = |binding| (BufferBindingType::Storage { read_only: !signature.writes(binding) }, 16);
        let create = || create_layout(device, (0..signature.buffers as usize).map(entry));
        self.layouts.lock().entry(signature).or_insert_with(create).clone()
    }
}

/// Metal promises no size for the device, and tells that of each pipeline.
fn check_lanes(wanted: Option<u32>, given: Option<u32>) -> Result<(), String> {
    match wanted.zip(given) {
        Some((wanted, given)) if wanted != given => {
            Err(format!("it needs subgroups of {wanted} threads, and the driver gave it subgroups of {given}"))
        }
        _ => Ok(()),
    }
}

fn create_pipeline(
    device: &wgpu::Device,
    recipe: &Recipe,
    bind_group_layouts: &[Option<&BindGroupLayout>],
    module: &wgpu::ShaderModule,
    cache: Option<&DiskCache>,
) -> wgpu::ComputePipeline {
    let descriptor =
        wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts, immediate_size: recipe.immediate_bytes };
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&device.create_pipeline_layout(&descriptor)),
        module,
        entry_point: Some("main"),
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: cache.map(|cache| &cache.raw),
    })
}

fn create_module(context: &Context, recipe: &Recipe) -> Result<wgpu::ShaderModule, String> {
    let checks = wgpu::ShaderRuntimeChecks {
        int_div_checks: true,
        force_loop_bounding: recipe.may_loop_forever,
        ..wgpu::ShaderRuntimeChecks::unchecked()
    };
    #[cfg(vulkan)]
    if super::spirv::pins_subgroups(&context.device)
        || recipe.multiplies_fragments && super::spirv::is_taken_by(&context.device)
    {
        return super::spirv::module(context, &recipe.source, checks);
    }
    let source = wgpu::ShaderSource::Wgsl(recipe.source.as_str().into());
    let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
    let mut remarks = String::new();
    let module = context.capture_refusal(|| {
        // SAFETY: the language guards every access that its author has not marked `unsafe`, and counted loops end.
        let module = unsafe { context.device.create_shader_module_trusted(descriptor, checks) };
        remarks = platform::remarks(&module);
        module
    });
    module.map_err(|error| error + &remarks)
}

/// Each entry has its least size, which spares wgpu a check at every dispatch.
pub(super) fn create_layout(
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
