//! What a Vulkan driver offers beyond wgpu's own API: a queue for compute alone, and matrix fragments of bf16.

use ash::vk;
use std::ffi::{CStr, c_void};
use wgpu::hal::api::Vulkan;

/// `VK_KHR_shader_bfloat16` is newer than ash. This is its first structure type, and its component type too.
const BFLOAT16: i32 = 1_000_141_000;
const BFLOAT16_EXTENSION: &CStr = c"VK_KHR_shader_bfloat16";

/// `VkPhysicalDeviceShaderBfloat16FeaturesKHR`.
#[repr(C)]
struct Bfloat16Features {
    structure: vk::StructureType,
    next: *mut c_void,
    has_type: vk::Bool32,
    has_dot_product: vk::Bool32,
    has_fragments: vk::Bool32,
}

// SAFETY: it has the layout of a Vulkan structure that may extend `VkDeviceCreateInfo`.
unsafe impl vk::ExtendsDeviceCreateInfo for Bfloat16Features {}

#[derive(Clone, Copy, Default)]
pub(super) struct Extras {
    /// A queue family that cannot draw. On the one that can, NVIDIA gives a processor only 48 KiB of workgroup memory.
    pub compute_family: Option<u32>,
    pub bf16_fragments: bool,
}

impl Extras {
    /// `fragment_size` is that of the adapter's f16 fragments.
    pub fn of(adapter: &wgpu::Adapter, fragment_size: Option<u32>) -> Self {
        // SAFETY: the handle is only queried.
        let Some(hal) = (unsafe { adapter.as_hal::<Vulkan>() }) else { return Self::default() };
        let instance = hal.shared_instance().raw_instance();
        // SAFETY: the physical device is of this instance.
        let families = unsafe { instance.get_physical_device_queue_family_properties(hal.raw_physical_device()) };
        let only_computes = |family: &vk::QueueFamilyProperties| {
            let kinds = family.queue_flags & (vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE);
            kinds == vk::QueueFlags::COMPUTE && family.timestamp_valid_bits >= families[0].timestamp_valid_bits
        };
        Self {
            compute_family: families.iter().position(only_computes).map(|family| family as u32),
            bf16_fragments: fragment_size.is_some_and(|size| has_bf16_fragments(&hal, size)),
        }
    }

    /// Opens a device with these extras, if there are any.
    pub fn open(
        self,
        adapter: &wgpu::Adapter,
        descriptor: &wgpu::DeviceDescriptor<'_>,
    ) -> Option<Result<(wgpu::Device, wgpu::Queue), String>> {
        // SAFETY: the handle only opens a device, which is handed back to this adapter.
        let hal =
            unsafe { adapter.as_hal::<Vulkan>() }.filter(|_| self.compute_family.is_some() || self.bf16_fragments)?;
        let mut descriptor = descriptor.clone();
        if self.compute_family.is_some() {
            forbid_drawing(&mut descriptor.required_limits);
        }
        let mut bf16 = Bfloat16Features {
            structure: vk::StructureType::from_raw(BFLOAT16),
            next: std::ptr::null_mut(),
            has_type: vk::TRUE,
            has_dot_product: vk::FALSE,
            has_fragments: vk::TRUE,
        };
        let bf16 = self.bf16_fragments.then_some(&mut bf16);
        let add_extras: Box<wgpu::hal::vulkan::CreateDeviceCallback<'_>> = Box::new(move |request| {
            request.queue_create_infos[0].queue_family_index = self.compute_family.unwrap_or(0);
            if let Some(bf16) = bf16 {
                request.extensions.push(BFLOAT16_EXTENSION);
                *request.create_info = request.create_info.push_next(bf16);
            }
        });
        let wgpu::DeviceDescriptor { required_features, required_limits, memory_hints, .. } = &descriptor;
        // SAFETY: the callback removes nothing, and adds only what `of` found. The queue suits all that the limits allow.
        let opened =
            unsafe { hal.open_with_callback(*required_features, required_limits, memory_hints, Some(add_extras)) };
        Some(opened.map_err(|error| error.to_string()).and_then(|opened| {
            // SAFETY: it was opened from this adapter, with this descriptor.
            unsafe { adapter.create_device_from_hal(opened, &descriptor) }.map_err(|error| error.to_string())
        }))
    }
}

/// The streaming multiprocessors, compute units or shader cores, if the driver has an extension that tells.
pub(super) fn processors(adapter: &wgpu::Adapter) -> Option<usize> {
    // SAFETY: the handle is only queried.
    let hal = unsafe { adapter.as_hal::<Vulkan>() }?;
    let query = |extension: &CStr, properties: &mut dyn vk::ExtendsPhysicalDeviceProperties2| {
        if hal.physical_device_capabilities().supports_extension(extension) {
            let mut all = vk::PhysicalDeviceProperties2::default().push_next(properties);
            let instance = hal.shared_instance().raw_instance();
            // SAFETY: the physical device is of this instance, and has the extension, which needs this function.
            unsafe { instance.get_physical_device_properties2(hal.raw_physical_device(), &mut all) };
        }
    };
    let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut amd = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
    let mut arm = vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM::default();
    query(ash::nv::shader_sm_builtins::NAME, &mut nvidia);
    query(ash::amd::shader_core_properties2::NAME, &mut amd);
    query(ash::arm::shader_core_builtins::NAME, &mut arm);
    let counts = [nvidia.shader_sm_count, amd.active_compute_unit_count, arm.shader_core_count];
    counts.into_iter().find(|&count| count > 0).map(|count| count as usize)
}

/// Of the largest heap that is local to the device. What is free allows for other programs.
pub(super) fn free_and_total_memory(device: &wgpu::Device) -> Option<(u64, u64)> {
    // SAFETY: the handle is only queried.
    let hal = unsafe { device.as_hal::<Vulkan>() }?;
    let (instance, physical) = (hal.shared_instance().raw_instance(), hal.raw_physical_device());
    if !hal.enabled_device_extensions().contains(&ash::ext::memory_budget::NAME) {
        return None;
    }
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut properties = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
    // SAFETY: the physical device is of this instance, and has the extension.
    unsafe { instance.get_physical_device_memory_properties2(physical, &mut properties) };
    let memory = properties.memory_properties;
    let heaps = memory.memory_heaps_as_slice().iter().enumerate();
    let local = heaps.filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let (index, heap) = local.max_by_key(|(_, heap)| heap.size)?;
    Some((budget.heap_budget[index].saturating_sub(budget.heap_usage[index]), heap.size))
}

/// The size of the subgroups of each pipeline that does not allow it to vary.
pub(super) fn default_subgroup_size(device: &wgpu::Device) -> Option<u32> {
    // SAFETY: the handle is only queried.
    let hal = unsafe { device.as_hal::<Vulkan>() }?;
    let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
    let instance = hal.shared_instance().raw_instance();
    // SAFETY: the physical device is of this instance, and has fragments, which need Vulkan 1.1.
    unsafe { instance.get_physical_device_properties2(hal.raw_physical_device(), &mut properties) };
    Some(subgroups.subgroup_size)
}

/// Safe code gets the device from `as_wgpu`. With no texture to draw to, wgpu refuses it every render pass and surface.
fn forbid_drawing(limits: &mut wgpu::Limits) {
    limits.max_texture_dimension_1d = 0;
    limits.max_texture_dimension_2d = 0;
    limits.max_texture_dimension_3d = 0;
    limits.max_color_attachments = 0;
}

/// wgpu goes by the list of shapes, which lavapipe fills even where it has turned the feature off.
pub(super) fn disowns_fragments(adapter: &wgpu::Adapter) -> bool {
    let is_listed = adapter.features().contains(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
    // SAFETY: the handle is only queried.
    let Some(hal) = unsafe { adapter.as_hal::<Vulkan>() }.filter(|_| is_listed) else { return false };
    let mut fragments = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default();
    let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut fragments);
    let instance = hal.shared_instance().raw_instance();
    // SAFETY: the physical device is of this instance, and has the extension, which needs Vulkan 1.1.
    unsafe { instance.get_physical_device_features2(hal.raw_physical_device(), &mut features) };
    fragments.cooperative_matrix == vk::FALSE
}

fn has_bf16_fragments(hal: &wgpu::hal::vulkan::Adapter, size: u32) -> bool {
    if !hal.physical_device_capabilities().supports_extension(BFLOAT16_EXTENSION) {
        return false;
    }
    let instance = hal.shared_instance();
    let matrices = ash::khr::cooperative_matrix::Instance::new(instance.entry(), instance.raw_instance());
    // SAFETY: the adapter has fragments of f16, so it has this function's extension.
    let shapes = unsafe { matrices.get_physical_device_cooperative_matrix_properties(hal.raw_physical_device()) };
    shapes.unwrap_or_default().iter().any(|shape| {
        [shape.m_size, shape.n_size, shape.k_size] == [size; 3]
            && [shape.a_type, shape.b_type] == [vk::ComponentTypeKHR::from_raw(BFLOAT16); 2]
            && [shape.c_type, shape.result_type] == [vk::ComponentTypeKHR::FLOAT32; 2]
            && shape.scope == vk::ScopeKHR::SUBGROUP
    })
}
