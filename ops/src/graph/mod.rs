//! Graphs of operators, which run as a few fused kernels.
//!
//! ```
//! # use tilewright_ops::{Value, graph::{Graph, InputKind}};
//! # use tilewright_runtime::{Device, Tensor};
//! let mut graph = Graph::new();
//! let x = graph.input("x", InputKind::Tensor(None));
//! let shifted = graph.call("aten.sub.Tensor", [x.into(), 2.0.into()])?;
//! let positive = graph.call("aten.relu", [shifted.into()])?;
//! let total = graph.call("aten.sum", [positive.into()])?;
//! graph.output(total)?;
//!
//! let device = Device::new()?;
//! let x = Tensor::from_slice(&device, &[1.0_f32, 3.0, 6.0], &[3])?;
//! let outputs = graph.compile(&device).run(&[x.into()])?;
//! let [Value::Tensor(total)] = &outputs[..] else { unreachable!() };
//! assert_eq!((total.to_vec::<f32>()?, device.launch_count()), (vec![5.0], 1));
//! # Ok::<(), tilewright_runtime::Error>(())
//! ```

mod compiled;
mod each;
mod fuse;
mod node;
mod overload;
mod resizing;
mod text;
mod trace;
mod values;

pub use compiled::CompiledGraph;
pub use each::call_each;
pub use node::Argument;
#[doc(hidden)]
pub use resizing::Outline;
pub use text::{NamedGraph, ParseError};

use crate::Value;
use node::Node;
use tilewright_runtime::{Device, Error, ErrorKind, Result, TensorSpec};
use values::Values;

/// Calls of operators, each on the inputs, on constants and on the results of earlier calls.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    inputs: Vec<Input>,
    nodes: Vec<Node>,
    outputs: Vec<Argument>,
    /// For each result, the position of the last node that reads it. An output is read after every node.
    last_uses: Vec<usize>,
    /// Likewise for each input that is read.
    last_uses_of_inputs: Vec<Option<usize>>,
}

/// An input of a [`Graph`], or a result of one of its calls. It means nothing in another graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(Origin);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Origin {
    Input(usize),
    Result(usize),
}

/// What a [`Graph`] takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// Its name in errors.
    pub name: String,
    /// What it must be.
    pub kind: InputKind,
}

/// What an [`Input`] must be.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum InputKind {
    /// A tensor. The dtype and layout, if given, are an example: the graph runs on any that its operators take.
    Tensor(Option<TensorSpec>),
    /// A whole number.
    Int,
    /// A real number.
    Float,
    /// A truth value.
    Bool,
}

impl Graph {
    /// A graph with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input, after those so far.
    pub fn input(&mut self, name: &str, kind: InputKind) -> Variable {
        self.inputs.push(Input { name: name.into(), kind });
        self.last_uses_of_inputs.push(None);
        Variable(Origin::Input(self.inputs.len() - 1))
    }

    /// Adds a call, with arguments by position, and gives its result.
    ///
    /// `operator` is a name that [`find`](crate::find) knows, or one such as `aten::add`, whose overload the arguments
    /// decide. Wrong arguments are reported when the graph runs.
    pub fn call(&mut self, operator: &str, arguments: impl IntoIterator<Item = Argument>) -> Result<Variable> {
        Ok(self.add(operator, arguments.into_iter().collect(), None)?[0])
    }

    /// As [`call`](Self::call), for an operator that gives `N` results, or a list of so many.
    pub fn call_unpacking<const N: usize>(
        &mut self,
        operator: &str,
        arguments: impl IntoIterator<Item = Argument>,
    ) -> Result<[Variable; N]> {
        let results = self.add(operator, arguments.into_iter().collect(), Some(N))?;
        Ok(std::array::from_fn(|position| results[position]))
    }

    /// Adds an output, after those so far.
    pub fn output(&mut self, output: impl Into<Argument>) -> Result<()> {
        let output = output.into();
        self.note_uses(output.variables(), usize::MAX)?;
        self.outputs.push(output);
        Ok(())
    }

    /// The inputs, in order.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// How many operators are called.
    pub fn call_count(&self) -> usize {
        self.nodes.len()
    }

    /// Runs each call as a plain operator, with no fusion, and gives the outputs.
    pub fn run(&self, device: &Device, inputs: &[Value]) -> Result<Vec<Value>> {
        let mut values = Values::new(self, device, inputs.into())?;
        (0..self.nodes.len()).try_for_each(|position| values.run_node(device, position))?;
        Ok(values.outputs())
    }

    /// The graph as fused kernels, which are compiled when it first runs.
    pub fn compile(&self, device: &Device) -> CompiledGraph {
        CompiledGraph::new(self.clone(), device.clone())
    }

    /// As [`call_unpacking`](Self::call_unpacking), or with no count as [`call`](Self::call).
    #[doc(hidden)]
    pub fn add(&mut self, operator: &str, arguments: Vec<Argument>, unpacked: Option<usize>) -> Result<Vec<Variable>> {
        let node = Node::new(operator, arguments, self.last_uses.len(), unpacked)?;
        self.note_uses(node.variables(), self.nodes.len())?;
        let results: Vec<_> = node.results().collect();
        self.last_uses.extend(results.iter().map(|_| self.nodes.len()));
        self.nodes.push(node);
        Ok(results)
    }

    fn note_uses(&mut self, variables: Vec<Variable>, position: usize) -> Result<()> {
        for Variable(origin) in variables {
            match origin {
                Origin::Input(input) if input < self.inputs.len() => {
                    self.last_uses_of_inputs[input] = self.last_uses_of_inputs[input].max(Some(position));
                }
                Origin::Result(result) if result < self.last_uses.len() => {
                    self.last_uses[result] = self.last_uses[result].max(position);
                }
                _ => return Err(Error::new(ErrorKind::InvalidArgument, "a variable belongs to another graph")),
            }
        }
        Ok(())
    }

    /// Whether a variable is an output, or is read by the node at `position` or a later one.
    fn is_needed_from(&self, position: usize, Variable(origin): Variable) -> bool {
        match origin {
            Origin::Input(input) => self.last_uses_of_inputs[input] >= Some(position),
            Origin::Result(result) => self.last_uses[result] >= position,
        }
    }
}
