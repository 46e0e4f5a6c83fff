//! What a device can do.

use std::ops::Range;

/// The features and limits that a kernel is specialised for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// Memory can be declared as f16. Without this it lives in `u32` words.
    pub f16: bool,
    /// Without this, 64-bit integers are pairs of `u32`.
    pub i64: bool,
    /// Without this, a kernel that computes in f64 is an error.
    pub f64: bool,
    /// The device adds to f32 atomically. Without this it takes a loop.
    pub f32_atomics: bool,
    /// The device has atomics of 64 bits.
    pub wide_atomics: bool,
    /// The range of subgroup sizes, if there are subgroup operations.
    pub subgroups: Option<Subgroups>,
    /// Matrix fragments with f16 operands and f32 sums, if there are any.
    pub fragments: Option<Fragments>,
    /// Bytes of launch-time values that need no uniform buffer.
    pub immediate_bytes: u32,
    /// Bytes of workgroup memory.
    pub workgroup_bytes: u32,
    /// Bytes of workgroup memory that the workgroups on one processor have together.
    pub processor_bytes: u32,
    /// Threads in a workgroup.
    pub max_workgroup_size: u32,
    /// Buffers that one kernel can use.
    pub max_buffers: u32,
    /// Bytes in one buffer.
    pub max_buffer_bytes: u64,
    /// Bytes of a buffer that one kernel can reach: a binding.
    pub max_binding_bytes: u64,
    /// A binding starts at a multiple of this many bytes.
    pub binding_alignment: u32,
    /// An estimate of how many workgroups it takes to give each of the device's processors one.
    pub processors: u32,
}

/// The least and the most threads that a subgroup may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subgroups {
    /// The least.
    pub min: u32,
    /// The most.
    pub max: u32,
}

/// The matrix fragments of a device. A target has them only if its subgroups have one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fragments {
    /// Rows, and columns: 8 or 16.
    pub size: u32,
    /// A fragment can be loaded from an array of vectors, not only of scalars.
    pub from_vectors: bool,
    /// Operands may be bf16. WGSL has no such type, so shaders say `f32`, and the device mends that in their SPIR-V.
    pub bf16: bool,
    /// Fragments stay right under a branch that only some subgroups take.
    pub under_branches: bool,
}

impl Target {
    /// WebGPU's default limits, with no optional feature.
    pub fn portable() -> Self {
        Self {
            f16: false,
            i64: false,
            f64: false,
            f32_atomics: false,
            wide_atomics: false,
            subgroups: None,
            fragments: None,
            immediate_bytes: 0,
            workgroup_bytes: 16 << 10,
            processor_bytes: 16 << 10,
            max_workgroup_size: 256,
            max_buffers: 8,
            max_buffer_bytes: 256 << 20,
            max_binding_bytes: 128 << 20,
            binding_alignment: 256,
            processors: 32,
        }
    }

    /// What the interpreter offers: everything but matrix fragments.
    pub fn interpreter() -> Self {
        Self {
            f16: true,
            i64: true,
            f64: true,
            f32_atomics: true,
            wide_atomics: true,
            subgroups: Some(Subgroups { min: 32, max: 32 }),
            fragments: None,
            immediate_bytes: 256,
            workgroup_bytes: 48 << 10,
            processor_bytes: 48 << 10,
            max_workgroup_size: 1024,
            max_buffers: 64,
            max_buffer_bytes: (2 << 30) - 16,
            max_binding_bytes: (2 << 30) - 16,
            binding_alignment: 16,
            processors: 2,
        }
    }

    /// The byte at which a binding starts that covers this range of a buffer, if one can.
    pub fn binding_start(&self, bytes: Range<u64>) -> Option<u64> {
        if bytes.is_empty() || bytes.end <= self.max_binding_bytes {
            return Some(0);
        }
        let start = bytes.start - bytes.start % u64::from(self.binding_alignment);
        (bytes.end - start <= self.max_binding_bytes).then_some(start)
    }
}
