//! How many workgroups a launch has.

use crate::{Error, Result};

/// The most workgroups that a device takes along one axis.
const MAX_ALONG_AXIS: u32 = 65_535;

/// How many workgroups a launch has, along up to three axes. It may have up to 2³¹ in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    counts: [usize; 3],
    /// The first count is of threads.
    covers: bool,
}

impl Grid {
    /// Enough workgroups for this many threads. The last workgroup may have some to spare.
    pub fn covering(threads: usize) -> Self {
        Self { counts: [threads, 1, 1], covers: true }
    }

    /// This many workgroups along each of one, two or three axes.
    pub fn workgroups<const N: usize>(counts: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a grid has one, two or three axes") };
        Self { counts: std::array::from_fn(|axis| counts.get(axis).copied().unwrap_or(1)), covers: false }
    }

    /// The counts that the kernel sees.
    pub(super) fn resolve(self, workgroup_size: usize) -> Result<[u32; 3]> {
        let mut counts = self.counts;
        if self.covers {
            counts[0] = counts[0].div_ceil(workgroup_size);
        }
        let total = counts.iter().fold(1_u64, |total, &count| total.saturating_mul(count as u64));
        // `global_id` must not wrap.
        if total > 1 << 31 || (counts[0] as u64).saturating_mul(workgroup_size as u64) > 1 << 32 {
            return Err(Error::invalid(
                "grid",
                format!("{counts:?} is past the limit of 2^31 workgroups, or 2^32 threads in a row"),
            )
            .past_a_limit());
        }
        Ok(if total == 0 { [0; 3] } else { counts.map(|count| count as u32) })
    }
}

/// How the workgroups that the device runs stand for those of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Mapping {
    Direct,
    /// See [`folded`].
    Folded,
    /// See [`slices`]. This word of the launch has the position of the slice's first workgroup.
    Sliced(u32),
}

/// Cuts a launch with more `load` than a submission may have into runs of workgroups: the first of each, and how many.
///
/// There is nothing to gain from runs of fewer than `least`.
pub(super) fn slices(counts: [u32; 3], load: f32, least: u32) -> Option<impl Iterator<Item = (u32, u32)>> {
    let total = counts.iter().product::<u32>();
    let length = ((total as f32 / load) as u32).max(least).max(1);
    let run = length.min(MAX_ALONG_AXIS);
    (length < total).then(|| (0..total).step_by(run as usize).map(move |first| (first, run.min(total - first))))
}

/// The counts for the device, if it cannot take these as they are. The kernel then works out its ids, and the surplus
/// workgroups exit.
pub(super) fn folded(counts: [u32; 3]) -> Option<[u32; 3]> {
    counts.iter().any(|&count| count > MAX_ALONG_AXIS).then(|| {
        let total = counts.iter().product::<u32>();
        let rows = total.div_ceil(MAX_ALONG_AXIS);
        [total.div_ceil(rows), rows, 1]
    })
}
