//! How a product is cut into tiles.

use super::{fragments::least_strip_bytes, squarest_split, staging::line_sizes};
use crate::prelude::*;

/// The sizes of a product's tiles. As a `#[comptime]` parameter of a kernel, it also sets the workgroup's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// Rows of the result that one workgroup computes.
    pub m: usize,
    /// Columns of the result that one workgroup computes.
    pub n: usize,
    /// The depth of one step.
    pub k: usize,
    threads: usize,
}

impl Tiling {
    /// Tiles of `m` by `n`, summed in steps of `k` by 128 threads.
    pub const fn new(m: usize, n: usize, k: usize) -> Self {
        Self { m, n, k, threads: 128 }
    }

    /// The same tiles, for a workgroup of another size.
    #[must_use]
    pub const fn with_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Threads in a workgroup.
    pub const fn threads(&self) -> usize {
        self.threads
    }

    /// The workgroup memory of a product in these tiles, with so many factors of `dtype` on each side, however they lie.
    ///
    /// It is on fragments if `dtype` has 16 bits. There is no answer if the target cannot run it so.
    pub fn workgroup_bytes(&self, dtype: DType, factors: usize, target: &Target) -> Option<usize> {
        let staged = |outer: usize| {
            let bytes = |along| line_sizes([outer, self.k], along, dtype).iter().product::<usize>() * dtype.size();
            bytes(0).max(bytes(1))
        };
        let strips = if dtype.size() == 2 {
            let (size, lanes) = (target.fragments?.size as usize, target.subgroups?.max as usize);
            let divides = self.threads.is_multiple_of(lanes)
                && [self.m, self.n, self.k].iter().all(|len| len.is_multiple_of(size));
            divides.then(|| squarest_split(self.threads / lanes, [self.m / size, self.n / size]))??;
            least_strip_bytes(self.threads, target)
        } else {
            squarest_split(self.threads, [self.m, self.n]).map(|_| 0)?
        };
        let bytes = factors * (staged(self.m) + staged(self.n)) + strips;
        (bytes <= target.workgroup_bytes as usize && self.threads <= target.max_workgroup_size as usize)
            .then_some(bytes)
    }

    /// A workgroup for each tile of a result with these rows and columns.
    pub fn grid(&self, [rows, columns]: [usize; 2]) -> Grid {
        Grid::workgroups([columns.div_ceil(self.n.max(1)), rows.div_ceil(self.m.max(1))])
    }
}

/// As in `128x64x32/256`: rows, columns, depth and threads.
impl std::fmt::Display for Tiling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}x{}x{}/{}", self.m, self.n, self.k, self.threads)
    }
}

#[device]
impl Tiling {
    /// In a kernel launched over [`grid`](Self::grid): the first row and column of this workgroup's tile.
    pub fn origin(&self) -> [usize; 2] {
        [workgroup_id(1) * self.m, workgroup_id(0) * self.n]
    }
}
