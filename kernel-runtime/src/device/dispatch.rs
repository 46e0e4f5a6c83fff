//! Compiles kernels for a device, and queues their launches.

use super::buffer::Window;
use super::program::{Code, Program, translate, write_down};
use super::record::{FIRST_RECORD, Record};
use super::{Device, Engine, storage::Storage};
use crate::{Error, ErrorKind, Result};
use smallvec::SmallVec;
use std::sync::{Arc, atomic::Ordering};
use tilewright_ir::Kernel;

pub(super) const MAX_WORKGROUPS_PER_AXIS: u32 = 65_535;

/// What a launch passes for one of [`Kernel::bindings`]: as much of a storage as one binding holds, from this byte on.
/// `None` is the device's fault records, of which each launch that binds them is given one.
pub(crate) type Binding<'a> = Option<(&'a Arc<Storage>, u64)>;

/// All of a launch but its bindings.
#[derive(Clone, Copy)]
pub(crate) struct Dispatch<'a> {
    pub program: &'a Arc<Program>,
    pub parameters: &'a [u32],
    pub workgroups: [u32; 3],
    /// From [`Program::load`].
    pub load: f32,
}

type Windows<'a> = SmallVec<[Option<Window<'a>>; 8]>;

impl Device {
    /// A GPU's driver goes on compiling after this returns.
    pub(crate) fn compile(&self, kernel: &Kernel, tile: Option<[usize; 3]>) -> Result<Arc<Program>> {
        self.check_process()?;
        let code = match &self.0.engine {
            Engine::Cpu(cpu) if cpu.is_stand_in => write_down(kernel, self.target()),
            engine => translate(kernel, self.target(), engine.gpu()),
        };
        let code = code.map_err(|error| error.in_operator(&kernel.name))?;
        Ok(Arc::new(Program::new(kernel, tile, self.target(), code)))
    }

    /// Queues a launch. One with no workgroups does nothing, and is not counted.
    pub(crate) fn dispatch<'a>(
        &self,
        dispatch: Dispatch<'_>,
        bindings: impl Iterator<Item = Binding<'a>>,
    ) -> Result<()> {
        if dispatch.workgroups.contains(&0) {
            return Ok(());
        }
        let mut windows = Windows::new();
        let queued = self.bind(bindings, &mut windows).and_then(|()| self.queue(dispatch, &windows));
        queued.map_err(|error| error.in_operator(&dispatch.program.name))
    }

    #[inline]
    fn bind<'a>(&self, bindings: impl Iterator<Item = Binding<'a>>, windows: &mut Windows<'a>) -> Result<()> {
        for binding in bindings {
            windows.push(match binding {
                Some((storage, _)) if storage.device() != self => return Err(bad("a tensor is on another device")),
                Some((storage, _)) if storage.is_placeholder() => {
                    return Err(bad("a launch needs tensors, not placeholders"));
                }
                Some((storage, start)) => Some(storage.window(start)),
                None => None,
            });
        }
        Ok(())
    }

    fn queue(&self, dispatch: Dispatch<'_>, windows: &[Option<Window<'_>>]) -> Result<()> {
        self.check_process()?;
        check(dispatch, windows.len())?;
        self.0.launches.fetch_add(1, Ordering::Relaxed);
        let (Dispatch { program, parameters, workgroups, load }, faults) = (dispatch, &self.0.faults);
        match (&self.0.engine, &program.code) {
            (Engine::Gpu(gpu), Code::Gpu(pipeline)) => {
                faults.launch(gpu, program, windows, |record| match record.zip(program.record_parameter) {
                    None => gpu.launch(pipeline, windows, parameters, workgroups, load),
                    Some((record, parameter)) => {
                        let mut parameters = SmallVec::<[u32; 64]>::from_slice(parameters);
                        parameters[parameter] = FIRST_RECORD + (record * Record::default().len()) as u32;
                        gpu.launch(pipeline, windows, &parameters, workgroups, load)
                    }
                })?;
                gpu.hold_back()
            }
            (Engine::Cpu(cpu), Code::Cpu(code, _)) => {
                let record = cpu.run(code, windows, parameters, workgroups)?;
                faults.note_finished(program, windows, record);
                Ok(())
            }
            _ => Err(Error::new(ErrorKind::Kernel, "the kernel was compiled for another device")),
        }
    }
}

/// wgpu would find these too, but only later, and would drop the whole submission.
fn check(Dispatch { program, parameters, workgroups, .. }: Dispatch<'_>, bindings: usize) -> Result<()> {
    let wanted = (program.written().len(), program.parameters);
    if (bindings, parameters.len()) != wanted {
        return Err(bad(format!("the kernel takes {} buffers and {} parameters", wanted.0, wanted.1)));
    }
    if workgroups.iter().any(|&count| count > MAX_WORKGROUPS_PER_AXIS) {
        let cause =
            format!("a grid of {workgroups:?} workgroups is past the limit of {MAX_WORKGROUPS_PER_AXIS} on an axis");
        return Err(bad(cause).past_a_limit());
    }
    Ok(())
}

fn bad(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, cause)
}
