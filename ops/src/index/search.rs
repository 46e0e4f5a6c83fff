//! Searches in sorted sequences, and in sets.

use crate::{
    Operand,
    checks::{has_dtype, has_rank, has_sizes},
    copy::converted,
    engines::{
        copy::full,
        split::{Cut, in_parts},
    },
    promotion::result_type,
    shape::volume,
    view::reshaped,
};
use tilewright_runtime::{Error, Result, prelude::*};

/// A set of up to this many is compared with each element, and a larger one is sorted and searched.
const SMALL_SET: usize = 16;

/// Each row of `values` is searched for in that row of `sequences`, compared as `dtype`.
#[kernel]
fn bisect(
    sequences: &View<Any, 2>,
    values: &View<Any, 2>,
    out: &mut View<Any, 2>,
    #[comptime] dtype: DType,
    #[comptime] right: bool,
) {
    if global_id() >= out.len() {
        return;
    }
    let (row, column) = (global_id() / out.size(1), global_id() % out.size(1));
    let (mut start, mut end) = (0, sequences.size(1));
    while start < end {
        let middle = start + (end - start) / 2;
        let is_too_far = with_dtype(dtype, || {
            let (known, value) = (sequences[[row, middle]] as Dyn, values[[row, column]] as Dyn);
            if right { known > value } else { known >= value }
        });
        (start, end) = (select(is_too_far, start, middle + 1), select(is_too_far, middle, end));
    }
    out[[row, column]] = start as u32 as Any;
}

/// Both as tensors, and their common dtype. One is a tensor already.
fn as_tensors((name, a): (&str, Operand<'_>), b: Operand<'_>) -> Result<(Tensor, Tensor, DType)> {
    let ((Operand::Tensor(known), _) | (_, Operand::Tensor(known))) = (a, b) else {
        return Err(Error::invalid(name, "is a number, but at least one operand must be a tensor"));
    };
    let dtype = result_type(&[a, b]).map_err(|error| error.for_argument(name))?;
    if dtype.is_complex() {
        return Err(Error::invalid(name, "would be compared as complex numbers, which have no order"));
    }
    let tensor = |operand| match operand {
        Operand::Tensor(tensor) => Ok(Tensor::clone(tensor)),
        Operand::Number(number) => full(known.device(), &[], dtype, number),
    };
    Ok((tensor(a)?, tensor(b)?, dtype))
}

/// `sequence` has an axis.
fn search(sequence: &Tensor, input: Operand<'_>, out_int32: bool, right: bool) -> Result<Tensor> {
    let (values, _, dtype) = as_tensors(("input", input), sequence.into())?;
    let (batch, len) = sequence.sizes().split_at(sequence.rank() - 1);
    if !batch.is_empty() && values.sizes().split_last().is_none_or(|(_, own)| own != batch) {
        return Err(Error::invalid("input", format!("has sizes {:?}, but must be rows of {batch:?}", values.sizes())));
    }
    let out = Tensor::empty(values.device(), values.sizes(), if out_int32 { DType::I32 } else { DType::I64 })?;
    if out.is_empty() {
        return Ok(out);
    }
    let sizes = [volume(batch), out.len() / volume(batch)];
    let (sequences, values, rows) =
        (reshaped(sequence, &[sizes[0], len[0]])?, reshaped(&values, &sizes)?, out.view(&sizes)?);
    let cuts =
        [Cut::along(&sequences, [Some(0), None]), Cut::broadcast(&values, 2), Cut::broadcast(&rows, 2).written()];
    let compared = if dtype == DType::Bool { DType::U32 } else { dtype };
    in_parts(&sizes, &cuts, &|part| {
        let own = &part.tensors;
        bisect::launch(Grid::covering(own[2].len()), &own[0], &own[1], &own[2], compared, right)
    })?;
    Ok(out)
}

ops! {
    /// For each of `input`, the first place in its row of `sorted_sequence` that would keep the order, or with `right`
    /// the last. A vector serves all rows. `sorter` gives the order of a sequence that is not sorted.
    "aten.searchsorted.Tensor" | "aten.searchsorted.Scalar" =>
    fn searchsorted(
        sorted_sequence: &Tensor,
        input: Operand<'_>,
        out_int32: bool = false,
        right: bool = false,
        side: Option<&str> = None,
        sorter: Option<&Tensor> = None,
    ) -> Tensor {
        if sorted_sequence.rank() == 0 {
            return Err(Error::invalid("sorted_sequence", "has no axis"));
        }
        let right = match (side, right) {
            (None, _) | (Some("left"), false) => right,
            (Some("right"), _) => true,
            (Some("left"), true) => return Err(Error::invalid("side", "is \"left\", but `right` is true")),
            (Some(other), _) => {
                return Err(Error::invalid("side", format!("is {other:?}, but must be \"left\" or \"right\"")));
            }
        };
        let Some(sorter) = sorter else { return search(sorted_sequence, input, out_int32, right) };
        has_dtype("sorter", sorter, DType::I64)?;
        has_sizes("sorter", sorter, sorted_sequence.sizes())?;
        search(&crate::gather(sorted_sequence, -1, sorter)?, input, out_int32, right)
    }

    /// `searchsorted` in one vector of boundaries.
    "aten.bucketize.Tensor" | "aten.bucketize.Scalar" =>
    fn bucketize(input: Operand<'_>, boundaries: &Tensor, out_int32: bool = false, right: bool = false) -> Tensor {
        has_rank("boundaries", boundaries, 1)?;
        if result_type(&[input, boundaries.into()])? == DType::Bool {
            return Err(Error::invalid("boundaries", "are bool, but must be numbers"));
        }
        search(boundaries, input, out_int32, right)
    }

    /// Whether each of `elements` is among `test_elements`, or with `invert` is not.
    "aten.isin.Tensor_Tensor" | "aten.isin.Tensor_Scalar" | "aten.isin.Scalar_Tensor" =>
    fn isin(
        elements: Operand<'_>,
        test_elements: Operand<'_>,
        _assume_unique: bool = false,
        invert: bool = false,
    ) -> Tensor {
        let (elements, set, dtype) = as_tensors(("elements", elements), test_elements)?;
        if let Some(name) =
            [(&elements, "elements"), (&set, "test_elements")].iter().find(|own| own.0.dtype() == DType::Bool)
        {
            return Err(Error::invalid(name.1, "is bool, but must be numbers"));
        }
        let (elements, set) = (converted(&elements, dtype)?, converted(&reshaped(&set, &[set.len()])?, dtype)?);
        let test = |a: &Tensor, b: &Tensor| if invert { crate::ne(a, b) } else { crate::eq(a, b) };
        match set.len() {
            1 => test(&elements, &set.select(0, 0)?),
            0..=SMALL_SET => {
                let each = test(&elements.unsqueeze(elements.rank())?, &set)?;
                if invert { crate::all_dim(&each, -1) } else { crate::any_dim(&each, -1) }
            }
            len => {
                // NaN would mislead the search. It is sorted last, as infinity is.
                let sorted = crate::sort(&set)?.0;
                let ordered =
                    crate::nan_to_num_with(&sorted, Some(f64::INFINITY), Some(f64::INFINITY), Some(f64::NEG_INFINITY))?;
                let places = search(&ordered.narrow(0, 0, len - 1)?, (&elements).into(), true, false)?;
                test(&elements, &crate::index(&sorted, &[Some(places)])?)
            }
        }
    }
}
