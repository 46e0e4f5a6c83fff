//! Finds which workgroup arrays may take the same memory: those that never hold data at the same time, and between
//! whose accesses every path has a workgroup barrier.

use crate::{Barrier, Kernel, Kind, Label, MemoryId, Op, Space, Statement, ValueId};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub(super) struct Lives {
    /// For each memory, the statements over which it holds data, counted in the order of [`crate::walk`].
    spans: Vec<Option<Range<usize>>>,
    /// For each memory, those whose accesses may still be under way at one of its own.
    follows: Vec<Set>,
}

impl Lives {
    pub fn of(kernel: &Kernel) -> Self {
        let mut flow = Flow::new(kernel);
        // What reaches the end of a loop reaches its start in the next pass.
        while std::mem::take(&mut flow.is_growing) {
            flow.list(&kernel.body, &mut Set::empty(kernel));
        }
        Self { spans: spans(kernel), follows: flow.follows }
    }

    pub fn may_overlap(&self, a: MemoryId, b: MemoryId) -> bool {
        let (a, b) = (a.index(), b.index());
        let (Some(one), Some(other)) = (&self.spans[a], &self.spans[b]) else { return true };
        (one.end <= other.start || other.end <= one.start) && !self.follows[a].0[b] && !self.follows[b].0[a]
    }
}

/// The workgroup array that a statement accesses.
fn array_of(kernel: &Kernel, kind: &Kind) -> Option<MemoryId> {
    let memory = match *kind {
        Kind::Store(access, _) => access.memory,
        Kind::FragmentStore(access, _) => access.memory,
        Kind::Let(id) => match kernel.value(id).op {
            Op::Load(access) | Op::Atomic(_, access, _) => access.memory,
            Op::FragmentLoad(_, access) => access.memory,
            _ => return None,
        },
        _ => return None,
    };
    (kernel.memories[memory.index()].space != Space::Storage).then_some(memory)
}

/// From the first access to the last, and over the whole of each loop that may carry the array from round to round.
fn spans(kernel: &Kernel) -> Vec<Option<Range<usize>>> {
    let mut positions = Positions { kernel, next: 0, accesses: vec![None; kernel.memories.len()], loops: Vec::new() };
    positions.list(&kernel.body);
    let extended = positions.accesses.into_iter().zip(&kernel.memories).map(|(accesses, memory)| {
        let (accesses, mut span) = (accesses.clone()?, accesses?);
        for (label, body) in &positions.loops {
            let [has_first, has_last] = [accesses.start, accesses.end - 1].map(|access| body.contains(&access));
            let is_new_each_round = has_first && has_last && memory.loops.contains(label);
            if (has_first || has_last) && !is_new_each_round {
                span = span.start.min(body.start)..span.end.max(body.end);
            }
        }
        Some(span)
    });
    extended.collect()
}

struct Positions<'a> {
    kernel: &'a Kernel,
    next: usize,
    accesses: Vec<Option<Range<usize>>>,
    loops: Vec<(Label, Range<usize>)>,
}

impl Positions<'_> {
    fn list(&mut self, body: &[Statement]) {
        for Statement { kind, .. } in body {
            let here = self.next;
            self.next += 1;
            if let Some(array) = array_of(self.kernel, kind) {
                self.accesses[array.index()].get_or_insert(here..here).end = self.next;
            }
            kind.bodies().into_iter().for_each(|nested| self.list(nested));
            if let Kind::Loop { label, .. } | Kind::For { label, .. } = *kind {
                self.loops.push((label, here..self.next));
            }
        }
    }
}

/// A flag for each memory.
#[derive(Clone)]
struct Set(Vec<bool>);

impl Set {
    fn empty(kernel: &Kernel) -> Self {
        Self(vec![false; kernel.memories.len()])
    }

    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }
}

/// Follows the arrays that are pending: accessed since the last workgroup barrier.
///
/// Threads may part at any branch. So what is pending in one arm is pending in the other, and what is pending at a
/// jump stays so for the threads that do not take it.
struct Flow<'a> {
    kernel: &'a Kernel,
    follows: Vec<Set>,
    /// What is pending at the breaks out of each block or loop.
    exits: FxHashMap<Label, Set>,
    /// What is pending at the end of a round of each loop.
    rounds: FxHashMap<Label, Set>,
    is_growing: bool,
}

impl<'a> Flow<'a> {
    fn new(kernel: &'a Kernel) -> Self {
        let follows = vec![Set::empty(kernel); kernel.memories.len()];
        Self { kernel, follows, exits: FxHashMap::default(), rounds: FxHashMap::default(), is_growing: true }
    }

    fn list(&mut self, body: &[Statement], pending: &mut Set) {
        body.iter().for_each(|statement| self.statement(&statement.kind, pending));
    }

    fn statement(&mut self, kind: &Kind, pending: &mut Set) {
        match *kind {
            Kind::Barrier(Barrier::Workgroup) => pending.0.fill(false),
            Kind::If { ref then, ref otherwise, .. } => {
                let mut after_then = pending.clone();
                self.list(then, &mut after_then);
                pending.add(&after_then);
                self.list(otherwise, pending);
                pending.add(&after_then);
            }
            Kind::Block { label, ref body } => {
                self.list(body, pending);
                self.leave(label, pending);
            }
            Kind::Loop { label, ref body } => self.repeat(label, body, pending),
            Kind::For { label, start, end, ref body, .. } => {
                let before = pending.clone();
                self.repeat(label, body, pending);
                if !self.is_below(start, end) {
                    pending.add(&before);
                }
            }
            Kind::Break(label) => self.exits.entry(label).or_insert_with(|| pending.clone()).add(pending),
            Kind::Continue(label) => self.end_round(label, pending),
            _ => {
                if let Some(array) = array_of(self.kernel, kind) {
                    self.follows[array.index()].add(pending);
                    pending.0[array.index()] = true;
                }
            }
        }
    }

    fn repeat(&mut self, label: Label, body: &[Statement], pending: &mut Set) {
        self.rounds.get(&label).inspect(|round| pending.add(round));
        self.list(body, pending);
        self.end_round(label, pending);
        pending.add(&self.rounds[&label]);
        self.leave(label, pending);
    }

    fn end_round(&mut self, label: Label, pending: &Set) {
        let round = self.rounds.entry(label).or_insert_with(|| Set::empty(self.kernel));
        self.is_growing |= pending.0.iter().zip(&round.0).any(|(&new, &old)| new && !old);
        round.add(pending);
    }

    fn leave(&mut self, label: Label, pending: &mut Set) {
        self.exits.remove(&label).inspect(|exit| pending.add(exit));
    }

    /// Whether a counted loop is sure to run.
    fn is_below(&self, start: ValueId, end: ValueId) -> bool {
        let (start, end) = (self.kernel.value(start), self.kernel.value(end));
        let (Op::Constant(a), Op::Constant(b)) = (start.op, end.op) else { return false };
        crate::eval::binary(crate::Binary::Lt, start.ty, a, b) != 0
    }
}
