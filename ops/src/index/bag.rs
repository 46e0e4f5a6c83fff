//! Embedding bags: sums, means and maxima over lists of rows.

use super::bag_kernels::{BATCH, Mode, Team, dot_rows, pool_bags};
use crate::{
    checks::{has_dtype, has_rank, has_sizes, integers},
    copy::{converted, widened, zeros},
    create::positions,
    engines::indexed::row_lanes,
    promotion::floating,
    shape,
};
use tilewright_runtime::{DType, Error, Grid, Result, Tensor};

fn mode_of(mode: i64) -> Result<Mode> {
    let known = usize::try_from(mode).ok().and_then(|mode| [Mode::Sum, Mode::Mean, Mode::Max].get(mode).copied());
    known.ok_or_else(|| Error::invalid("mode", format!("is {mode}, but must be 0 (sum), 1 (mean) or 2 (max)")))
}

/// The row that is left out, or one that no index names.
fn padding_row(padding_idx: i64) -> usize {
    u32::try_from(padding_idx).unwrap_or(u32::MAX) as usize
}

fn check_lookup(weight: &Tensor, indices: &Tensor, offsets: &Tensor) -> Result<()> {
    has_rank("weight", weight, 2)?;
    if !weight.dtype().is_float() {
        return Err(Error::invalid("weight", format!("has dtype {}, but must hold floats", weight.dtype())));
    }
    [("indices", indices), ("offsets", offsets)]
        .into_iter()
        .try_for_each(|(name, list)| integers(name, list).and_then(|()| has_rank(name, list, 1)))
}

fn check_scales(scales: &Tensor, weight: &Tensor, indices: &Tensor, mode: Mode) -> Result<()> {
    if mode != Mode::Sum {
        return Err(Error::invalid("per_sample_weights", "go only with mode 0 (sum)"));
    }
    has_dtype("per_sample_weights", scales, weight.dtype())?;
    has_sizes("per_sample_weights", scales, indices.sizes())
}

/// Longer bags get more threads along them, and narrower strips.
fn team(weight: &Tensor, samples_per_bag: usize, mode: Mode) -> Team {
    let lanes = row_lanes(weight.size(1), weight.dtype(), weight.len());
    let runs = (weight.size(1) / lanes).next_power_of_two();
    let parts =
        if mode == Mode::Max { 1 } else { (samples_per_bag / BATCH).next_power_of_two().min(256 / runs.min(2)) };
    Team { lanes, width: runs.min((128 / parts).max(2)), parts }
}

ops! {
    /// The sum (mode 0), mean (1) or maximum (2) of the rows of `weight` in each bag. A bag has the `indices` from its
    /// offset to the next, apart from `padding_idx`, and an empty one gives zeros. As on CUDA, the last runs to the end
    /// of `indices`, whatever offset `include_last_offset` adds.
    ///
    /// The other results are the bag of each index, the size of each bag, and for a maximum the row that each element
    /// came from, or -1.
    "aten._embedding_bag.default" | "aten._embedding_bag_forward_only.default" =>
    fn embedding_bag(
        weight: &Tensor,
        indices: &Tensor,
        offsets: &Tensor,
        _scale_grad_by_freq: bool = false,
        mode: i64 = 0,
        _sparse: bool = false,
        per_sample_weights: Option<&Tensor> = None,
        include_last_offset: bool = false,
        padding_idx: i64 = -1,
    ) -> (Tensor, Tensor, Tensor, Tensor) {
        check_lookup(weight, indices, offsets)?;
        let (mode, device, width) = (mode_of(mode)?, weight.device(), weight.size(1));
        per_sample_weights.map_or(Ok(()), |scales| check_scales(scales, weight, indices, mode))?;
        let no_last = || Error::invalid("offsets", "is empty, but `include_last_offset` needs a last one");
        let count = offsets.len().checked_sub(include_last_offset.into()).ok_or_else(no_last)?;
        let integer =
            if [indices, offsets].iter().all(|list| list.dtype() == DType::I32) { DType::I32 } else { DType::I64 };
        let out = Tensor::empty(device, &[count, width], weight.dtype())?;
        let offsets = &offsets.narrow(0, 0, count)?;
        let bags = if count == 0 { zeros } else { Tensor::empty }(device, indices.sizes(), integer)?;
        let sizes = Tensor::empty(device, &[count], integer)?;
        let sources = Tensor::empty(device, if mode == Mode::Max { out.sizes() } else { &[0] }, integer)?;
        let team = team(weight, indices.len() / count.max(1), mode);
        let grid = Grid::workgroups([count, width.div_ceil(team.width * team.lanes).max(1)]);
        let (scales, padding) = (per_sample_weights, padding_row(padding_idx));
        pool_bags::launch(grid, weight, indices, offsets, scales, &out, &bags, &sizes, &sources, padding, mode, team)?;
        Ok((out, bags, sizes, sources))
    }

    /// The gradient of [`embedding_bag`] for `per_sample_weights`. If `offset2bag` is empty, `offsets` gives the bags.
    "aten._embedding_bag_per_sample_weights_backward.default" =>
    fn embedding_bag_per_sample_weights_backward(
        grad: &Tensor,
        weight: &Tensor,
        indices: &Tensor,
        offsets: &Tensor,
        offset2bag: &Tensor,
        mode: i64,
        padding_idx: i64 = -1,
    ) -> Tensor {
        check_lookup(weight, indices, offsets)?;
        if mode_of(mode)? != Mode::Sum {
            return Err(Error::invalid("mode", format!("is {mode}, but only mode 0 (sum) has per-sample weights")));
        }
        has_rank("grad", grad, 2)?;
        has_sizes("grad", grad, &[grad.size(0), weight.size(1)])?;
        has_dtype("grad", grad, weight.dtype())?;
        integers("offset2bag", offset2bag)?;
        let bags = (!offset2bag.is_empty()).then_some(offset2bag);
        bags.map_or(Ok(()), |bags| has_sizes("offset2bag", bags, indices.sizes()))?;
        let out = Tensor::empty(grad.device(), indices.sizes(), grad.dtype())?;
        let lanes = row_lanes(weight.size(1), weight.dtype(), weight.len());
        let width = (weight.size(1) / lanes).div_ceil(BATCH).next_power_of_two().min(32);
        let (grid, padding) = (Grid::covering(out.len() * width), padding_row(padding_idx));
        dot_rows::launch(grid, grad, weight, indices, offsets, bags, &out, padding, lanes, width)?;
        Ok(out)
    }

    /// The gradient of [`embedding_bag`] for `weight`. `offsets` gives the bags. `sparse` and `scale_grad_by_freq` are
    /// not supported.
    "aten._embedding_bag_backward.default" =>
    fn embedding_bag_backward(
        grad: &Tensor,
        indices: &Tensor,
        offsets: &Tensor,
        _offset2bag: &Tensor,
        _bag_size: &Tensor,
        maximum_indices: &Tensor,
        num_weights: i64,
        scale_grad_by_freq: bool,
        mode: i64,
        sparse: bool,
        per_sample_weights: Option<&Tensor>,
        padding_idx: i64 = -1,
    ) -> Tensor {
        if sparse || scale_grad_by_freq {
            return Err(Error::unsupported(if sparse { "sparse" } else { "scale_grad_by_freq" }, "is not supported"));
        }
        has_rank("grad", grad, 2)?;
        floating("grad", grad)?;
        check_lookup(grad, indices, offsets)?;
        let (mode, device, wide, count) = (mode_of(mode)?, grad.device(), widened(grad)?, grad.size(0));
        per_sample_weights.map_or(Ok(()), |scales| check_scales(scales, grad, indices, mode))?;
        let starts = offsets.narrow(0, 0, count).map_err(|error| error.for_argument("offsets"))?;
        let sizes = [shape::count("num_weights", num_weights, 0)?, grad.size(1)];
        if count == 0 || indices.is_empty() {
            return zeros(device, &sizes, grad.dtype());
        }
        if mode == Mode::Max {
            integers("maximum_indices", maximum_indices)?;
            has_sizes("maximum_indices", maximum_indices, grad.sizes())?;
            // An empty bag's maximum came from the row -1.
            let shares = crate::where_else(&crate::ge(maximum_indices, 0)?, &wide, 0)?;
            let sums = crate::scatter_add_(
                &zeros(device, &sizes, wide.dtype())?,
                0,
                &crate::clamp_min(maximum_indices, 0)?,
                &shares,
            )?;
            return converted(&sums, grad.dtype());
        }
        let bags =
            crate::bucketize_with(&positions(device, indices.len())?, &starts.narrow(0, 1, count - 1)?, false, true)?;
        let mut shares = crate::index_select(&wide, 0, &bags)?;
        if mode == Mode::Mean {
            let members = converted(&crate::ne(indices, padding_idx)?, DType::I32)?;
            let lens = crate::index_add_(&zeros(device, &[count], DType::I32)?, 0, &bags, &members)?;
            shares = crate::div(&shares, &crate::index_select(&crate::clamp_min(&lens, 1)?, 0, &bags)?.unsqueeze(1)?)?;
        } else if let Some(scales) = per_sample_weights {
            shares = crate::mul(&shares, &scales.unsqueeze(1)?)?;
        }
        converted(&crate::embedding_dense_backward(&shares, indices, num_weights, padding_idx, false)?, grad.dtype())
    }
}
