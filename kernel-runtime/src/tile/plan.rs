//! The layouts of a kernel's tiles.
//!
//! A variable's layout must be chosen where it is declared, but the right one depends on its later uses. So a body notes
//! those as it runs, and runs again until its notes stop changing.

use super::{blocks::Blocks, fragments::Fragments, staging::Form, staging::Ready, teams::Elements};
use crate::{
    lang::{
        Raw,
        trace::{build, with_trace},
        value::map_scalars,
    },
    prelude::*,
};
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::{Kernel, Kind, Op, Spread, ValueId, walk};

/// Tiles of one class have one layout, so that any of them can be assigned to any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub sizes: [usize; 2],
    pub dtype: DType,
}

pub(super) enum Layout {
    Fragments(Fragments),
    Blocks(Blocks),
    Teams,
}

/// What is done with a class that products are added to.
#[derive(Clone, Copy, PartialEq)]
struct Sums {
    /// Every one of the products can use fragments.
    suits_fragments: bool,
    /// Teams take its rows.
    needs_rows: bool,
}

/// What earlier runs of the body have found. It only grows, so the runs come to an end.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct LayoutPlan {
    sums: FxHashMap<Class, Sums>,
    /// How each staged operand is used, by its number.
    forms: FxHashMap<usize, Vec<Form>>,
    /// The changes to a class's own layout that something reads, by their numbers.
    needed: FxHashSet<usize>,
}

/// The tiles of one run.
#[derive(Default)]
pub(crate) struct Tiles {
    plan: LayoutPlan,
    notes: LayoutPlan,
    /// For each change of layout: the value that stands in for its result, if it is left out.
    stand_ins: Vec<Option<ValueId>>,
    /// The elements of sums whose rows teams hold already.
    known: FxHashMap<(Class, Vec<ValueId>), Elements>,
    /// The longest run of a team's member, in tiles of each size.
    pub(super) runs: FxHashMap<[usize; 2], usize>,
    /// What each f16 was rounded from. A fragment does that rounding in one instruction.
    pub(super) unrounded: FxHashMap<ValueId, ValueId>,
    /// Each staged operand, in each of its forms.
    pub(super) staged: Vec<Vec<(Form, Ready)>>,
    /// The arrays that fragments pass through, with their sizes.
    pub(super) strips: Vec<([usize; 2], View<Any, 2>)>,
    /// The rows, columns and depth of the first product, for profiles.
    pub first_product: Option<[usize; 3]>,
}

impl Tiles {
    pub fn new(plan: LayoutPlan) -> Self {
        Self { notes: plan.clone(), plan, ..Self::default() }
    }

    /// The plan for another run, unless this one's kernel is final.
    pub fn revised(&self, kernel: &Kernel) -> Option<LayoutPlan> {
        if self.notes != self.plan {
            // Other layouts make other changes.
            return Some(LayoutPlan { needed: FxHashSet::default(), ..self.notes.clone() });
        }
        let mut revised = self.plan.clone();
        walk(&kernel.body, &mut |statement| {
            if let Kind::Let(id) = statement.kind {
                revised.needed.extend(self.stand_ins.iter().position(|&stand_in| stand_in == Some(id)));
            }
        });
        (revised != self.plan).then_some(revised)
    }
}

pub(super) fn with_tiles<R>(f: impl FnOnce(&mut Tiles) -> R) -> R {
    with_trace(|trace| f(&mut trace.tiles))
}

impl Class {
    pub fn layout(self) -> Layout {
        let Some(sums) = with_tiles(|tiles| tiles.plan.sums.get(&self).copied()) else { return Layout::Teams };
        match Fragments::of(self.sizes, sums.needs_rows).filter(|_| sums.suits_fragments) {
            Some(fragments) => Layout::Fragments(fragments),
            None => Layout::Blocks(Blocks::of(self.sizes)),
        }
    }
}

/// The target's spread, if the teams of tiles of this height hold the elements where fragments have them.
pub(super) fn spread_of(rows: usize) -> Option<Spread> {
    let spread = target().fragments?.spread?;
    let by_rows: Vec<_> = with_tiles(|tiles| {
        let sums = tiles.plan.sums.iter().filter(|(_, sums)| sums.needs_rows && sums.suits_fragments);
        sums.map(|(class, _)| class.sizes).filter(|sizes| sizes[0] == rows).collect()
    });
    by_rows.into_iter().filter_map(|sizes| Fragments::of(sizes, true)).any(Fragments::has_whole_rows).then_some(spread)
}

pub(super) fn note_product(class: Class, depth: usize, suits_fragments: bool) {
    with_tiles(|tiles| {
        tiles.first_product.get_or_insert([class.sizes[0], class.sizes[1], depth]);
        let sums = tiles.notes.sums.entry(class).or_insert(Sums { suits_fragments, needs_rows: false });
        sums.suits_fragments &= suits_fragments;
    });
}

pub(super) fn note_rows_are_needed(class: Class) {
    with_tiles(|tiles| tiles.notes.sums.get_mut(&class).into_iter().for_each(|sums| sums.needs_rows = true));
}

pub(super) fn note_form(staged: usize, form: Form) {
    with_tiles(|tiles| {
        let forms = tiles.notes.forms.entry(staged).or_default();
        forms.extend((!forms.contains(&form)).then_some(form));
    });
}

/// Numbers a staged operand, and gives the forms in which it will be used.
pub(super) fn next_staged() -> (usize, Vec<Form>) {
    with_tiles(|tiles| {
        tiles.staged.push(Vec::new());
        let number = tiles.staged.len() - 1;
        (number, tiles.plan.forms.get(&number).cloned().unwrap_or_default())
    })
}

/// The result of `change`, if anything reads it. If nothing does, a stand-in of the same types as `like`.
pub(super) fn if_needed(mut like: Vector<Any>, change: impl FnOnce() -> Vector<Any>) -> Vector<Any> {
    if with_tiles(|tiles| tiles.plan.needed.contains(&tiles.stand_ins.len())) {
        with_tiles(|tiles| tiles.stand_ins.push(None));
        return change();
    }
    let first = like.to_vec()[0].id();
    let stand_in = build(|builder| {
        let variable = builder.declare("stand_in", first);
        builder.emit(builder.ty(first), Op::Read(variable))
    });
    with_tiles(|tiles| tiles.stand_ins.push(Some(stand_in)));
    map_scalars(&mut like, &mut |_| stand_in);
    like
}

fn key(tile: Tile<Any>) -> (Class, Vec<ValueId>) {
    (tile.class, tile.share.into_iter().flat_map(Raw::parts).collect())
}

pub(super) fn remember(tile: Tile<Any>, elements: Elements) -> Tile<Any> {
    let key = key(tile);
    with_tiles(|tiles| tiles.known.insert(key, elements));
    tile
}

/// What was remembered, if it is still in scope.
pub(super) fn recall(tile: Tile<Any>) -> Option<Elements> {
    let key = key(tile);
    let elements = with_tiles(|tiles| tiles.known.get(&key).copied())?;
    let mut scalars = elements.values.into_iter().flat_map(Raw::parts);
    scalars.all(|scalar| build(|builder| builder.in_scope(scalar))).then_some(elements)
}
