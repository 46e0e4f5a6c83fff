//! Runs kernels on the CPU, a whole workgroup at a time, in lockstep under a mask of the active threads.
//!
//! `compile` turns a kernel into the steps of `code`, and a `machine` runs them. With checks on, the machine reports
//! each access to `races`.

mod access;
mod arithmetic;
mod code;
mod compile;
mod fault;
mod fragments;
mod liveness;
mod machine;
mod mask;
mod memory;
mod races;
mod registers;
mod slots;
mod subgroup;
#[cfg(test)]
pub(crate) mod tests;

pub use fault::Fault;

use crate::{Kernel, Target};
use code::Code;
use fault::Cause;
use machine::{Launch, Machine};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::thread;

/// What unspecified words hold: NaN in every float format, and a huge integer.
const GARBAGE: u32 = 0x7ffa_7ffa;

/// The steps, summed over threads of the kernel, that repay starting a thread of the host.
const WORK_FOR_A_WORKER: u64 = 1 << 21;

static CORES: LazyLock<u64> = LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get() as u64));

/// A kernel, prepared to run any number of times.
pub struct Program {
    code: Result<Code, Fault>,
}

impl Program {
    /// Prepares a kernel to run with a target's subgroups and fragments. If it cannot, [`Program::run`] says why.
    pub fn new(kernel: &Kernel, target: &Target) -> Self {
        Self { code: compile::compile(kernel, target) }
    }

    /// Runs a grid of workgroups. `buffers[i]` serves `kernel.bindings[i]`, and bindings that are only read may share
    /// a slice.
    ///
    /// An access outside its memory is always a fault, and so is a misaligned fragment. With `check`, so are a failed
    /// assertion, a read of unset workgroup memory, a race, a barrier that only some threads reach, a fragment on which
    /// the lanes of a subgroup disagree, and an integer division by zero.
    pub fn run(
        &self,
        buffers: &[&[AtomicU32]],
        parameters: &[u32],
        workgroups: [u32; 3],
        check: bool,
    ) -> Result<(), Fault> {
        let code = self.code.as_ref().map_err(Fault::clone)?;
        let launch = Launch { buffers, parameters, workgroups, check };
        let count = validate(code, &launch).map_err(|cause| Fault::new(&code.name, None, cause))?;
        // Atomics stay on one worker, so that their order is the same on every run and 64-bit ones need no lock.
        let serial = check || code.has_storage_atomics;
        let workers = if serial { 1 } else { (count.saturating_mul(code.work) / WORK_FOR_A_WORKER).min(count) };
        if workers > 1 && *CORES > 1 {
            return run_in_parallel(code, launch, count, workers.min(*CORES));
        }
        let mut machine = Machine::new(code, launch);
        (0..count).try_for_each(|workgroup| machine.run(workgroup))
    }
}

/// Gives the number of workgroups of a launch that suits the kernel.
fn validate(code: &Code, launch: &Launch) -> Result<u64, Cause> {
    let counts =
        [("buffers", code.bindings, launch.buffers.len()), ("parameters", code.parameters, launch.parameters.len())];
    if let Some((what, expected, given)) = counts.into_iter().find(|(_, expected, given)| expected != given) {
        return Err(Cause::Arguments { what, expected, given });
    }
    let [x, y, z] = launch.workgroups.map(u64::from);
    (x * y).checked_mul(z).ok_or(Cause::Unsupported("a grid of 2^64 workgroups or more"))
}

/// Workers take batches in order and finish them, so the fault is that of the first workgroup that has one.
fn run_in_parallel(code: &Code, launch: Launch, count: u64, workers: u64) -> Result<(), Fault> {
    let batch = count.div_ceil(workers * 16);
    let next = AtomicU64::new(0);
    let work = || {
        let mut machine = Machine::new(code, launch);
        let starts = std::iter::repeat_with(|| next.fetch_add(batch, Relaxed)).take_while(|&start| start < count);
        let mut workgroups = starts.flat_map(|start| start..count.min(start + batch));
        let fault = workgroups.find_map(|workgroup| Some((workgroup, machine.run(workgroup).err()?)));
        next.store(count, Relaxed);
        fault
    };
    let first = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let others: Vec<_> = (1..workers).flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
        let own = work();
        let theirs = others.into_iter().filter_map(|other| other.join().expect("a worker does not panic"));
        theirs.chain(own).min_by_key(|(workgroup, _)| *workgroup)
    });
    first.map_or(Ok(()), |(_, fault)| Err(fault))
}
