//! Any number of tiles, taken element by element.

use super::{
    checked_run,
    teams::{Elements, Teams},
};
use crate::{lang::collective::combine_all, prelude::*};

/// Tiles that are broadcast to one size. At each place it has a vector, with an element of each. [`zip_all`] makes it.
#[derive(Clone, Debug)]
#[must_use = "zipped tiles do nothing until they are mapped, reduced or visited"]
pub struct Zipped<T> {
    teams: Teams,
    /// For each of this thread's places.
    vectors: Vec<Vector<T>>,
}

/// Takes tiles together, after broadcasting.
pub fn zip_all<T: Scalar>(tiles: &[Tile<T>]) -> Zipped<T> {
    let sizes = tiles.iter().map(|tile| tile.class.sizes).reduce(common_sizes);
    let sizes = sizes.unwrap_or_else(|| refuse("`zip_all` needs at least one tile"));
    let each: Vec<_> = tiles.iter().map(|tile| tile.retype().elements().broadcast(sizes).values.to_vec()).collect();
    let teams = Teams::of(sizes);
    Zipped { teams, vectors: (0..teams.len()).map(|at| each.iter().map(|tile| tile[at].cast()).collect()).collect() }
}

fn common_sizes(first: [usize; 2], second: [usize; 2]) -> [usize; 2] {
    if (0..2).any(|axis| first[axis] != second[axis] && first[axis].min(second[axis]) > 1) {
        refuse(format!("tiles of {first:?} and {second:?} meet in one operation: each size must be the same, or 1"));
    }
    [0, 1].map(|axis| first[axis].max(second[axis]))
}

impl<T: Scalar> Zipped<T> {
    /// `function(vector, [row, column])` at each place. The indices are local to the tiles.
    pub fn map<U: Scalar>(self, function: impl Fn(Vector<T>, [Val<usize>; 2]) -> Vector<U>) -> Zipped<U> {
        let vectors = self.vectors.into_iter().zip(self.teams.indices()).map(|(vector, index)| function(vector, index));
        Zipped { teams: self.teams, vectors: vectors.collect() }
    }

    /// Columns, with the vectors of each row combined. `combine` must be associative and commutative.
    ///
    /// It can keep a maximum together with its position, and several sums wait for each other's threads only once.
    pub fn reduce_rows(self, combine: impl Fn(Vector<T>, Vector<T>) -> Vector<T>) -> Self {
        let own: Vec<_> = self.vectors.chunks(self.teams.block[1]).map(|row| combine_all(row, &combine)).collect();
        let pairwise = |a: Vec<_>, b: Vec<_>| a.into_iter().zip(b).map(|(a, b)| combine(a, b)).collect();
        let vectors = group_reduce(own, self.teams.members.into(), pairwise);
        Self { teams: Teams::of([self.teams.sizes[0], 1]), vectors }
    }

    /// A tile for each element of the vectors.
    pub fn unzip(&self) -> Vec<Tile<T>> {
        let tile = |which: usize| {
            let values = self.vectors.iter().map(|vector| vector.to_vec()[which].cast()).collect();
            Tile::of(Elements { teams: self.teams, values }).retype()
        };
        (0..self.vectors[0].len()).map(tile).collect()
    }

    /// As [`Tile::for_each`], with a vector for each place of a run.
    pub fn for_each(self, run: Val<usize>, mut visit: impl FnMut([Val<usize>; 2], &[Vector<T>])) {
        self.teams.for_each(checked_run(run.constant()), &mut |index, run| visit(index, &self.vectors[run]));
    }
}
