//! Images padded with their own mirror images.

use super::pad::padded_size;
use crate::{
    engines::map::{
        moves::{Axis, Move, move_axes},
        remap::{Load, Origin, Walk, remap},
    },
    engines::split::{along_leading, fits_a_binding, is_large},
    shape::{self, Dims},
    view::reshaped,
};
use smallvec::SmallVec;
use tilewright_runtime::{Error, Result, prelude::*};

fn padded_axes(input: &Tensor, padding: &[i64]) -> Result<SmallVec<[Axis; 6]>> {
    if input.dtype() == DType::Bool {
        return Err(Error::invalid("input", "is bool: convert it to a number first"));
    }
    let rank = input.rank();
    if !matches!(rank, 3 | 4) || input.sizes()[rank - 3..].contains(&0) {
        let cause =
            format!("has sizes {:?}, but must be an image that is not empty, or a batch of them", input.sizes());
        return Err(Error::invalid("input", cause));
    }
    let &[left, right, top, bottom] = padding else {
        return Err(Error::invalid("padding", format!("has {} counts, but must have 4", padding.len())));
    };
    let mut axes = Axis::all_kept(input);
    for (axis, pair) in axes[rank - 2..].iter_mut().zip([[top, bottom], [left, right]]) {
        if pair.iter().any(|&count| count >= axis.size as i64) {
            let cause = format!("has {pair:?} for an axis of size {}, but each count must be less", axis.size);
            return Err(Error::invalid("padding", cause));
        }
        *axis = Axis::new(Move::Reflect, padded_size("padding", axis.size, pair, 0)?, pair[0]);
    }
    Ok(axes)
}

/// Sums the gradients of a pixel and its mirror images. The numbers are the pad before and the size, of rows and then
/// of columns.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Unreflect;

/// Where a position went, and where its two mirror images did. Those that it lacks are out of range.
#[device]
fn images(at: usize, pad: usize, size: usize) -> [usize; 3] {
    let last = size - 1;
    [pad + at, select(at > 0, pad - at, usize::MAX), select(at < last, pad + 2 * last - at, usize::MAX)]
}

#[device]
impl Load for Unreflect {
    fn load(&self, from: &Origin<'_>, index: Vector<usize>, _run: usize) -> Vector<Any> {
        let (grad, numbers) = (from.input, from.numbers);
        let [own, above, below] = images(index[1], numbers[0], numbers[1]);
        let columns = Vector::from(images(index[2], numbers[2], numbers[3]));
        with_dtype(grad.dtype().wide(), || {
            let row_sum = |row: usize| columns.map(|column| grad.get([index[0], row, column]) as Dyn).sum();
            let mut sum = row_sum(own);
            if above.min(below) < grad.size(1) {
                sum += row_sum(above) + row_sum(below);
            }
            Vector::from([sum as Any])
        })
    }
}

/// A row-major gradient of images of these sizes.
fn unreflected(grad: &Tensor, sizes: &[usize], padding: &[i64]) -> Result<Tensor> {
    let rank = sizes.len();
    let (images, height, width) = (sizes[..rank - 2].iter().product(), sizes[rank - 2], sizes[rank - 1]);
    let walk = Walk {
        input: &reshaped(grad, &[images, grad.size(rank - 2), grad.size(rank - 1)])?,
        sizes: &[images, height, width],
        run: 1,
        numbers: &[padding[2], height as i64, padding[0], width as i64],
        filler: 0.into(),
    };
    remap(Unreflect, &walk, sizes, &(0..rank).collect::<Dims>())
}

ops! {
    /// Images padded with their mirror images, in which the edge is not repeated. `padding` is left, right, top and
    /// bottom, and a negative count cuts elements off.
    "aten.reflection_pad2d.default" =>
    fn reflection_pad2d(input: &Tensor, padding: &[i64]) -> Tensor {
        move_axes(input, &padded_axes(input, padding)?, 0.into(), &shape::suggested_order(input))
    }

    /// The gradient of `reflection_pad2d`.
    "aten.reflection_pad2d_backward.default" =>
    fn reflection_pad2d_backward(grad_output: &Tensor, input: &Tensor, padding: &[i64]) -> Tensor {
        let padded: Dims = padded_axes(input, padding)?.iter().map(|axis| axis.size).collect();
        let (ours, wanted) = ((grad_output.dtype(), grad_output.sizes()), (input.dtype(), &padded[..]));
        if ours != wanted {
            return Err(Error::invalid("grad_output", format!("is {ours:?}, but the padded input is {wanted:?}")));
        }
        if grad_output.is_empty() {
            return super::zeros(input.device(), input.sizes(), input.dtype());
        }
        let grad = if !is_large(grad_output) && fits_a_binding(grad_output) && fits_a_binding(input) {
            unreflected(grad_output, input.sizes(), padding)?
        } else {
            let out = Tensor::empty(input.device(), input.sizes(), input.dtype())?;
            along_leading(&input.sizes()[..input.rank() - 2], &[grad_output], &[&out], |grad, out| {
                super::copy_into(out[0], &unreflected(grad[0], out[0].sizes(), padding)?)
            })?;
            out
        };
        if shape::suggested_order(input).is_sorted() {
            return Ok(grad);
        }
        super::clone_with(&grad, Some(crate::MemoryFormat::ChannelsLast))
    }
}
