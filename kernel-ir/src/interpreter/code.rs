//! A kernel as the machine runs it: steps over registers, with every choice of operation and type already made.

use super::arithmetic::Calculation;
use super::registers::{Register, Slot};
use crate::{Atomic, Barrier, Builtin, Format, Location, Message, Subgroup, Type};

pub(super) struct Code {
    pub name: String,
    pub threads: usize,
    pub subgroup_size: usize,
    /// Rows of a fragment, or 0 if the target has none.
    pub fragment_size: usize,
    /// For each lane of each register of a fragment in turn, the position of its element, counted row by row.
    pub fragment_order: Box<[usize]>,
    pub bindings: usize,
    pub parameters: usize,
    pub slots: usize,
    pub inputs: Vec<(Input, Slot)>,
    pub arrays: Vec<Array>,
    pub workgroup_words: usize,
    /// How deep blocks and loops nest.
    pub depth: usize,
    pub has_storage_atomics: bool,
    /// A guess at the steps that a workgroup takes, summed over its threads.
    pub work: u64,
    pub body: Box<[Instruction]>,
}

/// A word that no step writes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Constant(u32),
    Parameter(u32),
    Builtin(Builtin),
}

/// A memory that the body uses.
pub(super) struct Array {
    pub name: String,
    pub format: Format,
    pub home: Home,
    pub written: bool,
}

pub(super) enum Home {
    /// An index into the launch's buffers.
    Buffer(usize),
    /// Words of the workgroup's memory.
    Workgroup(std::ops::Range<usize>),
}

/// A [`crate::Access`].
pub(super) struct Place {
    /// An index into [`Code::arrays`].
    pub array: usize,
    pub index: Slot,
    pub lanes: u8,
    pub guard: Option<Slot>,
    pub location: Location,
}

/// A value is used only by threads that were active where it was made, so only `Assign` and the steps that touch
/// memory need to spare the other threads.
pub(super) enum Instruction {
    Calculate(Calculation),
    Copy {
        to: Slot,
        from: Slot,
    },
    Assign {
        to: Slot,
        from: Slot,
    },
    Load(Box<Place>, Box<[Register]>),
    Store(Box<Place>, Box<[Register]>),
    Atomic(Box<AtomicStep>),
    Subgroup(SubgroupStep),
    Fragment(Box<FragmentStep>),
    Control(Control),
    /// Runs only with checks on.
    Check(Check, Location),
}

/// A step that changes which threads are active.
pub(super) enum Control {
    If {
        condition: Slot,
        then: Box<[Instruction]>,
        otherwise: Box<[Instruction]>,
    },
    /// Jumps name a block or a loop by its depth.
    Block {
        depth: usize,
        body: Box<[Instruction]>,
    },
    /// `advance` runs after each round, and after a `Continue`.
    Loop {
        depth: usize,
        body: Box<[Instruction]>,
        advance: Box<[Instruction]>,
    },
    BreakUnless {
        condition: Slot,
        depth: usize,
    },
    Break(usize),
    Continue(usize),
    Return,
}

pub(super) enum Check {
    /// In lockstep no thread has to wait, so a barrier matters to the checks alone.
    Barrier(Barrier),
    Assert(Register, Box<Text>),
    Print(Box<Text>),
    Divisor(Register),
    /// The next step works on a fragment.
    WholeSubgroups,
    /// An array becomes unset, as on a GPU another may have had its memory.
    Renew(usize),
}

/// A message, and the register of each of its values.
pub(super) struct Text(pub Message, pub Box<[Register]>);

pub(super) struct AtomicStep {
    pub op: Atomic,
    pub place: Place,
    pub result: Register,
    pub operand: Register,
    /// What `CompareExchange` compares with.
    pub expected: Register,
}

/// A fragment is dealt out, row by row, to the lanes of its subgroup: each register takes as many elements as there
/// are lanes. Every element is an f32.
pub(super) type Fragment = Box<[Register]>;

/// A [`crate::FragmentAccess`].
pub(super) struct FragmentPlace {
    pub start: Place,
    pub stride: usize,
    pub row_major: bool,
}

pub(super) enum FragmentStep {
    Load(FragmentPlace, Fragment),
    Store(FragmentPlace, Fragment),
    MulAdd { result: Fragment, left: Fragment, right: Fragment, sum: Fragment },
    Gather { result: Fragment, elements: Fragment, format: Format },
}

pub(super) struct SubgroupStep {
    pub op: Subgroup,
    pub ty: Type,
    pub result: Slot,
    pub operand: Slot,
    /// The second operand of a shuffle.
    pub selector: Slot,
}
