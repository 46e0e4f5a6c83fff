//! Rows that fit in a tile, as those of softmax and the norms mostly do. Each element is read once.

use super::{
    Fold,
    fold::{least_finite, refined_moments},
    plan::{Input, ReductionPlan, Scope},
    schedule::Teams,
    walk::product,
};
use crate::engines::formula::Scalarwise;
use tilewright_runtime::prelude::*;

#[kernel(workgroup_size = plan.teams.threads())]
pub(super) fn tiled_reduction<B: Scalarwise>(
    inputs: &[View<Any, DYN>],
    numbers: &[Any],
    outputs: &mut [View<Any, DYN>],
    kept: &[usize],
    reduced: &[usize],
    #[comptime] plan: ReductionPlan<B>,
) {
    let (rows, inputs) = (Rows { teams: &plan.teams, kept, reduced }, plan.inputs(inputs, numbers));
    with_dtype(plan.dtype, || {
        let (first, later) = comptime! { inputs.split_at(plan.term_sources) };
        let sources = rows.load_all(first);
        let terms = zip_all(&sources).map(|element, _| plan.terms.apply(element).cast::<Dyn>());
        let statistics = match plan.fold {
            Fold::Moments => rows.moments(terms.unzip()[0]),
            Fold::Exponentials => rows.exponentials(terms.unzip()[0]),
            _ => rows.fold(plan.fold, terms),
        };
        let arguments = zip_all(&[statistics.unzip(), sources, rows.load_all(later)].concat());
        arguments.for_each(plan.teams.lanes, |place, arguments| {
            plan.store(outputs, Scope::Element, (rows.index(place), rows.contains(place)), arguments);
        });
        // The sources are loaded afresh, so that no other thread reads one that is also an output.
        statistics.for_each(1, |place, known| {
            if rows.contains(place) {
                let arguments = known[0].concat(elements_at(&inputs, rows.index(place)));
                plan.store(outputs, Scope::Row, (rows.index(place), true), &[arguments]);
            }
        });
    });
}

fn elements_at(inputs: &[Input], index: Vector<usize>) -> Vector<Any> {
    inputs.iter().flat_map(|input| input.load(index, 1.into())).collect()
}

/// A workgroup's rows, as a tile. Past its edges the last row, and the last chunk of each, come again.
#[derive(Clone, Copy)]
struct Rows<'a> {
    teams: &'a Teams,
    /// The sizes of the kept and the reduced axes, in chunks.
    kept: &'a [Val<usize>],
    reduced: &'a [Val<usize>],
}

impl Rows<'_> {
    fn load_all(&self, inputs: &[Input]) -> Vec<Tile<Any>> {
        inputs.iter().map(|input| self.load(input)).collect()
    }
}

#[device]
impl Rows<'_> {
    fn row(&self, i: usize) -> usize {
        workgroup_id(0) * self.teams.count + i
    }

    fn length(&self) -> usize {
        product(self.reduced) * self.teams.lanes
    }

    /// The first comparison is settled as the kernel is specialised, for all but a thread's last chunk.
    fn has_column(&self, j: usize) -> bool {
        (j < (self.teams.depth - 1) * self.teams.members * self.teams.lanes) | (j < self.length())
    }

    fn contains(&self, [i, j]: [usize; 2]) -> bool {
        (self.row(i) < product(self.kept)) & self.has_column(j)
    }

    /// Where the element at a place of the tile lies.
    fn index(&self, [i, j]: [usize; 2]) -> Vector<usize> {
        let row = self.row(i).min(product(self.kept) - 1);
        let chunk = select(self.has_column(j), j / self.teams.lanes, product(self.reduced) - 1);
        let index = unravel(row, self.kept).concat(unravel(chunk, self.reduced));
        index.with(index.len() - 1, index[index.len() - 1] * self.teams.lanes + j % self.teams.lanes)
    }

    fn load(&self, input: &Input) -> Tile<Any> {
        let sizes = [self.teams.count, self.teams.depth * self.teams.members * self.teams.lanes];
        let operand = TileOperand::new(input.dtype(), sizes, 1, |place, count| input.load(self.index(place), count));
        operand.with_run(self.teams.lanes).load()
    }

    fn fold(&self, fold: Fold, terms: Zipped<Dyn>) -> Zipped<Any> {
        let states = terms.map(|terms, [_, j]| select(self.has_column(j), fold.state(terms, j), fold.empty()));
        states.reduce_rows(|a, b| fold.merge(a, b))
    }

    /// With zeros past the ends of the rows.
    fn trimmed(&self, x: Tile<Dyn>) -> Tile<Dyn> {
        x.map(|x, [_, j]| select(self.has_column(j), x, 0.0)).collect()
    }

    fn moments(&self, x: Tile<Dyn>) -> Zipped<Any> {
        let count = self.length() as Dyn;
        let estimate = self.trimmed(x).row_sum() * count.recip();
        let difference = self.trimmed(x - estimate);
        let sums = zip_all(&[difference, difference * difference]).reduce_rows(|a, b| a + b).unzip();
        zip_all(&[estimate, sums[0], sums[1]])
            .map(|row, _| Fold::Moments.statistics(refined_moments(count, row[0], [row[1], row[2]])))
    }

    /// A NaN may be lost from the greatest, but not from the sum.
    fn exponentials(&self, x: Tile<Dyn>) -> Zipped<Any> {
        let peak = x.row_max().zip(least_finite(), |peak, least| peak.fast_max(least));
        zip_all(&[peak.cast(), self.trimmed((x - peak).exp()).row_sum().cast()])
    }
}
