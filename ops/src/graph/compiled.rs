//! Plans a graph for the layouts that it is given, and replays the plans.

use super::{Graph, Variable, fuse::fuse, trace::Trace, values::Values};
use crate::{
    Value,
    engines::recorded::FusionStep,
    form::{Form, gather, gather_owned, hash_value, tensors_in},
    promotion::{default_float, with_default_float},
};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use tilewright_runtime::capture::{CachedPlan, PlanKey, Replay};
use tilewright_runtime::{DType, Device, Result, Tensor};

/// The most nodes that are planned together, since the time that takes grows faster than their number.
const LONGEST_STRETCH: usize = 512;

/// A [`Graph`] that runs as fused kernels on one device.
///
/// The first run with new dtypes, layouts or scalar inputs makes a plan. Later ones replay it.
pub struct CompiledGraph {
    graph: Graph,
    device: Device,
    /// Tells its plans from those of other graphs, in the device's cache.
    id: u64,
    /// That of the time when the graph was compiled, so that all its plans agree.
    default_float: DType,
    has_changing_sizes: bool,
    ignores_modes: bool,
    /// For each node, what is known of the stretches that start there.
    starts: Vec<Start>,
}

#[derive(Default)]
struct Start {
    /// What a stretch reads from before it. There are several lists only if it has ended at different nodes.
    reads: RwLock<Vec<Vec<Variable>>>,
    /// A hash of the sizes of the first plan. Only those are compiled into kernels.
    first_sizes: OnceLock<u64>,
}

/// The nodes that one plan covers. It is that plan's note.
struct Stretch {
    end: usize,
    /// The node at `end` cannot be planned.
    is_cut_short: bool,
    reads: Vec<Variable>,
    /// What later nodes and the outputs need.
    results: Vec<(Variable, Form)>,
}

/// What a stretch is given.
struct Given<'a> {
    reads: &'a [Variable],
    values: &'a Values<'a>,
}

impl<'a> Given<'a> {
    /// None if one of them is sparse.
    fn tensors(&self) -> Option<SmallVec<[&'a Tensor; 16]>> {
        let mut tensors = SmallVec::with_capacity(self.reads.len());
        self.reads.iter().try_for_each(|&variable| gather(self.values.get(variable), &mut tensors))?;
        Some(tensors)
    }
}

impl Hash for Given<'_> {
    /// Of two lists from one start the longer begins with the shorter, so their lengths tell them apart.
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.reads.len().hash(state);
        self.reads.iter().for_each(|&variable| hash_value(self.values.get(variable), state));
    }
}

impl CompiledGraph {
    pub(super) fn new(graph: Graph, device: Device) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, starts) = (NEXT_ID.fetch_add(1, Relaxed), graph.nodes.iter().map(|_| Start::default()).collect());
        let ignores_modes = graph.nodes.iter().all(super::Node::ignores_modes);
        Self { graph, device, id, default_float: default_float(), has_changing_sizes: false, ignores_modes, starts }
    }

    /// Has kernels take their sizes at each launch from the first run on, and not only once the sizes have changed.
    #[must_use]
    pub fn with_changing_sizes(self) -> Self {
        Self { has_changing_sizes: true, ..self }
    }

    /// The graph that this runs.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Whether all its operators take no notice of [`Device::modes`], so that a caller need not bring them up to date.
    pub fn ignores_modes(&self) -> bool {
        self.ignores_modes
    }

    /// Queues the graph's work, and gives its outputs.
    pub fn run(&self, inputs: &[Value]) -> Result<Vec<Value>> {
        self.run_taking(inputs.to_vec())
    }

    /// As [`run`](Self::run). The memory of an input that nothing else holds is free again after the last launch that reads it.
    pub fn run_taking(&self, inputs: Vec<Value>) -> Result<Vec<Value>> {
        with_default_float(self.default_float, || self.run_stretches(inputs))
    }

    fn run_stretches(&self, inputs: Vec<Value>) -> Result<Vec<Value>> {
        let (mut values, mut position) = (Values::new(&self.graph, &self.device, inputs)?, 0);
        while position < self.graph.nodes.len() {
            let plan = self.find_plan(position, &values).map_or_else(|| self.new_plan(position, &values), Ok)?;
            let Stretch { end, is_cut_short, reads, results } = plan.note().expect("the key is a graph's");
            let mut tensors = Vec::with_capacity(reads.len());
            reads.iter().for_each(|&variable| gather_owned(values.hand_over(variable, *end), &mut tensors));
            let mut outputs = plan.run_taking(&self.device, tensors)?.into_iter();
            values.set(results.iter().map(|(variable, form)| (*variable, form.filled(&mut outputs))));
            position = *end;
            if *is_cut_short {
                values.run_node(&self.device, position)?;
                position += 1;
            }
        }
        Ok(values.outputs())
    }

    fn key(&self, start: usize, given: &Given<'_>, tensors: &[&Tensor]) -> PlanKey {
        PlanKey::new(&self.device, ("graph", self.id, start, given), tensors)
    }

    fn find_plan(&self, start: usize, values: &Values<'_>) -> Option<Arc<CachedPlan>> {
        self.starts[start].reads.read().unwrap_or_else(PoisonError::into_inner).iter().rev().find_map(|reads| {
            let given = Given { reads, values };
            let tensors = given.tensors()?;
            self.key(start, &given, &tensors).find(&self.device, &tensors)
        })
    }

    fn new_plan(&self, start: usize, real: &Values<'_>) -> Result<Arc<CachedPlan>> {
        let limit = self.graph.nodes.len().min(start + LONGEST_STRETCH);
        let mut trace = Trace::begin(&self.device)?;
        let end = (start..limit).find(|&position| !trace.add(&self.graph.nodes[position], real)).unwrap_or(limit);
        let Trace { capture, reads, inputs, mut values, steps, .. } = trace;

        let (mut results, mut outputs) = (Vec::new(), Vec::new());
        for variable in self.graph.nodes[start..end].iter().flat_map(super::Node::results) {
            if let Some(value) = values.get_mut(&variable).filter(|_| self.graph.is_needed_from(end, variable)) {
                results.extend(Form::of(value).map(|form| (variable, form)));
                outputs.extend(tensors_in(value).into_iter().map(|tensor| tensor.clone()));
            }
        }
        let sizes = FxBuildHasher.hash_one(Vec::from_iter(inputs.iter().map(|input| input.sizes())));
        let is_exact = !self.has_changing_sizes && *self.starts[start].first_sizes.get_or_init(|| sizes) == sizes;
        let mut launches = Vec::new();
        for step in fuse(steps, outputs.iter().map(Tensor::storage_id).collect(), self.device.target()) {
            launches.extend(match step {
                FusionStep::Kernel(kernel) => kernel.launch(is_exact.then_some(&capture)).map(|()| capture.take())?,
                FusionStep::Opaque(launches) => launches,
            });
        }
        let replay = Replay::new(&self.device, &inputs, launches, &outputs)?;
        let key = self.key(start, &Given { reads: &reads, values: real }, &Vec::from_iter(&inputs));
        let mut known = self.starts[start].reads.write().unwrap_or_else(PoisonError::into_inner);
        if !known.contains(&reads) {
            known.push(reads.clone());
        }
        Ok(key.keep(replay, Stretch { end, is_cut_short: end < limit, reads, results }))
    }
}
