//! Launches with slots in place of their storages, and the lifetime of each slot.

use crate::device::Storage;
use crate::recorder::{self, Invocation, Launch};
use crate::{Device, Error, Result, Tensor, TensorSpec};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

/// It does not hold its device, so that the device can own it.
pub(super) struct Plan {
    /// Each input's layout, and the bytes that its storage must have.
    inputs: Vec<(TensorSpec, usize)>,
    /// The inputs that a launch writes.
    written: Vec<usize>,
    /// Those of them whose [faults are forgotten](Tensor::forget_faults) first.
    overwritten: Vec<usize>,
    /// The bytes of each further storage. Slots count the inputs, and then these.
    temporaries: Vec<usize>,
    launches: Vec<PlannedLaunch>,
    outputs: Vec<(usize, TensorSpec)>,
}

struct PlannedLaunch {
    invocation: Invocation,
    /// A slot and the byte at which the binding starts, or none for the device's faults.
    bindings: Vec<Option<(usize, u64)>>,
    /// How many temporaries have been used, this launch included.
    temporaries: usize,
    /// The slots that nothing needs afterwards.
    released: Vec<usize>,
}

pub(super) type Slots<'a> = SmallVec<[Option<Cow<'a, Arc<Storage>>>; 8]>;

impl Plan {
    pub fn new(device: &Device, inputs: &[Tensor], launches: Vec<Launch>, outputs: &[Tensor]) -> Result<Self> {
        let mut slots: FxHashMap<u64, usize> = inputs.iter().map(Tensor::storage_id).zip(0..).collect();
        let is_ours = |tensor: &Tensor| tensor.storage().is_placeholder() && tensor.device() == device;
        if !(launches.iter().all(|launch| launch.uses_only_placeholders_of(device))
            && inputs.iter().chain(outputs).all(is_ours))
        {
            return Err(Error::invalid("launches", "use a tensor that is not a placeholder of this device"));
        }
        if slots.len() < inputs.len() {
            return Err(shared_or_written());
        }
        let written = launches.iter().flat_map(Launch::storages).filter(|used| used.is_written);
        let written = Vec::from_iter(BTreeSet::from_iter(written.filter_map(|used| slots.get(&used.id).copied())));
        let overwritten = written.iter().copied().filter(|&at| inputs[at].storage().is_renewed()).collect();
        let inputs = inputs.iter().map(|input| (input.spec(), input.storage_bytes())).collect();
        let mut plan = Self { inputs, written, overwritten, temporaries: vec![], launches: vec![], outputs: vec![] };
        for Launch { invocation, bindings } in launches {
            let mut slot = |(storage, start): (Arc<Storage>, u64)| (plan.slot(&mut slots, &storage), start);
            let bindings = bindings.into_iter().map(|binding| binding.map(&mut slot)).collect();
            let temporaries = plan.temporaries.len();
            plan.launches.push(PlannedLaunch { invocation, bindings, temporaries, released: vec![] });
        }
        plan.outputs = outputs.iter().map(|output| (plan.slot(&mut slots, output.storage()), output.spec())).collect();
        plan.plan_releases();
        Ok(plan)
    }

    fn slot(&mut self, slots: &mut FxHashMap<u64, usize>, storage: &Storage) -> usize {
        *slots.entry(storage.id()).or_insert_with(|| {
            self.temporaries.push(storage.bytes());
            self.inputs.len() + self.temporaries.len() - 1
        })
    }

    fn plan_releases(&mut self) {
        let mut is_needed = vec![false; self.inputs.len() + self.temporaries.len()];
        self.outputs.iter().for_each(|&(slot, _)| is_needed[slot] = true);
        for launch in self.launches.iter_mut().rev() {
            let slots = launch.bindings.iter().flatten().map(|&(slot, _)| slot);
            launch.released = slots.filter(|&slot| !std::mem::replace(&mut is_needed[slot], true)).collect();
        }
    }

    pub fn launch_count(&self) -> usize {
        self.launches.len()
    }

    pub fn writes_inputs(&self) -> bool {
        !self.written.is_empty()
    }

    /// The kernels check no bounds that these layouts made needless, and take a written input to overlap no other.
    pub fn fits(&self, device: &Device, inputs: &[&Tensor]) -> bool {
        let fits = |(input, (layout, bytes)): (&&Tensor, &(TensorSpec, usize))| {
            input.layout() == layout && input.storage_bytes() >= *bytes && input.device() == device
        };
        let is_alone = |&at: &usize| inputs.iter().filter(|other| other.shares_storage(inputs[at])).count() == 1;
        inputs.len() == self.inputs.len()
            && inputs.iter().zip(&self.inputs).all(fits)
            && self.written.iter().all(is_alone)
    }

    /// The inputs must [fit](Self::fits).
    pub fn run(&self, device: &Device, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        self.forget_faults(inputs);
        self.run_on(device, &mut self.slots(inputs.iter().map(|input| Cow::Borrowed(input.storage()))))
    }

    /// Those of the inputs that a run is about to overwrite.
    pub fn forget_faults(&self, inputs: &[&Tensor]) {
        // A storage that is longer than its placeholder keeps the rest of its contents.
        let whole = self.overwritten.iter().filter(|&&at| inputs[at].storage_bytes() == self.inputs[at].1);
        whole.for_each(|&at| inputs[at].forget_faults());
    }

    /// The inputs' storages, with room for the others.
    #[inline]
    pub fn slots<'a>(&self, inputs: impl Iterator<Item = Cow<'a, Arc<Storage>>>) -> Slots<'a> {
        let mut slots = Slots::with_capacity(self.inputs.len() + self.temporaries.len());
        inputs.for_each(|input| slots.push(Some(input)));
        slots
    }

    /// Lets go of each storage after its last use.
    pub fn run_on(&self, device: &Device, slots: &mut Slots<'_>) -> Result<Vec<Tensor>> {
        for launch in &self.launches {
            self.allocate(device, slots, launch.temporaries)?;
            let bind = |binding: &Option<(usize, u64)>| binding.map(|(slot, start)| (storage(slots, slot), start));
            launch.invocation.issue(device, launch.bindings.iter().map(bind))?;
            launch.released.iter().for_each(|&slot| slots[slot] = None);
        }
        self.allocate(device, slots, self.temporaries.len())?;
        let output =
            |(slot, layout): &(usize, TensorSpec)| Tensor::from_parts(storage(slots, *slot).clone(), layout.clone());
        Ok(self.outputs.iter().map(output).collect())
    }

    fn allocate(&self, device: &Device, slots: &mut Slots<'_>, count: usize) -> Result<()> {
        for &bytes in &self.temporaries[slots.len() - self.inputs.len()..count] {
            slots.push(Some(Cow::Owned(recorder::new_storage(device, bytes as u64)?)));
        }
        Ok(())
    }
}

#[inline]
fn storage<'a>(slots: &'a [Option<Cow<'_, Arc<Storage>>>], slot: usize) -> &'a Arc<Storage> {
    slots[slot].as_ref().expect("a storage is released after its last use")
}

pub(super) fn shared_or_written() -> Error {
    Error::invalid("inputs", "must each have a storage of their own, which no launch writes")
}
