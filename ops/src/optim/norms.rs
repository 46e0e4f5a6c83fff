//! The norms of many tensors, by which gradients are clipped.

use crate::{
    engines::{map::widest, split::is_large},
    linalg_vector_norm_with,
};
use tilewright_runtime::{Result, prelude::*};

const THREADS: usize = 256;
/// A kernel's source grows with its tensors.
const MOST_TENSORS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Order {
    One,
    Two,
    Infinite,
}

#[device]
fn joined(a: f32, b: f32, order: Order) -> f32 {
    // The bits of magnitudes are in their order, with NaN last.
    if order == Order::Infinite { f32::from_bits(a.to_bits().max(b.to_bits())) } else { a + b }
}

/// Each tensor has a row of `parts`, and each workgroup of that row writes the norm of its share of the elements.
#[kernel(workgroup_size = THREADS)]
fn partial_norms(tensors: &[View<Any>], parts: &mut View<f32, 2>, #[comptime] lanes: usize, #[comptime] order: Order) {
    let (part, row) = (workgroup_id(0), workgroup_id(1));
    let mut total = 0.0_f32;
    #[unroll]
    for position in 0..tensors.len() {
        if position == row {
            for run in
                (part * THREADS + local_id()..tensors[position].len() / lanes).step_by(workgroup_count(0) * THREADS)
            {
                let elements = tensors[position].load(run * lanes, lanes).cast::<f32>();
                total = elements
                    .fold(total, |total, x| joined(total, if order == Order::Two { x * x } else { x.abs() }, order));
            }
        }
    }
    let total = group_reduce(total, THREADS, |a, b| joined(a, b, order));
    if local_id() == 0 {
        parts[[row, part]] = if order == Order::Two { total.sqrt() } else { total };
    }
}

/// The norms of tensors without gaps, as the elements of one tensor.
fn together(tensors: &[&Tensor], lanes: usize, (ord, order): (f64, Order)) -> Result<Tensor> {
    let (device, longest) = (tensors[0].device(), tensors.iter().map(|tensor| tensor.len()).max().unwrap_or(0));
    let width = longest.div_ceil(THREADS * lanes).min(2 * device.target().costs.processors);
    let parts = Tensor::empty(device, &[tensors.len(), width], DType::F32)?;
    let most = MOST_TENSORS.min(device.target().max_buffers as usize - 1);
    for (number, tensors) in tensors.chunks(most).enumerate() {
        let flat = tensors.iter().map(|tensor| tensor.as_strided(&[tensor.len()], &[1], tensor.offset()));
        let (flat, rows) = (flat.collect::<Result<Vec<_>>>()?, parts.narrow(0, number * most, tensors.len())?);
        partial_norms::launch(Grid::workgroups([width, tensors.len()]), &Vec::from_iter(&flat), &rows, lanes, order)?;
    }
    linalg_vector_norm_with(&parts, ord, Some(&[1]), false, None)
}

ops! {
    /// The norm of all the elements of each tensor, in `dtype` or else its own. The results may share a storage.
    "aten._foreach_norm.Scalar" =>
    fn foreach_norm(input: &[Tensor], ord: f64 = 2.0, dtype: Option<DType> = None) -> Vec<Tensor> {
        let orders = [(1.0, Order::One), (2.0, Order::Two), (f64::INFINITY, Order::Infinite)];
        let order = orders.into_iter().find(|&(known, _)| known == ord);
        let lanes = |tensor: &Tensor| {
            let (is_dense, widest) = (tensor.span() == tensor.len() && !tensor.overlaps_itself(), widest(tensor.dtype()));
            let is_aligned = (tensor.offset() | tensor.len()).is_multiple_of(widest);
            (is_dense && !tensor.is_empty() && !is_large(tensor)).then_some(if is_aligned { widest } else { 1 })
        };
        let mut norms = vec![None; input.len()];
        for own in [DType::F32, DType::F16, DType::Bf16] {
            let order = order.filter(|_| dtype.is_none_or(|dtype| dtype == own || dtype == DType::F32));
            for (order, width) in order.into_iter().flat_map(|order| [(order, widest(own)), (order, 1)]) {
                let is_member = |(_, tensor): &(_, &Tensor)| tensor.dtype() == own && lanes(tensor) == Some(width);
                let (positions, members): (Vec<_>, Vec<_>) = input.iter().enumerate().filter(is_member).unzip();
                if members.len() > 1 {
                    let all = crate::copy::converted(&together(&members, width, order)?, dtype.unwrap_or(own))?;
                    for (row, position) in positions.into_iter().enumerate() {
                        norms[position] = Some(all.select(0, row)?);
                    }
                }
            }
        }
        let alone = |tensor| linalg_vector_norm_with(tensor, ord, None, false, dtype);
        norms.into_iter().zip(input).map(|(norm, tensor)| norm.map_or_else(|| alone(tensor), Ok)).collect()
    }
}
