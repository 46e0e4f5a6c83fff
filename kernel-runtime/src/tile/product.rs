//! Products of tiles.

use super::{
    exchange::Runs,
    fragments::Fragments,
    operand::Source,
    pipeline::prefetching,
    plan::{self, Class, Layout},
    staging::{self, Description, Form, Ready, Stage},
};
use crate::{
    lang::value::{declare, snapshot},
    prelude::*,
};

/// The matrix product of two operands, summed in f32.
pub fn dot<'a>(left: impl Operand<'a>, right: impl Operand<'a>) -> Tile<f32> {
    let (left, right) = (left.operand(), right.operand());
    let sizes = [left.description.sizes[0], right.description.sizes[1]];
    let mut sums = Tile::zeros_of(Class { sizes, dtype: DType::F32 });
    declare(&mut sums, "product");
    sums.add_product([left, right]);
    snapshot(sums).retype()
}

impl<T: Number> Tile<T> {
    /// Adds the matrix product of `left` and `right`.
    pub fn mma<'a>(&mut self, left: impl Operand<'a>, right: impl Operand<'a>) {
        self.retype().add_product([left.operand(), right.operand()]);
    }

    /// Adds the products of `operands(k)`, for `k` from `start` to `end` in steps of the operands' depth.
    ///
    /// It is a loop round [`mma`](Self::mma) that loads each step while it multiplies the one before.
    pub fn mma_over<'a>(
        &mut self,
        start: Val<usize>,
        end: Val<usize>,
        operands: impl Fn(Val<usize>) -> (TileOperand<'a>, TileOperand<'a>),
    ) {
        self.retype().add_products(start, end, &|k| operands(k).into());
    }
}

fn suits_fragments(sums: Class, [left, right]: [Description; 2]) -> bool {
    let has_dtype = left.dtype == DType::F16 || left.dtype == DType::Bf16 && target().fragments.is_some_and(|f| f.bf16);
    let divides =
        Fragments::of(sums.sizes, false).is_some_and(|fragments| left.sizes[1].is_multiple_of(fragments.size));
    has_dtype && divides && left.dtype == right.dtype && sums.dtype == DType::F32
}

impl Tile<Any> {
    /// Checks a product, and notes it in the plan.
    fn forms(self, operands: &[TileOperand<'_>; 2]) -> [Form; 2] {
        let [left, right] = operands.each_ref().map(|operand| operand.description);
        let (sums, [rows, depth], [other_depth, columns]) = (self.class, left.sizes, right.sizes);
        if depth != other_depth || [rows, columns] != sums.sizes {
            refuse(format!("{:?} times {:?} cannot be added to a tile of {:?}", left.sizes, right.sizes, sums.sizes));
        }
        let suits_fragments = suits_fragments(sums, [left, right]);
        if !suits_fragments {
            // A tile that does not divide is refused here, where the author sees why it must.
            super::blocks::Blocks::of(sums.sizes);
        }
        plan::note_product(sums, depth, suits_fragments);
        // Then a tile on the left need not leave its registers.
        if matches!(operands[0].source, Source::Tile(_)) && target().fragments.is_some_and(|all| all.spread.is_some()) {
            plan::note_rows_are_needed(sums);
        }
        [0, 1].map(|side| Form { side, sums, suits_fragments, is_transposed: false })
    }

    fn multiply(self, operands: [&Ready; 2], depth: usize) {
        match (self.class.layout(), operands) {
            (Layout::Fragments(fragments), _) => fragments.multiply(self.share, operands, depth),
            (Layout::Blocks(blocks), [Ready::Staged(left), Ready::Staged(right)]) => {
                blocks.multiply(self.share, [left, right]);
            }
            _ => unreachable!("operands are ready only in the form that the sums take"),
        }
    }

    fn add_product(self, operands: [TileOperand<'_>; 2]) {
        let forms = self.forms(&operands);
        let ready = [0, 1].map(|side| match (&operands[side].source, self.class.layout()) {
            (Source::Staged(staged), _) => staging::find(*staged, forms[side]),
            (Source::Tile(elements), Layout::Fragments(fragments)) if side == 0 && fragments.is_open() => {
                forms[side].suits_fragments.then(|| fragments.left_operand(*elements))
            }
            _ => Stage::new(operands[side].description, forms[side]).map(Ready::Staged),
        });
        let [Some(left), Some(right)] = &ready else { return };
        let fetch = |(ready, operand): (_, &TileOperand<'_>)| match (ready, &operand.source) {
            (_, Source::Staged(_)) | (&Ready::Held(_), _) => None,
            (Ready::Staged(stage), _) => Some((stage, stage.fetch(operand))),
        };
        let fetched: Vec<_> = [left, right].into_iter().zip(&operands).filter_map(fetch).collect();
        if !fetched.is_empty() {
            staging::replace(&fetched, if self.keeps_to_subgroups(&operands) { subgroup_barrier } else { barrier });
        }
        self.multiply([left, right], operands[0].description.sizes[1]);
    }

    /// Whether all that a subgroup must stage is its own rows of a tile, as in attention's second product.
    fn keeps_to_subgroups(self, [left, right]: &[TileOperand<'_>; 2]) -> bool {
        matches!(self.class.layout(), Layout::Fragments(fragments) if fragments.matches_teams())
            && matches!((&left.source, &right.source), (Source::Tile(rows), Source::Staged(_)) if rows.teams.run > 1)
    }

    fn add_products<'a>(
        self,
        start: Val<usize>,
        end: Val<usize>,
        operands: &dyn Fn(Val<usize>) -> [TileOperand<'a>; 2],
    ) {
        let first = operands(start);
        let (forms, depth) = (self.forms(&first), first[0].description.sizes[1]);
        let [Some(left), Some(right)] = [0, 1].map(|side| Stage::new(first[side].description, forms[side])) else {
            return;
        };
        let stages = [&left, &right];
        let fetch = |k| stages.into_iter().zip(operands(k)).map(|(stage, each)| (stage, stage.fetch(&each))).collect();
        let store = |fetched: Vec<(&Stage, Runs)>| staging::replace(&fetched, barrier);
        let ready = stages.map(|stage| Ready::Staged(stage.clone()));
        prefetching(start, end, depth.into(), &fetch, &store, &mut |_| self.multiply(ready.each_ref(), depth));
    }
}
