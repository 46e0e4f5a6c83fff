//! Scatters that combine the elements which meet at one place.
//!
//! Only sums have atomics. The others sort the elements so that a plain scatter, whose last write stays, gives the result.

use super::along::{corner, elements, row_major_copy, slices};
use crate::{
    bitwise_not,
    checks::{has_dtype, has_sizes, with_an_axis},
    clamp_min,
    copy::{copy_into, full},
    div_rounded, eq, gather, maximum, minimum, mul, neg, scatter, scatter_add, scatter_value,
    shape::{Dims, axis},
    sort_with, to_copy_with,
    view::reshaped,
    where_else,
};
use tilewright_runtime::{DType, Error, Result, Tensor};

#[derive(Clone, Copy, PartialEq)]
enum Reduction {
    Sum,
    Mean,
    Product,
    Greatest,
    Least,
}

impl Reduction {
    fn of(name: &str, dtype: DType) -> Result<Self> {
        let refuse = |cause: &str| Err(Error::invalid("reduce", format!("is `{name}`, {cause}")));
        match name {
            "mean" if dtype == DType::Bool => refuse("which booleans do not have"),
            "amax" | "max" | "amin" | "min" if dtype.is_complex() => refuse("but complex numbers have no order"),
            "sum" | "add" => Ok(Self::Sum),
            "mean" => Ok(Self::Mean),
            "prod" | "multiply" => Ok(Self::Product),
            "amax" | "max" => Ok(Self::Greatest),
            "amin" | "min" => Ok(Self::Least),
            _ => refuse("but must be `sum`, `prod`, `mean`, `amax` or `amin`"),
        }
    }
}

fn converted(tensor: &Tensor, dtype: DType) -> Result<Tensor> {
    if tensor.dtype() == dtype { Ok(tensor.clone()) } else { to_copy_with(tensor, Some(dtype), None, false, None) }
}

/// `index` and `src` have the same sizes, and the rank of the table.
struct Entries {
    dim: i64,
    index: Tensor,
    src: Tensor,
}

impl Entries {
    fn reduce(self, input: &Tensor, reduction: Reduction, include_self: bool) -> Result<Tensor> {
        if self.index.is_empty() {
            return row_major_copy(input);
        }
        // 16-bit floats are rounded once.
        let dtype = if input.dtype().is_float() { input.dtype().wide() } else { input.dtype() };
        let table = converted(&with_an_axis(input)?, dtype)?;
        let entries = Self { src: converted(&self.src, dtype)?, ..self };
        let out = match reduction {
            Reduction::Sum => entries.sums(&table, include_self)?,
            Reduction::Mean => entries.means(&table, include_self)?,
            Reduction::Product => entries.products(&table, include_self)?,
            Reduction::Greatest | Reduction::Least => entries.extremes(&table, reduction, include_self)?,
        };
        reshaped(&converted(&out, input.dtype())?, input.sizes())
    }

    fn sums(&self, table: &Tensor, include_self: bool) -> Result<Tensor> {
        let start = if include_self { table.clone() } else { scatter_value(table, self.dim, &self.index, 0)? };
        scatter_add(&start, self.dim, &self.index, &self.src)
    }

    fn means(&self, table: &Tensor, include_self: bool) -> Result<Tensor> {
        let repeated = |value: i64, sizes| full(table.device(), &[], DType::I32, value)?.expand(sizes);
        let (own, ones) = (repeated(include_self.into(), table.sizes())?, repeated(1, self.index.sizes())?);
        let counts = clamp_min(&scatter_add(&own, self.dim, &self.index, &ones)?, 1)?;
        div_rounded(&self.sums(table, include_self)?, &counts, table.dtype().is_integer().then_some("floor"))
    }

    fn products(&self, table: &Tensor, include_self: bool) -> Result<Tensor> {
        let (index, order) = sort_with(&self.index, self.dim, false)?;
        let (running, along) = (gather(&self.src, self.dim, &order)?, self.dim as usize);
        // Each round doubles the run of factors for one place that an element holds the product of.
        let len = index.size(along);
        for distance in (0..len.next_power_of_two().ilog2()).map(|round| 1 << round) {
            let pairs = |tensor: &Tensor| -> Result<_> {
                Ok((tensor.narrow(along, 0, len - distance)?, tensor.narrow(along, distance, len - distance)?))
            };
            let ((earlier_place, place), (earlier, own)) = (pairs(&index)?, pairs(&running)?);
            copy_into(&own, &where_else(&eq(&place, &earlier_place)?, &mul(&own, &earlier)?, &own)?)?;
        }
        let factors = if include_self { mul(&running, &gather(table, self.dim, &index)?)? } else { running };
        scatter(table, self.dim, &index, &factors)
    }

    fn extremes(&self, table: &Tensor, reduction: Reduction, include_self: bool) -> Result<Tensor> {
        // A descending sort would put NaN first, and it must come last in order to stay.
        let keys = match (reduction, self.src.dtype().is_float()) {
            (Reduction::Least, true) => neg(&self.src)?,
            (Reduction::Least, false) => bitwise_not(&self.src)?,
            _ => self.src.clone(),
        };
        let order = sort_with(&keys, self.dim, false)?.1;
        let (index, src) = (gather(&self.index, self.dim, &order)?, gather(&self.src, self.dim, &order)?);
        let winners = scatter(table, self.dim, &index, &src)?;
        match (include_self, reduction) {
            (false, _) => Ok(winners),
            (true, Reduction::Least) => minimum(table, &winners),
            (true, _) => maximum(table, &winners),
        }
    }
}

ops! {
    /// [`scatter`], in which the elements for one place are combined by `sum`, `prod`, `mean`, `amax` or `amin`.
    "aten.scatter_reduce.two" =>
    fn scatter_reduce(
        input: &Tensor,
        dim: i64,
        index: &Tensor,
        src: &Tensor,
        reduce: &str,
        include_self: bool = true
    ) -> Tensor {
        let (table, reduction) = (with_an_axis(input)?, Reduction::of(reduce, input.dtype())?);
        let src = corner(src, &table, &elements(&table, dim, index)?)?;
        let entries = Entries { dim: axis("dim", dim, table.rank())? as i64, index: with_an_axis(index)?, src };
        entries.reduce(input, reduction, include_self)
    }

    /// [`scatter_reduce`] of whole slices along `dim`.
    "aten.index_reduce.default" =>
    fn index_reduce(
        input: &Tensor,
        dim: i64,
        index: &Tensor,
        source: &Tensor,
        reduce: &str,
        include_self: bool = true
    ) -> Tensor {
        let (table, src) = (with_an_axis(input)?, with_an_axis(source)?);
        let (along, reduction) = (axis("dim", dim, table.rank())?, Reduction::of(reduce, input.dtype())?);
        has_dtype("source", source, input.dtype())?;
        has_sizes("source", &src, &slices(&table, dim, index)?.sizes)?;
        let line: Dims = (0..table.rank()).map(|axis| if axis == along { index.len() } else { 1 }).collect();
        let index = reshaped(index, &line)?.expand(src.sizes())?;
        Entries { dim: along as i64, index, src }.reduce(input, reduction, include_self)
    }

    /// The older form of [`scatter_reduce`], whose `reduce` is `add` or `multiply`.
    "aten.scatter.reduce" =>
    fn scatter_combined(input: &Tensor, dim: i64, index: &Tensor, src: &Tensor, reduce: &str) -> Tensor {
        if !matches!(reduce, "add" | "multiply") {
            return Err(Error::invalid("reduce", format!("is `{reduce}`, but must be `add` or `multiply`")));
        }
        scatter_reduce(input, dim, index, src, reduce)
    }

    /// [`scatter_combined`] of one number.
    "aten.scatter.value_reduce" =>
    fn scatter_value_combined(input: &Tensor, dim: i64, index: &Tensor, value: Literal, reduce: &str) -> Tensor {
        let value = full(input.device(), &[], input.dtype(), crate::copy::element("value", value, input.dtype())?)?;
        scatter_combined(input, dim, index, &value.expand(index.sizes())?, reduce)
    }
}
