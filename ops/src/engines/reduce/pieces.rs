//! Reductions of tensors past a binding. Rows are independent, so they are taken some at a time. A row that is itself
//! past a binding is folded piece by piece, and the states of its pieces are merged.

use super::{Fold, Output, Portion, Reduction, tensors};
use crate::{
    engines::{
        formula::Scalarwise,
        map::{Source, join::join},
        split::{Cut, can_be_cut, in_parts},
    },
    shape::Dims,
};
use std::cell::RefCell;
use tilewright_runtime::{Result, Tensor};

impl<B: Scalarwise> Reduction<'_, B> {
    pub(super) fn run_large(&self) -> Result<()> {
        let (rows, cuts) = (self.axes.reduce(self.sizes, true), self.cuts());
        // A piece does not know the positions of its elements in the row.
        if matches!(self.fold, Fold::IndexedExtreme(_)) || can_be_cut(&rows, &cuts) {
            return in_parts(&rows, &cuts, &|part| {
                let size = |axis| if self.axes.contains(axis) { self.sizes[axis] } else { part.extents[axis] };
                let sizes: Dims = (0..self.sizes.len()).map(size).collect();
                self.on(&sizes, &part.tensors, &|some| some.run_bound(Portion::Whole))
            });
        }
        let sizes = self.axes.complement().reduce(self.sizes, true);
        (0..rows.iter().product()).try_for_each(|row| {
            let outputs = self.outputs.iter().filter_map(Output::tensor);
            let views = self.inputs().chain(outputs).map(|tensor| one_row(tensor, &rows, row));
            self.on(&sizes, &views.collect::<Result<Vec<_>>>()?, &|one| one.run_long_row())
        })
    }

    fn run_long_row(&self) -> Result<()> {
        let (cuts, states) = (self.cuts(), RefCell::new(Vec::new()));
        in_parts(self.sizes, &cuts, &|piece| {
            self.on(&piece.extents, &piece.tensors, &|some| some.run_bound(Portion::Fold(&states)))
        })?;
        let states = side_by_side(&states.into_inner())?;
        in_parts(self.sizes, &cuts, &|piece| {
            // The row's own results may replace sources, so they come last.
            let is_last =
                (0..self.sizes.len()).all(|axis| piece.starts[axis] + piece.extents[axis] == self.sizes[axis]);
            self.on(&piece.extents, &piece.tensors, &|some| {
                some.run_bound(Portion::Finish { states: &states, is_last })
            })
        })
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = &Tensor> {
        tensors(self.sources).chain(tensors(self.later_sources))
    }

    fn cuts(&self) -> Vec<Cut<'_>> {
        let cut = |tensor| Cut::broadcast(tensor, self.sizes.len());
        let outputs = self.outputs.iter().filter_map(Output::tensor);
        self.inputs().map(cut).chain(outputs.map(|output| cut(output).written())).collect()
    }

    /// Calls `work` with the same reduction of other tensors: the inputs, and then the outputs.
    fn on(&self, sizes: &[usize], tensors: &[Tensor], work: &dyn Fn(Reduction<'_, B>) -> Result<()>) -> Result<()> {
        let tensors = &mut tensors.iter();
        work(Reduction {
            sizes,
            sources: &Source::replaced(self.sources, tensors),
            later_sources: &Source::replaced(self.later_sources, tensors),
            outputs: &self.outputs.iter().map(|output| output.replaced(tensors)).collect::<Vec<_>>(),
            terms: self.terms.clone(),
            results: self.results.clone(),
            ..*self
        })
    }
}

/// The partial states of all pieces, as further parts of one row.
fn side_by_side(states: &[Tensor]) -> Result<Tensor> {
    let (first, parts) = (&states[0], states.iter().map(|state| state.size(1)).sum());
    let out = Tensor::empty(first.device(), &[first.size(0), parts, first.size(2)], first.dtype())?;
    join(states, 1, &out, &[0, 1, 2]).map(|()| out)
}

/// What a tensor holds of one row. Rows are numbered in row-major order over `rows`.
fn one_row(tensor: &Tensor, rows: &[usize], mut row: usize) -> Result<Tensor> {
    let mut view = tensor.clone();
    for (axis, &count) in (0..tensor.rank()).rev().zip(rows.iter().rev()) {
        if count > 1 && tensor.size(axis) > 1 {
            view = view.narrow(axis, row % count, 1)?;
        }
        row /= count;
    }
    Ok(view)
}
