//! Joins and repeats that choose their own axes.

use crate::{
    checks::renaming,
    flatten, flatten_with, movedim,
    shape::{Dims, count, signed},
    view::existing_axis,
};
use tilewright_runtime::{Error, Result, Tensor};

/// With axes of size 1 in front, as far as it needs them to have this rank.
fn with_rank(input: &Tensor, rank: usize) -> Result<Tensor> {
    (input.rank()..rank).try_fold(input.clone(), |input, _| input.unsqueeze(0))
}

ops! {
    #![effects(Composite)]

    /// `cat` along the second axis, or the only one.
    "aten.hstack.default" =>
    fn hstack(tensors: &[Tensor]) -> Tensor {
        let tensors = tensors.iter().map(|tensor| with_rank(tensor, 1)).collect::<Result<Vec<_>>>()?;
        crate::cat_with(&tensors, tensors.first().is_some_and(|first| first.rank() > 1).into())
    }

    /// `cat` along the first axis, with vectors as rows.
    "aten.vstack.default" =>
    fn vstack(tensors: &[Tensor]) -> Tensor {
        crate::cat(&tensors.iter().map(|tensor| with_rank(tensor, 2)).collect::<Result<Vec<_>>>()?)
    }

    /// `repeat`, once along the first axes that `dims` has no number for.
    "aten.tile.default" =>
    fn tile(input: &Tensor, dims: &[i64]) -> Tensor {
        crate::repeat(input, &[&vec![1; input.rank().saturating_sub(dims.len())], dims].concat())
            .map_err(renaming("repeats", "dims"))
    }

    /// Each position of an axis, or each element, `repeats` times.
    "aten.repeat_interleave.self_int" =>
    fn repeat_interleave(
        input: &Tensor,
        repeats: i64,
        dim: Option<i64> = None,
        _output_size: Option<i64> = None,
    ) -> Tensor {
        let input = if dim.is_some() { input.clone() } else { flatten(input)? };
        let (axis, mut sizes) = (existing_axis("dim", dim.unwrap_or(0), input.rank())?, Dims::from(input.sizes()));
        sizes.insert(axis + 1, count("repeats", repeats, 0)?);
        let repeated = crate::lift_fresh_copy(&input.unsqueeze(axis + 1)?.expand(&sizes)?)?;
        flatten_with(&repeated, axis as i64, axis as i64 + 1)
    }

    /// Lays each `upscale_factor²` channels out as a square of pixels.
    "aten.pixel_shuffle.default" =>
    fn pixel_shuffle(input: &Tensor, upscale_factor: i64) -> Tensor {
        let (sizes, factor) = (signed(input.sizes()), count("upscale_factor", upscale_factor, 1)? as i64);
        let [batch @ .., channels, height, width] = &sizes[..] else {
            return Err(Error::invalid("input", "must have 3 axes or more"));
        };
        if channels % factor.pow(2) != 0 {
            return Err(Error::invalid(
                "upscale_factor",
                format!("is {factor}, whose square does not divide {channels} channels"),
            ));
        }
        let squares =
            crate::reshape(input, &[batch, &[channels / factor.pow(2), factor, factor, *height, *width]].concat())?;
        let pixels = crate::lift_fresh_copy(&movedim(&squares, &[-4, -3], &[-3, -1])?)?;
        crate::view(&pixels, &[batch, &[channels / factor.pow(2), height * factor, width * factor]].concat())
    }
}
