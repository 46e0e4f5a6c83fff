//! Copies matrices to dense ones whose rows can be loaded 16 bytes at a time.

use super::{
    indexer::Indexer,
    matrix::{BATCH, COLUMN, Indexing, Matrix, ROW},
};
use smallvec::SmallVec;
use std::ops::Range;
use tilewright_runtime::{Result, prelude::*};

const THREADS: usize = 256;
/// When transposing, this many neighbouring threads write to one row, so that they fill whole sectors.
const THREADS_TO_A_ROW: usize = 4;

/// The length that a row is padded to: whole wide loads, or a power of two if it is shorter than one.
pub(crate) fn padded(columns: usize, dtype: DType) -> usize {
    columns.next_multiple_of(columns.next_power_of_two().min(16 / dtype.size()))
}

/// Copies that are made in one launch, since a launch takes longer than most copies of a weight.
#[derive(Default)]
#[must_use = "the copies are made by `launch`"]
pub(crate) struct Packing {
    sources: SmallVec<[Tensor; 2]>,
    outs: SmallVec<[Tensor; 2]>,
    /// For each copy: its four counts of blocks, and then its source's layout.
    numbers: Vec<usize>,
    jobs: SmallVec<[Job; 2]>,
    threads: usize,
}

/// What the kernel is specialised on, for one copy.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Job {
    indexing: Indexing,
    /// The rows and columns that one thread moves.
    block: [usize; 2],
    numbers: Range<usize>,
}

impl Packing {
    /// A tensor that will have the batches, rows and [`padded`] columns, with zeros in the padding.
    pub fn add(&mut self, matrix: &Matrix) -> Result<Tensor> {
        let (source, dtype) = (matrix.prepare(matrix.nearer(COLUMN))?, matrix.tensor().dtype());
        let sizes = [matrix.extent(BATCH), matrix.extent(ROW), padded(matrix.extent(COLUMN), dtype)];
        let out = Tensor::empty(matrix.tensor().device(), &sizes, dtype)?;
        if out.is_empty() {
            return Ok(out);
        }
        let is_transposing = source.indexing.along == ROW;
        let block = [if is_transposing { source.width() } else { 1 }, sizes[2].min(16 / dtype.size())];
        let across = sizes[2] / block[1];
        let together = if is_transposing { across.min(THREADS_TO_A_ROW) } else { across };
        let counts = [sizes[0], across.div_ceil(together), sizes[1].div_ceil(block[0]), together];
        let first = self.numbers.len();
        self.numbers.extend(counts.into_iter().chain(source.numbers));
        self.jobs.push(Job { indexing: source.indexing, block, numbers: first..self.numbers.len() });
        self.threads += counts.iter().product::<usize>().next_multiple_of(THREADS);
        self.sources.push(source.views[0].clone());
        self.outs.push(out.clone());
        Ok(out)
    }

    pub fn launch(self) -> Result<()> {
        if self.jobs.is_empty() {
            return Ok(());
        }
        let [sources, outs] = [&self.sources, &self.outs].map(SmallVec::<[&Tensor; 2]>::from_iter);
        pack::launch(Grid::covering(self.threads), &sources, &outs, &self.numbers, self.jobs)
    }
}

/// Each copy has its own run of workgroups.
#[kernel(workgroup_size = THREADS)]
fn pack(
    sources: &[View<Any, DYN>],
    outs: &mut [View<Any, 3>],
    numbers: &[usize],
    #[comptime] jobs: SmallVec<[Job; 2]>,
) {
    let mut first = 0;
    #[unroll]
    for at in 0..sources.len() {
        let job = &jobs[at];
        let (counts, layout) = comptime! { numbers[job.numbers.clone()].split_at(4) };
        let threads = (counts[0] * counts[1] * counts[2] * counts[3]).next_multiple_of(THREADS);
        if (global_id() >= first) & (global_id() - first < threads) {
            let digits = unravel(global_id() - first, counts);
            let block = [digits[0], digits[2], digits[1] * counts[3] + digits[3]];
            pack_block(&sources[at], layout, &mut outs[at], block, job);
        }
        first += threads;
    }
}

/// Moves one block, and turns it in registers if it must.
#[device]
fn pack_block(source: &View<Any, DYN>, layout: &[usize], out: &mut View<Any, 3>, at: [usize; 3], job: &Job) {
    let (indexing, block) = (&job.indexing, job.block);
    let [batch, row, column] = [at[0], at[1] * block[0], at[2] * block[1]];
    if !out.contains([batch, row, column]) {
        return;
    }
    let indexer = Indexer { indexing, numbers: layout };
    if indexing.along == COLUMN {
        out.store([batch, row, column], indexer.load(source, [batch, row, column], block[1]));
        return;
    }
    let load = |j: usize| indexer.load(source, [batch, row, column + j], block[0]);
    let columns = comptime! { (0..job.block[1]).map(|j| load(j.into())).collect::<Vec<_>>() };
    #[unroll]
    for i in 0..block[0] {
        out.store([batch, row + i, column], Vector::from_fn(block[1], |j| columns[j][i]));
    }
}
