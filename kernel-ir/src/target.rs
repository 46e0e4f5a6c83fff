//! What a device can do.

use crate::{Costs, Spread};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The features and limits that a kernel is specialised for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Target {
    /// Memory can be declared as f16. Without this it lives in `u32` words.
    pub f16: bool,
    /// The driver converts to the nearest f16, ties to even. Without this, kernels round in integers.
    pub rounds_to_f16: bool,
    /// Without this, 64-bit integers are pairs of `u32`.
    pub i64: bool,
    /// Without this, f64 is computed in integers: as exactly, but far more slowly.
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
    /// Arrays in workgroup memory that a shader may declare. Those of a kernel with more are joined.
    pub max_workgroup_arrays: u32,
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
    /// What is fast there. The rest says what is legal.
    pub costs: Costs,
    /// Operations that one submission may hold, over all its threads: what a slow device of this kind does in a second.
    /// Windows and amdgpu reset a GPU after two.
    pub max_submission_work: u64,
}

/// The least and the most threads that a subgroup may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subgroups {
    /// The least.
    pub min: u32,
    /// The most.
    pub max: u32,
}

/// The matrix fragments of a device. A target has them only if its subgroups have one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fragments {
    /// Rows, and columns: 8 or 16.
    pub size: u32,
    /// A fragment can be loaded from an array of vectors, not only of scalars.
    pub from_vectors: bool,
    /// Operands may be bf16. WGSL has no such type, so shaders say `f32`, and the device mends that in their SPIR-V.
    pub bf16: bool,
    /// Fragments stay right under a branch that only some subgroups take.
    pub under_branches: bool,
    /// Which threads hold which elements, if the device has shown that. Then they need not pass through memory.
    pub spread: Option<Spread>,
}

impl Target {
    /// WebGPU's default limits, with no optional feature.
    pub fn portable() -> Self {
        Self {
            f16: false,
            rounds_to_f16: false,
            i64: false,
            f64: false,
            f32_atomics: false,
            wide_atomics: false,
            subgroups: None,
            fragments: None,
            immediate_bytes: 0,
            workgroup_bytes: 16 << 10,
            max_workgroup_arrays: 31,
            max_workgroup_size: 256,
            max_buffers: 8,
            max_buffer_bytes: 256 << 20,
            max_binding_bytes: 128 << 20,
            binding_alignment: 256,
            costs: Costs::integrated(32, 16 << 10),
            max_submission_work: 1 << 37,
        }
    }

    /// What the interpreter offers: everything but matrix fragments.
    pub fn interpreter() -> Self {
        Self {
            f16: true,
            rounds_to_f16: true,
            i64: true,
            f64: true,
            f32_atomics: true,
            wide_atomics: true,
            subgroups: Some(Subgroups { min: 32, max: 32 }),
            fragments: None,
            immediate_bytes: 256,
            workgroup_bytes: 48 << 10,
            max_workgroup_arrays: u32::MAX,
            max_workgroup_size: 1024,
            max_buffers: 64,
            max_buffer_bytes: (2 << 30) - 16,
            max_binding_bytes: (2 << 30) - 16,
            binding_alignment: 16,
            costs: Costs::cpu(48 << 10),
            max_submission_work: u64::MAX,
        }
    }

    /// An NVIDIA H100 on Vulkan's compute queue, for `Device::emulate` and for printing its kernels elsewhere.
    pub fn h100() -> Self {
        Self {
            fragments: Some(Fragments {
                size: 16,
                from_vectors: true,
                bf16: true,
                under_branches: true,
                spread: Some(Spread { team: 4, run: 2 }),
            }),
            costs: Costs::discrete(132, 96 << 10),
            max_submission_work: 1 << 42,
            ..Self::interpreter()
        }
    }

    /// Lavapipe, Mesa's Vulkan driver for the CPU, with vectors of 256 bits.
    pub fn lavapipe() -> Self {
        Self {
            subgroups: Some(Subgroups { min: 8, max: 8 }),
            fragments: Some(Fragments {
                size: 8,
                from_vectors: true,
                bf16: false,
                under_branches: false,
                spread: None,
            }),
            workgroup_bytes: 32 << 10,
            max_buffers: 48,
            max_binding_bytes: 128 << 20,
            binding_alignment: 32,
            costs: Costs::cpu(32 << 10),
            ..Self::interpreter()
        }
    }

    /// An Apple GPU on Metal, from wgpu's source. Like the next five, it has not been compared with a real device.
    pub fn apple() -> Self {
        Self {
            f64: false,
            wide_atomics: false,
            subgroups: Some(Subgroups { min: 32, max: 32 }),
            fragments: Some(Fragments {
                size: 8,
                from_vectors: false,
                bf16: false,
                under_branches: true,
                spread: None,
            }),
            workgroup_bytes: 32 << 10,
            max_workgroup_arrays: 31,
            max_buffers: 28,
            binding_alignment: 32,
            costs: Costs::integrated(16, 32 << 10),
            max_submission_work: 1 << 36,
            ..Self::interpreter()
        }
    }

    /// A typical discrete AMD GPU on Vulkan, of those that have matrix fragments.
    pub fn amd() -> Self {
        Self {
            subgroups: Some(Subgroups { min: 64, max: 64 }),
            fragments: Some(Fragments {
                size: 16,
                from_vectors: true,
                bf16: false,
                under_branches: true,
                spread: None,
            }),
            workgroup_bytes: 64 << 10,
            costs: Costs::discrete(64, 64 << 10),
            max_submission_work: 1 << 39,
            ..Self::interpreter()
        }
    }

    /// A typical integrated Intel GPU on Vulkan.
    pub fn intel() -> Self {
        Self {
            f64: false,
            wide_atomics: false,
            subgroups: Some(Subgroups { min: 8, max: 32 }),
            immediate_bytes: 128,
            workgroup_bytes: 64 << 10,
            binding_alignment: 64,
            costs: Costs::integrated(16, 64 << 10),
            max_submission_work: 1 << 36,
            ..Self::interpreter()
        }
    }

    /// A discrete GPU on Direct3D 12, with the compiler DXC.
    pub fn direct3d_dxc() -> Self {
        Self {
            f16: true,
            i64: true,
            wide_atomics: true,
            subgroups: Some(Subgroups { min: 8, max: 32 }),
            ..Self::direct3d_fxc()
        }
    }

    /// The same with FXC, which wgpu falls back to.
    pub fn direct3d_fxc() -> Self {
        Self {
            immediate_bytes: 128,
            workgroup_bytes: 32 << 10,
            max_workgroup_arrays: u32::MAX,
            max_workgroup_size: 1024,
            max_buffers: 64,
            max_buffer_bytes: (2 << 30) - 512,
            max_binding_bytes: (2 << 30) - 512,
            binding_alignment: 32,
            costs: Costs::discrete(128, 32 << 10),
            max_submission_work: 1 << 39,
            ..Self::portable()
        }
    }

    /// A typical phone on Vulkan.
    pub fn phone() -> Self {
        Self {
            f16: true,
            subgroups: Some(Subgroups { min: 4, max: 16 }),
            immediate_bytes: 128,
            max_workgroup_size: 512,
            max_buffers: 16,
            costs: Costs::integrated(16, 16 << 10),
            max_submission_work: 1 << 36,
            ..Self::portable()
        }
    }

    /// Why the interpreter cannot stand in for this target, if it cannot.
    #[doc(hidden)]
    pub fn flaw(&self) -> Option<&'static str> {
        let alignment = u64::from(self.binding_alignment);
        let bindings = 4 * alignment..=self.max_buffer_bytes.min(u32::MAX.into());
        let rules = [
            ((1..=1024).contains(&self.max_workgroup_size), "`max_workgroup_size` must be 1 to 1024"),
            ((8 << 10..=1 << 20).contains(&self.workgroup_bytes), "`workgroup_bytes` must be 8 KiB to 1 MiB"),
            (
                self.costs.processor_bytes >= self.workgroup_bytes as usize,
                "`processor_bytes` must be at least `workgroup_bytes`",
            ),
            (
                self.costs.processors > 0 && self.costs.bytes_per_ns > 0,
                "`processors` and `bytes_per_ns` must be at least 1",
            ),
            (self.max_submission_work > 0, "`max_submission_work` must be at least 1"),
            ((1..=64).contains(&self.max_buffers), "`max_buffers` must be 1 to 64"),
            (alignment.is_power_of_two() && alignment >= 16, "`binding_alignment` must be a power of two from 16 on"),
            (self.max_buffer_bytes.is_multiple_of(16), "`max_buffer_bytes` must be a multiple of 16"),
            (
                self.max_binding_bytes.is_multiple_of(16) && bindings.contains(&self.max_binding_bytes),
                "`max_binding_bytes` must be a multiple of 16 below 4 GiB, at least 4 times `binding_alignment` \
                 and at most `max_buffer_bytes`",
            ),
        ];
        self.flaw_in_subgroups().or(rules.into_iter().find_map(|(holds, rule)| (!holds).then_some(rule)))
    }

    pub(crate) fn flaw_in_subgroups(&self) -> Option<&'static str> {
        let is_size = |size: u32| size.is_power_of_two() && (4..=128).contains(&size);
        if self.subgroups.is_some_and(|Subgroups { min, max }| !is_size(min) || !is_size(max) || min > max) {
            return Some("the sizes of `subgroups` must be powers of two from 4 to 128, the least first");
        }
        let has_one_size = self.subgroups.is_some_and(|sizes| sizes.min == sizes.max);
        let Fragments { size, spread, .. } = self.fragments?;
        let lanes = self.subgroups.map_or(0, |sizes| sizes.max);
        match size {
            8 | 16 if self.f16 && has_one_size => spread
                .filter(|&spread| !Spread::all(size, lanes).any(|possible| possible == spread))
                .map(|_| "the `spread` of `fragments` must give each thread of a subgroup 8 elements"),
            8 | 16 => Some("`fragments` need `f16`, and `subgroups` of one size"),
            _ => Some("the size of `fragments` must be 8 or 16"),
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
