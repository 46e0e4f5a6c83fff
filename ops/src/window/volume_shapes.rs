//! Checks that the poolings of volumes share.

use super::images::{slides, window_counts};
use crate::shape::{Dims, per_axis, volume};
use tilewright_runtime::{Error, Result, Tensor};

/// A number for the depth, the rows and the columns, from a list that has those or one for all.
pub(super) fn triple(argument: &str, values: &[i64], least: usize) -> Result<[i64; 3]> {
    per_axis(argument, values, 3, least).map(|each| std::array::from_fn(|axis| each[axis] as i64))
}

/// The sizes of (C, D, H, W), or of a batch of those. Only the batch may be empty.
pub(super) struct Volumes {
    leading: Dims,
    pub extents: [usize; 3],
}

impl Volumes {
    pub fn of(argument: &str, tensor: &Tensor) -> Result<Self> {
        match tensor.sizes().split_last_chunk() {
            Some((leading @ ([channels] | [_, channels]), &extents)) if *channels > 0 && !extents.contains(&0) => {
                Ok(Self { leading: leading.into(), extents })
            }
            _ => {
                let cause = format!("has sizes {:?}, but must be [N,] C, D, H, W with only N ever 0", tensor.sizes());
                Err(Error::invalid(argument, cause))
            }
        }
    }

    /// How many there are, in all channels of the batch.
    pub fn count(&self) -> usize {
        volume(&self.leading)
    }

    /// The sizes of as many volumes with other extents.
    pub fn with(&self, extents: [usize; 3]) -> Dims {
        self.leading.iter().copied().chain(extents).collect()
    }

    /// From the lists of a pooling's size, stride, padding and dilation: those for each axis, and how many windows fit.
    pub fn windows(&self, lists: [&[i64]; 4], ceil_mode: bool) -> Result<([[i64; 3]; 4], [usize; 3])> {
        let [size, stride, padding, dilation] = lists;
        let (size, padding) = (triple("kernel_size", size, 1)?, triple("padding", padding, 0)?);
        let stride = if stride.is_empty() { size } else { triple("stride", stride, 1)? };
        let (lists, mut counts) = ([size, stride, padding, triple("dilation", dilation, 1)?], [0; 3]);
        for axis in 0..3 {
            if padding[axis] > size[axis] / 2 {
                let cause = format!("is {}, which is more than half a window of {}", padding[axis], size[axis]);
                return Err(Error::invalid("padding", cause));
            }
            let [size, stride, padding, dilation] = &lists.map(|list| [list[axis]; 2]);
            counts[axis] =
                window_counts(slides(size, stride, padding, dilation)?, [self.extents[axis]; 2], ceil_mode)?[0];
        }
        Ok((lists, counts))
    }
}
