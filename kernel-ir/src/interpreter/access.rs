//! Loads, stores and atomics of a workgroup's active threads.

use super::code::{AtomicStep, Code, Home, Place};
use super::fault::{Action, Cause, Element, Fault, Thread};
use super::machine::Launch;
use super::mask::Mask;
use super::memory::Scalars;
use super::races::{Event, Hazard, Races};
use super::registers::{Lanes, Register, Registers};
use crate::{Atomic, Barrier, Binary, Format, Type, eval};
use std::sync::atomic::AtomicU32;

/// Runs `$body` with the format of `$scalars` a constant, so that each format gets a loop of its own.
macro_rules! for_format {
    ($scalars:ident => $body:expr) => {
        for_format!($scalars => $body;
            Bool: Bool, U8: U8, I8: I8, U16: U16, I16: I16, F16: F16, Bf16: Bf16, U32: U32 | I32 | F32, U64: U64 | I64 | F64)
    };
    ($scalars:ident => $body:expr; $($format:ident: $($alike:ident)|*),*) => {
        match $scalars.format {
            $($(Format::$alike)|* => {
                let $scalars = Scalars { format: Format::$format, ..$scalars };
                $body
            })*
        }
    };
}

/// What an access needs of the machine.
pub(super) struct Memories<'a> {
    pub code: &'a Code,
    pub launch: &'a Launch<'a>,
    pub registers: &'a Registers,
    pub workgroup_memory: &'a [AtomicU32],
    pub workgroup: u64,
    pub races: Option<&'a mut Races>,
}

impl<'a> Memories<'a> {
    pub fn load(&mut self, place: &Place, results: &[Register], active: &Mask) -> Result<(), Fault> {
        let (scalars, threads) = self.admit(place, Action::Read, active, results)?;
        if self.is_watched(place) {
            for (thread, _, index) in self.scalars_of(place, &threads) {
                self.observe(place, Event::read(thread, index))?;
            }
        }
        for_format!(scalars => self.each_scalar(place, results, scalars, &threads, |lanes, lane, index| {
            lanes.set(lane, scalars.load(index));
        }));
        Ok(())
    }

    pub fn store(&mut self, place: &Place, values: &[Register], active: &Mask) -> Result<(), Fault> {
        let (scalars, threads) = self.admit(place, Action::Write, active, &[])?;
        if self.is_watched(place) {
            // One scalar at a time, since each is compared with what the thread before left there.
            for (thread, offset, index) in self.scalars_of(place, &threads) {
                let value = self.registers.all(values[offset]).get(thread);
                self.observe(place, Event::write(thread, index, scalars.encode(value) != scalars.bits(index)))?;
                scalars.store(index, value);
            }
            return Ok(());
        }
        for_format!(scalars => self.each_scalar(place, values, scalars, &threads, |lanes, lane, index| {
            scalars.store(index, lanes.get(lane));
        }));
        Ok(())
    }

    /// One worker runs all the atomics on a memory, so a load and a store make one.
    pub fn atomic(&mut self, step: &AtomicStep, active: &Mask) -> Result<(), Fault> {
        let (scalars, threads) = self.admit(&step.place, Action::Atomic, active, &[step.result])?;
        let [result, operand, expected] = [step.result, step.operand, step.expected].map(|r| self.registers.all(r));
        let ty = scalars.format.value_type();
        for (thread, _, index) in self.scalars_of(&step.place, &threads) {
            self.observe(&step.place, Event::atomic(thread, index, step.op))?;
            let old = scalars.load(index);
            scalars.store(index, updated(step.op, ty, old, operand.get(thread), expected.get(thread)));
            result.set(thread, old);
        }
        Ok(())
    }

    /// Gives the memory and the threads that touch it, all in range. The other threads' `results` become zero.
    fn admit(
        &self,
        place: &Place,
        action: Action,
        active: &Mask,
        results: &[Register],
    ) -> Result<(Scalars<'a>, Mask), Fault> {
        let threads = place.guard.map_or(*active, |guard| active.such_that(self.registers.slot(guard)));
        if threads != *active {
            results.iter().flat_map(|result| result.slots()).for_each(|slot| self.registers.fill(slot, 0));
        }
        let scalars = self.scalars(place);
        let (indices, lanes) = (self.registers.slot(place.index), usize::from(place.lanes));
        let Ok(limit) = u32::try_from(scalars.len() / lanes) else { return Ok((scalars, threads)) };
        // With no early exit, this search is vectorised.
        let any_stray = threads.runs().any(|run| indices[run].iter().fold(false, |any, i| any | (i.get() >= limit)));
        let stray = any_stray.then(|| threads.threads().find(|&thread| indices[thread].get() >= limit)).flatten();
        let Some(thread) = stray else { return Ok((scalars, threads)) };
        let first_outside = (u64::from(indices[thread].get()) * lanes as u64).max(scalars.len() as u64);
        let (thread, element) = (self.launch.thread(self.workgroup, thread), self.element(place, first_outside));
        Err(self.fault(place, Cause::OutOfRange { thread, action, element, len: scalars.len() }))
    }

    pub fn scalars(&self, place: &Place) -> Scalars<'a> {
        let array = &self.code.arrays[place.array];
        let (words, contended) = match &array.home {
            Home::Buffer(binding) => (self.launch.buffers[*binding], true),
            Home::Workgroup(words) => (&self.workgroup_memory[words.clone()], false),
        };
        Scalars { words, format: array.format, contended }
    }

    /// The quick way through an access: calls `visit` with a register, a lane of it, and that lane's scalar.
    #[inline(always)]
    fn each_scalar(
        &self,
        place: &Place,
        registers: &[Register],
        scalars: Scalars,
        threads: &Mask,
        visit: impl Fn(Lanes, usize, usize),
    ) {
        let (wide, stride) = (scalars.format.bytes() == 8, usize::from(place.lanes));
        for run in threads.runs() {
            let indices = &self.registers.slot(place.index)[run.clone()];
            for (offset, &register) in registers.iter().enumerate() {
                let lanes = self.registers.lanes(register, wide, &run);
                for (lane, index) in indices.iter().enumerate() {
                    visit(lanes, lane, (index.get() as usize).wrapping_mul(stride).wrapping_add(offset));
                }
            }
        }
    }

    /// The slow way: each thread, with each offset into its packet and the scalar there.
    fn scalars_of<'m>(
        &self,
        place: &Place,
        threads: &'m Mask,
    ) -> impl Iterator<Item = (usize, usize, usize)> + use<'a, 'm> {
        let (indices, lanes) = (self.registers.slot(place.index), usize::from(place.lanes));
        threads.threads().flat_map(move |thread| {
            (0..lanes).map(move |offset| (thread, offset, indices[thread].get() as usize * lanes + offset))
        })
    }

    /// A buffer that is only read can have no hazard.
    fn is_watched(&self, place: &Place) -> bool {
        let array = &self.code.arrays[place.array];
        self.races.is_some() && (array.written || matches!(array.home, Home::Workgroup(_)))
    }

    #[inline]
    pub fn observe(&mut self, place: &Place, event: Event) -> Result<(), Fault> {
        let hazard = self.races.as_mut().and_then(|races| races.observe(place.array, event, place.location));
        hazard.map_or(Ok(()), |hazard| Err(self.describe(place, event, hazard)))
    }

    #[cold]
    fn describe(&self, place: &Place, event: Event, hazard: Hazard) -> Fault {
        let thread = Thread { with_subgroup: event.with_subgroup, ..self.launch.thread(self.workgroup, event.thread) };
        let action = event.action;
        let element = self.element(place, event.index as u64);
        let Hazard::Race(other_action, touch) = hazard else {
            return self.fault(place, Cause::Unset { thread, action, element });
        };
        let other = self.launch.thread(touch.workgroup.into(), touch.thread.into());
        let other = Thread { with_subgroup: touch.with_subgroup, ..other };
        let in_one_subgroup = thread.local / self.code.subgroup_size == other.local / self.code.subgroup_size;
        let barrier = match self.code.arrays[place.array].home {
            Home::Buffer(_) => Barrier::Storage,
            Home::Workgroup(_) if in_one_subgroup && (thread.with_subgroup || other.with_subgroup) => Barrier::Subgroup,
            Home::Workgroup(_) => Barrier::Workgroup,
        };
        let other_location = touch.location;
        self.fault(place, Cause::Race { thread, action, element, other, other_action, other_location, barrier })
    }

    pub fn element(&self, place: &Place, index: u64) -> Element {
        Element { memory: self.code.arrays[place.array].name.clone(), index }
    }

    pub fn fault(&self, place: &Place, cause: Cause) -> Fault {
        Fault::new(&self.code.name, Some(place.location), cause)
    }
}

/// What an atomic operation leaves in memory.
fn updated(op: Atomic, ty: Type, old: u64, operand: u64, expected: u64) -> u64 {
    let op = match op {
        Atomic::Add => Binary::Add,
        Atomic::Min => Binary::Min,
        Atomic::Max => Binary::Max,
        Atomic::And => Binary::And,
        Atomic::Or => Binary::Or,
        Atomic::Xor => Binary::Xor,
        Atomic::CompareExchange(_) if old != expected => return old,
        Atomic::CompareExchange(_) | Atomic::Swap => return operand,
    };
    eval::binary(op, ty, old, operand)
}
