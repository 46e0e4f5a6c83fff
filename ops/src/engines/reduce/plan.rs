//! What the kernels of a reduction are specialised on, and how they both take their sources and write their outputs.

use super::{Fold, schedule::Teams};
use crate::engines::formula::Scalarwise;
use smallvec::SmallVec;
use tilewright_runtime::prelude::*;

/// What an output has one value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    Row,
    Element,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Phase {
    Whole,
    /// Each workgroup along the grid's second axis writes the state of its part of the rows.
    Parts,
    /// Those states are merged, and the outputs written.
    Finish,
    /// The outputs are written, from states that a launch of their own has merged.
    Merged,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ReductionPlan<B> {
    pub teams: Teams,
    pub phase: Phase,
    pub fold: Fold,
    pub dtype: DType,
    /// The rows have no elements.
    pub is_empty: bool,
    pub terms: B,
    pub results: B,
    /// For each source: whether it is the next number, or else from the next input.
    pub is_number: SmallVec<[bool; 16]>,
    /// How many of the sources the terms are made from.
    pub term_sources: usize,
    /// For each output: which of the results it gets.
    pub outputs: SmallVec<[(u16, Scope); 8]>,
}

/// A source, in a kernel.
#[derive(Clone)]
pub(super) enum Input {
    Number(Val<Any>),
    Tensor(View<Any, DYN>),
}

impl Input {
    pub fn dtype(&self) -> DType {
        match self {
            Self::Number(number) => number.dtype(),
            Self::Tensor(view) => view.dtype(),
        }
    }

    /// The index must be inside the reduction's sizes, unless its rows are empty.
    pub fn load(&self, index: Vector<usize>, count: Val<usize>) -> Vector<Any> {
        match self {
            Self::Number(number) => Vector::splat(*number, count),
            Self::Tensor(view) => view.load(index, count),
        }
    }
}

pub(super) fn lane_of(vectors: &[Vector<Any>], lane: usize) -> impl Iterator<Item = Val<Any>> {
    vectors.iter().map(move |lanes| lanes.to_vec()[lane])
}

impl<B: Scalarwise> ReductionPlan<B> {
    /// The sources of the terms, and then the later ones.
    pub fn inputs(&self, views: &[View<Any, DYN>], numbers: &[Val<Any>]) -> Vec<Input> {
        // SAFETY: every view has the reduction's sizes, and the kernels clamp their indices to them unless the rows are empty.
        let views = views.iter().map(|view| if self.is_empty { view.clone() } else { unsafe { view.unchecked() } });
        let (mut views, mut numbers) = (views.map(Input::Tensor), numbers.iter().copied().map(Input::Number));
        let next = |&is_number: &bool| if is_number { numbers.next() } else { views.next() };
        self.is_number.iter().map(next).map(|input| input.expect("each source is passed")).collect()
    }

    /// Computes the results of each of `arguments`, and writes them from `index` on to the outputs of one scope.
    pub fn store(
        &self,
        outputs: &[View<Any, DYN>],
        scope: Scope,
        (index, is_inside): (Vector<usize>, Val<bool>),
        arguments: &[Vector<Any>],
    ) {
        let results: Vec<_> = arguments.iter().map(|&arguments| self.results.apply(arguments)).collect();
        for (view, &(result, _)) in outputs.iter().zip(&self.outputs).filter(|(_, output)| output.1 == scope) {
            // SAFETY: the output has the reduction's sizes, or one position in each row, and the index is clamped to them.
            let view = unsafe { view.unchecked() };
            view.masked(is_inside).store(index, lane_of(&results, result.into()).collect::<Vector<Any>>());
        }
    }

    pub fn writes_elements(&self) -> bool {
        self.outputs.iter().any(|&(_, scope)| scope == Scope::Element)
    }
}
