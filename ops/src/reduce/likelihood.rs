//! The negative log-likelihood loss, and its gradient.

use super::losses::Reduced;
use crate::{
    copy::zeros,
    create::positions_as,
    engines::{
        map::{self, Source},
        reduce::{Axes, Fold, Output, Reduction},
        split::{along_leading, fits_a_binding, is_large},
    },
    promotion::floating,
};
use tilewright_runtime::{Error, Result, prelude::*};

/// The most samples that one workgroup sums by itself.
const MOST_IN_WORKGROUP: usize = 1 << 15;
/// Samples whose loads one thread has in flight.
const IN_FLIGHT: usize = 8;
/// A gradient of so many elements is worth two more launches, after which a graph need not store it.
const LEAST_SPREAD: usize = 1 << 22;

/// A sample's class, its weight, and whether it counts.
#[device]
fn class_of<T: Float>(
    sample: usize,
    target: &View<Any>,
    weight: Option<&View<T>>,
    classes: usize,
    ignore_index: i64,
) -> (usize, Wide<T>, bool) {
    let class = target.get(sample) as i64;
    let (counts, exists) = ((sample < target.len()) & (class != ignore_index), (class as u64) < (classes as u64));
    if counts & !exists {
        raise_out_of_range("`target` has a class that is out of range", class, classes);
    }
    (class as usize, if let Some(weight) = weight { weight.get(class as usize).widen() } else { 1.0 }, counts & exists)
}

/// A sample's loss and its weight.
#[device]
fn weighted_loss<T: Float>(
    input: &View<T, 2>,
    sample: usize,
    (class, weight, counts): (usize, Wide<T>, bool),
) -> [Wide<T>; 2] {
    select(counts, [-weight * input.get([sample, class]).widen(), weight], [0.0, 0.0])
}

/// Row 0 of `out` gets the losses, and row 1, if there is one, the weights.
#[kernel]
fn each_loss<T: Float>(
    input: &View<T, 2>,
    target: &View<Any>,
    weight: Option<&View<T>>,
    ignore_index: i64,
    out: &mut View<Any, 2>,
) {
    let sample = global_id();
    let [loss, weight] = weighted_loss(input, sample, class_of(sample, target, weight, input.size(1), ignore_index));
    out.store([0, sample], Vector::from([loss]));
    out.store([1, sample], Vector::from([weight]));
}

#[kernel(workgroup_size = threads)]
fn total_loss<T: Float>(
    input: &View<T, 2>,
    target: &View<Any>,
    weight: Option<&View<T>>,
    ignore_index: i64,
    out: &mut View<T, 0>,
    total_weight: &mut View<T, 0>,
    #[comptime] reduced: Reduced,
    #[comptime] threads: usize,
) {
    let add = |[a, b]: [Wide<T>; 2], [c, d]: [Wide<T>; 2]| [a + c, b + d];
    let mut sums = [Wide::<T>::zero(); 2];
    for first in (local_id()..target.len()).step_by(threads * IN_FLIGHT) {
        #[unroll]
        for step in 0..IN_FLIGHT {
            let sample = first + step * threads;
            sums =
                add(sums, weighted_loss(input, sample, class_of(sample, target, weight, input.size(1), ignore_index)));
        }
    }
    let [loss, weight] = group_reduce(sums, threads, add);
    if local_id() == 0 {
        out[[]] = (if reduced == Reduced::ToMean { loss / weight } else { loss }) as T;
        total_weight[[]] = weight as T;
    }
}

#[device]
fn slope<T: Float>(grad: &View<T>, sample: usize, weight: Wide<T>, total_weight: Option<&View<T, 0>>) -> Wide<T> {
    -weight * (grad[sample].widen() / if let Some(total) = total_weight { total[[]].widen() } else { 1.0 })
}

/// Each sample's one element of the gradient that is not zero: its class, which is past all if there is none, and its value.
#[kernel]
fn each_slope<T: Float>(
    grad: &View<T>,
    target: &View<Any>,
    weight: Option<&View<T>>,
    total_weight: Option<&View<T, 0>>,
    classes: usize,
    ignore_index: i64,
    hits: &mut View<u32>,
    slopes: &mut View<T>,
) {
    let sample = global_id();
    if sample < target.len() {
        let (class, weight, counts) = class_of(sample, target, weight, classes, ignore_index);
        hits[sample] = select(counts, class as u32, u32::MAX);
        slopes[sample] = slope(grad, sample, weight, total_weight) as T;
    }
}

/// `out` is the gradient in row-major order, padded to whole runs of `lanes`, so that stores are wide whatever `classes` is.
#[kernel]
fn loss_gradient<T: Float>(
    grad: &View<T>,
    target: &View<Any>,
    weight: Option<&View<T>>,
    total_weight: Option<&View<T, 0>>,
    classes: usize,
    ignore_index: i64,
    out: &mut View<T>,
    #[comptime] lanes: usize,
) {
    let first = global_id() * lanes;
    let mut values = Vector::splat(Wide::<T>::zero(), lanes);
    for sample in first / classes..(first + lanes - 1) / classes + 1 {
        let (class, weight, counts) = class_of(sample, target, weight, classes, ignore_index);
        let hit = sample * classes + class - first;
        if counts & (hit < lanes) {
            values[hit] = slope(grad, sample, weight, total_weight);
        }
    }
    out.store(first, values);
}

/// Checks the arguments, and gives `input` and `target` with an axis of samples.
fn samples(input: &Tensor, target: &Tensor, weight: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
    let dtype = floating("input", input)?;
    let input = match input.rank() {
        1 => input.unsqueeze(0)?,
        2 => input.clone(),
        _ => return Err(Error::invalid("input", format!("has sizes {:?}, but must have 1 or 2 axes", input.sizes()))),
    };
    let [count, classes] = [input.size(0), input.size(1)];
    if !matches!(target.dtype(), DType::I64 | DType::U8) || target.rank() > 1 || target.len() != count {
        let found = format!("has dtype {} and sizes {:?}", target.dtype(), target.sizes());
        return Err(Error::invalid("target", format!("{found}, but must be {count} classes of dtype i64 or u8")));
    }
    if let Some(weight) = weight.filter(|weight| weight.sizes() != [classes] || weight.dtype() != dtype) {
        let found = format!("has dtype {} and sizes {:?}", weight.dtype(), weight.sizes());
        return Err(Error::invalid("weight", format!("{found}, but must have {dtype} and [{classes}]")));
    }
    Ok((input, target.view(&[count])?))
}

/// Sums the two rows that [`each_loss`] wrote.
fn sum_losses(each: &Tensor, reduced: Reduced, outputs: [&Tensor; 2]) -> Result<()> {
    let (dtype, losses, weights) = (each.dtype(), each.select(0, 0)?, each.select(0, 1)?);
    let both = formulas!(dtype, |loss, weight| [loss, weight]);
    Reduction {
        sizes: losses.sizes(),
        axes: Axes::ALL,
        sources: &[Source::Tensor(&losses), Source::Tensor(&weights)],
        terms: both,
        fold: Fold::Sums(2),
        dtype,
        later_sources: &[],
        results: if reduced == Reduced::ToMean {
            formulas!(dtype, |loss, weight| [loss / weight, weight])
        } else {
            both
        },
        outputs: &outputs.map(Output::Row),
    }
    .run()
}

ops! {
    /// `-weight[class] * input[sample, class]` for each sample's class in `target`, unless that is `ignore_index`.
    ///
    /// `reduction` 0 gives each loss, 1 their sum over that of the weights, and 2 their sum. The second result is the sum of
    /// the weights. A class that is out of range is an error at the next read.
    "aten.nll_loss_forward.default" =>
    fn nll_loss_forward(
        input: &Tensor,
        target: &Tensor,
        weight: Option<&Tensor>,
        reduction: i64,
        ignore_index: i64,
    ) -> (Tensor, Tensor) {
        let (reduced, is_batch, device, dtype) = (Reduced::of(reduction)?, input.rank() == 2, input.device(), input.dtype());
        let (input, target) = samples(input, target, weight)?;
        let write_each = |rows: usize, dtype: DType| {
            let out = Tensor::empty(device, &[rows, target.len()], dtype)?;
            let each = |inputs: &[&Tensor], out: &[&Tensor]| {
                each_loss::launch(Grid::covering(inputs[1].len()), inputs[0], inputs[1], weight, ignore_index, &out[0].t()?)
            };
            along_leading(target.sizes(), &[&input, &target], &[&out.t()?], each).map(|()| out)
        };
        if reduced == Reduced::Not && is_batch {
            return Ok((write_each(1, dtype)?.squeeze(0)?, zeros(device, &[], dtype)?));
        }
        let (out, total) = (Tensor::empty(device, &[], dtype)?, Tensor::empty(device, &[], dtype)?);
        if target.len() > MOST_IN_WORKGROUP || is_large(&input) && !target.is_empty() {
            sum_losses(&write_each(2, dtype.wide())?, reduced, [&out, &total])?;
        } else {
            let threads = if target.len() > 1024 && device.target().max_workgroup_size >= 1024 { 1024 } else { 256 };
            total_loss::launch(Grid::workgroups([1]), &input, &target, weight, ignore_index, &out, &total, reduced, threads)?;
        }
        Ok((out, total))
    }

    /// The gradient of [`nll_loss_forward`] with respect to `input`.
    "aten.nll_loss_backward.default" =>
    fn nll_loss_backward(
        grad_output: &Tensor,
        input: &Tensor,
        target: &Tensor,
        weight: Option<&Tensor>,
        reduction: i64,
        ignore_index: i64,
        total_weight: &Tensor,
    ) -> Tensor {
        let (reduced, dtype, (rows, target)) = (Reduced::of(reduction)?, input.dtype(), samples(input, target, weight)?);
        let losses = if reduced == Reduced::Not { target.len() } else { 1 };
        for (name, tensor, len) in [("grad_output", grad_output, losses), ("total_weight", total_weight, 1)] {
            if tensor.rank() > 1 || tensor.len() != len || tensor.dtype() != dtype {
                let found = format!("has dtype {} and sizes {:?}", tensor.dtype(), tensor.sizes());
                return Err(Error::invalid(name, format!("{found}, but must have {dtype} and {len} elements")));
            }
        }
        let (grad, total) = (grad_output.expand(target.sizes())?, total_weight.view(&[])?);
        let (total, lanes) = ((reduced == Reduced::ToMean).then_some(&total), 16 / dtype.size());
        let (device, classes) = (input.device(), rows.size(1));
        if input.len() < LEAST_SPREAD && fits_a_binding(input) {
            let out = Tensor::empty(device, &[input.len().next_multiple_of(lanes)], dtype)?;
            let grid = Grid::covering(out.len() / lanes);
            loss_gradient::launch(grid, &grad, &target, weight, total, classes, ignore_index, &out, lanes)?;
            return out.narrow(0, 0, input.len())?.view(input.sizes());
        }
        let (hits, slopes) = (Tensor::empty(device, target.sizes(), DType::U32)?, Tensor::empty(device, target.sizes(), dtype)?);
        along_leading(target.sizes(), &[&grad, &target], &[&hits, &slopes], |inputs, out| {
            let grid = Grid::covering(inputs[1].len());
            each_slope::launch(grid, inputs[0], inputs[1], weight, total, classes, ignore_index, out[0], out[1])
        })?;
        let sources = [positions_as(device, classes, DType::U32)?, hits.unsqueeze(1)?, slopes.unsqueeze(1)?];
        let spread = formula!(dtype.wide(), |class: u32, hit: u32, slope| select(class == hit, slope, Dyn::zero()));
        let out = Tensor::empty(device, rows.sizes(), dtype)?;
        map::run(spread, &sources.each_ref().map(Source::Tensor), &[&out])?;
        out.view(input.sizes())
    }
}
