//! What every way to resize an image shares: the sizes that it takes, and the scale along each axis.

use super::images::{batch_plane, pair, require_float, require_planes};
use crate::shape::{count, counts};
use tilewright_runtime::{Error, Result, Tensor};

/// The size of the result, and the factors that it came from, if any.
pub(super) struct Resizing {
    pub plane: [usize; 2],
    factors: [Option<f64>; 2],
}

impl Resizing {
    pub fn new(output_size: &[i64], factors: [Option<f64>; 2]) -> Result<Self> {
        Ok(Self { plane: pair("output_size", output_size, 1)?, factors })
    }

    pub fn either(from: [usize; 2], output_size: Option<&[i64]>, scale_factors: Option<&[f64]>) -> Result<Self> {
        let scaled = |axis: usize, factor: f64| count("scale_factors", (from[axis] as f64 * factor) as i64, 1);
        match (output_size, scale_factors) {
            (Some(output_size), None) => Self::new(output_size, [None; 2]),
            (None, Some(&[rows, columns])) => {
                Ok(Self { plane: [scaled(0, rows)?, scaled(1, columns)?], factors: [Some(rows), Some(columns)] })
            }
            (None, Some(other)) => {
                Err(Error::invalid("scale_factors", format!("has {} values, but must have 2", other.len())))
            }
            _ => Err(Error::invalid("output_size", "exactly one of it and `scale_factors` must be given")),
        }
    }

    /// Along each axis, how many pixels of a plane of the size `from` one of the result's spans.
    pub fn scales(&self, from: [usize; 2], align_corners: bool) -> [f64; 2] {
        [0, 1].map(|axis| match self.factors[axis] {
            _ if align_corners && self.plane[axis] == 1 => 0.0,
            _ if align_corners => (from[axis] - 1) as f64 / (self.plane[axis] - 1) as f64,
            Some(factor) if factor > 0.0 => factor.recip().min(f64::from(u32::MAX)),
            _ => from[axis] as f64 / self.plane[axis] as f64,
        })
    }

    /// Checks the arguments of a gradient, and gives the size of the input's planes.
    pub fn plane_of_gradient(&self, grad_output: &Tensor, input_size: &[i64]) -> Result<[usize; 2]> {
        require_float("grad_output", grad_output)?;
        batch_plane("grad_output", grad_output)?;
        require_planes("grad_output", grad_output, grad_output, self.plane, grad_output.dtype())?;
        let from = input_plane(input_size)?;
        if counts("input_size", &input_size[..2], 0)?[..] != grad_output.sizes()[..2] {
            let cause = format!("is {input_size:?}, but `grad_output` has sizes {:?}", grad_output.sizes());
            return Err(Error::invalid("input_size", cause));
        }
        Ok(from)
    }
}

pub(super) fn input_plane(input_size: &[i64]) -> Result<[usize; 2]> {
    match input_size {
        [_, _, plane @ ..] if plane.len() == 2 => pair("input_size", plane, 1),
        _ => Err(Error::invalid("input_size", format!("has {} values, but must have 4", input_size.len()))),
    }
}
