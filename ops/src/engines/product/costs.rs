//! The ways to compute a product, and what each costs.

use super::streaming;
use tilewright_runtime::{DType, tile::Tiling};

/// What multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    Fragments,
    /// On fragments, by [`scaling`](super::scaling).
    Scaled,
    Registers,
    /// See [`streaming`].
    Streamed,
}

/// A tiling, with nanoseconds fitted to timings of an H100. Only their ratios matter on another GPU.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub method: Method,
    pub tiling: Tiling,
    /// Workgroups that one processor holds, if it has the workgroup memory for them.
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
    fragments([128, 128, 64, 128], 2, [1151, 2271], [624, 1524]),
    fragments([128, 128, 32, 128], 2, [619, 2584], [370, 1908]),
    fragments([128, 96, 64, 128], 2, [1023, 2235], [545, 1130]),
    fragments([96, 128, 64, 128], 2, [1081, 1918], [464, 1482]),
    fragments([128, 64, 64, 256], 2, [762, 1552], [529, 561]),
    fragments([64, 128, 64, 256], 2, [787, 1458], [532, 682]),
    fragments([64, 128, 32, 128], 3, [472, 1718], [265, 827]),
    fragments([64, 64, 64, 128], 4, [451, 1701], [330, 215]),
    fragments([32, 128, 32, 128], 4, [361, 1301], [210, 333]),
    fragments([32, 64, 64, 128], 5, [359, 1433], [244, 54]),
    fragments([32, 32, 128, 128], 4, [494, 1038], [323, 0]),
    fragments([32, 32, 32, 64], 8, [248, 1163], [76, 0]),
    fragments([16, 128, 32, 128], 5, [457, 843], [137, 158]),
    fragments([16, 128, 16, 64], 5, [405, 728], [34, 133]),
    fragments([16, 16, 32, 32], 24, [199, 1204], [41, 0]),
];
/// For f32, as two parts of f16. Larger tiles leave too few registers to load ahead.
pub(super) const TWO_PARTS: &[Candidate] = &[
    fragments([64, 64, 64, 128], 2, [934, 2200], [540, 600]),
    fragments([96, 64, 32, 128], 2, [730, 2600], [371, 900]),
    fragments([32, 128, 32, 128], 2, [676, 2500], [259, 600]),
    fragments([32, 64, 64, 128], 3, [791, 1800], [314, 400]),
];
pub(super) const WIDE: &[Candidate] = &[
    registers([64, 64, 16, 128], 4, [620, 900], [370, 200]),
    registers([32, 32, 16, 64], 10, [360, 220], [125, 30]),
    registers([128, 64, 16, 128], 3, [1140, 1340], [680, 120]),
    registers([32, 128, 16, 128], 4, [640, 720], [420, 40]),
    registers([16, 32, 32, 128], 3, [335, 400], [235, 0]),
    registers([8, 128, 16, 128], 5, [545, 610], [190, 45]),
];
/// For elements of 8 bytes, and for a device that runs on the CPU, which takes seconds to compile a larger one.
pub(super) const SMALLEST: &[Candidate] = &[registers([32, 32, 16, 32], 8, [500, 250], [120, 50])];

/// For a product of so few rows, whose right factor is contiguous along the depth or else along its rows.
pub(super) fn streamed(rows: usize, dtype: DType, is_along_depth: bool) -> impl Iterator<Item = Candidate> {
    let shapes: &[[usize; 2]] = match is_along_depth {
        true => &[[4, 128], [8, 64], [16, 128], [128, 128]],
        false => &[[32, 256], [64, 128], [256, 128]],
    };
    shapes.iter().map(move |&[columns, threads]| {
        let tiling = [rows.next_power_of_two(), columns, streaming::step_depth(columns, threads, dtype), threads];
        let each = threads * (16 + 3 * tiling[0]) / 10;
        candidate(Method::Streamed, tiling, 512 / threads, [400 + each / 2, 500], [each, 100])
    })
}
