//! Runs of equal slices. The number of them is read back, so each call waits for the device.

use crate::{
    add, any_dim,
    copy::{copy_into, full},
    cumsum, index_select, ne, nonzero, scatter,
    shape::axis,
    sort_with, sub,
    view::reshaped,
};
use tilewright_runtime::{DType, Error, Result, Tensor};

/// The first of each run of equal rows of a matrix, each row's run, and the length of each run.
fn runs(rows: &Tensor) -> Result<[Tensor; 3]> {
    let (device, len) = (rows.device(), rows.size(0));
    if len == 0 {
        let none = || Tensor::empty(device, &[0], DType::I64);
        return Ok([none()?, none()?, none()?]);
    }
    // One more run starts past the end.
    let is_first = full(device, &[len + 1], DType::Bool, true)?;
    let differences = ne(&rows.narrow(0, 1, len - 1)?, &rows.narrow(0, 0, len - 1)?)?;
    copy_into(&is_first.narrow(0, 1, len - 1)?, &any_dim(&differences, 1)?)?;
    let bounds = nonzero(&is_first)?.select(1, 0)?;
    let (starts, ends) = (bounds.narrow(0, 0, bounds.len() - 1)?, bounds.narrow(0, 1, bounds.len() - 1)?);
    let (inverse, counts) = (add(&cumsum(&is_first.narrow(0, 0, len)?, 0)?, -1)?, sub(&ends, &starts)?);
    Ok([starts, inverse, counts])
}

/// A matrix with a row for each slice along an axis.
fn slices_as_rows(input: &Tensor, dim: i64) -> Result<Tensor> {
    if input.rank() == 0 {
        return Err(Error::invalid("dim", "is given, but `input` has no axis"));
    }
    let along = axis("dim", dim, input.rank())?;
    let len = input.size(along);
    if (0..input.rank()).any(|other| other != along && input.size(other) == 0) {
        return Err(Error::invalid("input", format!("has sizes {:?}, so its slices are empty", input.sizes())));
    }
    let order: Vec<_> = [along].into_iter().chain((0..input.rank()).filter(|&other| other != along)).collect();
    reshaped(&input.permute(&order)?, &[len, input.len().checked_div(len).unwrap_or(0)])
}

fn if_asked(is_asked: bool, result: Tensor) -> Result<Tensor> {
    if is_asked { Ok(result) } else { Tensor::empty(result.device(), &[0], DType::I64) }
}

ops! {
    /// The first of each run of equal elements, or of equal slices along `dim`. Then each one's run, and the runs'
    /// lengths. The call waits for the device.
    #[effects(ReadsBack)]
    "aten.unique_consecutive.default" =>
    fn unique_consecutive(
        input: &Tensor,
        return_inverse: bool = false,
        return_counts: bool = false,
        dim: Option<i64> = None
    ) -> (Tensor, Tensor, Tensor) {
        if let Some(dim) = dim.filter(|_| input.rank() > 1) {
            let [starts, inverse, counts] = runs(&slices_as_rows(input, dim)?)?;
            return Ok((index_select(input, dim, &starts)?, inverse, counts));
        }
        axis("dim", dim.unwrap_or(0), input.rank())?;
        let line = reshaped(input, &[input.len()])?;
        let [starts, inverse, counts] = runs(&line.unsqueeze(1)?)?;
        let inverse = if_asked(return_inverse, inverse.view(input.sizes())?)?;
        Ok((index_select(&line, 0, &starts)?, inverse, if_asked(return_counts, counts)?))
    }

    /// The distinct slices along `dim` in order, each slice's place among them, and their counts. It sorts once for
    /// each element of a slice, and waits for the device.
    #[effects(ReadsBack)]
    "aten.unique_dim.default" =>
    fn unique_dim(
        input: &Tensor,
        dim: i64,
        _sorted: bool = true,
        _return_inverse: bool = false,
        _return_counts: bool = false
    ) -> (Tensor, Tensor, Tensor) {
        let rows = slices_as_rows(input, dim)?;
        let mut order = crate::create::positions(input.device(), rows.size(0))?;
        for column in (0..rows.size(1)).rev() {
            let keys = index_select(&rows.select(1, column)?, 0, &order)?;
            order = index_select(&order, 0, &sort_with(&keys, 0, false)?.1)?;
        }
        let [starts, inverse, counts] = runs(&index_select(&rows, 0, &order)?)?;
        let distinct = index_select(input, dim, &index_select(&order, 0, &starts)?)?;
        Ok((distinct, scatter(&inverse, 0, &order, &inverse)?, counts))
    }

    /// The distinct elements in order, each element's place among them, and their counts. The call waits for the
    /// device.
    #[effects(ReadsBack)]
    "aten._unique2.default" =>
    fn unique(
        input: &Tensor,
        _sorted: bool = true,
        return_inverse: bool = false,
        return_counts: bool = false
    ) -> (Tensor, Tensor, Tensor) {
        let (values, order) = sort_with(&reshaped(input, &[input.len()])?, 0, false)?;
        let [starts, inverse, counts] = runs(&values.unsqueeze(1)?)?;
        let inverse =
            if return_inverse { scatter(&inverse, 0, &order, &inverse)?.view(input.sizes())? } else { inverse };
        Ok((index_select(&values, 0, &starts)?, if_asked(return_inverse, inverse)?, if_asked(return_counts, counts)?))
    }

    /// [`unique`] without the counts.
    #[effects(ReadsBack)]
    "aten._unique.default" =>
    fn unique_without_counts(input: &Tensor, sorted: bool = true, return_inverse: bool = false) -> (Tensor, Tensor) {
        unique_with(input, sorted, return_inverse, false).map(|(values, inverse, _)| (values, inverse))
    }
}
