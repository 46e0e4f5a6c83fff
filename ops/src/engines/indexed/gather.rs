//! Reads the selected elements of a table.

use super::{Selection, parts::Flow, row_lanes, walk::Walk};
use tilewright_runtime::{Result, prelude::*};

#[kernel]
pub(super) fn gather_elements(
    table: &View<Any, DYN>,
    indices: &[View<Any, DYN>],
    out: &mut View<Any, DYN>,
    #[comptime] walk: Walk,
    #[comptime] lanes: usize,
) {
    if global_id() >= out.len() / lanes {
        return;
    }
    let at = out.unravel(global_id() * lanes);
    if walk.ends_in_row() {
        out.store(at, table.load(walk.place(indices, table.sizes(), at), lanes));
    } else {
        let places = walk.places(indices, table.sizes(), at, lanes);
        out.store(at, comptime! { places.iter().map(|&place| table.get(place)).collect::<Vector<Any>>() });
    }
}

/// A new row-major tensor with the table's element at each position.
pub(crate) fn gather(table: &Tensor, selection: &Selection) -> Result<Tensor> {
    let out = Tensor::empty(table.device(), &selection.sizes, table.dtype())?;
    if out.is_empty() {
        return Ok(out);
    }
    selection.in_parts(Flow::FromTable, [table, &out], gather_into).map(|()| out)
}

fn gather_into(selection: &Selection, table: &Tensor, out: &Tensor) -> Result<()> {
    let merged = selection.merge(table, out)?;
    let lanes = row_lanes(merged.last_size(), table.dtype(), out.len());
    // Without a row to move, it is the indices that are worth loading wide.
    let lanes = if merged.walk.ends_in_row() { lanes } else { lanes.min(4) };
    let (grid, walk) = (Grid::covering(out.len() / lanes), merged.walk.clone());
    gather_elements::launch(grid, &merged.table, &merged.index_views(), &merged.dense, walk, lanes)
}
