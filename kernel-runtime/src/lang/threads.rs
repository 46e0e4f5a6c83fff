//! Where a thread is in its launch, and how it waits for others.

use super::{
    Val, Vector, refuse,
    trace::{build, with_trace},
};
use crate::DType;
use tilewright_ir::{Barrier, Builtin, Kind};

pub(crate) fn builtin(builtin: Builtin) -> Val<usize> {
    Val::new(DType::U32, build(|builder| builder.builtin(builtin)))
}

/// The thread's number along the first axis of the grid, counted through all its workgroups.
pub fn global_id() -> Val<usize> {
    workgroup_id(0.into()) * workgroup_size() + local_id()
}

/// The thread's number in its workgroup.
pub fn local_id() -> Val<usize> {
    builtin(Builtin::LocalId)
}

/// Threads in a workgroup: a constant.
pub fn workgroup_size() -> Val<usize> {
    (build(|builder| builder.workgroup_size()) as usize).into()
}

fn along(axis: Val<usize>, which: usize, unfolded: fn(u8) -> Builtin) -> Val<usize> {
    match (axis.constant(), with_trace(|trace| trace.folded_grid)) {
        (axis @ 3.., _) => refuse(format!("a grid has axes 0, 1 and 2, but no axis {axis}")),
        (axis, Some(grid)) => Val::new(DType::U32, grid[which][axis]),
        (axis, None) => builtin(unfolded(axis as u8)),
    }
}

/// The workgroup's position along axis 0, 1 or 2 of the grid.
pub fn workgroup_id(axis: Val<usize>) -> Val<usize> {
    along(axis, 0, Builtin::WorkgroupId)
}

/// Workgroups along axis 0, 1 or 2 of the grid.
pub fn workgroup_count(axis: Val<usize>) -> Val<usize> {
    along(axis, 1, Builtin::WorkgroupCount)
}

/// The coordinates of `position` in row-major order over `sizes`. The first takes whatever is left over.
pub fn unravel(position: Val<usize>, sizes: impl Into<Vector<usize>>) -> Vector<usize> {
    let (mut coordinates, mut rest) = (sizes.into().to_vec(), position);
    for (axis, coordinate) in coordinates.iter_mut().enumerate().rev() {
        (*coordinate, rest) = if axis == 0 { (rest, rest) } else { (rest % *coordinate, rest / *coordinate) };
    }
    coordinates.into_iter().collect()
}

/// Waits for every thread of the workgroup, and then sees what they wrote to workgroup memory.
pub fn barrier() {
    build(|builder| builder.statement(Kind::Barrier(Barrier::Workgroup)));
}

/// Waits for every thread of the workgroup, and then sees what they wrote to tensors.
pub fn storage_barrier() {
    build(|builder| builder.statement(Kind::Barrier(Barrier::Storage)));
}
