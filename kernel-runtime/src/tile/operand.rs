//! What a tile can be multiplied from.

use super::{
    checked_run, constant_sizes,
    exchange::Runs,
    staging::{self, Description},
    teams::{Elements, Teams},
};
use crate::{lang::memory::WIDEST_BYTES, prelude::*};

type Load<'a> = dyn Fn([Val<usize>; 2], Val<usize>) -> Vector<Any> + 'a;

/// Part of a matrix, to be multiplied or loaded: anything that can give consecutive elements from a row and a column on.
///
/// [`View::tile`] makes one from a matrix. [`TileOperand::new`] makes one from a closure, such as the patches of an image.
#[must_use = "an operand does nothing until it is multiplied, loaded or staged"]
pub struct TileOperand<'a> {
    pub(super) description: Description,
    pub(super) source: Source<'a>,
    /// The elements that are best loaded at once.
    run: usize,
}

pub(super) enum Source<'a> {
    Closure(Box<Load<'a>>),
    /// Read already, in the layouts for both staging and loading. The one that is not used is never printed.
    Read(Runs, Elements),
    Tile(Elements),
    Staged(Staged),
}

/// An operand that is ready for any number of products. [`TileOperand::stage`] and [`pipeline`] make them.
#[derive(Clone, Copy, Debug)]
pub struct Staged {
    pub(super) description: Description,
    pub(super) number: usize,
    pub(super) is_transposed: bool,
}

impl Staged {
    /// The transpose, which shares its memory wherever products can read it both ways.
    #[must_use]
    pub fn t(self) -> Self {
        Self { description: self.description.transposed(), is_transposed: !self.is_transposed, ..self }
    }
}

/// A factor of [`Tile::mma`] or [`dot`]: a [`TileOperand`], a [`Staged`] one, or a tile.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a factor of a product of tiles",
    note = "use `view.tile(origin, sizes)`, a staged operand or a tile"
)]
pub trait Operand<'a> {
    #[doc(hidden)]
    fn operand(self) -> TileOperand<'a>;
}

impl<'a> Operand<'a> for TileOperand<'a> {
    fn operand(self) -> Self {
        self
    }
}

impl<'a> Operand<'a> for Staged {
    fn operand(self) -> TileOperand<'a> {
        TileOperand { description: self.description, source: Source::Staged(self), run: 1 }
    }
}

impl<'a, S: TileOps> Operand<'a> for S {
    fn operand(self) -> TileOperand<'a> {
        let elements = super::elementwise::elements(&self);
        let description = Description { dtype: elements.dtype(), sizes: elements.teams.sizes, along: 1 };
        TileOperand { description, source: Source::Tile(elements), run: elements.teams.run }
    }
}

impl<'a> TileOperand<'a> {
    /// `load(index, count)` gives `count` elements from `index` on along axis `along`, which should be the one that is
    /// contiguous in memory. Indices are local to the tile, and an element that does not exist must be zero.
    ///
    /// `count` is a constant power of two, and the index along that axis is a multiple of it.
    pub fn new<T: Scalar>(
        dtype: DType,
        sizes: [Val<usize>; 2],
        along: Val<usize>,
        load: impl Fn([Val<usize>; 2], Val<usize>) -> Vector<T> + 'a,
    ) -> Self {
        let along = along.constant();
        if along > 1 {
            refuse(format!("a tile has axes 0 and 1, but no axis {along}"));
        }
        let load = move |index, count: Val<usize>| {
            let (values, count) = (load(index, count), count.constant());
            if values.len() != count {
                refuse(format!("a tile's operand gives {} elements where {count} are asked for", values.len()));
            }
            values.map(|element| element.cast_to(dtype))
        };
        Self {
            description: Description { dtype, sizes: constant_sizes(sizes), along },
            source: Source::Closure(Box::new(load)),
            run: WIDEST_BYTES / dtype.size(),
        }
    }

    /// The same operand, whose closure is never asked for more than `run` elements at once: a constant power of two.
    pub fn with_run(mut self, run: Val<usize>) -> Self {
        let (run, along) = (checked_run(run.constant()), self.description.along);
        if let Source::Closure(load) = self.source {
            self.source = Source::Closure(Box::new(move |index, count| {
                let count = count.constant();
                let piece = |first: usize| {
                    let start = [0, 1].map(|axis| if axis == along { index[axis] + first.into() } else { index[axis] });
                    load(start, run.min(count).into())
                };
                (0..count).step_by(run).flat_map(piece).collect()
            }));
        }
        Self { run, ..self }
    }

    /// The elements as a tile, converted as by `as`.
    pub fn load<T: Scalar>(self) -> Tile<T> {
        let Elements { teams, values } = self.elements();
        Tile::of(Elements { teams, values: values.cast::<T>().cast() }).retype()
    }

    /// An operand of one row, as a tile with that in each of its `rows`. Unlike a broadcast, this makes no thread wait.
    pub fn load_repeated<T: Scalar>(self, rows: Val<usize>) -> Tile<T> {
        let [1, columns] = self.description.sizes else { refuse("only an operand of one row can be repeated") };
        let teams = Teams::with_run(constant_sizes([rows, columns.into()]), self.run);
        let row: Vec<_> = match &self.source {
            Source::Closure(load) if self.description.along == 1 => {
                let starts = (0..teams.block[1]).step_by(teams.run).map(|first| [0.into(), teams.index(first)[1]]);
                starts.flat_map(|start| load(start, teams.run.into())).collect()
            }
            _ => self.elements().broadcast(teams.sizes).values.to_vec(),
        };
        let values = row.into_iter().map(|element| element.cast::<T>().cast()).cycle().take(teams.len()).collect();
        Tile::of(Elements { teams, values }).retype()
    }

    /// Reads the elements once, for any number of products.
    pub fn stage(self) -> Staged {
        staging::stage(&self)
    }

    fn elements(&self) -> Elements {
        let (teams, along) = (Teams::with_run(self.description.sizes, self.run), self.description.along);
        match &self.source {
            Source::Closure(load) if along == 1 => {
                let runs = teams.places().starts.into_iter();
                Elements { teams, values: runs.flat_map(|start| load(start, teams.run.into())).collect() }
            }
            Source::Closure(load) => {
                Elements { teams, values: teams.indices().flat_map(|index| load(index, 1.into())).collect() }
            }
            Source::Read(_, elements) | Source::Tile(elements) => *elements,
            Source::Staged(_) => unreachable!("only a product sees a staged operand as a `TileOperand`"),
        }
    }
}

impl<T: Scalar, const R: usize> View<T, R> {
    /// The part of a matrix that starts at `origin`, as it is now, with zeros past its edges. The sizes must be constants.
    pub fn tile(&self, origin: [Val<usize>; 2], sizes: [Val<usize>; 2]) -> TileOperand<'static> {
        let matrix = self.typed::<Any, 2>();
        let by_columns = matrix.is_contiguous(0.into()) && !matrix.is_contiguous(1.into());
        let mut operand =
            TileOperand::new(self.dtype(), sizes, usize::from(!by_columns).into(), move |[i, j], count| {
                let [row, column] = [origin[0] + i, origin[1] + j];
                if by_columns { matrix.t().load([column, row], count) } else { matrix.load([row, column], count) }
            });
        // The view might be written before the operand is used.
        if self.is_writable() {
            operand.source = Source::Read(staging::fetch(&operand, self.dtype()), operand.elements());
        }
        operand
    }
}
