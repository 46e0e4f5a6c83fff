//! Tiles: matrices that a whole workgroup holds, multiplies and stores together.
//!
//! Every thread of the workgroup must reach each operation on a tile, as it must reach a barrier.

mod fragments;
mod operand;
mod registers;
mod staging;
mod store;
mod tiling;

pub use operand::TileOperand;
pub use store::Mapped;
pub use tiling::Tiling;

use crate::{
    expansion::Lift,
    lang::{trace::with_trace, value::Part},
    prelude::*,
};
use fragments::Fragments;
use registers::Registers;
use staging::Stage;

/// A matrix of sums, spread over the threads of a workgroup.
///
/// Sums of f32 over f16 operands are kept in matrix fragments, on the tensor cores, where the device has them. All
/// others are kept in each thread's registers.
#[derive(Clone, Copy, Debug)]
pub struct Tile<T> {
    sizes: [usize; 2],
    /// A tile starts in both forms. Its first use settles which counts, and the other is never printed.
    fragments: Option<Fragments>,
    registers: Option<Registers<T>>,
}

impl<T: Number> Tile<T> {
    /// A tile of zeros. Its sizes must be constants, and its elements must divide evenly among the threads.
    pub fn zeros(sizes: [Val<usize>; 2]) -> Self {
        let sizes = sizes.map(|size| size.constant());
        let fragments = if T::dtype() == DType::F32 { Fragments::zeros(sizes) } else { None };
        Self { sizes, fragments, registers: Registers::zeros(sizes) }
    }

    /// Adds the matrix product of `left` and `right`.
    pub fn mma(&mut self, left: TileOperand<'_>, right: TileOperand<'_>) {
        let stages = self.stages(&left, &right);
        let loaded = [stages[0].load(&left), stages[1].load(&right)];
        staging::replace(&stages, loaded);
        self.multiply(&stages);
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
        let (left, right) = operands(start);
        let stages = self.stages(&left, &right);
        let load = |k| {
            let (left, right) = operands(k);
            [stages[0].load(&left), stages[1].load(&right)]
        };
        pipeline(&stages, start, end, left.sizes[1].into(), &load, &mut || self.multiply(&stages));
    }

    fn stages(&self, left: &TileOperand<'_>, right: &TileOperand<'_>) -> [Stage; 2] {
        let ([rows, depth], [other_depth, columns]) = (left.sizes, right.sizes);
        if depth != other_depth || [rows, columns] != self.sizes || depth == 0 {
            refuse(format!("{:?} times {:?} cannot be added to a tile of {:?}", left.sizes, right.sizes, self.sizes));
        }
        with_trace(|trace| _ = trace.first_product.get_or_insert([rows, columns, depth]));
        let suits = |fragments: Fragments| [left.dtype, right.dtype] == [DType::F16; 2] && depth % fragments.size == 0;
        let can_use_fragments = self.fragments.is_some_and(suits);
        match self.settle(can_use_fragments) {
            true if can_use_fragments => [Fragments::stage(left, 1), Fragments::stage(right, 0)],
            true => refuse("tiles of one size must all take f16 operands of one depth, or none: cast the operands"),
            false => [self.registers().stage(left, 1), self.registers().stage(right, 0)],
        }
    }

    /// Whether this kernel keeps tiles of this size in fragments. `first_choice` decides if nothing has yet.
    fn settle(&self, first_choice: bool) -> bool {
        with_trace(|trace| {
            *trace.tiles_in_fragments.entry((self.sizes, self.fragments.is_some())).or_insert(first_choice)
        })
    }

    fn registers(&self) -> Registers<T> {
        self.registers.unwrap_or_else(|| {
            let threads = workgroup_size().constant();
            refuse(format!("a tile of {:?} does not divide among {threads} threads: change one of them", self.sizes))
        })
    }

    fn multiply(&mut self, stages: &[Stage; 2]) {
        match self.fragments.filter(|_| self.settle(false)) {
            Some(mut fragments) => fragments.multiply(stages),
            None => self.registers().multiply(stages),
        }
    }

    /// Calls `visit` once, in some thread, for every run of consecutive elements of a row, with the index of its first.
    ///
    /// The runs are at most `run` long, a constant power of two, and start at multiples of their length. The calls are
    /// unrolled, so `visit` may keep values for a later call.
    pub fn for_each(&self, run: Val<usize>, mut visit: impl FnMut([Val<usize>; 2], Vector<T>)) {
        let run = run.constant();
        if !run.is_power_of_two() {
            refuse(format!("a tile is visited in runs of a power of two, not of {run}"));
        }
        match self.fragments.filter(|_| self.settle(false)) {
            Some(fragments) => fragments.for_each(run, &mut |index, values| visit(index, values.cast())),
            None => self.registers().for_each(run, &mut visit),
        }
    }
}

#[device]
fn pipeline(
    stages: &[Stage; 2],
    start: usize,
    end: usize,
    depth: usize,
    load: &dyn Fn(usize) -> [staging::Loaded; 2],
    multiply: &mut dyn FnMut(),
) {
    if start < end {
        staging::replace(stages, load(start));
        for k in (start + depth..end).step_by(depth) {
            let next = load(k);
            multiply();
            staging::replace(stages, next);
        }
        multiply();
    }
}

impl<T> Value for Tile<T> {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        self.sizes.iter().for_each(|&size| visit(Part::Fixed(size as u64)));
        self.fragments.iter_mut().for_each(|fragments| fragments.sums.visit(visit));
        self.registers.iter_mut().for_each(|registers| registers.sums.visit(visit));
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
    fitting.filter(|_| rows * columns > 0).min_by_key(|&[down, across]| (rows / down + columns / across, across))
}
