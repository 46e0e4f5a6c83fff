//! Stores tiles, changed on the way.

use super::Mapped;
use crate::{lang::memory::WIDEST_BYTES, prelude::*};

impl<T: Scalar> Storable for Tile<T> {
    fn store_in(self, view: &mut View<Any, DYN>, index: Vector<usize>) {
        self.map(|element, _| element).store_in(view, index);
    }
}

impl<S, F> Storable for Mapped<S, F>
where
    Self: TileOps,
{
    fn store_in(self, view: &mut View<Any, DYN>, index: Vector<usize>) {
        let [ref outer @ .., row, column] = index.to_vec()[..] else {
            refuse("a tile is stored in a view of at least two axes")
        };
        let matrix = outer.iter().fold(view.clone(), |view, &position| view.at(position));
        store(self.base(), &mut matrix.typed(), [row, column], &|value, index| self.element(value, index).cast());
    }
}

#[device]
fn store(tile: Tile<Any>, matrix: &mut View<Any, 2>, origin: [usize; 2], function: &dyn Fn(Any, [usize; 2]) -> Any) {
    // A run of this length is wholly inside the matrix or wholly outside it.
    let run = (WIDEST_BYTES / matrix.dtype().size()).min(matrix.size(1).alignment()).min(origin[1].alignment());
    tile.for_each(run, |[row, column], values| {
        let index = [origin[0] + row, origin[1] + column];
        if matrix.contains(index) {
            matrix.store(index, Vector::from_fn(values.len(), |at| function(values[at], [row, column + at])));
        }
    });
}
