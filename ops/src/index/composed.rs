//! Look-ups and sorts that are made of others.

use crate::{checks::has_dtype, copy::converted, create::positions, shape::count};
use tilewright_runtime::{DType, Tensor};

ops! {
    #![effects(Composite)]

    /// Along a new last axis, 1 at each index and 0 elsewhere. Without `num_classes` it waits for the greatest index.
    #[effects(ReadsBack)]
    "aten.one_hot.default" =>
    fn one_hot(input: &Tensor, num_classes: i64 = -1) -> Tensor {
        has_dtype("input", input, DType::I64)?;
        let classes =
            if num_classes == -1 { crate::max(input)?.to_vec::<i64>()?[0].saturating_add(1) } else { num_classes };
        let classes = positions(input.device(), count("num_classes", classes, 1)?)?;
        // The look-up reports an index that is out of range.
        converted(&crate::eq(&crate::embedding(&classes.unsqueeze(1)?, input)?, &classes)?, DType::I64)
    }

    /// The second result of `sort`.
    "aten.argsort.default" =>
    fn argsort(input: &Tensor, dim: i64 = -1, descending: bool = false) -> Tensor {
        Ok(crate::sort_with(input, dim, descending)?.1)
    }

    /// `argsort`, which is always stable.
    "aten.argsort.stable" =>
    fn argsort_stable(input: &Tensor, _stable: bool, dim: i64, descending: bool) -> Tensor {
        argsort_with(input, dim, descending)
    }
}
