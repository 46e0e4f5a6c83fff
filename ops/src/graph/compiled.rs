//! Plans a graph for the layouts that it is given, and replays the plans.

use super::{
    Graph, Node, Variable,
    resizing::{Outline, Resizing},
    trace::Trace,
    values::Values,
};
use crate::{
    Value,
    form::{Form, Tensors, gather, hash_value, tensors_in},
    promotion::{default_float, with_default_float},
};
use rustc_hash::FxBuildHasher;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{OnceLock, PoisonError, RwLock};
use tilewright_runtime::capture::{BoundPlan, Capture, PlanKey, Replay};
use tilewright_runtime::{DType, Device, Error, Result, Tensor};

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
    resizing: Resizing,
}

#[derive(Default)]
struct Start {
    /// There are several only if a stretch has ended at different nodes. The longest come first.
    needs: RwLock<Vec<Needs>>,
    /// A hash of the sizes of the first plan. Only those are compiled into kernels.
    first_sizes: OnceLock<u64>,
}

/// What a stretch takes from before it.
#[derive(Clone, PartialEq)]
struct Needs {
    reads: Vec<Variable>,
    /// It may write those, and so suits only tensors that are apart.
    may_write: bool,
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
    fn tensors(&self) -> Option<Tensors<'a>> {
        let mut tensors = Tensors::with_capacity(self.reads.len());
        self.reads.iter().try_for_each(|&variable| gather(self.values.get(variable), &mut tensors))?;
        Some(tensors)
    }
}

impl Hash for Given<'_> {
    /// Of two lists from one start the longer begins with the shorter, so their lengths tell them apart.
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.reads.len().hash(state);
        for (position, &variable) in self.reads.iter().enumerate() {
            // Nearly all are tensors, which the key tells apart by their layouts.
            let value = self.values.get(variable);
            if !matches!(value, Value::Tensor(_)) {
                position.hash(state);
                hash_value(value, state);
            }
        }
    }
}

impl CompiledGraph {
    pub(super) fn new(graph: Graph, device: Device) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, starts) = (NEXT_ID.fetch_add(1, Relaxed), graph.nodes.iter().map(|_| Start::default()).collect());
        let (ignores_modes, default_float) = (graph.nodes.iter().all(Node::ignores_modes), default_float());
        let resizing = Resizing::default();
        Self { graph, device, id, default_float, has_changing_sizes: false, ignores_modes, starts, resizing }
    }

    /// Has kernels take their sizes at each launch from the first run on, and not only once the sizes have changed.
    #[must_use]
    pub fn with_changing_sizes(self) -> Self {
        Self { has_changing_sizes: true, ..self }
    }

    /// As [`with_changing_sizes`](Self::with_changing_sizes). `inputs` are odd wherever a size may change.
    #[doc(hidden)]
    #[must_use]
    pub fn with_awkward_sizes(self, inputs: Vec<Outline>) -> Self {
        Self { resizing: Resizing::with_awkward(inputs), ..self.with_changing_sizes() }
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
        with_default_float(self.default_float, || self.run_stretches(inputs.into()))
    }

    /// As [`run`](Self::run). The memory of an input that nothing else holds is free again after the last launch that reads it.
    pub fn run_taking(&self, inputs: Vec<Value>) -> Result<Vec<Value>> {
        with_default_float(self.default_float, || self.run_stretches(inputs.into()))
    }

    fn run_stretches(&self, inputs: Cow<'_, [Value]>) -> Result<Vec<Value>> {
        let (mut values, mut position) = (Values::new(&self.graph, &self.device, inputs)?, 0);
        while position < self.graph.nodes.len() {
            let bound = self.find_plan(position, &values).map_or_else(|| self.new_plan(position, &values), Ok)?;
            let plan = bound.plan().clone();
            let Stretch { end, is_cut_short, reads, results } = plan.note().expect("the key is a graph's");
            reads.iter().for_each(|&variable| values.release(variable, *end));
            let mut outputs = bound.run(&self.device)?.into_iter();
            values.set(results.iter().map(|(variable, form)| (*variable, form.filled(&mut outputs))));
            position = *end;
            if *is_cut_short {
                values.run_node(&self.device, position)?;
                position += 1;
            }
        }
        Ok(values.outputs())
    }

    fn key(&self, start: usize, may_write: bool, given: &Given<'_>, tensors: &[&Tensor]) -> PlanKey {
        PlanKey::new(&self.device, ("graph", self.id, start, may_write, given), tensors)
    }

    fn find_plan(&self, start: usize, values: &Values<'_>) -> Option<BoundPlan> {
        let known = self.starts[start].needs.read().unwrap_or_else(PoisonError::into_inner);
        known.iter().find_map(|Needs { reads, may_write }| {
            let given = Given { reads, values };
            let tensors = given.tensors()?;
            self.key(start, *may_write, &given, &tensors).find(&self.device, &tensors)
        })
    }

    /// Plans the graph on placeholders, and runs nothing.
    fn rehearse(&self, outlines: &[Outline], models: &[Value]) -> Option<()> {
        let capture = Capture::begin().ok()?;
        let examples = outlines.iter().zip(models).map(|(outline, model)| outline.example(model).ok());
        let examples: Vec<_> = examples.collect::<Option<_>>()?;
        drop(capture);
        let (mut values, mut position) = (Values::unchecked(&self.graph, examples.into()), 0);
        while position < self.graph.nodes.len() {
            let (_, Stretch { end, is_cut_short, results, .. }, outputs) = self.trace(position, true, &values).ok()?;
            let mut outputs = outputs.into_iter();
            values.set(results.iter().map(|(variable, form)| (*variable, form.filled(&mut outputs))));
            position = end + usize::from(is_cut_short);
            if is_cut_short {
                let node = &self.graph.nodes[end];
                let written = values.get(node.written()?).clone();
                values.set(node.results().zip([written]));
            }
        }
        Some(())
    }

    /// The launches of the longest stretch from `start` on, and the placeholders of its results.
    fn trace(&self, start: usize, may_write: bool, given: &Values<'_>) -> Result<(Replay, Stretch, Vec<Tensor>)> {
        let limit = self.graph.nodes.len().min(start + LONGEST_STRETCH);
        let may_change = self.has_changing_sizes || self.starts[start].first_sizes.get().is_some();
        let mut trace =
            Trace::begin(&self.device, self.resizing.choices(&self.device).filter(|_| may_change), may_write)?;
        let end = (start..limit).find(|&at| !trace.add(at, &self.graph.nodes[at], given)).unwrap_or(limit);

        let (mut results, mut outputs) = (Vec::new(), Vec::new());
        for variable in self.graph.nodes[start..end].iter().flat_map(Node::results) {
            if let Some(value) = trace.values.get_mut(&variable).filter(|_| self.graph.is_needed_from(end, variable)) {
                results.extend(Form::of(value).map(|form| (variable, form)));
                outputs.extend(tensors_in(value).into_iter().map(|tensor| tensor.clone()));
            }
        }
        let sizes = FxBuildHasher.hash_one(Vec::from_iter(trace.inputs.iter().map(|input| input.sizes())));
        let is_exact = !self.has_changing_sizes && *self.starts[start].first_sizes.get_or_init(|| sizes) == sizes;
        let stretch = Stretch { end, is_cut_short: end < limit, reads: trace.reads.clone(), results };
        Ok((trace.finish(&outputs, is_exact)?, stretch, outputs))
    }

    fn new_plan(&self, start: usize, real: &Values<'_>) -> Result<BoundPlan> {
        if start == 0 {
            // The graph may not take the awkward sizes. Its real ones then settle the choices by themselves.
            self.resizing.prepare(&self.device, real.inputs(), |awkward| _ = self.rehearse(awkward, real.inputs()));
        }
        for may_write in [true, false] {
            let (replay, stretch, _) = self.trace(start, may_write, real)?;
            let needs = Needs { reads: stretch.reads.clone(), may_write };
            let given = Given { reads: &needs.reads, values: real };
            let tensors = given.tensors().expect("no sparse tensor is traced");
            let plan = self.key(start, may_write, &given, &tensors).keep(replay, stretch);
            if let Some(bound) = plan.bind(&self.device, &tensors) {
                let mut known = self.starts[start].needs.write().unwrap_or_else(PoisonError::into_inner);
                if !known.contains(&needs) {
                    known.push(needs.clone());
                    known.sort_by_key(|needs| Reverse((needs.may_write, needs.reads.len())));
                }
                return Ok(bound);
            }
        }
        Err(Error::invalid("inputs", "are not all of the graph's device"))
    }
}
