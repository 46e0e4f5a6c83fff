//! Matrices cut along a diagonal.

use crate::{
    copy::copy_into,
    engines::{
        map::{
            remap::{Load, Origin, Walk, remap},
            run_length, widest,
        },
        split::{Cut, fits_a_binding, in_parts, is_large},
    },
    shape::Dims,
    view::reshaped,
};
use tilewright_runtime::{Error, Result, prelude::*};

/// What is kept of a batch of matrices. The one number is the first diagonal of the upper side.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Lower,
    Upper,
}

#[device]
impl Load for Side {
    fn load(&self, from: &Origin<'_>, index: Vector<usize>, run: usize) -> Vector<Any> {
        let values = from.input.load(index, run);
        Vector::from_fn(run, |lane| {
            let is_upper = (index[2] + lane - index[1]) as i32 >= from.numbers[0] as i32;
            select(is_upper == comptime! { *self == Side::Upper }, values[lane], from.filler)
        })
    }
}

fn triangle(input: &Tensor, side: Side, first_upper_diagonal: i64) -> Result<Tensor> {
    let &[.., rows, columns] = input.sizes() else {
        return Err(Error::invalid("input", format!("has rank {}, but must have 2 or more", input.rank())));
    };
    if input.is_empty() {
        return Tensor::empty(input.device(), input.sizes(), input.dtype());
    }
    let (first, rank) = (first_upper_diagonal.clamp(-(rows as i64), columns as i64), input.rank());
    if !is_large(input) && fits_a_binding(input) {
        return whole_triangle(input, side, first);
    }
    let out = Tensor::empty(input.device(), input.sizes(), input.dtype())?;
    in_parts(input.sizes(), &[Cut::broadcast(input, rank), Cut::broadcast(&out, rank).written()], &|part| {
        let shift = part.starts[rank - 2] as i64 - part.starts[rank - 1] as i64;
        copy_into(&part.tensors[1], &whole_triangle(&part.tensors[0], side, first + shift)?)
    })?;
    Ok(out)
}

fn whole_triangle(input: &Tensor, side: Side, first_upper_diagonal: i64) -> Result<Tensor> {
    let (rows, columns) = (input.size(input.rank() - 2), input.size(input.rank() - 1));
    let sizes = [input.len() / (rows * columns), rows, columns];
    let walk = Walk {
        input: &reshaped(input, &sizes)?,
        sizes: &sizes,
        run: run_length(columns, widest(input.dtype()), input.len()),
        numbers: &[first_upper_diagonal.clamp(-(rows as i64), columns as i64)],
        filler: 0.into(),
    };
    remap(side, &walk, input.sizes(), &(0..input.rank()).collect::<Dims>())
}

ops! {
    /// Each matrix in the last two axes, with zeros above a diagonal. 0 is the main one, and those above it are positive.
    "aten.tril.default" =>
    fn tril(input: &Tensor, diagonal: i64 = 0) -> Tensor {
        triangle(input, Side::Lower, diagonal.saturating_add(1))
    }

    /// Each matrix in the last two axes, with zeros below a diagonal. 0 is the main one, and those above it are positive.
    "aten.triu.default" =>
    fn triu(input: &Tensor, diagonal: i64 = 0) -> Tensor {
        triangle(input, Side::Upper, diagonal)
    }
}
