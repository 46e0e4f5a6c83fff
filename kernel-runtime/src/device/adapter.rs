//! Finds adapters, and works out what each can do.

use super::choice::{Choice, no_adapter};
use crate::{Result, Target};
use std::sync::LazyLock;
use tilewright_ir::{Costs, Fragments, Subgroups};
use wgpu::{Adapter, CooperativeScalarType, DeviceType, Features};

/// One for the process, and never dropped, so that no driver is unloaded under another thread.
static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
    let defaults = wgpu::InstanceDescriptor::new_without_display_handle();
    // wgpu's default flags load validation layers in every dev build.
    wgpu::Instance::new(wgpu::InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..defaults }.with_env())
});

/// A browser's forms of these differ from naga's, and only kernels with none of them are checked against its compiler.
const USEFUL_FEATURES: Features = if cfg!(web) { Features::empty() } else { NATIVE_FEATURES };
const NATIVE_FEATURES: Features = Features::SHADER_F16
    .union(Features::SHADER_F64)
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_FLOAT32_ATOMIC)
    .union(Features::SHADER_INT64_ATOMIC_MIN_MAX)
    .union(Features::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Features::SUBGROUP)
    .union(Features::SUBGROUP_BARRIER)
    .union(Features::COMPUTE_PIPELINE_SUBGROUP_SIZE)
    .union(Features::IMMEDIATES)
    .union(Features::PIPELINE_CACHE)
    .union(Features::TIMESTAMP_QUERY)
    .union(Features::PASSTHROUGH_SHADERS)
    .union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

/// A GPU, or a software driver, as one graphics API offers it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AdapterInfo {
    /// What the driver calls it.
    pub name: String,
    /// `Vulkan`, `Metal` or `Dx12`.
    pub api: String,
    /// `discrete`, `integrated`, `virtual`, `other` or `software`.
    pub kind: String,
    /// The driver's name and version.
    pub driver: String,
    /// What kernels can use on it. Only an open device knows whether it `rounds_to_f16`, and all about its `fragments`.
    pub target: Target,
}

impl AdapterInfo {
    pub(super) fn of(adapter: &Adapter) -> Self {
        let info = adapter.get_info();
        Self {
            api: format!("{:?}", info.backend),
            kind: Class::of(info.device_type).name.into(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
            target: own_target(adapter),
            name: info.name,
        }
    }
}

struct Class {
    preference: u8,
    name: &'static str,
    /// A guess, for where the driver does not say.
    processors: usize,
}

impl Class {
    fn of(kind: DeviceType) -> Self {
        let (preference, name, processors) = match kind {
            DeviceType::DiscreteGpu => (0, "discrete", 128),
            DeviceType::IntegratedGpu => (1, "integrated", 16),
            DeviceType::VirtualGpu => (2, "virtual", 16),
            DeviceType::Other => (3, "other", 16),
            DeviceType::Cpu => (4, "software", 2),
        };
        Self { preference, name, processors }
    }
}

/// All adapters, the best first. A browser lists none.
pub(super) fn ranked() -> Vec<Adapter> {
    if cfg!(web) {
        return Vec::new();
    }
    let mut adapters = pollster::block_on(INSTANCE.enumerate_adapters(wgpu::Backends::all()));
    adapters.sort_by_cached_key(|adapter| Class::of(adapter.get_info().device_type).preference);
    adapters
}

/// The adapter that the user chose, or else the best.
pub(super) fn find(choice: Option<&Choice>) -> Result<Adapter> {
    let adapters = ranked();
    let names: Vec<_> = adapters.iter().map(|adapter| adapter.get_info().name).collect();
    let position = choice.map_or(Ok(0), |choice| choice.among(&names))?;
    adapters.into_iter().nth(position).ok_or_else(no_adapter)
}

/// The adapter that the browser chooses.
#[cfg(web)]
pub(super) async fn request() -> Result<Adapter> {
    let options =
        wgpu::RequestAdapterOptions { power_preference: wgpu::PowerPreference::HighPerformance, ..Default::default() };
    INSTANCE.request_adapter(&options).await.map_err(|_| no_adapter())
}

/// A browser may keep it secret.
pub(super) fn name(adapter: &Adapter) -> String {
    Some(adapter.get_info().name).filter(|name| !name.is_empty()).unwrap_or_else(|| "WebGPU".into())
}

/// The features that wgpu lists, less those that the driver is known to refuse.
pub(super) fn offered(adapter: &Adapter) -> Features {
    #[cfg(vulkan)]
    if super::vulkan::disowns_fragments(adapter) {
        return adapter.features() - Features::EXPERIMENTAL_COOPERATIVE_MATRIX;
    }
    adapter.features()
}

pub(super) fn descriptor(
    adapter: &Adapter,
    experimental: wgpu::ExperimentalFeatures,
) -> wgpu::DeviceDescriptor<'static> {
    let barred = if experimental.is_enabled() { Features::empty() } else { Features::all_experimental_mask() };
    wgpu::DeviceDescriptor {
        required_features: (offered(adapter) & USEFUL_FEATURES) - barred,
        required_limits: adapter.limits(),
        experimental_features: experimental,
        ..Default::default()
    }
}

#[cfg(vulkan)]
pub(super) fn extras(adapter: &Adapter) -> super::vulkan::Extras {
    let fragments = target(adapter, offered(adapter), &adapter.limits()).fragments;
    super::vulkan::Extras::of(adapter, fragments.map(|fragments| fragments.size))
}

/// What kernels can use on a device that the runtime opens itself.
pub(super) fn own_target(adapter: &Adapter) -> Target {
    #[allow(unused_mut, reason = "only Vulkan adds to it")]
    let mut target = target(adapter, offered(adapter), &adapter.limits());
    #[cfg(vulkan)]
    {
        let extras = extras(adapter);
        target.fragments.iter_mut().for_each(|fragments| fragments.bf16 = extras.bf16_fragments);
        if extras.compute_family.is_some() {
            target.costs.processor_bytes *= 2;
        }
    }
    target
}

/// What kernels can use on a device of this adapter that has these features and limits.
pub(super) fn target(adapter: &Adapter, features: Features, limits: &wgpu::Limits) -> Target {
    let (info, features) = (adapter.get_info(), features & USEFUL_FEATURES);
    let subgroups = Subgroups { min: info.subgroup_min_size, max: info.subgroup_max_size };
    // Parameters may take a uniform buffer.
    let buffer_slots = limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1);
    let whole_granules = |bytes: u64| bytes / super::pool::GRANULE * super::pool::GRANULE;

    let mut target = Target::portable();
    target.f16 = features.contains(Features::SHADER_F16);
    target.i64 = features.contains(Features::SHADER_INT64);
    target.f64 = features.contains(Features::SHADER_F64);
    target.f32_atomics = features.contains(Features::SHADER_FLOAT32_ATOMIC);
    target.wide_atomics = features.contains(Features::SHADER_INT64 | Features::SHADER_INT64_ATOMIC_ALL_OPS);
    target.subgroups = features.contains(Features::SUBGROUP).then_some(subgroups);
    target.fragments = fragments(adapter, features).filter(|_| subgroups.min == subgroups.max);
    target.immediate_bytes = if features.contains(Features::IMMEDIATES) { limits.max_immediate_size } else { 0 };
    target.workgroup_bytes = limits.max_compute_workgroup_storage_size;
    // Metal passes each array to the kernel as an argument.
    target.max_workgroup_arrays = if info.backend == wgpu::Backend::Metal { 31 } else { u32::MAX };
    target.max_workgroup_size = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
    target.max_buffers =
        limits.max_storage_buffers_per_shader_stage.min(buffer_slots).min(limits.max_bindings_per_bind_group).min(64);
    target.max_buffer_bytes = whole_granules(limits.max_buffer_size.min(isize::MAX as u64));
    target.max_binding_bytes =
        whole_granules(limits.max_storage_buffer_binding_size.min(target.max_buffer_bytes).min(u32::MAX.into()));
    // The widest access is 16 bytes, and kernels know how their views are aligned to that.
    target.binding_alignment = limits.min_storage_buffer_offset_alignment.max(16);
    target.costs = costs(adapter, info.device_type, target.workgroup_bytes as usize);
    target.max_submission_work = match info.device_type {
        // Nothing resets a CPU.
        DeviceType::Cpu => u64::MAX,
        // The slowest GPUs with these fragments are far quicker than the slowest without.
        DeviceType::DiscreteGpu if target.fragments.is_some_and(|fragments| fragments.size == 16) => 1 << 42,
        _ => (target.costs.processors as u64) << 32,
    };
    target
}

#[cfg_attr(not(vulkan), allow(unused_variables, reason = "only Vulkan tells its processors"))]
fn costs(adapter: &Adapter, kind: DeviceType, workgroup_bytes: usize) -> Costs {
    let processors = Class::of(kind).processors;
    #[cfg(vulkan)]
    let processors = super::vulkan::processors(adapter).unwrap_or(processors);
    match kind {
        DeviceType::DiscreteGpu => Costs::discrete(processors, workgroup_bytes),
        DeviceType::Cpu => Costs::cpu(workgroup_bytes),
        _ => Costs::integrated(processors, workgroup_bytes),
    }
}

/// They are of use only with subgroups of one size.
pub(super) fn fragments(adapter: &Adapter, features: Features) -> Option<Fragments> {
    let info = adapter.get_info();
    let needed = Features::EXPERIMENTAL_COOPERATIVE_MATRIX
        | Features::SHADER_F16
        | Features::SUBGROUP
        | Features::SUBGROUP_BARRIER;
    if !features.contains(needed) {
        return None;
    }
    let shapes = adapter.cooperative_matrix_properties();
    let size = [16, 8].into_iter().find(|&size| {
        shapes.iter().any(|shape| {
            [shape.m_size, shape.n_size, shape.k_size] == [size; 3]
                && (shape.ab_type, shape.cr_type) == (CooperativeScalarType::F16, CooperativeScalarType::F32)
        })
    })?;
    // Lavapipe 26.2 gives wrong values when fragments are reloaded under `subgroupAny`.
    let under_branches = info.device_type != DeviceType::Cpu;
    Some(Fragments {
        size,
        from_vectors: info.backend == wgpu::Backend::Vulkan,
        bf16: false,
        under_branches,
        spread: None,
    })
}
