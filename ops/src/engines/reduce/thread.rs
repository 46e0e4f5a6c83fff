//! The steps of one thread of a streamed reduction: loading, folding and storing.

use super::{
    fold::{Batch, Item, State},
    plan::{Input, ReductionPlan, Scope, lane_of},
    walk::{Chunk, Walk, join, split},
};
use crate::engines::formula::Scalarwise;
use std::ops::Range;
use tilewright_runtime::prelude::*;

/// A chunk, and the lanes of each source there.
pub(super) type Loaded = (Chunk, Vec<Vector<Any>>);

pub(super) struct Thread<'a, B> {
    pub walk: Walk,
    plan: &'a ReductionPlan<B>,
    inputs: Vec<Input>,
    /// The lanes of each input that has the same in every chunk.
    steady: Vec<Option<Vector<Any>>>,
}

impl<'a, B: Scalarwise> Thread<'a, B> {
    pub fn new(plan: &'a ReductionPlan<B>, walk: Walk, inputs: Vec<Input>) -> Self {
        let steady = |input: &Input| match input {
            Input::Tensor(view) if !walk.is_constant_in_rows(view) => None,
            _ => Some(input.load(walk.start(), plan.teams.lanes.into())),
        };
        Self { steady: inputs.iter().map(steady).collect(), inputs, walk, plan }
    }

    fn sources_at(&self, chunk: Chunk, which: Range<usize>) -> Vec<Vector<Any>> {
        let load = |at: usize| self.inputs[at].load(chunk.index, self.plan.teams.lanes.into());
        which.map(|at| self.steady[at].unwrap_or_else(|| load(at))).collect()
    }

    /// What the terms of one batch are made from.
    pub fn load(&self, batch: Val<usize>) -> Vec<Loaded> {
        let chunks = self.walk.batch(batch).into_iter();
        chunks.map(|chunk| (chunk, self.sources_at(chunk, 0..self.plan.term_sources))).collect()
    }

    /// The states of the thread's rows, in one batch.
    pub fn summarise(&self, batch: &[Loaded]) -> Vector<Any> {
        let teams = self.plan.teams;
        let items = |(chunk, sources): &Loaded| {
            let item = |lane: usize| Item {
                terms: self.plan.terms.apply(lane_of(sources, lane).collect()).cast(),
                position: if teams.across { chunk.number } else { chunk.number * teams.lanes.into() + lane.into() },
                slot: lane % teams.slots(),
            };
            (chunk.is_inside, (0..teams.lanes).map(item).collect())
        };
        join(self.plan.fold.summarise(&Batch { rows: teams.slots(), chunks: batch.iter().map(items).collect() }))
    }

    fn rows(&self, states: Vector<Any>) -> impl Iterator<Item = State> {
        split(states, self.plan.fold.width())
    }

    pub fn empty(&self) -> Vector<Any> {
        join(vec![self.plan.fold.empty(); self.plan.teams.slots()])
    }

    pub fn merge(&self, a: Vector<Any>, b: Vector<Any>) -> Vector<Any> {
        join(self.rows(a).zip(self.rows(b)).map(|(a, b)| self.plan.fold.merge(a, b)))
    }

    /// Merges the states of the team.
    pub fn share(&self, states: Vector<Any>) -> Vector<Any> {
        join(self.walk.share(&self.rows(states).collect::<Vec<_>>(), self.plan.fold))
    }

    pub fn statistics(&self, states: Vector<Any>) -> Vec<Vector<Any>> {
        self.rows(states).map(|state| self.plan.fold.statistics(state)).collect()
    }

    /// Where one scalar of the states of a part lies. Positions have a tensor of their own, which comes last.
    fn partial(&self, partials: &[View<Any, 3>], scalar: usize, part: Val<usize>) -> (View<Any, 3>, [Val<usize>; 3]) {
        let row = self.walk.bundle * self.plan.teams.slots().into();
        (partials[scalar.min(partials.len() - 1)].clone(), [scalar.into(), part, row])
    }

    pub fn load_partial(&self, partials: &[View<Any, 3>], part: Val<usize>) -> Vector<Any> {
        let slots = self.plan.teams.slots();
        let places = (0..self.plan.fold.width()).map(|scalar| self.partial(partials, scalar, part));
        let scalars: Vec<_> = places.map(|(view, index)| view.load(index, slots.into())).collect();
        (0..slots).flat_map(|slot| lane_of(&scalars, slot)).collect()
    }

    pub fn store_partial(&self, partials: &[View<Any, 3>], part: Val<usize>, states: Vector<Any>) {
        let states: Vec<_> = self.rows(states).collect();
        for scalar in 0..self.plan.fold.width() {
            let (mut view, index) = self.partial(partials, scalar, part);
            view.store(index, lane_of(&states, scalar).collect::<Vector<Any>>());
        }
    }

    /// The sources are loaded afresh, so that no other thread reads one that is also an output.
    pub fn store_rows(&self, outputs: &[View<Any, DYN>], statistics: &[Vector<Any>]) {
        let start = self.walk.start();
        let sources: Vec<_> = self.inputs.iter().map(|input| input.load(start, statistics.len().into())).collect();
        self.plan.store(outputs, Scope::Row, (start, true.into()), &arguments(statistics, &sources));
    }

    pub fn store_elements(&self, outputs: &[View<Any, DYN>], statistics: &[Vector<Any>], batch: &[Loaded]) {
        let later = |(chunk, _): &Loaded| self.sources_at(*chunk, self.plan.term_sources..self.inputs.len());
        let later: Vec<_> = batch.iter().map(later).collect();
        let statistics: Vec<_> = statistics.iter().copied().cycle().take(self.plan.teams.lanes).collect();
        for ((chunk, first), later) in batch.iter().zip(later) {
            let place = (chunk.index, chunk.is_inside & self.walk.has_rows);
            self.plan.store(outputs, Scope::Element, place, &arguments(&statistics, &[&first[..], &later].concat()));
        }
    }
}

/// What the results of each lane are made from.
fn arguments(statistics: &[Vector<Any>], sources: &[Vector<Any>]) -> Vec<Vector<Any>> {
    statistics.iter().enumerate().map(|(lane, known)| known.concat(lane_of(sources, lane))).collect()
}
