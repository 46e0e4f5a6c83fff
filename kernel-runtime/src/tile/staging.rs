//! Moves an operand into workgroup memory.

use super::{TileOperand, longest_run};
use crate::{
    lang::{memory::WIDEST_BYTES, shared::allocate},
    prelude::*,
};

/// Wide accesses to workgroup memory are served for this many threads at once, if they meet no bank twice.
const SERVED_TOGETHER: usize = 8;

/// An operand's place in workgroup memory: lines, each padded to spread them over the banks.
pub(super) struct Stage {
    pub lines: View<Any, 2>,
    /// Whether a line runs along the depth of the product.
    pub is_along_depth: bool,
    pub depth: usize,
    /// The lines cross the operand's contiguous axis, so that it is stored an element at a time.
    is_turned: bool,
}

/// What one thread has loaded: runs, each with its line of the operand and its place in it.
pub(super) struct Loaded(Vec<([Val<usize>; 2], Vector<Any>)>);

impl Stage {
    /// `depth_axis` is the axis of the operand that is summed over, and `along` the one that lines run along.
    pub fn new(operand: &TileOperand<'_>, depth_axis: usize, along: usize, dtype: DType) -> Self {
        let name = if depth_axis == 1 { "left_tile" } else { "right_tile" };
        let padding = WIDEST_BYTES / dtype.size();
        let sizes = [operand.sizes[1 - along], operand.sizes[along].next_multiple_of(padding) + padding];
        Self {
            lines: allocate(name, dtype, sizes.map(Val::from).into()).typed(),
            is_along_depth: along == depth_axis,
            depth: operand.sizes[depth_axis],
            is_turned: along != operand.along,
        }
    }

    /// Neighbouring threads load neighbouring runs.
    pub fn load(&self, operand: &TileOperand<'_>) -> Loaded {
        let (line_len, count) = (operand.sizes[operand.along], operand.sizes[1 - operand.along]);
        let run = longest_run(line_len, WIDEST_BYTES / operand.dtype.size());
        let (per_line, threads) = (line_len / run, workgroup_size().constant());
        // Short lines that are stored at once lie on other banks only if they are `per_line` apart.
        let is_spread = !self.is_turned
            && matches!(per_line, 2 | 4)
            && threads.is_multiple_of(per_line * SERVED_TOGETHER)
            && count.is_multiple_of(SERVED_TOGETHER);
        let runs = (0..count * per_line).step_by(threads).map(|first| {
            let position = local_id() + first.into();
            let at = position % per_line.into() * run.into();
            let line = match is_spread {
                true => spread(local_id() / per_line.into(), per_line.into()) + (first / per_line).into(),
                false => position / per_line.into(),
            };
            // A thread that has no run left repeats the last line's, and drops it.
            let inside = if first + threads <= count * per_line { line } else { line.min((count - 1).into()) };
            let values = (operand.load)(if operand.along == 1 { [inside, at] } else { [at, inside] }, run.into());
            if values.len() != run {
                refuse(format!("a tile's operand gives {} elements where {run} are asked for", values.len()));
            }
            ([line, at], values)
        });
        Loaded(runs.collect())
    }

    fn store(&self, loaded: Loaded) {
        let mut lines = if self.is_turned { self.lines.t() } else { self.lines.clone() };
        loaded.0.into_iter().for_each(|(index, values)| lines.store(index, values));
    }
}

/// Reorders each group of lines, so that those of the threads served together are `per_line` apart.
#[device]
fn spread(line: usize, per_line: usize) -> usize {
    let together = SERVED_TOGETHER / per_line;
    line / SERVED_TOGETHER * SERVED_TOGETHER + line % together * per_line + line / together % per_line
}

/// Waits until the old operands have been used, and puts these in their place.
pub(super) fn replace(stages: &[Stage; 2], loaded: [Loaded; 2]) {
    barrier();
    stages.iter().zip(loaded).for_each(|(stage, loaded)| stage.store(loaded));
    barrier();
}
