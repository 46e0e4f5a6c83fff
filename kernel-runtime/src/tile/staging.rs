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
}

impl Description {
    pub fn transposed(self) -> Self {
        Self { sizes: [self.sizes[1], self.sizes[0]], along: 1 - self.along, ..self }
    }
}

/// The use of an operand in one product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Form {
    /// 0 on the left and 1 on the right, which is also the axis that it shares with the sums.
    pub side: usize,
    pub sums: Class,
    pub suits_fragments: bool,
    /// It is the transpose of what was staged.
    pub is_transposed: bool,
}

impl Form {
    /// The dtype of an operand's lines, and the axis that they run along. There are none while the plan is out of date.
    fn lines(self, operand: Description) -> Option<(DType, usize)> {
        // The operand's axis that it shares with the sums.
        let outer = if self.is_transposed { 1 - self.side } else { self.side };
        match self.sums.layout() {
            Layout::Fragments(_) => self.suits_fragments.then_some((operand.dtype, operand.along)),
            // A thread's run of rows or columns is one load only if the lines cross the depth.
            Layout::Blocks(blocks) => {
                Some((self.sums.dtype, if blocks.has_whole_runs(self.side) { outer } else { operand.along }))
            }
            Layout::Teams => None,
        }
    }
}

/// An operand's place in workgroup memory: lines, each padded to spread them over the banks.
#[derive(Clone)]
pub(super) struct Stage {
    pub lines: View<Any, 2>,
    pub side: usize,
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

/// How many lines an operand has, and their pitch.
pub(super) fn line_sizes(sizes: [usize; 2], along: usize, dtype: DType) -> [usize; 2] {
    let padding = WIDEST_BYTES / dtype.size();
    [sizes[1 - along], sizes[along].next_multiple_of(padding) + padding]
}

impl Stage {
    /// There is none while the plan is out of date, and the kernel will be traced again.
    pub fn new(operand: Description, form: Form) -> Option<Self> {
        let ((dtype, along), side) = (form.lines(operand)?, form.side);
        let sizes = line_sizes(operand.sizes, along, dtype);
        let lines = allocate(["left_tile", "right_tile"][side], dtype, sizes.map(Val::from).into()).typed();
        Some(Self { lines, side, sizes: operand.sizes, along })
    }

    /// The same lines, as a product in this form sees them.
    fn in_form(&self, form: Form) -> Self {
        let (stage, [rows, columns]) = (Self { side: form.side, ..self.clone() }, self.sizes);
        if form.is_transposed { Self { sizes: [columns, rows], along: 1 - self.along, ..stage } } else { stage }
    }

    pub fn depth(&self) -> usize {
        self.sizes[1 - self.side]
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

    pub fn store(&self, runs: &Runs) {
        runs.store(&if self.along == 1 { self.lines.clone() } else { self.lines.t() }, 0);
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
    fetched.iter().for_each(|(stage, runs)| stage.store(runs));
    wait();
}

/// The workgroup memory of a staged operand.
pub(super) struct Reserved {
    pub staged: Staged,
    /// What must be filled. Forms that read the same lines share one.
    pub stages: Vec<Stage>,
    forms: Vec<(Form, Stage)>,
}

impl Reserved {
    /// Numbers an operand, and makes room for each form in which it will be used.
    pub fn new(description: Description) -> Self {
        let (number, wanted) = plan::next_staged();
        let (mut stages, mut forms) = (Vec::<Stage>::new(), Vec::new());
        for form in wanted {
            let has_lines = |stage: &Stage| form.lines(description) == Some((stage.lines.dtype(), stage.along));
            if !stages.iter().any(has_lines) {
                stages.extend(Stage::new(description, form));
            }
            forms.extend(stages.iter().find(|stage| has_lines(stage)).map(|stage| (form, stage.in_form(form))));
        }
        Self { staged: Staged { description, number, is_transposed: false }, stages, forms }
    }

    /// Lets products find the operand, as `ready` leaves it for each form.
    pub fn publish(&self, ready: impl Fn(Form, Stage) -> Ready) {
        let forms = self.forms.iter().map(|(form, stage)| (*form, ready(*form, stage.clone()))).collect();
        with_tiles(|tiles| tiles.staged[self.staged.number] = forms);
    }
}

pub(super) fn stage(operand: &TileOperand<'_>) -> Staged {
    let reserved = Reserved::new(operand.description);
    replace(&reserved.stages.iter().map(|stage| (stage, stage.fetch(operand))).collect::<Vec<_>>(), barrier);
    reserved.publish(|form, stage| match form.sums.layout() {
        Layout::Fragments(fragments) => fragments.hold(stage),
        _ => Ready::Staged(stage),
    });
    reserved.staged
}

/// A staged operand in one form. There is none while the plan is out of date.
pub(super) fn find(Staged { number, is_transposed, .. }: Staged, form: Form) -> Option<Ready> {
    let form = Form { is_transposed, ..form };
    plan::note_form(number, form);
    with_tiles(|tiles| tiles.staged[number].iter().find(|(known, _)| *known == form).map(|(_, ready)| ready.clone()))
}
