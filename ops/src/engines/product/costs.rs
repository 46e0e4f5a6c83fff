//! The ways to compute a product, and what each costs.

use super::streaming;
use tilewright_runtime::{DType, tile::Tiling};

/// What multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    Fragments,
    Registers,
    /// See [`streaming`].
    Streamed,
}

/// A tiling, with nanoseconds fitted to timings of an H100. Only their ratios matter on another GPU.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub method: Method,
    pub tiling: Tiling,
    /// Workgroups that the registers of one processor hold.
    pub resident: usize,
    /// A workgroup that has the processor to itself.
    pub first: Cost,
    /// What each further one adds, since it works while the others wait.
    pub further: Cost,
}

/// For each step, and for the first loads and the stores.
pub(super) type Cost = [usize; 2];

const fn candidate(
    method: Method,
    [m, n, k, threads]: [usize; 4],
    resident: usize,
    first: Cost,
    further: Cost,
) -> Candidate {
    Candidate { method, tiling: Tiling::new(m, n, k).with_threads(threads), resident, first, further }
}

const fn fragments(tiling: [usize; 4], resident: usize, first: Cost, further: Cost) -> Candidate {
    candidate(Method::Fragments, tiling, resident, first, further)
}

const fn registers(tiling: [usize; 4], resident: usize, first: Cost, further: Cost) -> Candidate {
    candidate(Method::Registers, tiling, resident, first, further)
}

/// For f16 and bf16.
pub(super) const HALF: &[Candidate] = &[
    fragments([128, 128, 64, 128], 2, [1100, 3200], [700, 400]),
    fragments([128, 256, 32, 512], 1, [900, 4100], [0, 0]),
    fragments([128, 256, 32, 256], 1, [900, 4100], [0, 0]),
    fragments([128, 128, 64, 256], 2, [1020, 2400], [900, 400]),
    fragments([128, 128, 32, 256], 2, [690, 2400], [410, 400]),
    fragments([128, 128, 32, 128], 2, [690, 3200], [310, 400]),
    fragments([128, 96, 64, 128], 2, [950, 2400], [600, 400]),
    fragments([96, 128, 64, 128], 2, [950, 2400], [600, 400]),
    fragments([128, 64, 64, 128], 3, [800, 1500], [400, 300]),
    fragments([64, 128, 64, 128], 3, [800, 1500], [400, 300]),
    fragments([128, 64, 32, 128], 3, [600, 1500], [200, 300]),
    fragments([64, 128, 32, 128], 3, [600, 1500], [200, 300]),
    fragments([128, 64, 64, 256], 2, [780, 1040], [400, 300]),
    fragments([64, 128, 64, 256], 2, [780, 1090], [400, 300]),
    fragments([64, 64, 128, 256], 2, [900, 1130], [400, 300]),
    fragments([64, 64, 64, 128], 4, [660, 1100], [200, 200]),
    fragments([64, 64, 32, 128], 5, [520, 500], [110, 270]),
    fragments([32, 128, 32, 128], 5, [540, 500], [120, 350]),
    fragments([128, 32, 32, 128], 5, [540, 500], [120, 350]),
    fragments([32, 64, 64, 128], 5, [600, 500], [130, 200]),
    fragments([16, 128, 32, 128], 6, [540, 500], [80, 70]),
    fragments([16, 128, 16, 64], 10, [500, 500], [50, 70]),
    fragments([32, 32, 128, 128], 4, [760, 580], [160, 100]),
    fragments([32, 32, 64, 128], 6, [570, 210], [80, 190]),
    fragments([32, 32, 32, 64], 12, [530, 50], [40, 140]),
    fragments([16, 16, 32, 32], 24, [480, 80], [20, 30]),
];
/// For f32, as parts of f16.
pub(super) const SPLIT: &[Candidate] = &[
    fragments([128, 128, 16, 128], 2, [950, 4000], [750, 400]),
    fragments([128, 128, 32, 128], 2, [1800, 4000], [1400, 400]),
    fragments([128, 128, 32, 256], 1, [1600, 3000], [0, 0]),
    fragments([128, 256, 16, 256], 1, [1600, 4000], [0, 0]),
    fragments([128, 96, 16, 128], 2, [800, 3000], [600, 400]),
    fragments([128, 96, 32, 128], 2, [1400, 3000], [1100, 400]),
    fragments([96, 128, 32, 128], 2, [1400, 3000], [1100, 400]),
    fragments([128, 64, 32, 128], 2, [1100, 2000], [800, 400]),
    fragments([64, 128, 16, 128], 3, [700, 2000], [450, 400]),
    fragments([64, 128, 32, 128], 2, [1100, 2000], [800, 400]),
    fragments([64, 256, 16, 128], 2, [1000, 4000], [850, 400]),
    fragments([64, 64, 32, 128], 3, [800, 1200], [450, 200]),
    fragments([64, 64, 64, 128], 2, [1200, 1200], [900, 200]),
    fragments([32, 128, 32, 128], 3, [900, 1200], [550, 200]),
    fragments([32, 64, 32, 128], 4, [700, 800], [300, 200]),
    fragments([32, 32, 64, 128], 3, [850, 600], [350, 100]),
];
pub(super) const WIDE: &[Candidate] = &[
    registers([64, 64, 16, 128], 4, [670, 1200], [320, 10]),
    registers([32, 32, 16, 64], 10, [440, 250], [100, 50]),
    registers([128, 64, 16, 128], 3, [1090, 4500], [580, 50]),
    registers([32, 128, 16, 128], 4, [720, 1130], [360, 10]),
    registers([16, 32, 32, 128], 6, [500, 150], [200, 210]),
    registers([8, 128, 16, 128], 5, [530, 30], [150, 50]),
];
/// These fit in WebGPU's 16 KiB of workgroup memory, and are quick to compile.
pub(super) const PORTABLE: &[Candidate] = WIDE.split_at(2).0;
/// For elements of 8 bytes, and for a device that runs on the CPU, which takes seconds to compile a larger one.
pub(super) const SMALLEST: &[Candidate] = &[registers([32, 32, 16, 32], 8, [500, 250], [120, 50])];

/// For a product of so few rows, whose right factor is contiguous along the depth or else along its rows.
pub(super) fn streamed(rows: usize, dtype: DType, is_along_depth: bool) -> impl Iterator<Item = Candidate> {
    let shapes: &[[usize; 2]] = match is_along_depth {
        true => &[[4, 256], [4, 128], [8, 128], [16, 128], [8, 64], [32, 128], [128, 128]],
        false => &[[16, 256], [32, 256], [32, 128], [64, 256], [64, 128], [256, 128]],
    };
    shapes.iter().map(move |&[columns, threads]| {
        let tiling = [rows.next_power_of_two(), columns, streaming::step_depth(columns, threads, dtype), threads];
        let each = threads * (4 + tiling[0]) / 2;
        candidate(Method::Streamed, tiling, 512 / threads, [600 + each / 2, 500], [each, 100])
    })
}
