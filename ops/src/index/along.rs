//! Indexing along one axis, with indices that are never negative.

use crate::{
    MemoryFormat,
    checks::{has_dtype, has_sizes, integers, with_an_axis},
    copy::{element, full, to_copy_with},
    engines::indexed::{self, Addends, Selection},
    shape::axis,
};
use tilewright_runtime::{Error, Literal, Result, Tensor};

/// Whole slices of a `table` that has an axis, as `index_select` takes them.
pub(super) fn slices(table: &Tensor, dim: i64, index: &Tensor) -> Result<Selection> {
    integers("index", index)?;
    if index.rank() > 1 {
        return Err(Error::invalid("index", format!("has sizes {:?}, but must have rank 0 or 1", index.sizes())));
    }
    Selection::along(table, axis("dim", dim, table.rank())?, &with_an_axis(index)?)
}

/// Single elements of a `table` that has an axis, as `gather` takes them.
pub(super) fn elements(table: &Tensor, dim: i64, index: &Tensor) -> Result<Selection> {
    integers("index", index)?;
    let (along, index) = (axis("dim", dim, table.rank())?, with_an_axis(index)?);
    let is_inside = |axis| axis == along || index.size(axis) <= table.size(axis);
    if !index.is_empty() && (index.rank() != table.rank() || !(0..table.rank()).all(is_inside)) {
        let (own, bound) = (index.sizes(), table.sizes());
        return Err(Error::invalid(
            "index",
            format!("has sizes {own:?}, which do not fit in {bound:?} apart from axis {along}"),
        ));
    }
    Ok(Selection {
        sizes: index.sizes().into(),
        follows: (0..index.rank()).map(|axis| (axis != along).then_some(axis)).collect(),
        indices: [(along, index)].into_iter().collect(),
        ..Selection::default()
    })
}

/// The corner of `src` that has the sizes of the positions.
pub(super) fn corner(src: &Tensor, table: &Tensor, selection: &Selection) -> Result<Tensor> {
    has_dtype("src", src, table.dtype())?;
    let (src, sizes) = (with_an_axis(src)?, &selection.sizes);
    if sizes.contains(&0) {
        return Ok(src);
    }
    if src.rank() != sizes.len() || src.sizes().iter().zip(sizes).any(|(own, wanted)| own < wanted) {
        return Err(Error::invalid(
            "src",
            format!("has sizes {:?}, which do not cover the index's {sizes:?}", src.sizes()),
        ));
    }
    src.as_strided(sizes, src.strides(), src.offset())
}

fn add_slices(
    out: Tensor,
    input: &Tensor,
    dim: i64,
    index: &Tensor,
    source: &Tensor,
    alpha: Literal,
) -> Result<Tensor> {
    let (table, values) = (with_an_axis(&out)?, &with_an_axis(source)?);
    let selection = slices(&table, dim, index)?;
    has_dtype("source", source, out.dtype())?;
    has_sizes("source", values, &selection.sizes)?;
    let alpha = element("alpha", alpha, out.dtype().wide())?;
    let alpha = if out.dtype().is_integer() { alpha.to_i64().into() } else { alpha };
    indexed::scatter_add(&table, &with_an_axis(input)?, &selection, Addends { values, alpha })?;
    Ok(out)
}

fn add_elements(out: Tensor, input: &Tensor, dim: i64, index: &Tensor, src: &Tensor) -> Result<Tensor> {
    let table = with_an_axis(&out)?;
    let selection = elements(&table, dim, index)?;
    let addends = Addends { values: &corner(src, &table, &selection)?, alpha: 1.into() };
    indexed::scatter_add(&table, &with_an_axis(input)?, &selection, addends)?;
    Ok(out)
}

pub(super) fn row_major_copy(input: &Tensor) -> Result<Tensor> {
    to_copy_with(input, None, None, false, Some(MemoryFormat::Contiguous))
}

ops! {
    /// The slices of `input` along `dim` that `index` names.
    "aten.index_select.default" =>
    fn index_select(input: &Tensor, dim: i64, index: &Tensor) -> Tensor {
        let table = with_an_axis(input)?;
        let selection = slices(&table, dim, index)?;
        if input.rank() == 0 && index.len() != 1 {
            return Err(Error::invalid("index", format!("has {} elements, but an input of rank 0 takes 1", index.len())));
        }
        let out = indexed::gather(&table, &selection)?;
        if input.rank() == 0 { out.view(&[]) } else { Ok(out) }
    }

    /// `input`, with `alpha` times each slice of `source` along `dim` added to the slice that `index` names.
    "aten.index_add.default" =>
    fn index_add(input: &Tensor, dim: i64, index: &Tensor, source: &Tensor, alpha: Literal = 1) -> Tensor {
        add_slices(Tensor::empty(input.device(), input.sizes(), input.dtype())?, input, dim, index, source, alpha)
    }

    /// [`index_add`] in place.
    "aten.index_add_.default" =>
    fn index_add_(input: &Tensor, dim: i64, index: &Tensor, source: &Tensor, alpha: Literal = 1) -> Tensor {
        add_slices(input.clone(), input, dim, index, source, alpha)
    }

    /// For each element of `index`, the element of `input` with that coordinate along `dim` and the same along the others.
    "aten.gather.default" =>
    fn gather(input: &Tensor, dim: i64, index: &Tensor, _sparse_grad: bool = false) -> Tensor {
        let table = with_an_axis(input)?;
        let out = indexed::gather(&table, &elements(&table, dim, index)?)?;
        if index.rank() == 0 { out.view(&[]) } else { Ok(out) }
    }

    /// `input`, with each element of `src` written where [`gather`] would read it. Of several for one place, the last stays.
    "aten.scatter.src" =>
    fn scatter(input: &Tensor, dim: i64, index: &Tensor, src: &Tensor) -> Tensor {
        scatter_(&row_major_copy(input)?, dim, index, src)
    }

    /// [`scatter`] in place.
    "aten.scatter_.src" =>
    fn scatter_(input: &Tensor, dim: i64, index: &Tensor, src: &Tensor) -> Tensor {
        let table = with_an_axis(input)?;
        let selection = elements(&table, dim, index)?;
        indexed::scatter(&table, &selection, &corner(src, &table, &selection)?)?;
        Ok(input.clone())
    }

    /// [`scatter`] of one number.
    "aten.scatter.value" =>
    fn scatter_value(input: &Tensor, dim: i64, index: &Tensor, value: Literal) -> Tensor {
        scatter_value_(&row_major_copy(input)?, dim, index, value)
    }

    /// [`scatter_value`] in place.
    "aten.scatter_.value" =>
    fn scatter_value_(input: &Tensor, dim: i64, index: &Tensor, value: Literal) -> Tensor {
        let value = full(input.device(), &[], input.dtype(), element("value", value, input.dtype())?)?;
        scatter_(input, dim, index, &value.expand(index.sizes())?)
    }

    /// `input`, with each element of `src` added where [`gather`] would read it.
    "aten.scatter_add.default" =>
    fn scatter_add(input: &Tensor, dim: i64, index: &Tensor, src: &Tensor) -> Tensor {
        add_elements(Tensor::empty(input.device(), input.sizes(), input.dtype())?, input, dim, index, src)
    }

    /// [`scatter_add`] in place.
    "aten.scatter_add_.default" =>
    fn scatter_add_(input: &Tensor, dim: i64, index: &Tensor, src: &Tensor) -> Tensor {
        add_elements(input.clone(), input, dim, index, src)
    }
}
