//! Where the sequences of a padded batch end.

use super::operators::require;
use crate::{any, cumsum, gt, logical_and, logical_not};
use tilewright_runtime::{DType, Error, Tensor};

ops! {
    /// For `t` of (N, L, D) and `mask` of (N, L): true from each sequence's first position that `mask` leaves out.
    "tilewright.padding.default" =>
    fn padding(t: &Tensor, mask: &Tensor) -> Tensor {
        if t.rank() != 3 {
            return Err(Error::invalid("t", format!("has sizes {:?}, but must have 3 axes", t.sizes())));
        }
        require("mask", mask, &t.sizes()[..2], DType::Bool)?;
        gt(&cumsum(&logical_not(mask)?, 1)?, 0)
    }

    /// Whether `mask` leaves out nothing but the [`padding`].
    #[effects(ReadsBack)]
    "aten._nested_tensor_from_mask_left_aligned.default" =>
    fn nested_tensor_from_mask_left_aligned(t: &Tensor, mask: &Tensor) -> bool {
        Ok(!any(&logical_and(&padding(t, mask)?, mask)?)?.to_vec::<bool>()?[0])
    }
}
