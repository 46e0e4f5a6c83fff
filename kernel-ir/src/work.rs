//! Estimates how many operations a thread of a launch does, from the bounds of the kernel's loops.
//!
//! It follows the first thread of the middle workgroup. What depends on data is guessed.

use crate::{Binary, Builtin, Kernel, Kind, Op, Statement, Target, Type, Unary, ValueId, eval};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Rounds of a loop whose length the host cannot know.
const GUESSED_ROUNDS: f32 = 8.0;
/// What an access to a buffer counts as.
const ACCESS: f32 = 32.0;
/// What an operation on f64 counts as. Most GPUs that have the type are hardly quicker than its emulation.
const DOUBLE: f32 = 64.0;
/// Multiply-adds of fragments that count as one operation.
const FRAGMENT_SPEEDUP: u32 = 8;

/// The operations of one thread, as a function of a launch's parameters and grid.
pub struct Work {
    /// The values that loops depend on. Operands are positions of earlier ones.
    terms: Vec<Term>,
    body: Cost,
}

enum Term {
    Constant(u64),
    Parameter(u32),
    Count(u8),
    Middle(u8),
    Convert(Type, Type, usize),
    Binary(Binary, Type, [usize; 2]),
    Select([usize; 3]),
}

#[derive(Default)]
struct Cost {
    fixed: f32,
    /// The terms of the start, the end and the step, and the cost of a round.
    loops: Vec<([usize; 3], Cost)>,
    /// The term of the condition, if the host can know it, and the two arms.
    branches: Vec<(Option<usize>, [Cost; 2])>,
}

impl Work {
    pub fn of(kernel: &Kernel, target: &Target) -> Self {
        let mut survey = Survey { kernel, target, terms: Vec::new(), known: FxHashMap::default() };
        let mut body = Cost::default();
        survey.add(&kernel.body, 1.0, &mut body);
        Self { terms: survey.terms, body }
    }

    #[inline]
    pub fn of_a_thread(&self, parameters: &[u32], workgroups: [u32; 3]) -> f32 {
        if self.terms.is_empty() { self.body.fixed } else { self.evaluate(parameters, workgroups) }
    }

    fn evaluate(&self, parameters: &[u32], workgroups: [u32; 3]) -> f32 {
        let mut values = SmallVec::<[u64; 64]>::new();
        for term in &self.terms {
            values.push(match *term {
                Term::Constant(bits) => bits,
                Term::Parameter(index) => parameters[index as usize].into(),
                Term::Count(axis) => workgroups[usize::from(axis)].into(),
                Term::Middle(axis) => (workgroups[usize::from(axis)] / 2).into(),
                Term::Convert(from, to, a) => eval::unary(Unary::Convert, from, to, values[a]),
                // A difference that wraps is seldom meant, and would make a loop seem endless.
                Term::Binary(Binary::Sub, Type::U32, [a, b]) => values[a].saturating_sub(values[b]),
                Term::Binary(op, ty, [a, b]) => eval::binary(op, ty, values[a], values[b]),
                Term::Select([condition, a, b]) => values[if values[condition] != 0 { a } else { b }],
            });
        }
        self.body.total(&values)
    }
}

impl Cost {
    fn is_fixed(&self) -> bool {
        self.loops.is_empty() && self.branches.is_empty()
    }

    fn total(&self, values: &[u64]) -> f32 {
        let loops = self.loops.iter().map(|(bounds, round)| {
            let [start, end, step] = bounds.map(|term| values[term]);
            end.saturating_sub(start).div_ceil(step.max(1)) as f32 * round.total(values)
        });
        let branches = self.branches.iter().map(|(condition, [then, otherwise])| match condition {
            Some(term) => if values[*term] != 0 { then } else { otherwise }.total(values),
            None => then.total(values).max(otherwise.total(values)),
        });
        self.fixed + loops.chain(branches).sum::<f32>()
    }
}

struct Survey<'a> {
    kernel: &'a Kernel,
    target: &'a Target,
    terms: Vec<Term>,
    known: FxHashMap<ValueId, Option<usize>>,
}

impl Survey<'_> {
    /// Adds statements that run this many `times` to `cost`.
    fn add(&mut self, body: &[Statement], times: f32, cost: &mut Cost) {
        for Statement { kind, .. } in body {
            cost.fixed += times * self.weight(kind);
            match kind {
                Kind::Block { body, .. } => self.add(body, times, cost),
                Kind::Loop { body, .. } => self.add(body, times * GUESSED_ROUNDS, cost),
                Kind::For { start, end, step, body, .. } => match self.bounds([*start, *end, *step]) {
                    Some(bounds) => cost.loops.push((bounds, self.cost(body, times))),
                    None => match self.widest_bounds(*end, *step, body) {
                        Some(bounds) => cost.loops.push((bounds, self.cost(body, times))),
                        None => self.add(body, times * GUESSED_ROUNDS, cost),
                    },
                },
                Kind::If { condition, then, otherwise } => {
                    let arms = [then, otherwise].map(|arm| self.cost(arm, times));
                    if arms.iter().all(Cost::is_fixed) {
                        cost.fixed += arms[0].fixed.max(arms[1].fixed);
                    } else {
                        cost.branches.push((self.term(*condition, 0), arms));
                    }
                }
                _ => {}
            }
        }
    }

    fn cost(&mut self, body: &[Statement], times: f32) -> Cost {
        let mut cost = Cost::default();
        self.add(body, times, &mut cost);
        cost
    }

    fn weight(&self, kind: &Kind) -> f32 {
        let access = |memory| if self.kernel.bindings.contains(&memory) { ACCESS } else { 1.0 };
        match *kind {
            Kind::Store(at, _) => access(at.memory),
            Kind::Let(id) => match self.kernel.value(id).op {
                Op::Load(at) | Op::Atomic(_, at, _) => access(at.memory),
                Op::Read(_) | Op::Lane(..) => 0.0,
                Op::FragmentMulAdd(..) => {
                    let size = self.target.fragments.map_or(8, |fragments| fragments.size);
                    let threads = self.target.subgroups.map_or(1, |sizes| sizes.min);
                    (size.pow(3) / FRAGMENT_SPEEDUP) as f32 / threads as f32
                }
                _ if self.kernel.value(id).ty == Type::F64 => DOUBLE,
                _ => 1.0,
            },
            _ => 0.0,
        }
    }

    /// Those of an unsigned loop. A signed one may start below zero, so its terms count from there.
    fn bounds(&mut self, [start, end, step]: [ValueId; 3]) -> Option<[usize; 3]> {
        let ty = self.kernel.value(start).ty;
        let [start, end, step] = [self.term(start, 0)?, self.term(end, 0)?, self.term(step, 0)?];
        if !ty.is_signed() {
            return Some([start, end, step]);
        }
        let end = self.push(Term::Binary(Binary::Max, ty, [start, end]));
        Some([self.push(Term::Constant(0)), self.push(Term::Binary(Binary::Sub, ty, [end, start])), step])
    }

    /// A whole workgroup's loop, over a range that it read and then clamped, may well go all the way.
    fn widest_bounds(&mut self, end: ValueId, step: ValueId, body: &[Statement]) -> Option<[usize; 3]> {
        let Op::Binary(Binary::Min, a, b) = self.kernel.value(end).op else { return None };
        body.iter().find(|statement| matches!(statement.kind, Kind::Barrier(_)))?;
        let end = self.term(a, 0).or_else(|| self.term(b, 0))?;
        Some([self.push(Term::Constant(0)), end, self.term(step, 0)?])
    }

    fn push(&mut self, term: Term) -> usize {
        self.terms.push(term);
        self.terms.len() - 1
    }

    /// The term of a value, if the host can compute it in few steps.
    fn term(&mut self, id: ValueId, depth: u32) -> Option<usize> {
        const MAX_DEPTH: u32 = 48;
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        let term = if depth < MAX_DEPTH { self.new_term(id, depth + 1) } else { None };
        let position = term.map(|term| self.push(term));
        self.known.insert(id, position);
        position
    }

    fn new_term(&mut self, id: ValueId, depth: u32) -> Option<Term> {
        let kernel = self.kernel;
        let mut term = |id| self.term(id, depth);
        Some(match kernel.value(id).op {
            Op::Constant(bits) => Term::Constant(bits),
            Op::Parameter(index) => Term::Parameter(index),
            Op::Builtin(Builtin::WorkgroupCount(axis)) => Term::Count(axis),
            Op::Builtin(Builtin::WorkgroupId(axis)) => Term::Middle(axis),
            Op::Builtin(Builtin::SubgroupSize) => Term::Constant(self.target.subgroups?.min.into()),
            // A loop inside another is taken as it is in that one's first round, which mostly counts from 0.
            Op::Builtin(_) | Op::Counter => Term::Constant(0),
            Op::Unary(Unary::Convert, a) => Term::Convert(kernel.value(a).ty, kernel.value(id).ty, term(a)?),
            Op::Binary(op, a, b) => Term::Binary(op, kernel.value(a).ty, [term(a)?, term(b)?]),
            Op::Select(condition, a, b) => Term::Select([term(condition)?, term(a)?, term(b)?]),
            _ => return None,
        })
    }
}
