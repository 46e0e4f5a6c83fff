//! Writes to whole slices along one axis.

use super::along::slices;
use crate::{
    Operand,
    checks::{has_dtype, has_rank, has_sizes, with_an_axis},
    copy::{converted, element},
    engines::{
        copy::full,
        indexed::{self, Selection},
    },
};
use tilewright_runtime::{DType, Error, Tensor};

ops! {
    /// `input`, with each slice of `source` along `dim` in place of the one that `index` names. Of several for one
    /// place, the last stays.
    "aten.index_copy.default" =>
    fn index_copy(input: &Tensor, dim: i64, index: &Tensor, source: &Tensor) -> Tensor {
        index_copy_(&crate::clone(input)?, dim, index, source)
    }

    /// [`index_copy`] in place.
    "aten.index_copy_.default" =>
    fn index_copy_(input: &Tensor, dim: i64, index: &Tensor, source: &Tensor) -> Tensor {
        has_dtype("index", index, DType::I64)?;
        has_dtype("source", source, input.dtype())?;
        let (table, values) = (with_an_axis(input)?, with_an_axis(source)?);
        let selection = Selection { is_distinct: index.len() == 1, ..slices(&table, dim, index)? };
        has_sizes("source", &values, &selection.sizes)?;
        indexed::scatter(&table, &selection, &values).map(|()| input.clone())
    }

    /// `input`, with `value` in each slice along `dim` that `index` names. A negative index counts from the end.
    "aten.index_fill.int_Scalar" | "aten.index_fill.int_Tensor" =>
    fn index_fill(input: &Tensor, dim: i64, index: &Tensor, value: Operand<'_>) -> Tensor {
        index_fill_(&crate::clone(input)?, dim, index, value)
    }

    /// [`index_fill`] in place.
    "aten.index_fill_.int_Scalar" | "aten.index_fill_.int_Tensor" =>
    fn index_fill_(input: &Tensor, dim: i64, index: &Tensor, value: Operand<'_>) -> Tensor {
        has_dtype("index", index, DType::I64)?;
        let (table, dtype) = (with_an_axis(input)?, input.dtype());
        let selection = Selection { wraps: true, ..slices(&table, dim, index)? };
        let value = match value {
            Operand::Number(number) => full(input.device(), &[], dtype, element("value", number, dtype)?)?,
            Operand::Tensor(value) if value.dtype().is_complex() && !dtype.is_complex() => {
                return Err(Error::invalid("value", format!("is {}, which {dtype} cannot hold", value.dtype())));
            }
            Operand::Tensor(value) => has_rank("value", value, 0).and_then(|()| converted(value, dtype))?,
        };
        indexed::scatter(&table, &selection, &value.expand(&selection.sizes)?).map(|()| input.clone())
    }
}
