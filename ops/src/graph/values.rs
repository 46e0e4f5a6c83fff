//! The values of a graph's variables during one run.

use super::{Graph, InputKind, Origin, Variable};
use crate::Value;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use tilewright_runtime::{Device, Error, ErrorKind, Literal, Result};

pub(super) struct Values<'a> {
    graph: &'a Graph,
    /// Those that it owns are let go of after their last uses.
    inputs: Cow<'a, [Value]>,
    results: FxHashMap<Variable, Value>,
}

impl<'a> Values<'a> {
    pub fn new(graph: &'a Graph, device: &Device, mut inputs: Cow<'a, [Value]>) -> Result<Self> {
        if inputs.len() != graph.inputs.len() {
            let cause = format!("the graph takes {} inputs, but got {}", graph.inputs.len(), inputs.len());
            return Err(Error::new(ErrorKind::InvalidArgument, cause));
        }
        for (input, value) in graph.inputs.iter().zip(&*inputs) {
            let wanted = match (&input.kind, value) {
                (InputKind::Tensor(_), Value::Tensor(tensor)) if tensor.device() == device => continue,
                (InputKind::Int, Value::Number(Literal::Int(_)))
                | (InputKind::Float, Value::Number(Literal::Float(_)))
                | (InputKind::Bool, Value::Number(Literal::Bool(_))) => continue,
                (InputKind::Tensor(_), _) => "a tensor of the graph's device",
                (InputKind::Int, _) => "an integer",
                (InputKind::Float, _) => "a float",
                (InputKind::Bool, _) => "true or false",
            };
            return Err(Error::invalid(&input.name, format!("must be {wanted}")));
        }
        if let Cow::Owned(inputs) = &mut inputs {
            let unread = inputs.iter_mut().zip(&graph.last_uses_of_inputs).filter(|(_, last_use)| last_use.is_none());
            unread.for_each(|(input, _)| *input = Value::None);
        }
        Ok(Self::unchecked(graph, inputs))
    }

    /// For inputs that are like some that were checked.
    pub fn unchecked(graph: &'a Graph, inputs: Cow<'a, [Value]>) -> Self {
        Self { graph, inputs, results: FxHashMap::default() }
    }

    /// Those that have been let go of are `None`.
    pub fn inputs(&self) -> &[Value] {
        &self.inputs
    }

    #[inline]
    pub fn get(&self, variable: Variable) -> &Value {
        match variable {
            Variable(Origin::Input(position)) => &self.inputs[position],
            result => &self.results[&result],
        }
    }

    pub fn set(&mut self, results: impl Iterator<Item = (Variable, Value)>) {
        self.results.extend(results);
    }

    /// Lets go of a value unless a node from `position` on needs it, so that its memory is used again.
    pub fn release(&mut self, variable: Variable, position: usize) {
        match (variable, &mut self.inputs) {
            (Variable(Origin::Input(_)), Cow::Borrowed(_)) => {}
            _ if self.graph.is_needed_from(position, variable) => {}
            (Variable(Origin::Input(input)), Cow::Owned(inputs)) => inputs[input] = Value::None,
            (result, _) => _ = self.results.remove(&result),
        }
    }

    /// Runs a node as a plain operator.
    pub fn run_node(&mut self, device: &Device, position: usize) -> Result<()> {
        let node = &self.graph.nodes[position];
        let results = node.run(device, &node.arguments(&|variable| self.get(variable)))?;
        self.set(node.results().zip(results));
        node.variables().into_iter().chain(node.results()).for_each(|variable| self.release(variable, position + 1));
        Ok(())
    }

    pub fn outputs(&self) -> Vec<Value> {
        self.graph.outputs.iter().map(|output| output.value(&|variable| self.get(variable))).collect()
    }
}
