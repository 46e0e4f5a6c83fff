//! The tiled product. Matrix products, convolutions and their gradients differ only in the [`Matrix`]es they give it.

mod costs;
mod indexer;
mod kernel;
mod matrix;
mod pack;
mod schedule;
mod streaming;
#[cfg(test)]
mod tests;
mod tuning;

pub(crate) use matrix::{BATCH, COLUMN, Digit, Matrix, ROW};
pub(crate) use pack::{pack, padded};

use super::{
    formula::{Formula, Scalarwise},
    map::common_power_of_two,
};
use crate::graph::{Kernel, record};
use costs::Method;
use kernel::{Sink, join_splits, tiled_product};
use matrix::Prepared;
use schedule::{Problem, Schedule};
use smallvec::SmallVec;
use streaming::streamed_product;
use tilewright_runtime::{DType, Error, ErrorKind, Grid, Literal, Result, Tensor, tile::Precision};

/// Tiles of the smaller factor that the workgroups which run together share, at least.
const LEAST_BAND: usize = 8;

/// What becomes of the sums.
pub(crate) struct Epilogue<'a, B> {
    /// Takes the sum, an element of each addend, and the numbers. Gives a value for each output.
    pub body: B,
    /// The first so many tensors of the result are outputs, and the rest addends.
    pub outputs: usize,
    pub numbers: &'a [(Literal, DType)],
}

impl Epilogue<'static, Formula> {
    /// The sums as they are.
    pub fn none() -> Self {
        Self { body: formula!(DType::F32, |sum: Any| sum), outputs: 1, numbers: &[] }
    }
}

/// `result = epilogue(left @ right)` for each batch. The result must not overlap the factors.
pub(crate) fn multiply<B: Scalarwise>(
    left: Matrix,
    right: Matrix,
    result: Matrix,
    epilogue: Epilogue<'_, B>,
) -> Result<()> {
    // Tiles leave by rows, so the rows should be the result's contiguous runs.
    let (left, right, result) = match result.stored_along() {
        COLUMN => (left, right, result),
        _ => (right.transposed(), left.transposed(), result.transposed()),
    };
    let [batches, rows, columns] = [BATCH, ROW, COLUMN].map(|part| result.extent(part));
    let depth = left.extent(COLUMN).min(right.extent(ROW));
    if result.tensor().is_empty() || [batches, rows, columns].contains(&0) {
        return Ok(());
    }
    if depth.max(batches.saturating_mul(rows).saturating_mul(columns)) > crate::shape::MAX_EXTENT {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "the product is past the limit of 2^31 - 1 results, or terms in one sum",
        ));
    }
    // The kernels leave out the checks of indices that these extents bound.
    assert_eq!(
        [left.extent(BATCH), right.extent(BATCH), left.extent(ROW), right.extent(COLUMN)],
        [batches, batches, rows, columns]
    );
    if record::offer(|| Kernel::of_product([&left, &right], &result, &epilogue)) {
        return Ok(());
    }
    let problem = describe([&left, &right], &result, epilogue.body.is_fused())?;
    let schedule = tuning::best_schedule([&left, &right], &result, problem)?;
    run([&left, &right], &result, epilogue, problem, schedule)
}

fn describe([left, right]: [&Matrix; 2], result: &Matrix, is_fused: bool) -> Result<Problem> {
    let [batches, rows, columns] = [BATCH, ROW, COLUMN].map(|part| result.extent(part));
    let dtype = left.tensor().dtype();
    Ok(Problem {
        batches,
        rows,
        columns,
        depth: left.extent(COLUMN).min(right.extent(ROW)),
        dtype,
        precision: if dtype == DType::F32 { result.tensor().device().matmul_precision() } else { Precision::Highest },
        is_along_depth: right.nearer(ROW) == ROW,
        widths: [load_width(left, COLUMN, columns)?, load_width(right, ROW, rows)?, result.prepare(COLUMN)?.width()],
        is_fused,
    })
}

fn run<B: Scalarwise>(
    [left, right]: [&Matrix; 2],
    result: &Matrix,
    epilogue: Epilogue<'_, B>,
    problem: Problem,
    schedule: Schedule,
) -> Result<()> {
    let (device, Problem { batches, rows, columns, .. }) = (result.tensor().device(), problem);
    // Each thread of a streamed product reads the few rows along the depth.
    let left =
        if schedule.method == Method::Streamed { left.prepare(COLUMN)? } else { aligned(left, COLUMN, columns)? };
    let factors = [left, aligned(right, ROW, rows)?];
    let result = result.prepare(COLUMN)?;
    if schedule.splits == 1 {
        return launch(factors, result, epilogue, problem, schedule);
    }
    let sizes = [batches, schedule.splits, rows, columns.next_multiple_of(4)];
    let partial = Tensor::empty(device, &sizes, problem.dtype.wide())?;
    let each_split = Matrix::new(partial.clone(), [&[0, 1], &[2], &[3]]).prepare(COLUMN)?;
    launch(factors, each_split, Epilogue::none(), problem, schedule)?;
    join(&partial, result, epilogue)
}

/// `partial` has the axes batch, split, row and column.
fn join<B: Scalarwise>(partial: &Tensor, result: Prepared, epilogue: Epilogue<'_, B>) -> Result<()> {
    let splits = partial.size(1);
    let width = common_power_of_two(partial.size(3), 16 / partial.dtype().size());
    let runs = partial.len() / splits / width;
    let team = (partial.device().target().processors as usize * 512 / runs).min(splits / 4).clamp(1, 32);
    let team = 1 << team.ilog2();
    let views: SmallVec<[&Tensor; 4]> = result.views.iter().collect();
    let (outputs, addends) = views.split_at(epilogue.outputs);
    let sink = Sink { indexing: result.indexing.clone(), width, epilogue: epilogue.body };
    join_splits::launch(
        Grid::covering(runs * team),
        partial,
        outputs,
        addends,
        &result.numbers,
        epilogue.numbers,
        sink,
        team,
    )
}

/// Writes the sum of a contiguous tensor along its first axis to `out`, which has three axes and any dtype.
pub(crate) fn add_up(partial: &Tensor, out: &Tensor) -> Result<()> {
    let result = Matrix::new(out.clone(), [&[], &[], &[0, 1, 2]]).prepare(COLUMN)?;
    join(&partial.view(&[1, partial.size(0), 1, out.len()])?, result, Epilogue::none())
}

/// A factor that is read `reuse` times over is worth a copy, if that widens its loads.
fn is_worth_packing(factor: &Matrix, prepared: &Prepared, reuse: usize) -> bool {
    const LEAST_REUSE: usize = 384;
    const LEAST_ELEMENTS: usize = 1 << 17;
    let (tensor, dtype, run) = (factor.tensor(), factor.tensor().dtype(), factor.extent(prepared.indexing.along));
    let elements =
        [BATCH, ROW, COLUMN].iter().fold(1_usize, |product, &part| product.saturating_mul(factor.extent(part)));
    // A sliding window, or a broadcast batch, would grow in the copy.
    prepared.width() * dtype.size() < 8
        && reuse >= LEAST_REUSE
        && (LEAST_ELEMENTS..=tensor.span()).contains(&elements)
        && (elements / run * padded(run, dtype) * dtype.size()) as u64 <= tensor.device().target().max_binding_bytes
}

/// The width that [`aligned`] gives.
fn load_width(factor: &Matrix, depth_part: usize, reuse: usize) -> Result<usize> {
    let prepared = factor.prepare(factor.nearer(depth_part))?;
    Ok(if is_worth_packing(factor, &prepared, reuse) { 16 / factor.tensor().dtype().size() } else { prepared.width() })
}

fn aligned(factor: &Matrix, depth_part: usize, reuse: usize) -> Result<Prepared> {
    let along = factor.nearer(depth_part);
    let prepared = factor.prepare(along)?;
    if !is_worth_packing(factor, &prepared, reuse) {
        return Ok(prepared);
    }
    let oriented = |matrix: Matrix| if along == COLUMN { matrix } else { matrix.transposed() };
    oriented(Matrix::new(pack(&oriented(factor.clone()))?, [&[0], &[1], &[2]])).prepare(along)
}

fn launch<B: Scalarwise>(
    [mut left, mut right]: [Prepared; 2],
    mut result: Prepared,
    epilogue: Epilogue<'_, B>,
    problem: Problem,
    Schedule { method, tiling, splits, steps }: Schedule,
) -> Result<()> {
    // A device that runs on the CPU gains less from this than it would lose by compiling more kernels.
    if result.views[0].device().target().processors > 2 {
        let [rows, columns, depth] = [(problem.rows, tiling.m), (problem.columns, tiling.n), (problem.depth, tiling.k)]
            .map(|(extent, tile)| extent.is_multiple_of(tile));
        left.indexing.stays_inside = [true, rows, depth];
        right.indexing.stays_inside = [true, depth, columns];
        result.indexing.stays_inside = [true, rows, columns];
    }
    let [down, across] = [problem.rows.div_ceil(tiling.m), problem.columns.div_ceil(tiling.n)];
    let views: SmallVec<[&Tensor; 4]> = result.views.iter().collect();
    let (outputs, addends) = views.split_at(epilogue.outputs);
    let sink = Sink { width: result.width(), indexing: result.indexing.clone(), epilogue: epilogue.body };
    macro_rules! launch {
        ($kernel:ident, $grid:expr $(, $more:expr)*) => {
            $kernel::launch(
                Grid::workgroups($grid),
                problem.dtype.wide(),
                &left.views[0],
                &left.numbers,
                &right.views[0],
                &right.numbers,
                outputs,
                addends,
                &result.numbers,
                epilogue.numbers,
                [problem.depth, splits, steps],
                $($more,)*
                [left.indexing, right.indexing],
                sink,
                tiling,
            )
        };
    }
    if method == Method::Streamed {
        return launch!(streamed_product, [across, problem.batches * splits]);
    }
    // Neighbouring workgroups share a tile of the larger factor, which is read from memory once.
    let (near, far, rows_first) = (down.min(across), down.max(across), down < across);
    // Those that run together cover a band of the smaller one, which stays in the cache.
    let band = (LEAST_BAND..=2 * LEAST_BAND).rfind(|&band| near.is_multiple_of(band)).unwrap_or(near);
    let precision = if method == Method::Fragments { problem.precision } else { Precision::Scalar };
    launch!(tiled_product, [band, far, near / band * problem.batches * splits], near / band, rows_first, precision)
}
