//! Plans a graph for the layouts that it is given, and replays the plans.

use super::{Graph, Variable, fuse::fuse, trace::Trace, values::Values};
use crate::{
    Value,
    engines::recorded::FusionStep,
    form::{Form, tensors_in},
    promotion::{default_float, with_default_float},
};
use smallvec::SmallVec;
use std::sync::{Arc, PoisonError, RwLock};
use tilewright_runtime::{DType, Device, Precision, Result, Tensor, capture::Replay};

/// The plans that are kept for each stretch. Past this many, the oldest is dropped.
const MOST_PLANS: usize = 64;
/// The most nodes that are planned together, since the time that takes grows faster than their number.
const LONGEST_STRETCH: usize = 512;

/// A [`Graph`] that runs as fused kernels on one device.
///
/// The first run with new dtypes, layouts or scalar inputs makes a plan and compiles its kernels. Later ones replay it.
pub struct CompiledGraph {
    graph: Graph,
    device: Device,
    /// That of the time when the graph was compiled, so that all its plans agree.
    default_float: DType,
    /// For each node, the plans of the stretches that start there, the newest last.
    plans: Vec<RwLock<Vec<Arc<Stretch>>>>,
}

/// The launches of a stretch of nodes.
struct Stretch {
    end: usize,
    /// The node at `end` cannot be planned.
    is_cut_short: bool,
    modes: (bool, Precision),
    reads: Vec<(Variable, Form)>,
    replay: Replay,
    /// What later nodes and the outputs need.
    results: Vec<(Variable, Form)>,
}

type Tensors<'a> = SmallVec<[&'a Tensor; 16]>;

impl CompiledGraph {
    pub(super) fn new(graph: Graph, device: Device) -> Self {
        let plans = graph.nodes.iter().map(|_| RwLock::default()).collect();
        Self { graph, device, default_float: default_float(), plans }
    }

    /// The graph that this runs.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Queues the graph's work, and gives its outputs.
    pub fn run(&self, inputs: &[Value]) -> Result<Vec<Value>> {
        with_default_float(self.default_float, || self.run_stretches(inputs))
    }

    fn run_stretches(&self, inputs: &[Value]) -> Result<Vec<Value>> {
        let (mut values, mut position) = (Values::new(&self.graph, &self.device, inputs)?, 0);
        while position < self.graph.nodes.len() {
            let (plan, tensors) = self.plan(position, &values)?;
            let mut results = plan.replay.run(&tensors)?.into_iter();
            drop(tensors);
            values.forget_before(plan.end);
            values.set(plan.results.iter().map(|(variable, form)| (*variable, form.filled(&mut results))));
            position = plan.end;
            if plan.is_cut_short {
                values.run_node(&self.device, position)?;
                position += 1;
            }
        }
        Ok(values.outputs())
    }

    /// A plan for these values from a node on, and the tensors that it reads.
    fn plan<'a>(&self, start: usize, values: &'a Values<'_>) -> Result<(Arc<Stretch>, Tensors<'a>)> {
        let modes = self.device.modes();
        let fitting = |plan: &Arc<Stretch>| {
            let mut tensors = Tensors::new();
            let fits = plan.reads.iter().all(|(variable, form)| form.matches(values.get(*variable), &mut tensors));
            (fits && plan.modes == modes).then(|| (plan.clone(), tensors))
        };
        if let Some(found) =
            self.plans[start].read().unwrap_or_else(PoisonError::into_inner).iter().rev().find_map(fitting)
        {
            return Ok(found);
        }
        let plan = Arc::new(self.new_plan(start, values, modes)?);
        let mut plans = self.plans[start].write().unwrap_or_else(PoisonError::into_inner);
        if plans.len() == MOST_PLANS {
            plans.remove(0);
        }
        plans.push(plan.clone());
        Ok(fitting(&plan).expect("a plan fits the values that it was made for"))
    }

    fn new_plan(&self, start: usize, real: &Values<'_>, modes: (bool, Precision)) -> Result<Stretch> {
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
        let mut launches = Vec::new();
        for step in fuse(steps, outputs.iter().map(Tensor::storage_id).collect(), self.device.target()) {
            launches.extend(match step {
                FusionStep::Kernel(kernel) => kernel.launch(&capture).map(|()| capture.take())?,
                FusionStep::Opaque(launches) => launches,
            });
        }
        let replay = Replay::new(&self.device, &inputs, launches, &outputs)?;
        Ok(Stretch { end, is_cut_short: end < limit, modes, reads, replay, results })
    }
}
