//! Sums by scatter in a fixed order, for a deterministic device.
//!
//! A stable sort brings the terms of each row of the table together. A thread then sums the runs of equal rows in a block
//! of them. A run inside its block is whole, and goes to the table. The first and the last may go on in other blocks, so
//! they are the terms of another pass. Each element of the table is thus written once, however many terms it has.

use super::walk::{Merged, Role, Walk};
use crate::{engines::sort::first_sorted, shape::Dims};
use tilewright_runtime::{Literal, Result, prelude::*};

/// Terms that a thread sums. Each pass leaves two of them.
const BLOCK: usize = 32;

/// Whether sums into this table could vary between runs, and must not. So too if the device cannot add to it atomically.
pub(crate) fn needs_order(table: &Tensor) -> bool {
    let (device, dtype) = (table.device(), table.dtype());
    let lacks_atomics = dtype == DType::F64 && !device.target().wide_atomics;
    lacks_atomics || device.is_deterministic() && (dtype.is_float() || dtype.is_complex())
}

/// What [`add_in_order`] adds. A *row* of a tensor is a position along all but its last axes, numbered in row-major order.
pub(crate) struct Terms<'a> {
    /// For each term, the row of the table that it goes to, as an `i32`. One past the last is nowhere.
    pub rows: &'a Tensor,
    /// Has a row for each term, unless there are `weights`.
    pub values: &'a Tensor,
    /// For each term, a row of `values` and its factor.
    pub weights: Option<(&'a Tensor, &'a Tensor)>,
    /// The elements of a row.
    pub columns: usize,
}

/// One pass. `order` has the term at each place of `rows`, unless they are in order already. The last pass has no `ends`.
#[kernel]
fn sum_runs<S: Number>(
    rows: &View<i32>,
    order: Option<&View<i32>>,
    values: &View<Any, DYN>,
    sources: Option<&View<i32>>,
    factors: Option<&View<Any>>,
    table: &mut View<Any, DYN>,
    end_rows: Option<&mut View<i32>>,
    ends: Option<&mut View<Any, 2>>,
    alpha: S,
    columns: usize,
) {
    let (block, column) = (global_id() / columns, global_id() % columns);
    let (start, end) = (block * BLOCK, (block * BLOCK + BLOCK).min(rows.len()));
    if start >= end {
        return;
    }
    let (first_row, last_row) = (rows[start], rows[end - 1]);
    let (mut sum, mut first_sum, mut last_sum) = (S::zero(), S::zero(), S::zero());
    for place in start..end {
        let term = if let Some(order) = order { order[place] as usize } else { place };
        let source = if let Some(sources) = sources { sources[term] as usize } else { term };
        let value = values[values.unravel(source * columns + column)] as S;
        sum += if let Some(factors) = factors { value * factors[term] as S } else { value };
        let row = rows[place];
        if (place + 1 == end) | (rows.get(place + 1) != row) {
            if ends.is_some() && row == first_row {
                first_sum = sum;
            } else if ends.is_some() && row == last_row {
                last_sum = sum;
            } else if (row as usize) < table.len() / columns {
                let at = table.unravel(row as usize * columns + column);
                table[at] = (table[at] as S + sum * alpha) as Any;
            }
            sum = S::zero();
        }
    }
    if let Some(ends) = ends {
        ends[[2 * block, column]] = first_sum as Any;
        ends[[2 * block + 1, column]] = last_sum as Any;
    }
    if let Some(end_rows) = end_rows {
        end_rows.masked(column == 0).store(2 * block, Vector::from([first_row, last_row]));
    }
}

/// Adds `alpha` times the terms, of which there are some, to the table. They are summed in the dtype `sum`.
pub(crate) fn add_in_order(table: &Tensor, terms: Terms<'_>, (alpha, sum): (Literal, DType)) -> Result<()> {
    let Terms { mut weights, columns, .. } = terms;
    let integers = |len: usize| Tensor::empty(table.device(), &[len], DType::I32);
    let (mut rows, order) = (integers(terms.rows.len())?, integers(terms.rows.len())?);
    first_sorted(terms.rows, false, &rows, &order)?;
    let (mut order, mut values) = (Some(&order), terms.values.clone());
    loop {
        let blocks = rows.len().div_ceil(BLOCK);
        let next = match blocks {
            1 => None,
            _ => Some((integers(2 * blocks)?, Tensor::empty(table.device(), &[2 * blocks, columns], sum)?)),
        };
        let (grid, (sources, factors)) = (Grid::covering(blocks * columns), weights.take().unzip());
        let (end_rows, ends) = next.as_ref().map(|(rows, ends)| (rows, ends)).unzip();
        sum_runs::launch(
            grid,
            sum,
            &rows,
            order.take(),
            &values,
            sources,
            factors,
            table,
            end_rows,
            ends,
            alpha,
            columns,
        )?;
        let Some(next) = next else { return Ok(()) };
        (rows, values) = next;
    }
}

/// The row of each entry. Those of the table have the sizes of `table`, whose elements are not read.
#[kernel]
fn number_rows(indices: &[View<Any, DYN>], table: &View<Any, DYN>, rows: &mut View<i32>, #[comptime] walk: Walk) {
    if global_id() >= rows.len() {
        return;
    }
    let at = unravel(global_id(), walk.entry_sizes(indices[0].sizes()));
    let row = walk.row(walk.place(indices, table.sizes(), at), at);
    let mut number = 0_usize;
    for (coordinate, size) in row.into_iter().zip(table.sizes()) {
        number = number * size + coordinate;
    }
    rows[global_id()] = select(table.contains(row), number, table.len()) as i32;
}

/// [`add_in_order`] for the dense tensor of a selection.
pub(super) fn add_selected(merged: &Merged, scale: (Literal, DType)) -> Result<()> {
    let (roles, indexed) = (&merged.walk.roles, merged.indices.len());
    let followed = roles.iter().copied().filter(|&role| role != Role::List);
    let table = with_columns_last(&merged.table, std::iter::repeat_n(Role::List, indexed).chain(followed))?;
    let values = with_columns_last(&merged.dense, roles.iter().copied())?;
    let columns: usize = merged.sizes_where(|role| role == Role::Row).product();
    let rank = indexed + merged.sizes_where(|role| role == Role::Both).count();
    let first_column = table.as_strided(&table.sizes()[..rank], &table.strides()[..rank], table.offset())?;
    let rows = Tensor::empty(table.device(), &[values.len() / columns], DType::I32)?;
    number_rows::launch(Grid::covering(rows.len()), &merged.index_views(), &first_column, &rows, merged.walk.clone())?;
    add_in_order(&table, Terms { rows: &rows, values: &values, weights: None, columns }, scale)
}

/// Takes the role of each axis.
fn with_columns_last(tensor: &Tensor, roles: impl Iterator<Item = Role>) -> Result<Tensor> {
    let mut axes: Vec<_> = roles.enumerate().collect();
    axes.sort_by_key(|&(_, role)| role == Role::Row);
    tensor.permute(&axes.into_iter().map(|(axis, _)| axis).collect::<Dims>())
}
