//! Hands a fused kernel to its engine.

use crate::engines::{
    formula::Scalarwise,
    map::{self, Source},
    product::{Digit, Epilogue, Matrix, multiply},
    recorded::{Core, Kernel, Node, Nodes, Operation},
    reduce::{Axes, Fold, Output, Reduction},
};
use std::sync::Arc;
use tilewright_runtime::{Literal, Result, capture::Capture, prelude::*};

/// Formulas that feed each other. Values are numbered from the arguments on, and each operation adds one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Fused {
    operations: Arc<[(Operation, Nodes)]>,
    results: Nodes,
}

impl Scalarwise for Fused {
    fn apply(&self, arguments: Vector<Any>) -> Vector<Any> {
        let mut values = arguments.to_vec();
        for (operation, arguments) in self.operations.iter() {
            values.push(match *operation {
                Operation::Apply(function, result) => {
                    function.apply(arguments.iter().map(|&argument| values[argument]).collect()).to_vec()[result]
                }
                Operation::Convert(dtype) => values[arguments[0]].cast_to(dtype),
            });
        }
        self.results.iter().map(|&result| values[result]).collect()
    }

    fn is_fused(&self) -> bool {
        self.operations.len() > 1
    }
}

/// A load or a number as an engine takes it.
enum Leaf {
    Tensor(Tensor),
    Number(Literal, DType),
}

fn sources(leaves: &[Leaf]) -> Vec<Source<'_>> {
    fn source(leaf: &Leaf) -> Source<'_> {
        match *leaf {
            Leaf::Tensor(ref tensor) => Source::Tensor(tensor),
            Leaf::Number(number, dtype) => Source::Number(number, dtype),
        }
    }
    leaves.iter().map(source).collect()
}

impl Kernel {
    /// With `exact`, a map or a reduction has its sizes and strides as constants.
    pub(in crate::graph) fn launch(&self, exact: Option<&Capture>) -> Result<()> {
        let specialised =
            |launch: &dyn Fn() -> Result<()>| exact.map_or_else(launch, |capture| capture.exactly(launch));
        let stored: Nodes = self.stores.iter().map(|store| store.node).collect();
        let outputs = self.stores.iter().map(|store| store.access.compact(&self.sizes)).collect::<Result<Vec<_>>>()?;
        match &self.core {
            Core::Map => {
                let leaves = self.leaves(&stored);
                let (body, leaves) = (self.body(0, &leaves, &stored), self.values(&leaves)?);
                specialised(&|| map::run(body.clone(), &sources(&leaves), &outputs.iter().collect::<Vec<_>>()))
            }
            &Core::Reduction { axes, fold, dtype } => {
                specialised(&|| self.reduce(axes, fold, dtype, &stored, &outputs))
            }
            Core::Product(matrices) => self.multiply(matrices, &stored, outputs),
        }
    }

    fn reduce(&self, axes: Axes, fold: Fold, dtype: DType, stored: &Nodes, outputs: &[Tensor]) -> Result<()> {
        let first = self.leaves(&self.terms);
        let mut all = first.clone();
        all.extend(self.leaves(stored).into_iter().filter(|leaf| !first.contains(leaf)));
        let leaves = self.values(&all)?;
        let sources = sources(&leaves);
        let (sources, later_sources) = sources.split_at(first.len());
        let output =
            |tensor| if Tensor::len(tensor) == self.len() { Output::Element(tensor) } else { Output::Row(tensor) };
        Reduction {
            sizes: &self.sizes,
            axes: (0..self.sizes.len()).filter(|&axis| axes.contains(self.roots[axis])).collect(),
            sources,
            terms: self.body(0, &first, &self.terms),
            fold,
            dtype,
            later_sources,
            results: self.body(fold.arity().1, &all, stored),
            outputs: &outputs.iter().map(output).collect::<Vec<_>>(),
        }
        .run()
    }

    fn multiply(&self, [left, right, recorded]: &[Matrix; 3], stored: &Nodes, outputs: Vec<Tensor>) -> Result<()> {
        let mut leaves = self.leaves(stored);
        leaves.sort_by_key(|&leaf| matches!(self.nodes[leaf], Node::Number(..)));
        // Only an axis with one digit, which counts along it, has been cut.
        let cut = |digit: &Digit| {
            let parts: Vec<_> = (0..self.sizes.len()).filter(|&axis| self.roots[axis] == digit.axis).collect();
            match parts[..] {
                [axis] => vec![Digit { axis, ..*digit }],
                _ if digit.extent == 1 => vec![],
                _ => parts.iter().map(|&axis| Digit { axis, extent: self.sizes[axis], step: 1 }).collect(),
            }
        };
        let mut result = Matrix {
            tensors: outputs.into(),
            digits: recorded.digits.each_ref().map(|digits| digits.iter().flat_map(cut).collect()),
            origin: self.roots.iter().map(|&root| recorded.origin[root]).collect(),
        };
        let mut numbers = Vec::new();
        for leaf in self.values(&leaves)? {
            match leaf {
                Leaf::Tensor(addend) => result.tensors.push(addend.expand(&self.sizes)?),
                Leaf::Number(number, dtype) => numbers.push((number, dtype)),
            }
        }
        let epilogue = Epilogue { body: self.body(1, &leaves, stored), outputs: stored.len(), numbers: &numbers };
        multiply(left.clone(), right.clone(), result, epilogue)
    }

    /// The nodes that `roots` need, in order.
    pub(super) fn cone(&self, roots: &[usize]) -> Vec<usize> {
        let mut is_needed = vec![false; self.nodes.len()];
        roots.iter().for_each(|&root| is_needed[root] = true);
        for (position, node) in self.nodes.iter().enumerate().rev() {
            if let (true, Node::Computed(_, arguments)) = (is_needed[position], node) {
                arguments.iter().for_each(|&argument| is_needed[argument] = true);
            }
        }
        (0..self.nodes.len()).filter(|&position| is_needed[position]).collect()
    }

    pub(super) fn leaves(&self, roots: &[usize]) -> Vec<usize> {
        self.cone(roots)
            .into_iter()
            .filter(|&node| matches!(self.nodes[node], Node::Load(_) | Node::Number(..)))
            .collect()
    }

    fn values(&self, leaves: &[usize]) -> Result<Vec<Leaf>> {
        let value = |&leaf: &usize| match &self.nodes[leaf] {
            Node::Load(access) => Some(access.compact(&self.sizes).map(Leaf::Tensor)),
            &Node::Number(number, dtype) => Some(Ok(Leaf::Number(number.0, dtype))),
            Node::Folded(_) | Node::Computed(..) => None,
        };
        leaves.iter().filter_map(value).collect()
    }

    /// The function to `roots` from so many folded values and then `leaves`.
    pub(super) fn body(&self, folded: usize, leaves: &[usize], roots: &[usize]) -> Fused {
        let mut numbering = vec![0; self.nodes.len()];
        leaves.iter().zip(folded..).for_each(|(&leaf, value)| numbering[leaf] = value);
        let mut operations = Vec::new();
        for position in self.cone(roots) {
            match &self.nodes[position] {
                Node::Folded(value) => numbering[position] = *value,
                Node::Computed(operation, arguments) => {
                    numbering[position] = folded + leaves.len() + operations.len();
                    operations.push((*operation, arguments.iter().map(|&argument| numbering[argument]).collect()));
                }
                Node::Load(_) | Node::Number(..) => {}
            }
        }
        Fused { operations: operations.into(), results: roots.iter().map(|&root| numbering[root]).collect() }
    }
}
