//! Moves an operand into workgroup memory, in the form that a product reads it in.

use super::{
    exchange::{Places, Runs, exchange},
    longest_run,
    operand::Source,
    plan::{self, Class, Layout, with_tiles},
};
use crate::{
    lang::{memory::WIDEST_BYTES, shared::allocate},
    prelude::*,
};
use tilewright_ir::ValueId;

/// Accesses to workgroup memory are served this many bytes at once, if they meet no bank twice.
const SERVED_BYTES: usize = 128;

/// An operand, apart from its elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Description {
    pub dtype: DType,
    pub sizes: [usize; 2],
    /// The axis that it is loaded along.
    pub along: usize,
    pub precision: Precision,
}

impl Description {
    pub fn new(dtype: DType, sizes: [usize; 2], along: usize) -> Self {
        Self { dtype, sizes, along, precision: Precision::default() }
    }
}

/// The use of an operand in one product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Form {
    /// 0 on the left and 1 on the right, which is also the axis that it shares with the sums.
    pub side: usize,
    pub sums: Class,
    /// If the product suits fragments: their dtype, and how many parts of it make an element.
    pub for_fragments: Option<(DType, usize)>,
}

/// An operand's place in workgroup memory: lines, each padded to spread them over the banks.
#[derive(Clone)]
pub(super) struct Stage {
    /// The parts of a split line lie side by side.
    pub lines: View<Any, 2>,
    pub side: usize,
    pub parts: usize,
    sizes: [usize; 2],
    /// The axis that lines run along.
    along: usize,
}

/// An operand that a product can read.
#[derive(Clone)]
pub(super) enum Ready {
    Staged(Stage),
    /// A subgroup's fragments, for each step of depth.
    Held(Vec<Vec<ValueId>>),
}

impl Stage {
    /// There is none while the plan is out of date, and the kernel will be traced again.
    pub fn new(operand: Description, Form { side, sums, for_fragments }: Form) -> Option<Self> {
        let ((dtype, parts), along) = match sums.layout() {
            Layout::Fragments(_) => (for_fragments?, operand.along),
            // A thread's run of rows or columns is one load only if the lines cross the depth.
            Layout::Blocks(blocks) => ((sums.dtype, 1), if blocks.has_whole_runs(side) { side } else { operand.along }),
            Layout::Teams => return None,
        };
        let (name, padding) = (["left_tile", "right_tile"][side], WIDEST_BYTES / dtype.size());
        let sizes = [operand.sizes[1 - along], (parts * operand.sizes[along]).next_multiple_of(padding) + padding];
        let lines = allocate(name, dtype, sizes.map(Val::from).into()).typed();
        Some(Self { lines, side, parts, sizes: operand.sizes, along })
    }

    pub fn depth(&self) -> usize {
        self.sizes[1 - self.side]
    }

    pub fn line_len(&self) -> usize {
        self.sizes[self.along]
    }

    pub fn is_along_depth(&self) -> bool {
        self.along != self.side
    }

    pub fn fetch(&self, operand: &TileOperand<'_>) -> Runs {
        let is_turned = self.along != operand.description.along;
        match &operand.source {
            // Fragments of bf16 are read from whole words.
            Source::Tile(elements) if elements.teams.run == 1 && self.lines.dtype() == DType::Bf16 => {
                let starts = starts(self.sizes, 2, None).map(|([line, at], _)| [line, at]).collect();
                let pairs = Places { run: 2, starts };
                let values = exchange(self.sizes, &elements.runs(), &pairs);
                pairs.holding(values)
            }
            _ if is_turned => fetch_in_order(operand, None),
            _ => fetch(operand, self.lines.dtype()),
        }
    }

    pub fn store(&self, runs: &Runs, part: usize) {
        let len = self.line_len();
        let lines = if self.parts == 1 {
            self.lines.clone()
        } else {
            self.lines.narrow(1.into(), (part * len).into(), len.into())
        };
        runs.store(&if self.along == 1 { lines } else { lines.t() }, 0);
    }
}

/// This thread's share of an operand, for lines of `staged` that run as it is loaded.
pub(super) fn fetch(operand: &TileOperand<'_>, staged: DType) -> Runs {
    fetch_in_order(operand, Some(staged))
}

fn fetch_in_order(operand: &TileOperand<'_>, staged: Option<DType>) -> Runs {
    let Description { dtype, sizes, along, .. } = operand.description;
    let load = match &operand.source {
        Source::Closure(load) => load,
        Source::Read(runs, _) => return runs.clone(),
        Source::Tile(elements) => return elements.runs(),
        Source::Staged(_) => unreachable!("only a product sees a staged operand as a `TileOperand`"),
    };
    let run = longest_run(sizes[along], WIDEST_BYTES / dtype.size());
    let oriented = |[line, at]: [Val<usize>; 2]| if along == 1 { [line, at] } else { [at, line] };
    let runs = starts([sizes[1 - along], sizes[along]], run, staged)
        .map(|([line, at], inside)| (oriented([line, at]), load(oriented([inside, at]), run.into())));
    Runs { along, runs: runs.collect() }
}

/// The line and the place in it of this thread's runs, such that neighbouring threads have neighbouring runs.
///
/// A thread that has no run left gets one past the lines. So each run also comes with a line that is safe to read.
fn starts(
    [count, line_len]: [usize; 2],
    run: usize,
    staged: Option<DType>,
) -> impl Iterator<Item = ([Val<usize>; 2], Val<usize>)> {
    let (per_line, threads) = (line_len / run, workgroup_size().constant());
    // Short lines that are stored at once lie on other banks only if they are some way apart.
    let group = SERVED_BYTES / WIDEST_BYTES;
    let apart = staged.map(|dtype| line_len * dtype.size() / WIDEST_BYTES).filter(|apart| {
        matches!(apart, 2 | 4) && threads.is_multiple_of(per_line * group) && count.is_multiple_of(group)
    });
    (0..count * per_line).step_by(threads).map(move |first| {
        let position = local_id() + first.into();
        // Where whole lines lie between a thread's runs, their addresses differ by constants.
        let [line, at] = match apart {
            _ if !threads.is_multiple_of(per_line) => [position / per_line.into(), position % per_line.into()],
            Some(apart) => [spread(local_id() / per_line.into(), apart.into()), local_id() % per_line.into()],
            None => [local_id() / per_line.into(), local_id() % per_line.into()],
        };
        let line = if threads.is_multiple_of(per_line) { line + (first / per_line).into() } else { line };
        let inside = if first + threads <= count * per_line { line } else { line.min((count - 1).into()) };
        ([line, at * run.into()], inside)
    })
}

/// Reorders each group of lines, so that those that are stored at once are `apart`.
#[device]
fn spread(line: usize, apart: usize) -> usize {
    let group = SERVED_BYTES / WIDEST_BYTES;
    let together = group / apart;
    line / group * group + line % together * apart + line / together % apart
}

/// Waits until the old operands have been used, and puts these in their place.
pub(super) fn replace(fetched: &[(&Stage, Runs)], wait: fn()) {
    wait();
    fetched.iter().for_each(|(stage, runs)| stage.store(runs, 0));
    wait();
}

/// Numbers an operand, and makes room for each form in which it will be used.
pub(super) fn reserve(description: Description) -> (Staged, Vec<(Form, Stage)>) {
    let (number, forms) = plan::next_staged();
    let stages = forms.into_iter().filter_map(|form| Some((form, Stage::new(description, form)?)));
    (Staged { description, number }, stages.collect())
}

pub(super) fn publish(staged: Staged, forms: Vec<(Form, Ready)>) {
    with_tiles(|tiles| tiles.staged[staged.number] = forms);
}

pub(super) fn stage(operand: &TileOperand<'_>) -> Staged {
    let (staged, stages) = reserve(operand.description);
    replace(&stages.iter().map(|(_, stage)| (stage, stage.fetch(operand))).collect::<Vec<_>>(), barrier);
    let ready = |(form, stage): (Form, Stage)| match form.sums.layout() {
        Layout::Fragments(fragments) => (form, fragments.hold(stage)),
        _ => (form, Ready::Staged(stage)),
    };
    publish(staged, stages.into_iter().map(ready).collect());
    staged
}

/// A staged operand in one form. There is none while the plan is out of date.
pub(super) fn find(number: usize, form: Form) -> Option<Ready> {
    plan::note_form(number, form);
    with_tiles(|tiles| tiles.staged[number].iter().find(|(known, _)| *known == form).map(|(_, ready)| ready.clone()))
}
