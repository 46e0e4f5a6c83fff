//! Tiles: matrices that a whole workgroup holds, and computes with together.
//!
//! Every thread of the workgroup must reach each operation on a tile, as it must reach a barrier.
//!
//! A tile has one of three layouts. Sums of products are in matrix `fragments` or in register `blocks`, and all other
//! work is done in rows held by `teams`. `plan` says which, and `exchange` changes between them.

mod blocks;
mod elementwise;
mod exchange;
mod fragments;
mod operand;
mod operators;
mod pipeline;
mod plan;
mod product;
mod staging;
mod store;
mod teams;
mod tiling;
mod zipped;

pub use elementwise::{Mapped, TileOps};
pub use operand::{Operand, Staged, TileOperand};
pub use operators::Broadcast;
pub use pipeline::pipeline;
pub(crate) use plan::{LayoutPlan, Tiles};
pub use product::dot;
pub use tiling::Tiling;
pub use zipped::{Zipped, zip_all};

use crate::{
    expansion::{Lift, Watch},
    lang::{Raw, value::Part},
    prelude::*,
};
use plan::{Class, Layout};
use std::marker::PhantomData;
use teams::{Elements, Teams};

/// A matrix, spread over the threads of a workgroup. [`TileOps`] has most of its methods.
#[derive(Clone, Copy, Debug)]
pub struct Tile<T> {
    class: Class,
    /// This thread's share, in the layout of the class. A handle to a fragment is good for nothing but `fragments`.
    share: Vector<Any>,
    element: PhantomData<T>,
}

/// Consecutive elements of a row, after the row and column of the first.
type Run = ([Val<usize>; 2], Vector<Any>);

fn constant_sizes(sizes: [Val<usize>; 2]) -> [usize; 2] {
    let sizes = sizes.map(|size| size.constant());
    if sizes.contains(&0) {
        refuse(format!("a tile of {sizes:?} has no elements"));
    }
    sizes
}

fn checked_run(run: usize) -> usize {
    if !run.is_power_of_two() {
        refuse(format!("the runs of a tile have a power of two elements, not {run}"));
    }
    run
}

impl<T: Scalar> Tile<T> {
    /// A tile of zeros. Its sizes must be constants.
    pub fn zeros(sizes: [Val<usize>; 2]) -> Self {
        Tile::zeros_of(Class { sizes: constant_sizes(sizes), dtype: T::dtype() }).retype()
    }

    /// A tile of one value, which must be the same in every thread.
    pub fn splat(value: Val<T>, sizes: [Val<usize>; 2]) -> Self {
        Self::from_fn(sizes, |_| value)
    }

    /// A tile of `element([row, column])`.
    pub fn from_fn(sizes: [Val<usize>; 2], element: impl Fn([Val<usize>; 2]) -> Val<T>) -> Self {
        let teams = Teams::of(constant_sizes(sizes));
        Tile::of(Elements { teams, values: teams.indices().map(|index| element(index).cast()).collect() }).retype()
    }

    /// Calls `visit` once, in some thread, for every run of consecutive elements of a row, with the index of its first.
    ///
    /// The runs are at most `run` long, a constant power of two, and start at multiples of their length. The calls are
    /// unrolled, so `visit` may keep values for a later call.
    pub fn for_each(&self, run: Val<usize>, mut visit: impl FnMut([Val<usize>; 2], Vector<T>)) {
        self.retype().visit_runs(run.constant(), &mut |index, values| visit(index, values.cast()));
    }

    /// As [`for_each`](Self::for_each), with a few runs to a call, so that what `visit` loads for them is in flight together.
    ///
    /// The calls may stand in a loop. A long `visit` is then quicker to compile, and its code stays in the cache.
    pub fn for_each_batch(&self, run: Val<usize>, mut visit: impl FnMut(&[([Val<usize>; 2], Vector<T>)])) {
        const BATCH: usize = 4;
        let mut visit =
            |runs: &[Run]| visit(&Vec::from_iter(runs.iter().map(|&(index, values)| (index, values.cast()))));
        let (tile, run) = (self.retype::<Any>(), checked_run(run.constant()));
        match self.class.layout() {
            Layout::Fragments(fragments) if target().fragments.is_some_and(|all| all.under_branches) => {
                fragments.for_each_strip(self.share, run, &mut |runs| runs.chunks(BATCH).for_each(&mut visit));
            }
            _ if plan::recall(tile).is_some() || matches!(self.class.layout(), Layout::Teams) => {
                tile.visit_runs(run, &mut |index, values| visit(&[(index, values)]));
            }
            _ => {
                let mut runs = Vec::new();
                tile.visit_runs(run, &mut |index, values| runs.push((index, values)));
                runs.chunks(BATCH).for_each(visit);
            }
        }
    }
}

impl<T> Tile<T> {
    fn retype<U>(&self) -> Tile<U> {
        Tile { class: self.class, share: self.share, element: PhantomData }
    }
}

impl Tile<Any> {
    fn new(class: Class, share: Vector<Any>) -> Self {
        Self { class, share, element: PhantomData }
    }

    fn zeros_of(class: Class) -> Self {
        let (zero, teams) = (Raw::from_literal(0.into(), class.dtype), Teams::of(class.sizes));
        let elements = Elements { teams, values: Vector::splat(zero, teams.len().into()) };
        let share = match class.layout() {
            Layout::Fragments(fragments) => fragments.zeros(),
            Layout::Blocks(_) | Layout::Teams => elements.values,
        };
        plan::remember(Self::new(class, share), elements)
    }

    /// The tile of these elements. It is brought to the layout of its class only if something needs it there.
    fn of(elements: Elements) -> Self {
        let class = Class { sizes: elements.teams.sizes, dtype: elements.dtype() };
        let share = match class.layout() {
            Layout::Teams => return Self::new(class, elements.values),
            Layout::Fragments(fragments) if fragments.is_open() => fragments.holding(elements),
            Layout::Fragments(fragments) => plan::if_needed(fragments.zeros(), || fragments.holding(elements)),
            Layout::Blocks(blocks) => plan::if_needed(elements.values, || blocks.holding(elements)),
        };
        plan::remember(Self::new(class, share), elements)
    }

    /// The elements, in rows held by teams.
    fn elements(self) -> Elements {
        let teams = Teams::of(self.class.sizes);
        plan::note_rows_are_needed(self.class);
        plan::recall(self).unwrap_or_else(|| {
            let values = match self.class.layout() {
                Layout::Teams => return Elements { teams, values: self.share.cast() },
                Layout::Fragments(fragments) => fragments.elements(self.share, teams),
                Layout::Blocks(blocks) => blocks.elements(self.share, teams),
            };
            plan::remember(self, Elements { teams, values });
            Elements { teams, values }
        })
    }

    fn visit_runs(self, run: usize, visit: &mut dyn FnMut([Val<usize>; 2], Vector<Any>)) {
        let run = checked_run(run);
        match (plan::recall(self), self.class.layout()) {
            (None, Layout::Fragments(fragments)) => fragments.for_each(self.share, run, visit),
            (Some(elements), Layout::Fragments(fragments)) if fragments.is_open() && run > elements.teams.run => {
                fragments.for_each(self.share, run, visit);
            }
            (None, Layout::Blocks(blocks)) => blocks.for_each(self.share, run, visit),
            (None, Layout::Teams) => self.elements().for_each(run, visit),
            (Some(elements), _) => elements.for_each(run, visit),
        }
    }
}

impl<T> Value for Tile<T> {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        self.class.sizes.iter().for_each(|&size| visit(Part::Fixed(size as u64)));
        self.share.visit(visit);
    }

    fn watch(&self, watch: &mut Watch) {
        self.share.watch(watch);
    }
}

impl<T> Lift for Tile<T> {
    type Lifted = Self;

    fn lift(self) -> Self {
        self
    }
}

/// The greatest power of two that divides `len`, up to `most`, which is one.
fn longest_run(len: usize, most: usize) -> usize {
    1 << (len | most).trailing_zeros()
}

/// Splits `parts` into a grid over `sizes`, so that each part gets a block that is as near to square as can be.
fn squarest_split(parts: usize, [rows, columns]: [usize; 2]) -> Option<[usize; 2]> {
    let grids = (1..=parts).filter(|down| parts.is_multiple_of(*down)).map(|down| [down, parts / down]);
    let fitting = grids.filter(|&[down, across]| rows.is_multiple_of(down) && columns.is_multiple_of(across));
    // Of two as good, wider blocks store in longer runs.
    fitting.min_by_key(|&[down, across]| (rows / down + columns / across, across))
}

#[device]
fn is_below(a: usize, b: usize) -> bool {
    a < b
}
