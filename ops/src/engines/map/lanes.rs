//! How the elements of a tensor are dealt out to threads, several to each.

use crate::engines::formula::Scalarwise;
use smallvec::SmallVec;
use std::panic::Location;
use tilewright_runtime::{capture::settled_at_most, prelude::*};

/// The greatest power of two that divides both.
pub(crate) fn common_power_of_two(a: usize, b: usize) -> usize {
    1 << (a | b).trailing_zeros()
}

/// A power of two that divides both, which a kernel for so many `elements` is specialised on.
///
/// It is the greatest, unless a graph has a kernel for a lesser one from its earlier sizes.
#[track_caller]
pub(crate) fn run_length(a: usize, b: usize, elements: usize) -> usize {
    settled_at_most(Location::caller(), common_power_of_two(a, b), elements)
}

/// Elements in the widest load.
pub(crate) fn widest(dtype: DType) -> usize {
    16 / dtype.size()
}

/// Elements for each thread: 16 bytes of the widest tensor, and at least a whole word of each output.
pub(super) fn ideal_lanes(views: &[Tensor], outputs: &[Tensor]) -> usize {
    let wide_load = views.iter().map(|view| widest(view.dtype())).fold(16, usize::min);
    outputs.iter().map(|output| widest(output.dtype()) / 4).fold(wide_load, usize::max)
}

/// How a thread's consecutive elements fall into the rows of a view.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Rows {
    /// This many are sure to lie in one row.
    run: u8,
    /// They make several runs, but touch two rows at most.
    touch_two: bool,
}

impl Rows {
    /// `run` is a power of two that divides both the length of a row and the thread's `lanes`.
    pub fn new(row: usize, lanes: usize, run: usize) -> Self {
        Self { run: run as u8, touch_two: lanes > 2 * run && row >= lanes }
    }

    pub fn of(view: &Tensor, lanes: usize) -> Self {
        let row = view.size(view.rank() - 1);
        let best = Self::new(row, lanes, run_length(row, lanes, view.len()));
        Self { touch_two: settled_at_most("rows touched", best.touch_two, view.len()), ..best }
    }

    pub fn run(self) -> usize {
        self.run.into()
    }

    /// Where each run starts, among `count` elements from row-major position `first` on.
    pub fn starts(self, sizes: Vector<usize>, first: Val<usize>, count: usize) -> Vec<Vector<usize>> {
        let (steps, locate) = ((0..count).step_by(self.run()), |step: usize| unravel(first + step.into(), sizes));
        if !self.touch_two || sizes.len() < 3 {
            return steps.map(locate).collect();
        }
        // Choosing between two rows is cheaper than dividing again.
        let (head, tail) = (locate(0), locate(count - self.run()));
        steps.map(|step| if step == 0 { head } else { advanced(head, tail, sizes, step.into()) }).collect()
    }

    /// `count` elements of a view from row-major position `first` on.
    pub fn load(self, view: &View<Any, DYN>, first: Val<usize>, count: usize) -> Vector<Any> {
        let starts = self.starts(view.sizes(), first, count);
        starts.into_iter().flat_map(|start| view.load(start, self.run().into())).collect()
    }

    /// The reverse of [`load`](Self::load).
    pub fn store(self, view: &mut View<Any, DYN>, first: Val<usize>, values: Vector<Any>) {
        let starts = self.starts(view.sizes(), first, values.len());
        for (start, run) in starts.into_iter().zip(values.to_vec().chunks(self.run())) {
            view.store(start, Vector::from(run));
        }
    }
}

/// The index `step` elements after `head`, which is in the row of `head` or that of `tail`.
#[device]
fn advanced(head: Vector<usize>, tail: Vector<usize>, sizes: Vector<usize>, step: usize) -> Vector<usize> {
    let last = sizes.len() - 1;
    let column = head[last] + step;
    select(column < sizes[last], head.with(last, column), tail.with(last, column - sizes[last]))
}

/// A [`Scalarwise`], and where it gets each argument from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Body<B> {
    pub function: B,
    /// For each argument: whether it is the next number, or else from the next input.
    pub is_number: SmallVec<[bool; 8]>,
}

impl<B: Scalarwise> Body<B> {
    /// From the lanes of each input to those of each output.
    pub fn apply(&self, inputs: &[Vector<Any>], numbers: &[Val<Any>], lanes: usize) -> Vec<Vector<Any>> {
        let inputs: Vec<_> = inputs.iter().map(|values| values.to_vec()).collect();
        let compute = |lane: usize| {
            let (mut elements, mut numbers) = (inputs.iter().map(|values| values[lane]), numbers.iter().copied());
            let next = |&is_number: &bool| if is_number { numbers.next() } else { elements.next() };
            self.function.apply(self.is_number.iter().filter_map(next).collect()).to_vec()
        };
        let results: Vec<_> = (0..lanes).map(compute).collect();
        (0..results[0].len()).map(|output| results.iter().map(|lane| lane[output]).collect()).collect()
    }
}
