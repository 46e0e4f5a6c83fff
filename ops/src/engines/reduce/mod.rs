//! The reduction: statistics of rows, and results for each row or each element that depend on them. Sums, losses, softmax,
//! the norms and their gradients are all this engine.
//!
//! A row is the elements that differ only along the reduced axes. A team of threads takes each row, or several rows at
//! once where memory runs across them. Rows that fit in a tile are read once. The others are streamed, and if there are too
//! few to fill the device they are split among workgroups, whose states a second launch merges in a fixed order.

mod axes;
mod fold;
mod pieces;
mod plan;
mod schedule;
mod streamed;
#[cfg(test)]
mod tests;
mod thread;
mod tiled;
mod walk;

pub(crate) use axes::Axes;
pub(crate) use fold::{End, Fold};

use super::{
    formula::{Formulas, Scalarwise},
    map::Source,
    recorded::{self, Kernel},
    split::is_large,
};
use crate::shape;
use axes::Arrangement;
use plan::{Phase, ReductionPlan, Scope};
use schedule::{Schedule, Teams};
use smallvec::SmallVec;
use std::cell::RefCell;
use streamed::{MERGED_ROWS, merge_states, streamed_reduction};
use tiled::tiled_reduction;
use tilewright_runtime::{DType, Device, Grid, Literal, Result, Tensor};

/// Where one of the results goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Output<'a> {
    /// A tensor that broadcasts to the sizes, with size 1 along the reduced axes. The result may depend only on the
    /// statistics and on sources that have one value for each row, and the tensor may be such a source.
    Row(&'a Tensor),
    /// A tensor of the full sizes, which overlaps no source.
    Element(&'a Tensor),
    Unwanted,
}

impl<'a> Output<'a> {
    pub fn row(tensor: &'a Option<Tensor>) -> Self {
        tensor.as_ref().map_or(Self::Unwanted, Self::Row)
    }

    pub fn tensor(&self) -> Option<&'a Tensor> {
        self.parts().map(|(tensor, _)| tensor)
    }

    /// With the next of `tensors` in place of its own.
    fn replaced(&self, tensors: &mut impl Iterator<Item = &'a Tensor>) -> Self {
        match self {
            Self::Row(_) => tensors.next().map_or(Self::Unwanted, Self::Row),
            Self::Element(_) => tensors.next().map_or(Self::Unwanted, Self::Element),
            Self::Unwanted => Self::Unwanted,
        }
    }

    fn parts(&self) -> Option<(&'a Tensor, Scope)> {
        match *self {
            Self::Row(tensor) => Some((tensor, Scope::Row)),
            Self::Element(tensor) => Some((tensor, Scope::Element)),
            Self::Unwanted => None,
        }
    }
}

pub(crate) struct Reduction<'a, B> {
    /// What every source broadcasts to.
    pub sizes: &'a [usize],
    pub axes: Axes,
    pub sources: &'a [Source<'a>],
    /// From `sources` to an element's terms.
    pub terms: B,
    pub fold: Fold,
    /// What the terms are converted to and folded in: a number of at least 32 bits.
    pub dtype: DType,
    /// Sources that only the results need.
    pub later_sources: &'a [Source<'a>],
    /// From the row's statistics, `sources` and `later_sources` to a value for each output.
    pub results: B,
    pub outputs: &'a [Output<'a>],
}

/// Makes each element its own term, or the first statistic the result.
pub(crate) fn unchanged(compute: DType) -> Formulas {
    formulas!(compute, |x| [x])
}

/// What is done with the elements at hand.
#[derive(Clone, Copy)]
enum Portion<'a> {
    /// They are whole rows.
    Whole,
    /// They are a piece of one row, whose partial states join this list.
    Fold(&'a RefCell<Vec<Tensor>>),
    /// They are a piece of one row that has these partial states. The last piece writes the row's own results too.
    Finish { states: &'a Tensor, is_last: bool },
}

type Tensors = SmallVec<[Tensor; 8]>;

fn tensors<'a>(sources: &[Source<'a>]) -> impl Iterator<Item = &'a Tensor> {
    sources.iter().filter_map(Source::tensor)
}

fn borrowed(tensors: &[Tensor]) -> SmallVec<[&Tensor; 8]> {
    tensors.iter().collect()
}

fn number(source: &Source<'_>) -> Option<(Literal, DType)> {
    if let Source::Number(number, dtype) = *source { Some((number, dtype)) } else { None }
}

impl<B: Scalarwise> Reduction<'_, B> {
    pub fn run(self) -> Result<()> {
        let outputs = || self.outputs.iter().filter_map(Output::tensor);
        if outputs().all(Tensor::is_empty) || recorded::offer(|| Kernel::of_reduction(&self)) {
            return Ok(());
        }
        if self.inputs().chain(outputs()).any(is_large) { self.run_large() } else { self.run_bound(Portion::Whole) }
    }

    /// Every tensor must fit a binding.
    fn run_bound(self, portion: Portion<'_>) -> Result<()> {
        let outputs = || self.outputs.iter().filter_map(Output::parts);
        let Some((first_output, _)) = outputs().find(|(tensor, _)| !tensor.is_empty()) else { return Ok(()) };
        let written = outputs().find(|&(_, scope)| scope == Scope::Element).map(|(tensor, _)| tensor);
        let largest = || tensors(self.sources).min_by_key(|tensor| std::cmp::Reverse(tensor.len()));
        let guide = written.or_else(largest).unwrap_or(first_output);

        let inputs = || tensors(self.sources).chain(tensors(self.later_sources));
        let all: SmallVec<[&Tensor; 12]> = inputs().chain(outputs().map(|(tensor, _)| tensor)).collect();
        let is_ordered = matches!(self.fold, Fold::IndexedExtreme(_));
        let arrangement = Arrangement::new(self.sizes, self.axes, is_ordered, guide, &all);
        let inputs = inputs().map(|input| arrangement.input(input, guide)).collect::<Result<Tensors>>()?;
        let views = outputs().map(|(tensor, scope)| arrangement.view(tensor, scope)).collect::<Result<Tensors>>()?;

        let streams = tensors(self.sources).filter(|tensor| tensor.len() >= guide.len()).count();
        let work = arrangement.work(guide, streams, written.is_some());
        let Schedule { teams, parts, is_split } = work.schedule(guide.device().target());
        let teams = Teams { holds_rows: teams.holds_rows && matches!(portion, Portion::Whole), ..teams };
        let launches = Launches {
            inputs: borrowed(&inputs),
            numbers: self.sources.iter().chain(self.later_sources).filter_map(number).collect(),
            sizes: arrangement.sizes(),
            workgroups: work.bundles.div_ceil(teams.count),
        };
        let (states, plan) = ([self.fold.width(), parts, work.bundles * teams.slots()], self.plan(teams));
        let device = views[0].device();
        match portion {
            Portion::Whole if !is_split => launches.launch(plan, &borrowed(&views), &[], 1),
            // Each workgroup that writes elements would otherwise merge all the parts for itself.
            Portion::Whole if teams.across && plan.writes_elements() && !is_ordered => {
                let partials = launches.fold(device, &plan, states)?;
                let merged = Tensor::empty(device, &[states[0], 1, states[2]], plan.dtype)?;
                merge_states::launch(
                    Grid::workgroups([states[2].div_ceil(MERGED_ROWS)]),
                    &partials[0],
                    &merged,
                    plan.fold,
                )?;
                launches.finish(&ReductionPlan { phase: Phase::Merged, ..plan }, &views, &[merged], parts, true)
            }
            Portion::Whole => launches.finish(&plan, &views, &launches.fold(device, &plan, states)?, parts, true),
            Portion::Fold(all) => {
                launches.fold(device, &plan, states).map(|partials| all.borrow_mut().extend(partials))
            }
            Portion::Finish { states, is_last } => {
                launches.finish(&plan, &views, std::slice::from_ref(states), parts, is_last)
            }
        }
    }

    fn plan(self, teams: Teams) -> ReductionPlan<B> {
        ReductionPlan {
            teams,
            phase: Phase::Whole,
            fold: self.fold,
            dtype: self.dtype,
            is_empty: self.sizes.contains(&0),
            terms: self.terms,
            results: self.results,
            is_number: self.sources.iter().chain(self.later_sources).map(|source| number(source).is_some()).collect(),
            term_sources: self.sources.len(),
            outputs: (0..).zip(self.outputs).filter_map(|(result, output)| Some((result, output.parts()?.1))).collect(),
        }
    }
}

/// What all the launches of one reduction share.
struct Launches<'a> {
    inputs: SmallVec<[&'a Tensor; 8]>,
    numbers: SmallVec<[(Literal, DType); 8]>,
    sizes: [shape::Dims; 2],
    workgroups: usize,
}

impl Launches<'_> {
    fn launch<B: Scalarwise>(
        &self,
        plan: ReductionPlan<B>,
        outputs: &[&Tensor],
        partials: &[&Tensor],
        parts: usize,
    ) -> Result<()> {
        let (grid, [kept, reduced]) = (Grid::workgroups([self.workgroups, parts]), &self.sizes);
        if plan.teams.holds_rows {
            return tiled_reduction::launch(grid, &self.inputs, &self.numbers, outputs, kept, reduced, plan);
        }
        streamed_reduction::launch(grid, &self.inputs, &self.numbers, outputs, partials, kept, reduced, plan)
    }

    /// Makes the partial states. `states` are their sizes: scalars, parts and rows.
    fn fold<B: Scalarwise>(&self, device: &Device, plan: &ReductionPlan<B>, states: [usize; 3]) -> Result<Tensors> {
        let positions = matches!(plan.fold, Fold::IndexedExtreme(_)).then_some(DType::U32);
        let partials = [plan.dtype].into_iter().chain(positions).map(|dtype| Tensor::empty(device, &states, dtype));
        let partials = partials.collect::<Result<Tensors>>()?;
        let plan = ReductionPlan { phase: Phase::Parts, outputs: SmallVec::new(), ..plan.clone() };
        self.launch(plan, &[], &borrowed(&partials), states[1])?;
        Ok(partials)
    }

    /// Merges partial states, and writes the outputs.
    fn finish<B: Scalarwise>(
        &self,
        plan: &ReductionPlan<B>,
        outputs: &[Tensor],
        partials: &[Tensor],
        parts: usize,
        writes_rows: bool,
    ) -> Result<()> {
        let (device, partials) = (outputs[0].device(), borrowed(partials));
        // Rows and elements are written apart only where the partial states would be one buffer too many.
        let fits = self.inputs.len() + outputs.len() + partials.len() <= device.target().max_buffers as usize;
        let rounds: &[&[Scope]] = match (writes_rows, fits) {
            (false, _) => &[&[Scope::Element]],
            (true, true) => &[&[Scope::Row, Scope::Element]],
            (true, false) => &[&[Scope::Row], &[Scope::Element]],
        };
        for scopes in rounds {
            let chosen =
                outputs.iter().zip(plan.outputs.iter().copied()).filter(|(_, (_, scope))| scopes.contains(scope));
            let (views, outputs): (SmallVec<[_; 8]>, SmallVec<_>) = chosen.unzip();
            let has_elements = outputs.iter().any(|&(_, scope)| scope == Scope::Element);
            if !views.is_empty() {
                let phase = if plan.phase == Phase::Merged { Phase::Merged } else { Phase::Finish };
                let plan = ReductionPlan { phase, outputs, ..plan.clone() };
                self.launch(plan, &views, &partials, if has_elements { parts } else { 1 })?;
            }
        }
        Ok(())
    }
}
