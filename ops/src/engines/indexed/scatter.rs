//! Writes or adds to the selected elements of a table.

use super::{
    Selection,
    kernels::{Update, add_pooled, elect, pool, scatter_elements},
    ordered::{add_selected, needs_order},
    parts::Flow,
    row_lanes,
    row_sums::RowSums,
    walk::{Merged, Role},
};
use crate::{
    MemoryFormat,
    engines::copy::{copy_into, duplicate, fill, zeros},
    shape::{Dims, empty_like},
};
use std::borrow::Cow;
use tilewright_runtime::{DType, Error, Grid, Literal, Result, Tensor};

/// A table of up to this many elements is cheaper to widen as a whole than the launches that would avoid it.
const SMALL_TABLE: usize = 1 << 19;

/// What [`scatter_add`] adds.
#[derive(Clone, Copy)]
pub(crate) struct Addends<'a> {
    /// They broadcast to the positions.
    pub values: &'a Tensor,
    pub alpha: Literal,
}

impl Addends<'_> {
    /// `alpha` in the dtype that sums of `dtype` are taken in.
    fn scale(&self, dtype: DType) -> (Literal, DType) {
        (self.alpha, if dtype.size() == 1 || dtype == DType::I16 { DType::I32 } else { dtype.wide() })
    }
}

/// Writes `values`, which broadcast to the positions, to `table`. Of several for one element, the last stays.
pub(crate) fn scatter(table: &Tensor, selection: &Selection, values: &Tensor) -> Result<()> {
    if selection.sizes.contains(&0) {
        return Ok(());
    }
    let (selection, values) = apart_from(table, selection, values)?;
    selection.in_parts(Flow::ToTable, [table, &values], replace)
}

fn replace(selection: &Selection, table: &Tensor, values: &Tensor) -> Result<()> {
    let merged = selection.merge(table, values)?;
    let mut axes = merged.walk.roles.iter().zip(merged.dense.strides());
    let may_differ = axes.any(|(&role, &stride)| role == Role::List && stride != 0);
    let winners = if may_differ && !selection.is_distinct { Some(winners(&merged)?) } else { None };
    update(&merged, winners.as_ref(), Update::Replace, (1.into(), DType::I32))
}

/// Sets `out` to `base` plus the addends. `base` is `out` itself or shares nothing with it.
///
/// Narrow numbers are summed in 32 bits and rounded once. The order of the terms varies between runs, unless the device
/// is deterministic.
pub(crate) fn scatter_add(out: &Tensor, base: &Tensor, selection: &Selection, addends: Addends<'_>) -> Result<()> {
    if selection.sizes.contains(&0) {
        return start_from(base, out);
    }
    let (selection, values) = apart_from(out, selection, addends.values)?;
    let scale = addends.scale(out.dtype());
    if !selection.is_split(out, &values) {
        return add(out, base, &selection, &values, scale);
    }
    start_from(base, out)?;
    selection.in_parts(Flow::ToTable, [out, &values], |selection, out, values| add(out, out, selection, values, scale))
}

fn start_from(base: &Tensor, table: &Tensor) -> Result<()> {
    if base.shares_storage(table) { Ok(()) } else { copy_into(table, base) }
}

fn add(out: &Tensor, base: &Tensor, selection: &Selection, values: &Tensor, scale: (Literal, DType)) -> Result<()> {
    let (merged, start) = (selection.merge(out, values)?, |table: &Tensor| start_from(base, table));
    if selection.is_distinct || merged.sizes_where(|role| role == Role::List).all(|size| size == 1) {
        start(out)?;
        return update(&merged, None, Update::Add, scale);
    }
    if needs_order(out) {
        start(out)?;
        return add_selected(&merged, scale);
    }
    if let Some(sums) = RowSums::plan(&merged)? {
        start(out)?;
        return sums.add(scale);
    }
    let is_complex = out.dtype().is_complex();
    if !is_complex && scale.1 == out.dtype() {
        start(out)?;
        return update(&merged, None, Update::AddAtomically, scale);
    }
    if !is_complex && out.len() <= SMALL_TABLE.max(2 * merged.dense.len()) {
        let wide = empty_like(out, scale.1, Some(MemoryFormat::Contiguous))?;
        start(&wide)?;
        update(&selection.merge(&wide, values)?, None, Update::AddAtomically, scale)?;
        return copy_into(out, &wide);
    }
    start(out)?;
    add_through_winners(&merged, scale)
}

/// Sets each row of a new matrix to the sum of the rows of `values` that `index` sends to it, and row `skipped` to zero.
pub(crate) fn sum_by_row(table: &Tensor, index: &Tensor, values: &Tensor, skipped: Option<usize>) -> Result<()> {
    let (selection, addends) = (Selection::along(table, 0, index)?, Addends { values, alpha: 1.into() });
    if !selection.sizes.contains(&0)
        && !needs_order(table)
        && !selection.is_split(table, values)
        && let Some(sums) = RowSums::plan(&selection.merge(table, values)?)?
    {
        return sums.overwrite(addends.scale(table.dtype()), skipped);
    }
    fill(table, 0)?;
    scatter_add(table, table, &selection, addends)?;
    skipped.map_or(Ok(()), |row| fill(&table.select(0, row)?, 0))
}

/// The selection and the values, with copies for whatever a write to `table` could change.
fn apart_from<'a>(table: &Tensor, selection: &'a Selection, values: &Tensor) -> Result<(Cow<'a, Selection>, Tensor)> {
    if table.overlaps_itself() {
        return Err(Error::invalid("input", "is written to, but several of its elements are one place in memory"));
    }
    let mut apart = Cow::Borrowed(selection);
    for (position, (_, index)) in selection.indices.iter().enumerate() {
        if index.may_overlap(table) {
            apart.to_mut().indices[position].1 = duplicate(index)?;
        }
    }
    Ok((apart, if values.may_overlap(table) { duplicate(values)? } else { values.clone() }))
}

fn update(merged: &Merged, winners: Option<&Tensor>, update: Update, (alpha, sum): (Literal, DType)) -> Result<()> {
    let Merged { walk, table, dense, .. } = merged;
    // Atomics are quickest when neighbouring threads have neighbouring elements.
    let is_wide = walk.ends_in_row() && update != Update::AddAtomically;
    let lanes = if is_wide { row_lanes(merged.last_size(), table.dtype(), dense.len()) } else { 1 };
    let (grid, indices) = (Grid::covering(dense.len() / lanes), merged.index_views());
    scatter_elements::launch(grid, sum, dense, &indices, winners, table, alpha, walk.clone(), update, lanes)
}

fn entry_count(merged: &Merged) -> usize {
    merged.sizes_where(|role| role != Role::Row).product()
}

/// For each row of the table that some entry names, the last that does. The other rows are never touched.
fn winners(merged: &Merged) -> Result<Tensor> {
    let indexed = merged.table.sizes()[..merged.indices.len()].iter().copied();
    let sizes: Dims = indexed.chain(merged.sizes_where(|role| role == Role::Both)).collect();
    let (winners, entries) = (Tensor::empty(merged.table.device(), &sizes, DType::U32)?, entry_count(merged));
    for resets in [true, false] {
        elect::launch(Grid::covering(entries), &merged.index_views(), &winners, entries, merged.walk.clone(), resets)?;
    }
    Ok(winners)
}

/// Sums in scratch memory of the size of the values, so that the rest of a large table is left alone.
fn add_through_winners(merged: &Merged, (alpha, sum): (Literal, DType)) -> Result<()> {
    let Merged { walk, table, dense, .. } = merged;
    let (winners, entries, indices) = (winners(merged)?, entry_count(merged), merged.index_views());
    let sizes = [entries, dense.len() / entries, 1 + usize::from(sum.is_complex())];
    let (sums, grid) = (zeros(table.device(), &sizes, sum.real())?, Grid::covering(dense.len()));
    pool::launch(grid, dense, &indices, &winners, &sums, walk.clone())?;
    add_pooled::launch(grid, sum, &sums, &indices, &winners, table, alpha, walk.clone())
}
