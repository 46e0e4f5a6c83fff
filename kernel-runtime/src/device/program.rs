//! Compiles kernels for a device, and launches them.

use super::faults::{FIRST_RECORD, RECORD_PARAMETER, Record};
use super::storage::Buffer;
use super::{Device, Engine, Storage, dump, gpu};
use crate::{Error, ErrorKind, Result, Target, profile};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tilewright_ir::{Kernel, Work, interpreter, wgsl};

pub(super) const MAX_WORKGROUPS_PER_AXIS: u32 = 65_535;

/// A kernel compiled for one device. It does not keep that device alive.
pub(crate) struct Program {
    pub name: String,
    pub workgroup_size: u32,
    /// The rows, columns and depth of its tiles, if it multiplies any.
    pub tile: Option<[usize; 3]>,
    /// For each binding, whether the kernel writes there.
    written: Vec<bool>,
    parameters: usize,
    /// Which of the parameters places the launch's fault record, if the kernel may fault.
    record_parameter: Option<usize>,
    work: Work,
    /// The inverse of [`Target::max_submission_work`].
    load_of_an_operation: f32,
    code: Code,
}

/// What one thread does in a second, on a GPU that has too few threads to be busy.
const THREAD_OPERATIONS: f32 = 2e8;

impl Program {
    /// The share of [`Target::max_submission_work`] that a launch takes.
    #[inline]
    pub fn load(&self, parameters: &[u32], workgroups: [u32; 3]) -> f32 {
        let threads = workgroups.iter().fold(self.workgroup_size as f32, |all, &count| all * count as f32);
        self.work.of_a_thread(parameters, workgroups)
            * (threads * self.load_of_an_operation).max(1.0 / THREAD_OPERATIONS)
    }

    /// How many workgroups keep the device busy. Fewer would be done no sooner.
    pub fn workgroups_to_fill(&self) -> u32 {
        (1.0 / (THREAD_OPERATIONS * self.load_of_an_operation * self.workgroup_size as f32)).ceil() as u32
    }

    /// The WGSL, which only a portable interpreter keeps.
    pub fn shader(&self) -> Option<&wgsl::Shader> {
        match &self.code {
            Code::Gpu(_) => None,
            Code::Cpu(_, shader) => shader.as_ref(),
        }
    }

    pub fn written(&self) -> &[bool] {
        &self.written
    }

    pub(super) fn may_fault(&self) -> bool {
        self.record_parameter.is_some()
    }
}

enum Code {
    Gpu(Arc<gpu::Pipeline>),
    Cpu(Box<interpreter::Program>, Option<wgsl::Shader>),
}

/// What a launch passes for one of [`Kernel::bindings`].
#[derive(Clone, Copy)]
pub(crate) enum Binding<'a> {
    /// As much of a storage as one binding holds, from this byte on.
    Storage(&'a Storage, u64),
    /// The device's fault records, of which each launch that binds them is given one.
    Faults,
}

impl<'a> Binding<'a> {
    /// The buffer, and its bytes that are bound.
    pub(super) fn window(&self) -> Option<(&'a Buffer, Range<u64>)> {
        let Self::Storage(storage, start) = *self else { return None };
        let end = storage.buffer().bytes.min(start + storage.device().target().max_binding_bytes);
        Some((storage.buffer(), start..end))
    }

    pub(super) fn bytes(&self) -> usize {
        let Self::Storage(storage, start) = *self else { return 0 };
        (storage.bytes() as u64 - start).min(storage.device().target().max_binding_bytes) as usize
    }
}

impl Device {
    pub(crate) fn compile(&self, kernel: &Kernel, tile: Option<[usize; 3]>) -> Result<Arc<Program>> {
        let code = self.translate(kernel).map_err(|error| error.in_operator(&kernel.name))?;
        Ok(Arc::new(Program {
            name: kernel.name.clone(),
            workgroup_size: kernel.workgroup_size,
            tile,
            written: kernel.bindings.iter().map(|&memory| kernel.writes(memory)).collect(),
            parameters: kernel.parameters.len(),
            record_parameter: kernel.parameters.iter().rposition(|name| name == RECORD_PARAMETER),
            work: Work::of(kernel, self.target()),
            load_of_an_operation: 1.0 / self.target().max_submission_work as f32,
            code,
        }))
    }

    fn translate(&self, kernel: &Kernel) -> Result<Code> {
        check_limits(kernel, self.target())?;
        if let Some(folder) = dump::folder() {
            dump::write(folder, &kernel.name, &print(kernel, self.target())?.source)?;
        }
        Ok(match &self.0.engine {
            Engine::Gpu(gpu) => Code::Gpu(gpu.compile(kernel, print(kernel, self.target())?)?),
            Engine::Cpu(_) => {
                // An interpreter that stands in for a GPU refuses what that GPU would.
                let target = self.target();
                let shader = (*target != Target::interpreter()).then(|| print(kernel, target)).transpose()?;
                let shader = shader.filter(|_| *target == Target::portable());
                Code::Cpu(Box::new(interpreter::Program::new(kernel, target)), shader)
            }
        })
    }

    /// Queues a launch. One with no workgroups does nothing, and is not counted. `load` is from [`Program::load`].
    pub(crate) fn dispatch(
        &self,
        program: &Arc<Program>,
        buffers: &[Binding<'_>],
        parameters: &[u32],
        workgroups: [u32; 3],
        load: f32,
    ) -> Result<()> {
        if workgroups.contains(&0) {
            return Ok(());
        }
        let launch = || {
            self.check_launch(program, buffers, parameters, workgroups)?;
            self.0.launches.fetch_add(1, Ordering::Relaxed);
            let queue = || self.queue(program, buffers, parameters, workgroups, load);
            if !profile::is_on() {
                return queue();
            }
            profile::note(program, workgroups, buffers.iter().map(Binding::bytes).sum(), self.time_launch(&queue)?);
            Ok(())
        };
        launch().map_err(|error| error.in_operator(&program.name))
    }

    fn queue(
        &self,
        program: &Program,
        buffers: &[Binding<'_>],
        words: &[u32],
        grid: [u32; 3],
        load: f32,
    ) -> Result<()> {
        let faults = &self.0.faults;
        match (&self.0.engine, &program.code) {
            (Engine::Gpu(gpu), Code::Gpu(pipeline)) => {
                faults.launch(gpu, program, buffers, |record| match record.zip(program.record_parameter) {
                    None => gpu.launch(pipeline, buffers, words, grid, load),
                    Some((record, parameter)) => {
                        let mut words = SmallVec::<[u32; 64]>::from_slice(words);
                        words[parameter] = FIRST_RECORD + (record * Record::default().len()) as u32;
                        gpu.launch(pipeline, buffers, &words, grid, load)
                    }
                })?;
                gpu.hold_back()
            }
            (Engine::Cpu(cpu), Code::Cpu(code, _)) => {
                cpu.run(code, buffers, words, grid).map(|record| faults.note_finished(program, buffers, record))
            }
            _ => Err(Error::new(ErrorKind::Kernel, "the kernel was compiled for another device")),
        }
    }

    /// wgpu would find these too, but only later, and would drop the whole submission.
    fn check_launch(&self, program: &Program, buffers: &[Binding<'_>], words: &[u32], grid: [u32; 3]) -> Result<()> {
        self.check_process()?;
        let is_foreign = |binding: &Binding<'_>| matches!(binding, Binding::Storage(s, _) if s.device() != self);
        let cause = if (buffers.len(), words.len()) != (program.written.len(), program.parameters) {
            format!("the kernel takes {} buffers and {} parameters", program.written.len(), program.parameters)
        } else if buffers.iter().any(is_foreign) {
            "a tensor is on another device".into()
        } else if buffers.iter().any(|binding| matches!(binding, Binding::Storage(s, _) if s.is_placeholder())) {
            "a launch needs tensors, not placeholders".into()
        } else if grid.iter().any(|&count| count > MAX_WORKGROUPS_PER_AXIS) {
            format!("a grid of {grid:?} workgroups is past the limit of {MAX_WORKGROUPS_PER_AXIS} on an axis")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidArgument, cause))
    }
}

fn check_limits(kernel: &Kernel, target: &Target) -> Result<()> {
    let needs = [
        (kernel.bindings.len(), target.max_buffers as usize, "buffers"),
        (kernel.workgroup_size as usize, target.max_workgroup_size as usize, "threads in a workgroup"),
        (kernel.parameters.len() * 4, gpu::MAX_PARAMETER_BYTES, "bytes of launch-time values"),
    ];
    needs.into_iter().find(|(need, limit, _)| need > limit).map_or(Ok(()), |(need, limit, what)| {
        Err(Error::new(ErrorKind::Unsupported, format!("the kernel has {need} {what}, and the limit is {limit}")))
    })
}

fn print(kernel: &Kernel, target: &Target) -> Result<wgsl::Shader> {
    wgsl::print(kernel, target).map_err(|refusal| Error::new(ErrorKind::Unsupported, refusal.to_string()))
}
