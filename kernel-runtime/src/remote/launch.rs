//! A launch as data.

use super::{facts::Fault, storages::Storages};
use crate::device::Dispatch;
use crate::recorder::{self, Launch};
use crate::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

/// A launch that a guest has noted, for its host to issue.
#[derive(Serialize, Deserialize)]
pub struct RemoteLaunch {
    /// Its position among the texts of the kernels.
    kernel: usize,
    tile: Option<[usize; 3]>,
    bindings: Vec<Option<Binding>>,
    parameters: Vec<u32>,
    /// The positions among the parameters that take the code of a fault.
    faults: Vec<(usize, Fault)>,
    workgroups: [u32; 3],
    /// The bits of an `f32`, which may be infinite.
    load: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Binding {
    storage: usize,
    start: u64,
    is_written: bool,
}

impl RemoteLaunch {
    /// Adds the text of its kernel to `kernels`, unless it is there.
    pub fn of(launch: &Launch, storages: &mut Storages, kernels: &mut Vec<String>) -> Result<Self> {
        let (invocation, program) = (&launch.invocation, &launch.invocation.program);
        let foreign = || Error::new(ErrorKind::InvalidArgument, "a launch is on another device");
        let (text, fault_parameters) = program.text().ok_or_else(foreign)?;
        let kernel = kernels.iter().position(|known| known == text).unwrap_or_else(|| {
            kernels.push(text.into());
            kernels.len() - 1
        });
        let mut bindings = Vec::new();
        for (binding, &is_written) in launch.bindings.iter().zip(program.written()) {
            bindings.push(match binding {
                Some((storage, start)) => {
                    Some(Binding { storage: storages.number(storage)?, start: *start, is_written })
                }
                None => None,
            });
        }
        let fault = |&at: &usize| Ok((at, Fault::of(&storages.device, invocation.parameters[at])?));
        Ok(Self {
            kernel,
            tile: program.tile,
            bindings,
            parameters: invocation.parameters.to_vec(),
            faults: fault_parameters.iter().map(fault).collect::<Result<_>>()?,
            workgroups: invocation.workgroups,
            load: invocation.load.to_bits(),
        })
    }

    /// The number of each storage that it uses, and whether it may write there.
    pub fn storages(&self) -> impl Iterator<Item = (usize, bool)> {
        self.bindings.iter().flatten().map(|binding| (binding.storage, binding.is_written))
    }

    /// Compiles its kernel if the device does not have it, and issues it as any launch.
    pub fn run(&self, storages: &mut Storages, kernels: &[String]) -> Result<()> {
        let device = storages.device.clone();
        let program = crate::launch::program_of_text(&device, &kernels[self.kernel], self.tile)?;
        let mut parameters = self.parameters.clone();
        self.faults.iter().for_each(|(at, fault)| parameters[*at] = fault.code(&device));
        let bind =
            |binding: &Option<Binding>| binding.map(|own| Ok((storages.get(own.storage)?, own.start))).transpose();
        let bindings = self.bindings.iter().map(bind).collect::<Result<Vec<_>>>()?;
        let (workgroups, load) = (self.workgroups, f32::from_bits(self.load));
        let dispatch = Dispatch { program: &program, parameters: &parameters, workgroups, load };
        recorder::issue(
            &device,
            dispatch,
            bindings.iter().map(|own| own.as_ref().map(|(storage, start)| (storage, *start))),
        )
    }
}
