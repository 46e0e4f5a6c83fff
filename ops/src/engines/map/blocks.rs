//! The map's kernel for transposes, in which a thread takes a small block of elements.
//!
//! The columns of a block are consecutive in the output, and its rows in some input. Each operand is moved along its own
//! contiguous axis, so the transpose happens in registers, with no workgroup memory and no barrier.

use super::{
    Operands,
    lanes::{Body, common_power_of_two, ideal_lanes, run_length},
};
use crate::{engines::formula::Scalarwise, shape::Dims};
use smallvec::SmallVec;
use tilewright_runtime::{Result, capture::settled_first, prelude::*};

/// Elements in a block. More would cost registers and compile time for no wider access.
const MOST_ELEMENTS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Block {
    height: usize,
    width: usize,
    /// Consecutive threads take this many blocks side by side, and then go down.
    abreast: usize,
}

impl Block {
    fn new(operands: &Operands, rows: usize, columns: usize) -> Self {
        let (ideal, len) = (ideal_lanes(&operands.views, operands.outputs()), operands.views[0].len());
        let width = run_length(columns, ideal.min(8), len);
        let height = run_length(rows, ideal.min(MOST_ELEMENTS / width), len);
        // 32 threads then cover a patch that is about square, so they use whole memory sectors in both directions.
        let abreast = (32 * height / width).isqrt().min(columns / width).next_power_of_two();
        Self { height, width, abreast: settled_first("abreast", abreast, len) }
    }

    /// The block's elements, row by row.
    fn load(self, view: &View<Any, DYN>, batch: Vector<usize>, [row, column]: [Val<usize>; 2]) -> Vector<Any> {
        let lines = |view: &View<Any, DYN>, [line, start]: [Val<usize>; 2], count: usize, len: usize| {
            let load = |step: usize| view.load(batch.concat([line + step.into(), start]), len.into()).to_vec();
            (0..count).map(load).collect::<Vec<_>>()
        };
        if !view.is_contiguous(batch.len().into()) {
            return lines(view, [row, column], self.height, self.width).concat().into_iter().collect();
        }
        let columns = lines(&view.t(), [column, row], self.width, self.height);
        (0..self.height).flat_map(|row| columns.iter().map(move |column| column[row])).collect()
    }

    fn store(self, view: &mut View<Any, DYN>, batch: Vector<usize>, [row, column]: [Val<usize>; 2], all: Vector<Any>) {
        for (step, values) in all.to_vec().chunks(self.width).enumerate() {
            view.store(batch.concat([row + step.into(), column]), Vector::from(values));
        }
    }
}

/// `counts` has the sizes of the batch, then the strips of `abreast` blocks, and then the blocks down a strip.
#[kernel]
fn block_map<B: Scalarwise>(
    inputs: &[View<Any, DYN>],
    numbers: &[Any],
    outputs: &mut [View<Any, DYN>],
    counts: &[usize],
    threads: usize,
    #[comptime] block: Block,
    #[comptime] body: Body<B>,
) {
    let (place, last) = (unravel(global_id() / block.abreast, counts), counts.len() - 1);
    let column = (place[last - 1] * block.abreast + global_id() % block.abreast) * block.width;
    if (global_id() >= threads) | (column >= outputs[0].size(last)) {
        return;
    }
    let (batch, corner) = (place.slice(0, last - 1), [place[last] * block.height, column]);
    comptime! {
        // SAFETY: all views have the same sizes, which whole blocks cover, and the corner is inside them.
        let unchecked = |view: &View<Any, DYN>| unsafe { view.unchecked() };
        let loaded: Vec<_> = inputs.iter().map(|input| block.load(&unchecked(input), batch, corner)).collect();
        for (output, values) in outputs.iter().zip(body.apply(&loaded, numbers, block.height * block.width)) {
            block.store(&mut unchecked(output), batch, corner, values);
        }
    };
}

/// Whether blocks beat the flat kernel. The views have the same axes.
pub(super) fn pays(operands: &Operands) -> bool {
    let stores_words = |output: &Tensor| {
        let width = common_power_of_two(output.size(output.rank() - 1), 4);
        width * output.dtype().size() >= 4 || output.dtype() == DType::F16 && output.device().target().f16
    };
    let output = &operands.outputs()[0];
    output.size(output.rank() - 1) >= 8 && operands.outputs().iter().all(stores_words)
}

/// The views have the same axes, and two or more.
pub(super) fn launch<B: Scalarwise>(operands: &Operands, body: Body<B>) -> Result<()> {
    let last = operands.views[0].rank() - 1;
    let along_rows = operands.views.iter().find_map(super::transposed_axis).unwrap_or(last - 1);
    let order: Dims = (0..last).filter(|&axis| axis != along_rows).chain([along_rows, last]).collect();
    let views = operands.views.iter().map(|view| view.permute(&order)).collect::<Result<SmallVec<[_; 4]>>>()?;

    let mut counts = Dims::from_slice(views[0].sizes());
    let (rows, columns) = (counts[last - 1], counts[last]);
    let block = Block::new(operands, rows, columns);
    (counts[last - 1], counts[last]) = (columns.div_ceil(block.width * block.abreast), rows / block.height);
    let threads = counts.iter().product::<usize>() * block.abreast;
    let views: SmallVec<[&Tensor; 4]> = views.iter().collect();
    let (inputs, outputs) = views.split_at(operands.input_count);
    block_map::launch(Grid::covering(threads), inputs, &operands.numbers, outputs, &counts, threads, block, body)
}
