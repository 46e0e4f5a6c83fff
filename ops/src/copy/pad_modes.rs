//! Padding in any of its modes.

use crate::{create::positions, shape::count};
use tilewright_runtime::{Error, Result, Tensor};

/// Pads an axis with some of its own positions.
fn padded_along(input: &Tensor, back: usize, [before, after]: [i64; 2], mode: &str) -> Result<Tensor> {
    let axis = input.rank().checked_sub(back + 1).ok_or_else(|| Error::invalid("pad", "is too long for `input`"))?;
    let (len, widest) = (input.size(axis) as i64, before.max(after));
    let padded = count("pad", len.saturating_add(before).saturating_add(after), 1)?;
    let at = crate::sub(&positions(input.device(), padded)?, before)?;
    let index = match mode {
        "replicate" => crate::clamp_with(&at, Some(0.into()), Some((len - 1).into()))?,
        "circular" if widest <= len => crate::remainder(&at, len)?,
        "reflect" if widest < len => crate::rsub(&crate::abs(&crate::rsub(&crate::abs(&at)?, len - 1)?)?, len - 1)?,
        "circular" | "reflect" => return Err(Error::invalid("pad", format!("is too wide for an axis of size {len}"))),
        _ => return Err(Error::invalid("mode", "must be \"constant\", \"reflect\", \"replicate\" or \"circular\"")),
    };
    crate::index_select(input, axis as i64, &index)
}

ops! {
    #![effects(Composite)]

    /// Pads the last axes, the very last first, with `value` or as `mode` says.
    "aten.pad.default" =>
    fn pad(input: &Tensor, pad: &[i64], mode: &str = "constant", value: Option<f64> = None) -> Tensor {
        match (mode, pad.as_chunks()) {
            ("constant", _) => crate::constant_pad_nd_with(input, pad, value.unwrap_or(0.0)),
            ("reflect", ([_, _], [])) => crate::reflection_pad2d(input, pad),
            (_, (pairs, [])) => pairs
                .iter()
                .enumerate()
                .try_fold(input.clone(), |input, (back, &pair)| padded_along(&input, back, pair, mode)),
            _ => Err(Error::invalid("pad", "must have two values for each axis")),
        }
    }
}
