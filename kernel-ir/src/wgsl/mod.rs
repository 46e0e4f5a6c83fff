//! Prints a kernel as WGSL.
//!
//! Four passes look at the kernel first: `usage` finds what is printed and what is inlined, `support` what the target
//! lacks, `layout` the element type of each memory, and `pools` the place of each workgroup array. A `Printer` then
//! writes the body of `main`, and `module` puts around it the declarations that it mentions.

mod atomics;
mod control;
mod expr;
mod fragments;
mod helpers;
mod layout;
mod literals;
mod loads;
mod module;
mod names;
mod operations;
mod pools;
mod printer;
mod shape;
mod soft_float;
mod stores;
mod support;
#[cfg(test)]
mod tests;
mod usage;

use crate::{Kernel, Location, Target};

/// A shader that shows how a driver rounds. Its one buffer has 16 f32, and after them it writes each as an f16, twice over.
pub const ROUNDING_PROBE: &str = include_str!("rounding_probe.wgsl");

/// A shader that shows the [`Spread`](crate::Spread) of fragments of this size, if a thread has 8 of their elements.
///
/// Its one buffer gets two matrices of f32. The first has each thread's elements of a matrix that counts from 0, row by
/// row. The second is twice that matrix, if left operands are spread as sums are.
pub fn spread_probe(size: u32) -> String {
    let probe = include_str!("spread_probe.wgsl").replace("SIZE", &size.to_string());
    probe + &fragments::stand_ins(size)[..3].concat()
}

/// A WGSL module whose entry point is `main`. `kernel.bindings[i]` is `@group(0) @binding(i)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shader {
    pub source: String,
    /// The parameters are immediates. Otherwise they are a uniform buffer at `@group(1) @binding(0)`.
    pub immediates: bool,
}

/// The kernel needs a feature that the target lacks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} (at {location})")]
pub struct Unsupported {
    /// Names the feature.
    pub message: String,
    /// The first statement that needs it.
    pub location: Location,
}

/// The workgroup memory that a kernel's shader declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkgroupMemory {
    /// This may be past the target's limit.
    pub bytes: u64,
    /// To save memory past the limit, some arrays are accessed in shorter vectors than they could be.
    pub narrowed: bool,
    /// Where the largest array is declared, if there is any.
    pub largest: Option<Location>,
}

/// What a finished kernel needs, with arrays that are never live together in the same memory.
pub fn workgroup_memory(kernel: &Kernel, target: &Target) -> WorkgroupMemory {
    let pools = pools::Pools::of(kernel, target, &layout::elements(kernel, target));
    let arrays = pools.all.iter().flat_map(|pool| &pool.members);
    let largest = arrays.max_by_key(|(memory, bytes)| (bytes.end - bytes.start, *memory));
    let largest = largest.map(|(memory, _)| kernel.memories[memory.index()].location);
    WorkgroupMemory { bytes: pools.bytes(), narrowed: pools.narrowed, largest }
}

/// Prints a kernel for a target. The same arguments always give the same text.
pub fn print(kernel: &Kernel, target: &Target) -> Result<Shader, Unsupported> {
    let usage = usage::Usage::of(kernel);
    support::check(kernel, target, &usage)?;
    let mut printer = printer::Printer::new(kernel, target, &usage);
    printer.statements(&kernel.body);
    Ok(printer.module())
}
