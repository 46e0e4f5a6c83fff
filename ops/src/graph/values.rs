//! The values of a graph's variables during one run.

use super::{Graph, InputKind, Origin, Variable};
use crate::Value;
use rustc_hash::FxHashMap;
use tilewright_runtime::{Device, Error, ErrorKind, Literal, Result};

pub(super) struct Values<'a> {
    graph: &'a Graph,
    inputs: Vec<Option<Value>>,
    results: FxHashMap<Variable, Value>,
}

impl<'a> Values<'a> {
    pub fn new(graph: &'a Graph, device: &Device, inputs: Vec<Value>) -> Result<Self> {
        if inputs.len() != graph.inputs.len() {
            let cause = format!("the graph takes {} inputs, but got {}", graph.inputs.len(), inputs.len());
            return Err(Error::new(ErrorKind::InvalidArgument, cause));
        }
        for (input, value) in graph.inputs.iter().zip(&inputs) {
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
        let read = inputs.into_iter().zip(&graph.last_uses_of_inputs).map(|(value, last_use)| last_use.map(|_| value));
        Ok(Self { graph, inputs: read.collect(), results: FxHashMap::default() })
    }

    pub fn get(&self, variable: Variable) -> &Value {
        match variable {
            Variable(Origin::Input(position)) => self.inputs[position].as_ref().expect("it is kept to its last use"),
            result => &self.results[&result],
        }
    }

    pub fn set(&mut self, results: impl Iterator<Item = (Variable, Value)>) {
        self.results.extend(results);
    }

    /// A value, which is kept here as well only if a node from `position` on needs it.
    pub fn hand_over(&mut self, variable: Variable, position: usize) -> Value {
        let value = match variable {
            _ if self.graph.is_needed_from(position, variable) => Some(self.get(variable).clone()),
            Variable(Origin::Input(input)) => self.inputs[input].take(),
            result => self.results.remove(&result),
        };
        value.expect("it is kept to its last use")
    }

    /// Lets go of a value unless a node from `position` on needs it, so that its memory is used again.
    fn release(&mut self, variable: Variable, position: usize) {
        match variable {
            _ if self.graph.is_needed_from(position, variable) => {}
            Variable(Origin::Input(input)) => self.inputs[input] = None,
            result => _ = self.results.remove(&result),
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
