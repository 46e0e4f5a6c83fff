//! Captured launches, run again on other tensors.

use super::{Capture, Launch};
use crate::{
    DType, Device, Error, OperatorScope, Result, Tensor, TensorSpec,
    device::{Binding, Program, Storage},
    export,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::{collections::BTreeSet, sync::Arc};

/// Launches that make new output tensors from input tensors of fixed layouts.
///
/// Every other storage is taken from the pool at its first use, and goes back after its last.
pub struct Replay {
    device: Device,
    plan: Plan,
}

/// A replay without its device, so that the device can own it.
pub(super) struct Plan {
    /// Each input's layout, and the bytes that its storage must have.
    inputs: Vec<(TensorSpec, usize)>,
    /// The inputs that a launch writes.
    written: BTreeSet<usize>,
    /// Those of them whose [faults are forgotten](Tensor::forget_faults) first.
    overwritten: Vec<usize>,
    /// The bytes of each further storage. Slots count the inputs, and then these.
    temporaries: Vec<usize>,
    steps: Vec<PlannedLaunch>,
    outputs: Vec<(usize, TensorSpec)>,
}

struct PlannedLaunch {
    program: Arc<Program>,
    slots: Vec<Option<usize>>,
    /// The byte at which each binding starts.
    starts: Vec<u64>,
    parameters: Vec<u32>,
    workgroups: [u32; 3],
    load: f32,
    operator: Option<&'static str>,
    /// How many temporaries have been used, this step included.
    temporaries: usize,
    /// The temporaries that nothing needs afterwards.
    released: Vec<usize>,
}

type Temporaries = SmallVec<[Option<Arc<Storage>>; 8]>;

impl Replay {
    /// Every tensor must be a placeholder. The inputs have a storage each, which no launch may write.
    pub fn new(device: &Device, inputs: &[Tensor], launches: Vec<Launch>, outputs: &[Tensor]) -> Result<Self> {
        let plan = Plan::new(device, inputs, launches, outputs)?;
        if !plan.written.is_empty() {
            return Err(shared_or_written());
        }
        Ok(Self { device: device.clone(), plan })
    }

    /// Queues the launches. The inputs must have the layouts of the placeholders, and may share storage.
    pub fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let is_exported = export::is_recording();
        if !is_exported {
            Capture::refuse("a replay")?;
        }
        if !self.plan.fits(&self.device, inputs) {
            return Err(Error::invalid("inputs", "differ in number, layout or device from those that were captured"));
        }
        if is_exported { self.plan.note(&self.device, inputs) } else { self.plan.run(&self.device, inputs) }
    }
}

impl Plan {
    pub fn new(device: &Device, inputs: &[Tensor], launches: Vec<Launch>, outputs: &[Tensor]) -> Result<Self> {
        let mut slots: FxHashMap<u64, usize> = inputs.iter().map(Tensor::storage_id).zip(0..).collect();
        let used = || launches.iter().flat_map(Launch::tensors);
        let is_ours = |tensor: &Tensor| tensor.storage().is_placeholder() && tensor.device() == device;
        if !used().map(|(tensor, _)| tensor).chain(inputs).chain(outputs).all(is_ours) {
            return Err(Error::invalid("launches", "use a tensor that is not a placeholder of this device"));
        }
        if slots.len() < inputs.len() {
            return Err(shared_or_written());
        }
        let written = used().filter(|&(_, writes)| writes).filter_map(|(tensor, _)| slots.get(&tensor.storage_id()));
        let written: BTreeSet<usize> = written.copied().collect();
        let overwritten = written.iter().copied().filter(|&at| inputs[at].storage().is_renewed()).collect();
        let inputs = inputs.iter().map(|input| (input.spec(), input.storage().bytes())).collect();
        let mut plan = Plan { inputs, written, overwritten, temporaries: vec![], steps: vec![], outputs: vec![] };
        for Launch { program, buffers, starts, parameters, workgroups, load, operator } in launches {
            let slot = |buffer: Option<(Tensor, bool)>| buffer.map(|(tensor, _)| plan.slot(&mut slots, &tensor));
            let slots = buffers.into_iter().map(slot).collect();
            let temporaries = plan.temporaries.len();
            plan.steps.push(PlannedLaunch {
                program,
                slots,
                starts,
                parameters,
                workgroups,
                load,
                operator,
                temporaries,
                released: vec![],
            });
        }
        plan.outputs = outputs.iter().map(|output| (plan.slot(&mut slots, output), output.spec())).collect();
        plan.plan_releases();
        Ok(plan)
    }

    fn slot(&mut self, slots: &mut FxHashMap<u64, usize>, tensor: &Tensor) -> usize {
        *slots.entry(tensor.storage_id()).or_insert_with(|| {
            self.temporaries.push(tensor.storage().bytes());
            self.inputs.len() + self.temporaries.len() - 1
        })
    }

    fn plan_releases(&mut self) {
        let first = self.inputs.len();
        let mut is_needed = vec![false; first + self.temporaries.len()];
        self.outputs.iter().for_each(|&(slot, _)| is_needed[slot] = true);
        for step in self.steps.iter_mut().rev() {
            let last_uses = step.slots.iter().flatten().filter(|&&slot| !std::mem::replace(&mut is_needed[slot], true));
            step.released = last_uses.filter_map(|slot| slot.checked_sub(first)).collect();
        }
    }

    /// The inputs must [fit](Self::fits).
    pub fn run(&self, device: &Device, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        // A storage that is longer than its placeholder keeps the rest of its contents.
        let whole = self.overwritten.iter().filter(|&&at| inputs[at].storage_bytes() == self.inputs[at].1);
        whole.for_each(|&at| inputs[at].forget_faults());
        self.walk(device, inputs, |step, temporaries| {
            let _scope = step.operator.map(OperatorScope::enter);
            let bind = |(slot, &start): (&Option<usize>, &u64)| {
                slot.map_or(Binding::Faults, |slot| Binding::Storage(storage(inputs, temporaries, slot), start))
            };
            let buffers: SmallVec<[_; 16]> = step.slots.iter().zip(&step.starts).map(bind).collect();
            device.dispatch(&step.program, &buffers, &step.parameters, step.workgroups, step.load)
        })
    }

    /// As `run`, for an export to capture.
    fn note(&self, device: &Device, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        self.walk(
            device,
            inputs,
            |PlannedLaunch { program, slots, starts, parameters, workgroups, load, operator, .. }, temporaries| {
                let view = |slot| {
                    Tensor::from_parts(storage(inputs, temporaries, slot).clone(), TensorSpec::new(DType::U8, &[0]))
                };
                let buffers =
                    slots.iter().zip(program.written()).map(|(slot, &writes)| slot.map(|slot| (view(slot), writes)));
                let (program, starts, parameters) = (program.clone(), starts.clone(), parameters.clone());
                let (buffers, workgroups, operator) = (buffers.collect(), *workgroups, *operator);
                super::note(Launch { program, buffers, starts, parameters, workgroups, load: *load, operator });
                Ok(())
            },
        )
    }

    fn walk(
        &self,
        device: &Device,
        inputs: &[&Tensor],
        launch: impl Fn(&PlannedLaunch, &Temporaries) -> Result<()>,
    ) -> Result<Vec<Tensor>> {
        let mut temporaries = Temporaries::new();
        for step in &self.steps {
            self.allocate(device, &mut temporaries, step.temporaries)?;
            launch(step, &temporaries)?;
            step.released.iter().for_each(|&temporary| temporaries[temporary] = None);
        }
        self.allocate(device, &mut temporaries, self.temporaries.len())?;
        let output = |(slot, layout): &(usize, TensorSpec)| {
            Tensor::from_parts(storage(inputs, &temporaries, *slot).clone(), layout.clone())
        };
        Ok(self.outputs.iter().map(output).collect())
    }

    /// The kernels check no bounds that these layouts made needless, and take a written input to overlap no other.
    pub fn fits(&self, device: &Device, inputs: &[&Tensor]) -> bool {
        let fits = |(input, (layout, bytes)): (&&Tensor, &(TensorSpec, usize))| {
            input.layout() == layout && input.storage().bytes() >= *bytes && input.device() == device
        };
        let is_alone = |&at: &usize| inputs.iter().filter(|other| other.shares_storage(inputs[at])).count() == 1;
        inputs.len() == self.inputs.len()
            && inputs.iter().zip(&self.inputs).all(fits)
            && self.written.iter().all(is_alone)
    }

    fn allocate(&self, device: &Device, temporaries: &mut Temporaries, count: usize) -> Result<()> {
        for &bytes in &self.temporaries[temporaries.len()..count] {
            temporaries.push(Some(Arc::new(Storage::new(device, bytes as u64)?)));
        }
        Ok(())
    }
}

fn storage<'a>(inputs: &[&'a Tensor], temporaries: &'a Temporaries, slot: usize) -> &'a Arc<Storage> {
    match slot.checked_sub(inputs.len()) {
        None => inputs[slot].storage(),
        Some(temporary) => temporaries[temporary].as_ref().expect("a storage is released after its last use"),
    }
}

fn shared_or_written() -> Error {
    Error::invalid("inputs", "must each have a storage of their own, which no launch writes")
}
