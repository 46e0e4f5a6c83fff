//! The tiled product. Matrix products, convolutions and their gradients differ only in the [`Matrix`]es they give it.

mod costs;
mod indexer;
mod kernel;
mod matrix;
mod pack;
mod scaling;
mod schedule;
mod streaming;
#[cfg(test)]
mod tests;
mod tuning;

pub(crate) use matrix::{BATCH, COLUMN, Digit, Matrix, ROW};
pub(crate) use pack::{Packing, padded};

use super::{
    formula::{Formula, Scalarwise},
    map::run_length,
    recorded::{self, Kernel},
};
use costs::Method;
use kernel::{Factors, Sink, join_splits, tiled_product};
use matrix::Prepared;
use schedule::{Problem, Schedule};
use smallvec::SmallVec;
use streaming::streamed_product;
use tilewright_runtime::capture::{has_changed, settled, settled_at_most};
use tilewright_runtime::{DType, Error, ErrorKind, Grid, Literal, Precision, Result, Tensor};

/// Tiles of the smaller factor that the workgroups which run together share, at least.
const LEAST_BAND: usize = 8;
/// In a graph, a product of up to this many multiply-adds copies nothing first, and so takes one launch.
const MOST_UNPACKED: u64 = 1 << 32;

/// What becomes of the sums.
#[derive(Clone)]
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

/// Chooses between two forms of the same factors: as they are stored, or the copies that `pack` makes, which load faster.
pub(crate) fn stored_or_packed(stored: [Matrix; 2], pack: impl FnOnce() -> Result<[Matrix; 2]>) -> Result<[Matrix; 2]> {
    let [left, right] = &stored;
    let extents = [left.extent(BATCH), left.extent(ROW), left.extent(COLUMN), right.extent(COLUMN)];
    let multiply_adds = extents.iter().fold(1_u64, |product, &extent| product.saturating_mul(extent as u64));
    if multiply_adds <= MOST_UNPACKED && recorded::is_on() { Ok(stored) } else { pack() }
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
        )
        .past_a_limit());
    }
    // The kernels leave out the checks of indices that these extents bound.
    assert_eq!(
        [left.extent(BATCH), right.extent(BATCH), left.extent(ROW), right.extent(COLUMN)],
        [batches, batches, rows, columns]
    );
    if recorded::offer(|| Kernel::of_product([&left, &right], &result, &epilogue)) {
        return Ok(());
    }
    let problem = describe([&left, &right], &result, epilogue.body.is_fused())?;
    let schedule = tuning::best_schedule([&left, &right], &result, problem)?;
    run([&left, &right], &result, epilogue, problem, schedule)
}

fn describe([left, right]: [&Matrix; 2], result: &Matrix, is_fused: bool) -> Result<Problem> {
    let [batches, rows, columns] = [BATCH, ROW, COLUMN].map(|part| result.extent(part));
    let (dtype, tensors) = (left.tensor().dtype(), [left.tensor(), right.tensor()]);
    Ok(Problem {
        batches,
        rows,
        columns,
        depth: left.extent(COLUMN).min(right.extent(ROW)),
        dtype,
        parts: if dtype == DType::F32 && result.tensor().device().matmul_precision() == Precision::Highest {
            2
        } else {
            1
        },
        scalable_bytes: tensors
            .into_iter()
            .all(scaling::can_scale)
            .then(|| tensors.iter().map(|tensor| tensor.span() * dtype.size()).sum()),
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
    let mut packing = Packing::default();
    // Each thread of a streamed product reads the few rows along the depth.
    let left = if schedule.method == Method::Streamed {
        left.prepare(COLUMN)?
    } else {
        aligned(left, COLUMN, columns, &mut packing)?
    };
    let factors = [left, aligned(right, ROW, rows, &mut packing)?];
    packing.launch()?;
    let result = result.prepare(COLUMN)?;
    if schedule.splits == 1 {
        return multiply_prepared(factors, result, epilogue, problem, schedule);
    }
    let sizes = [batches, schedule.splits, rows, columns.next_multiple_of(4)];
    let partial = Tensor::empty(device, &sizes, problem.dtype.wide())?;
    let each_split = Matrix::new(partial.clone(), [&[0, 1], &[2], &[3]]).prepare(COLUMN)?;
    multiply_prepared(factors, each_split, Epilogue::none(), problem, schedule)?;
    join(&partial, result, epilogue)
}

/// `partial` has the axes batch, split, row and column.
fn join<B: Scalarwise>(partial: &Tensor, result: Prepared, epilogue: Epilogue<'_, B>) -> Result<()> {
    let splits = partial.size(1);
    let width = run_length(partial.size(3), 16 / partial.dtype().size(), partial.len());
    let runs = partial.len() / splits / width;
    let team = (partial.device().target().costs.processors * 512 / runs).min(splits / 4).clamp(1, 32);
    let team: usize = 1 << team.ilog2();
    let team = settled("joining team", team, |&earlier| earlier.max(team) <= 4 * earlier.min(team));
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

fn aligned(factor: &Matrix, depth_part: usize, reuse: usize, packing: &mut Packing) -> Result<Prepared> {
    let along = factor.nearer(depth_part);
    let prepared = factor.prepare(along)?;
    if !is_worth_packing(factor, &prepared, reuse) {
        return Ok(prepared);
    }
    let oriented = |matrix: Matrix| if along == COLUMN { matrix } else { matrix.transposed() };
    oriented(Matrix::new(packing.add(&oriented(factor.clone()))?, [&[0], &[1], &[2]])).prepare(along)
}

fn multiply_prepared<B: Scalarwise>(
    factors: [Prepared; 2],
    result: Prepared,
    epilogue: Epilogue<'_, B>,
    problem: Problem,
    schedule: Schedule,
) -> Result<()> {
    if schedule.method != Method::Scaled {
        return launch(factors, (Factors::Plain, &[]), result, epilogue, problem, schedule);
    }
    let scaled = scaling::scale(factors.each_ref().map(|factor| &factor.views[0]), problem.parts)?;
    let (mut copies, scales) = (factors.clone(), [&scaled.scales]);
    copies.iter_mut().zip(scaled.parts).for_each(|(copy, parts)| copy.views[0] = parts);
    launch(copies, (Factors::Scaled(problem.parts), &scales), result.clone(), epilogue.clone(), problem, schedule)?;
    let in_registers = schedule::in_registers(schedule, problem, scaled.scales.device().target());
    launch(factors, (Factors::Unscalable, &scales), result, epilogue, problem, in_registers)
}

fn launch<B: Scalarwise>(
    [mut left, mut right]: [Prepared; 2],
    (kind, scales): (Factors, &[&Tensor]),
    mut result: Prepared,
    epilogue: Epilogue<'_, B>,
    problem: Problem,
    Schedule { method, tiling, splits, steps }: Schedule,
) -> Result<()> {
    // A device that runs on the CPU gains less from this than it would lose by compiling more kernels.
    if !result.views[0].device().target().costs.is_cpu {
        // An edge mask costs too little to compile a kernel without it for some of an extent's values.
        let [rows, columns, depth] = [(problem.rows, tiling.m), (problem.columns, tiling.n), (problem.depth, tiling.k)]
            .map(|(extent, tile)| !has_changed("extent", extent) && extent.is_multiple_of(tile));
        left.indexing.stays_inside = [true, rows, depth];
        right.indexing.stays_inside = [true, depth, columns];
        result.indexing.stays_inside = [true, rows, columns];
    }
    let [down, across] = [problem.rows.div_ceil(tiling.m), problem.columns.div_ceil(tiling.n)];
    let views: SmallVec<[&Tensor; 4]> = result.views.iter().collect();
    let (outputs, addends) = views.split_at(epilogue.outputs);
    let width = settled_at_most("stored run", result.width(), outputs[0].len());
    let sink = Sink { width, indexing: result.indexing.clone(), epilogue: epilogue.body };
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
    launch!(tiled_product, [band, far, near / band * problem.batches * splits], near / band, rows_first, scales, kind)
}
