//! One call of an engine as data: its axes, and the expressions that it stores.

use super::access::Access;
use crate::{
    engines::{
        formula::{Function, Scalarwise},
        map::Source,
        product::{Epilogue, Matrix},
        reduce::{Axes, Fold, Reduction},
    },
    form::Exact,
    shape::Dims,
};
use smallvec::SmallVec;
use tilewright_runtime::{DType, Tensor};

/// Positions among a kernel's nodes.
pub(crate) type Nodes = SmallVec<[usize; 6]>;

/// A scalar at each index of a kernel.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Load(Access),
    Number(Exact, DType),
    /// A statistic of the row, or the sum of the product.
    Folded(usize),
    Computed(Operation, Nodes),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    /// One of the results of a formula.
    Apply(Function, usize),
    /// What a store and a load would do to a value.
    Convert(DType),
}

#[derive(Clone)]
pub(crate) struct Store {
    pub access: Access,
    pub node: usize,
}

/// The engine, and what only it needs. Axes are numbered as in the recorded call.
#[derive(Clone)]
pub(crate) enum Core {
    Map,
    Reduction {
        axes: Axes,
        fold: Fold,
        dtype: DType,
    },
    /// The two factors and the result.
    Product(std::rc::Rc<[Matrix; 3]>),
}

#[derive(Clone)]
pub(crate) struct Kernel {
    pub sizes: Dims,
    /// For each axis, the one of the recorded call that it was cut from. A map has no use for these.
    pub roots: Dims,
    pub core: Core,
    /// Each comes after its arguments.
    pub nodes: Vec<Node>,
    /// What a reduction folds.
    pub terms: Nodes,
    pub stores: Vec<Store>,
}

impl Kernel {
    pub fn of_map(body: Function, sources: &[Source<'_>], outputs: &[&Tensor]) -> Option<Self> {
        let mut kernel = Self::new(outputs[0].sizes(), Core::Map)?;
        let arguments = kernel.sources(sources);
        kernel.store_results(body, &arguments, outputs.iter().copied().map(Some));
        Some(kernel)
    }

    pub fn of_reduction<B: Scalarwise>(reduction: &Reduction<'_, B>) -> Option<Self> {
        let &Reduction { sizes, axes, fold, dtype, .. } = reduction;
        let (terms, results) = (reduction.terms.fusable()?, reduction.results.fusable()?);
        let mut kernel = Self::new(sizes, Core::Reduction { axes, fold, dtype })?;
        let ((term_count, statistics), sources) = (fold.arity(), kernel.sources(reduction.sources));
        kernel.terms = (0..term_count).map(|term| kernel.apply(terms, term, &sources)).collect();
        let mut arguments: Nodes = (0..statistics).map(|statistic| kernel.push(Node::Folded(statistic))).collect();
        arguments.extend(sources.into_iter().chain(kernel.sources(reduction.later_sources)));
        kernel.store_results(results, &arguments, reduction.outputs.iter().map(|output| output.tensor()));
        Some(kernel)
    }

    pub fn of_product<B: Scalarwise>(
        [left, right]: [&Matrix; 2],
        result: &Matrix,
        epilogue: &Epilogue<'_, B>,
    ) -> Option<Self> {
        let core = Core::Product([left.clone(), right.clone(), result.clone()].into());
        let mut kernel = Self::new(result.tensor().sizes(), core)?;
        let (outputs, addends) = result.tensors.split_at(epilogue.outputs);
        let numbers = epilogue.numbers.iter().map(|&(number, dtype)| Source::Number(number, dtype));
        let mut arguments = kernel.sources(&addends.iter().map(Source::Tensor).chain(numbers).collect::<Vec<_>>());
        arguments.insert(0, kernel.push(Node::Folded(0)));
        kernel.store_results(epilogue.body.fusable()?, &arguments, outputs.iter().map(Some));
        Some(kernel)
    }

    /// Work on no elements is left to the engine.
    fn new(sizes: &[usize], core: Core) -> Option<Self> {
        let (roots, terms) = ((0..sizes.len()).collect(), Nodes::new());
        (!sizes.contains(&0)).then(|| Self { sizes: sizes.into(), roots, core, nodes: vec![], terms, stores: vec![] })
    }

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn sources(&mut self, sources: &[Source<'_>]) -> Nodes {
        let rank = self.sizes.len();
        let node = |source: &Source<'_>| match *source {
            Source::Tensor(tensor) => Node::Load(Access::of(tensor, rank)),
            Source::Number(number, dtype) => Node::Number(Exact(number), dtype),
        };
        sources.iter().map(|source| self.push(node(source))).collect()
    }

    fn apply(&mut self, function: Function, result: usize, arguments: &Nodes) -> usize {
        self.push(Node::Computed(Operation::Apply(function, result), arguments.clone()))
    }

    fn store_results<'a>(&mut self, body: Function, arguments: &Nodes, to: impl Iterator<Item = Option<&'a Tensor>>) {
        for (result, output) in to.enumerate().filter_map(|(result, output)| Some((result, output?))) {
            let node = self.apply(body, result, arguments);
            self.stores.push(Store { access: Access::of(output, self.sizes.len()), node });
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.core, Core::Map)
    }

    /// How many indices there are.
    pub fn len(&self) -> usize {
        self.sizes.iter().product()
    }

    pub fn loads(&self) -> impl Iterator<Item = &Access> {
        self.nodes.iter().filter_map(|node| if let Node::Load(access) = node { Some(access) } else { None })
    }

    /// The id of the storage behind each binding that is read.
    pub fn reads(&self) -> impl Iterator<Item = u64> {
        let factors = if let Core::Product(matrices) = &self.core { &matrices[..2] } else { &[] };
        self.loads().map(|load| load.buffer.id()).chain(factors.iter().map(|factor| factor.tensor().storage_id()))
    }

    /// Whether the engine would write each element of the storage once: at each index, or for each row.
    pub fn writes_whole(&self, access: &Access) -> bool {
        let is_for_rows = |axes: Axes| {
            let mut own = self.sizes.iter().zip(&self.roots).zip(&access.strides);
            own.all(|((&size, &root), &stride)| size == 1 || axes.contains(root) == (stride == 0))
        };
        access.is_whole(&self.sizes)
            && (access.repeats(&self.sizes) == 1
                || matches!(self.core, Core::Reduction { axes, .. } if is_for_rows(axes)))
    }
}
