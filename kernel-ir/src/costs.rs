//! What is fast on a device.

use serde::{Deserialize, Serialize};

/// The model of a device by which operators choose their schedules. No value in it makes a kernel illegal or wrong.
///
/// It holds what the API tells, and for the rest what is typical of the device's kind. Nothing is timed, since a sum would
/// then be split differently from one run to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Costs {
    /// How many workgroups it takes to give each of the device's processors one.
    pub processors: usize,
    /// Bytes of workgroup memory that the workgroups on one processor have together.
    pub processor_bytes: usize,
    /// The bandwidth of its memory.
    pub bytes_per_ns: usize,
    /// What a launch adds to the work before it.
    pub launch_ns: usize,
    /// The CPU runs the kernels. It takes seconds to compile a long one, and gains little from large tiles or unrolling.
    pub is_cpu: bool,
}

impl Costs {
    /// A GPU with memory of its own.
    pub const fn discrete(processors: usize, processor_bytes: usize) -> Self {
        Self { processors, processor_bytes, bytes_per_ns: 24 * processors, launch_ns: 2000, is_cpu: false }
    }

    /// A GPU that shares the host's memory.
    pub const fn integrated(processors: usize, processor_bytes: usize) -> Self {
        Self { processors, processor_bytes, bytes_per_ns: 100, launch_ns: 4000, is_cpu: false }
    }

    /// A software driver, or the interpreter.
    pub const fn cpu(processor_bytes: usize) -> Self {
        Self { is_cpu: true, ..Self::discrete(2, processor_bytes) }
    }
}
