//! Runs the steps of one workgroup after another, and keeps track of which threads are active.

use super::GARBAGE;
use super::access::Memories;
use super::code::{Check, Code, Control, FragmentStep, Input, Instruction, Text};
use super::fault::{Cause, Fault, Thread};
use super::mask::Mask;
use super::races::Races;
use super::registers::{Registers, Slot};
use super::{fragments, subgroup};
use crate::{Barrier, Builtin, Location};
use std::mem::take;
use std::sync::atomic::AtomicU32;

#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub buffers: &'a [&'a [AtomicU32]],
    pub parameters: &'a [u32],
    pub workgroups: [u32; 3],
    pub check: bool,
}

impl Launch<'_> {
    /// Workgroups are numbered with the first axis fastest.
    pub fn thread(&self, workgroup: u64, local: usize) -> Thread {
        let [x, y, _] = self.workgroups.map(u64::from);
        let workgroup = [workgroup % x, workgroup / x % y, workgroup / x / y].map(|id| id as u32);
        Thread { workgroup, local, with_subgroup: false }
    }

    fn input(&self, input: Input, thread: u32, subgroup_size: u32) -> u32 {
        match input {
            Input::Constant(word) => word,
            Input::Parameter(index) => self.parameters[index as usize],
            Input::Builtin(Builtin::LocalId) => thread,
            Input::Builtin(Builtin::WorkgroupId(_)) => 0,
            Input::Builtin(Builtin::WorkgroupCount(axis)) => self.workgroups[usize::from(axis)],
            Input::Builtin(Builtin::SubgroupId) => thread / subgroup_size,
            Input::Builtin(Builtin::SubgroupLane) => thread % subgroup_size,
            Input::Builtin(Builtin::SubgroupSize) => subgroup_size,
        }
    }
}

/// The threads that have jumped to a block or a loop, and wait for the others.
#[derive(Clone, Copy, Default)]
struct Waiting {
    broken: Mask,
    continued: Mask,
}

pub(super) struct Machine<'a> {
    code: &'a Code,
    launch: Launch<'a>,
    registers: Registers,
    /// The slots that hold the workgroup's id, with their axes.
    workgroup_ids: Vec<(Slot, usize)>,
    workgroup_memory: Vec<AtomicU32>,
    everyone: Mask,
    /// By depth.
    waiting: Vec<Waiting>,
    workgroup: u64,
    races: Option<Races>,
}

impl<'a> Machine<'a> {
    pub fn new(code: &'a Code, launch: Launch<'a>) -> Self {
        let registers = Registers::new(code.slots, code.threads, code.subgroup_size);
        let mut workgroup_ids = Vec::new();
        for &(input, slot) in &code.inputs {
            for (word, thread) in registers.slot(slot).iter().zip(0..) {
                word.set(launch.input(input, thread, code.subgroup_size as u32));
            }
            if let Input::Builtin(Builtin::WorkgroupId(axis)) = input {
                workgroup_ids.push((slot, axis.into()));
            }
        }
        Self {
            code,
            launch,
            registers,
            workgroup_ids,
            workgroup_memory: (0..code.workgroup_words).map(|_| AtomicU32::default()).collect(),
            everyone: Mask::first(code.threads),
            waiting: vec![Waiting::default(); code.depth],
            workgroup: 0,
            races: launch.check.then(|| Races::new(code)),
        }
    }

    pub fn run(&mut self, workgroup: u64) -> Result<(), Fault> {
        self.workgroup = workgroup;
        let ids = self.thread(0).workgroup;
        for &(slot, axis) in &self.workgroup_ids {
            self.registers.fill(slot, ids[axis]);
        }
        self.workgroup_memory.iter_mut().for_each(|word| *word.get_mut() = GARBAGE);
        if let Some(races) = &mut self.races {
            races.start(workgroup);
        }
        self.list(&self.code.body, self.everyone).map(drop)
    }

    /// Runs steps in the `active` threads, and gives those that reach the end.
    fn list(&mut self, steps: &[Instruction], mut active: Mask) -> Result<Mask, Fault> {
        if steps.is_empty() {
            return Ok(active);
        }
        let mut span = active.span();
        for step in steps {
            if span.is_empty() {
                break;
            }
            match step {
                Instruction::Calculate(calculation) => calculation.run(&self.registers, &span),
                Instruction::Copy { to, from } => self.registers.copy(*to, *from, span.clone()),
                Instruction::Assign { to, from } => active.runs().for_each(|run| self.registers.copy(*to, *from, run)),
                Instruction::Load(place, results) => self.memories().load(place, results, &active)?,
                Instruction::Store(place, values) => self.memories().store(place, values, &active)?,
                Instruction::Atomic(atomic) => self.memories().atomic(atomic, &active)?,
                Instruction::Subgroup(step) => subgroup::run(step, &self.registers, &active, self.code.subgroup_size),
                Instruction::Fragment(step) => self.fragment(step, &active)?,
                Instruction::Check(check, location) if self.launch.check => self.check(check, *location, &active)?,
                Instruction::Check(..) => {}
                Instruction::Control(control) => {
                    active = self.control(control, active)?;
                    span = active.span();
                }
            }
        }
        Ok(active)
    }

    fn fragment(&mut self, step: &FragmentStep, active: &Mask) -> Result<(), Fault> {
        let run = if self.code.fragment_size == 8 { fragments::run::<8> } else { fragments::run::<16> };
        active.subgroups(self.code.subgroup_size).try_for_each(|members| run(step, &mut self.memories(), members))
    }

    /// Gives the threads that go on to the next step.
    fn control(&mut self, control: &Control, active: Mask) -> Result<Mask, Fault> {
        let holds = |condition| active.such_that(self.registers.slot(condition));
        Ok(match *control {
            Control::If { condition, ref then, ref otherwise } => {
                let taken = holds(condition);
                self.list(then, taken)? | self.list(otherwise, active - taken)?
            }
            Control::Block { depth, ref body } => self.list(body, active)? | take(&mut self.waiting[depth].broken),
            Control::Loop { depth, ref body, ref advance } => {
                let mut looping = active;
                while !looping.is_empty() {
                    looping = self.list(body, looping)? | take(&mut self.waiting[depth].continued);
                    self.list(advance, looping)?;
                }
                take(&mut self.waiting[depth].broken)
            }
            Control::BreakUnless { condition, depth } => {
                let staying = holds(condition);
                self.waiting[depth].broken |= active - staying;
                staying
            }
            Control::Break(depth) => {
                self.waiting[depth].broken |= active;
                Mask::default()
            }
            Control::Continue(depth) => {
                self.waiting[depth].continued |= active;
                Mask::default()
            }
            Control::Return => Mask::default(),
        })
    }

    fn check(&mut self, check: &Check, location: Location, active: &Mask) -> Result<(), Fault> {
        let first_zero = |register| {
            let lanes = self.registers.all(register);
            active.threads().find(|&thread| lanes.get(thread) == 0).map(|thread| self.thread(thread))
        };
        let cause = match *check {
            Check::Assert(condition, ref text) => first_zero(condition)
                .map(|thread| Cause::Assertion { thread, message: self.render(text, thread.local) }),
            Check::Print(ref text) => {
                active.threads().for_each(|thread| println!("{}", self.render(text, thread)));
                None
            }
            Check::Divisor(divisor) => first_zero(divisor).map(|thread| Cause::DivisionByZero { thread }),
            Check::WholeSubgroups => active.subgroups(self.code.subgroup_size).find_map(|members| {
                let (lane, size) = (members.first_absent_lane(), self.code.subgroup_size);
                (lane < size).then(|| Cause::DivergentFragment { present: self.thread(members.leader()), lane, size })
            }),
            Check::Renew(array) => {
                self.races.iter_mut().for_each(|races| races.renew(array));
                None
            }
            Check::Barrier(barrier) => {
                if let Some(races) = &mut self.races {
                    races.barrier(barrier, active);
                }
                self.divergence(barrier, active)
            }
        };
        cause.map_or(Ok(()), |cause| Err(Fault::new(&self.code.name, Some(location), cause)))
    }

    fn render(&self, Text(message, registers): &Text, thread: usize) -> String {
        let bits: Vec<_> = registers.iter().map(|&register| self.registers.all(register).get(thread)).collect();
        (message.render)(&bits)
    }

    /// Finds a thread that others wait for at a barrier.
    fn divergence(&self, barrier: Barrier, active: &Mask) -> Option<Cause> {
        let (present, missing) = if barrier == Barrier::Subgroup {
            active.subgroups(self.code.subgroup_size).find_map(|members| {
                let (lane, lanes) = (members.first_absent_lane(), self.code.threads - members.first);
                (lane < lanes.min(self.code.subgroup_size)).then(|| (members.leader(), members.first + lane))
            })?
        } else {
            (active.threads().next()?, (self.everyone - *active).threads().next()?)
        };
        Some(Cause::DivergentBarrier { present: self.thread(present), missing })
    }

    fn thread(&self, local: usize) -> Thread {
        self.launch.thread(self.workgroup, local)
    }

    fn memories(&mut self) -> Memories<'_> {
        Memories {
            code: self.code,
            launch: &self.launch,
            registers: &self.registers,
            workgroup_memory: &self.workgroup_memory,
            workgroup: self.workgroup,
            races: self.races.as_mut(),
        }
    }
}
