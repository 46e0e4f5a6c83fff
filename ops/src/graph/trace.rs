//! Runs a stretch of a graph on placeholders, and keeps what its operators do.

use super::{Node, Variable, fuse, values::Values};
use crate::{
    Value,
    engines::recorded::{Buffer, FusionStep},
    form::{Form, tensors_in},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use tilewright_runtime::capture::{Capture, Choices, Replay, has_changed, without_repeats};
use tilewright_runtime::{Device, Result, Tensor};

/// Runs `work` with its earlier choices, if they are kept. A `step` must be the same work for all sizes.
fn with_choices<T>(choices: Option<&Choices>, step: [usize; 2], work: impl FnOnce() -> T) -> T {
    match choices {
        Some(choices) => choices.offer(step, work),
        None => work(),
    }
}

pub(super) struct Trace<'a> {
    device: &'a Device,
    capture: Capture,
    choices: Option<&'a Choices>,
    may_write_inputs: bool,
    /// The variables from before the stretch that it reads, and a placeholder for each of their tensors.
    pub reads: Vec<Variable>,
    pub inputs: Vec<Tensor>,
    pub values: BTreeMap<Variable, Value>,
    steps: Vec<FusionStep>,
    /// For each storage, the position of the node that writes it and which of that node's steps does, from 1 on.
    writers: FxHashMap<u64, [usize; 2]>,
}

impl<'a> Trace<'a> {
    pub fn begin(device: &'a Device, choices: Option<&'a Choices>, may_write_inputs: bool) -> Result<Self> {
        let (capture, writers) = (Capture::begin()?, FxHashMap::default());
        Ok(Self {
            device,
            capture,
            choices,
            may_write_inputs,
            reads: vec![],
            inputs: vec![],
            values: BTreeMap::new(),
            steps: vec![],
            writers,
        })
    }

    /// Adds a node, unless it must run as a plain operator: because it needs real data, writes to a part of a tensor that
    /// the stretch has used, draws random numbers, or fails.
    pub fn add(&mut self, position: usize, node: &Node, real: &Values<'_>) -> bool {
        let (reads, inputs, steps) = (self.reads.len(), self.inputs.len(), self.steps.len());
        let is_added = with_choices(self.choices, [position, 0], || self.try_to_add(node, real)).is_some();
        if !is_added {
            self.reads.drain(reads..).for_each(|variable| _ = self.values.remove(&variable));
            self.inputs.truncate(inputs);
        }
        for (step, number) in self.steps[steps..].iter().zip(1..) {
            self.writers.extend(step.writes().map(|id| (id, [position, number])));
        }
        is_added
    }

    /// Fuses the steps that make `outputs`. If `is_exact`, maps and reductions have their layouts as constants.
    pub fn finish(self, outputs: &[Tensor], is_exact: bool) -> Result<Replay> {
        let Self { device, capture, choices, inputs, steps, writers, .. } = self;
        let choices = choices.filter(|_| !is_exact);
        let writer =
            |step: &FusionStep| step.writes().filter_map(|id| writers.get(&id).copied()).min().unwrap_or_default();
        let is_resized = |step: &&FusionStep| match step {
            FusionStep::Kernel(kernel) => with_choices(choices, writer(step), || has_changed("length", kernel.len())),
            FusionStep::Opaque(_) => false,
        };
        let resized = steps.iter().filter(is_resized).flat_map(FusionStep::writes).collect();
        let written = inputs.iter().map(Tensor::storage_id).filter(|id| writers.contains_key(id));
        let kept = outputs.iter().map(Tensor::storage_id).chain(written).collect();
        let mut launches = Vec::new();
        for step in fuse::fuse(steps, kept, &resized, device.target()) {
            let writer = writer(&step);
            launches.extend(match step {
                FusionStep::Kernel(kernel) => {
                    let launch = || kernel.launch(is_exact.then_some(&capture));
                    with_choices(choices, writer, launch)?;
                    capture.take()
                }
                FusionStep::Opaque(launches) => launches,
            });
        }
        Replay::writing(device, &inputs, without_repeats(launches, &inputs, outputs), outputs)
    }

    fn try_to_add(&mut self, node: &Node, real: &Values<'_>) -> Option<()> {
        for variable in node.variables() {
            if !self.values.contains_key(&variable) {
                self.import(variable, real.get(variable))?;
            }
        }
        if node.holds_a_tensor() {
            return None;
        }
        let mut arguments = node.arguments(&|variable| &self.values[&variable]);
        let earlier: FxHashSet<_> =
            arguments.iter_mut().flat_map(tensors_in).map(|tensor| tensor.storage_id()).collect();
        let (results, mut steps) = fuse::steps_of(&self.capture, || node.run(self.device, &arguments));
        let mut results = results.ok().filter(|results| results.iter().all(|result| Form::of(result).is_some()))?;
        let rewritten = Vec::from_iter(steps.iter().flat_map(FusionStep::writes).filter(|id| earlier.contains(id)));
        if !rewritten.iter().all(|&id| self.may_write(id)) {
            self.write_elsewhere(&earlier, &mut steps, &mut results)?;
        } else if !rewritten.is_empty() || !writes_each_once(&steps) {
            let again = node.run(self.device, &arguments);
            steps = vec![FusionStep::Opaque(self.capture.take())];
            results = again.ok()?;
        }
        self.steps.append(&mut steps);
        self.values.extend(node.results().zip(results));
        Some(())
    }

    /// An input that no step has used yet may be written: to those that follow, it is as if that step had made it.
    fn may_write(&self, id: u64) -> bool {
        let is_used = || self.steps.iter().any(|step| step.reads().chain(step.writes()).any(|used| used == id));
        self.may_write_inputs && self.inputs.iter().any(|input| input.storage_id() == id) && !is_used()
    }

    fn import(&mut self, variable: Variable, real: &Value) -> Option<()> {
        let mut value = Form::of(real).map(|_| real.clone())?;
        for tensor in tensors_in(&mut value) {
            *tensor = Tensor::empty_with_spec(self.device, &tensor.spec()).ok()?;
            self.inputs.push(tensor.clone());
        }
        self.reads.push(variable);
        self.values.insert(variable, value);
        Some(())
    }

    /// A kernel that overwrites the whole of an intermediate writes a new storage instead, and all views move there.
    fn write_elsewhere(
        &mut self,
        earlier: &FxHashSet<u64>,
        steps: &mut [FusionStep],
        results: &mut [Value],
    ) -> Option<()> {
        let [FusionStep::Kernel(kernel)] = steps else { return None };
        let is_input = |id| self.inputs.iter().any(|input| input.storage_id() == id);
        if kernel.stores.iter().any(|store| !kernel.writes_whole(&store.access) || is_input(store.access.buffer.id())) {
            return None;
        }
        let mut moves = Vec::new();
        for store in kernel.stores.iter_mut().filter(|store| earlier.contains(&store.access.buffer.id())) {
            let old = &mut store.access.buffer;
            let new = Tensor::empty(self.device, &[old.len()], old.dtype()).ok()?;
            moves.push((std::mem::replace(old, Buffer::of(&new)), new));
        }
        for tensor in self.values.values_mut().chain(results).flat_map(tensors_in) {
            if let Some((_, new)) = moves.iter().find(|(old, _)| old.id() == tensor.storage_id()) {
                *tensor = moved(tensor, new).expect("the two storages have one length");
            }
        }
        Some(())
    }
}

/// The same layout over another storage.
fn moved(tensor: &Tensor, storage: &Tensor) -> Option<Tensor> {
    storage.as_strided(tensor.sizes(), tensor.strides(), tensor.offset()).ok()
}

/// Whether each storage that is written is so by one step, before any read, and by an engine in whole.
fn writes_each_once(steps: &[FusionStep]) -> bool {
    let mut used = FxHashSet::default();
    steps.iter().all(|step| {
        used.extend(step.reads());
        let is_whole = match step {
            FusionStep::Kernel(kernel) => kernel.stores.iter().all(|store| kernel.writes_whole(&store.access)),
            FusionStep::Opaque(_) => true,
        };
        is_whole && step.writes().all(|id| used.insert(id))
    })
}
