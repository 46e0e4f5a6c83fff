//! A kernel as a device runs it.

use super::gpu::{self, Gpu};
use super::{dump, record::FAULT_PARAMETER, record::RECORD_PARAMETER};
use crate::{Error, ErrorKind, Result, Target};
use std::sync::Arc;
use tilewright_ir::{Kernel, Work, interpreter, wgsl};

/// A kernel compiled for one device. It does not keep that device alive.
pub(crate) struct Program {
    pub name: String,
    pub workgroup_size: u32,
    /// The rows, columns and depth of its tiles, if it multiplies any.
    pub tile: Option<[usize; 3]>,
    /// For each binding, whether the kernel writes there.
    written: Vec<bool>,
    pub(super) parameters: usize,
    /// Which of the parameters places the launch's fault record, if the kernel may fault.
    pub(super) record_parameter: Option<usize>,
    work: Work,
    /// The inverse of [`Target::max_submission_work`].
    load_of_an_operation: f32,
    pub(super) code: Code,
}

/// What one thread does in a second, on a GPU that has too few threads to be busy.
const THREAD_OPERATIONS: f32 = 2e8;

impl Program {
    pub(super) fn new(kernel: &Kernel, tile: Option<[usize; 3]>, target: &Target, code: Code) -> Self {
        Self {
            name: kernel.name.clone(),
            workgroup_size: kernel.workgroup_size,
            tile,
            written: kernel.bindings.iter().map(|&memory| kernel.writes(memory)).collect(),
            parameters: kernel.parameters.len(),
            record_parameter: kernel.parameters.iter().rposition(|name| name == RECORD_PARAMETER),
            work: Work::of(kernel, target),
            load_of_an_operation: 1.0 / target.max_submission_work as f32,
            code,
        }
    }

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
            Code::Gpu(_) | Code::Text(..) => None,
            Code::Cpu(_, shader) => shader.as_ref(),
        }
    }

    /// What a stand-in keeps: see [`Code::Text`].
    pub fn text(&self) -> Option<(&str, &[usize])> {
        if let Code::Text(text, fault_parameters) = &self.code { Some((text, fault_parameters)) } else { None }
    }

    pub fn written(&self) -> &[bool] {
        &self.written
    }

    pub(super) fn may_fault(&self) -> bool {
        self.record_parameter.is_some()
    }

    /// The pipeline, if it is still being compiled or has failed to be.
    #[inline]
    pub(super) fn doubtful_pipeline(&self) -> Option<&Arc<gpu::Pipeline>> {
        match &self.code {
            Code::Gpu(pipeline) if pipeline.raw().is_none() => Some(pipeline),
            _ => None,
        }
    }
}

pub(super) enum Code {
    Gpu(Arc<gpu::Pipeline>),
    Cpu(Box<interpreter::Program>, Option<wgsl::Shader>),
    /// The IR as JSON, and which of the parameters are codes of faults.
    Text(String, Vec<usize>),
}

pub(super) fn write_down(kernel: &Kernel, target: &Target) -> Result<Code> {
    check_limits(kernel, target)?;
    let fault_parameters = (0..kernel.parameters.len()).filter(|&at| kernel.parameters[at] == FAULT_PARAMETER);
    let text = serde_json::to_string(kernel).expect("the IR has no map, so it can be JSON");
    Ok(Code::Text(text, fault_parameters.collect()))
}

/// With no `gpu`, it is for the interpreter.
pub(super) fn translate(kernel: &Kernel, target: &Target, gpu: Option<&Gpu>) -> Result<Code> {
    check_limits(kernel, target)?;
    if let Some(folder) = dump::folder() {
        dump::write(folder, &kernel.name, &print(kernel, target)?.source)?;
    }
    if let Some(gpu) = gpu {
        return gpu.compile(kernel, print(kernel, target)?, target).map(Code::Gpu);
    }
    // An interpreter that stands in for a GPU refuses what that GPU would.
    let shader = (*target != Target::interpreter()).then(|| print(kernel, target)).transpose()?;
    let shader = shader.filter(|_| *target == Target::portable());
    Ok(Code::Cpu(Box::new(interpreter::Program::new(kernel, target)), shader))
}

fn check_limits(kernel: &Kernel, target: &Target) -> Result<()> {
    let needs = [
        (kernel.bindings.len(), target.max_buffers as usize, "buffers"),
        (kernel.workgroup_size as usize, target.max_workgroup_size as usize, "threads in a workgroup"),
        (kernel.parameters.len() * 4, gpu::MAX_PARAMETER_BYTES, "bytes of launch-time values"),
    ];
    needs.into_iter().find(|(need, limit, _)| need > limit).map_or(Ok(()), |(need, limit, what)| {
        Err(Error::new(ErrorKind::Unsupported, format!("the kernel has {need} {what}, and the limit is {limit}"))
            .past_a_limit())
    })
}

fn print(kernel: &Kernel, target: &Target) -> Result<wgsl::Shader> {
    wgsl::print(kernel, target).map_err(|refusal| Error::new(ErrorKind::Unsupported, refusal.to_string()))
}
