//! Remembers who touched each scalar and when, to find races and reads of unset memory.
//!
//! Time is the number of barriers that the workgroup has run. Two touches by different threads are ordered only by a
//! barrier, so the order in which lockstep happens to run them hides nothing. Which lane touches which scalar of a
//! fragment is unknown, so such a touch counts as another thread's to every thread.

use super::code::{Array, Code, Home};
use super::fault::Action;
use super::mask::Mask;
use crate::{Atomic, Barrier, Location};

/// Scalars whose histories are allocated together.
const PAGE: usize = 256;

/// A thread is about to touch a scalar.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub action: Action,
    pub thread: usize,
    /// Any lane of the thread's subgroup may be the one.
    pub with_subgroup: bool,
    pub index: usize,
    /// The outcome depends on what the scalar holds.
    needs_value: bool,
    /// It is a plain store of other bits than the scalar holds.
    overwrites: bool,
}

impl Event {
    pub fn read(thread: usize, index: usize) -> Self {
        Self { action: Action::Read, thread, with_subgroup: false, index, needs_value: true, overwrites: false }
    }

    pub fn write(thread: usize, index: usize, overwrites: bool) -> Self {
        Self { action: Action::Write, thread, with_subgroup: false, index, needs_value: false, overwrites }
    }

    pub fn atomic(thread: usize, index: usize, op: Atomic) -> Self {
        Self {
            action: Action::Atomic,
            thread,
            with_subgroup: false,
            index,
            needs_value: op != Atomic::Swap,
            overwrites: false,
        }
    }

    /// A store of a fragment counts as a change, whatever its bits.
    pub fn fragment(action: Action, thread: usize, index: usize) -> Self {
        let reads = action == Action::Read;
        Self { action, thread, with_subgroup: true, index, needs_value: reads, overwrites: !reads }
    }
}

pub(super) enum Hazard {
    Unset,
    Race(Action, Touch),
}

#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub location: Location,
    pub workgroup: u32,
    pub thread: u16,
    pub with_subgroup: bool,
    subgroup: u8,
    time: u64,
}

impl Touch {
    /// Of two touches in one workgroup.
    fn has_thread_of(&self, other: &Self) -> bool {
        self.thread == other.thread && !self.with_subgroup && !other.with_subgroup
    }
}

/// Three touches of one kind to one scalar. If any touch of that kind races with a later one, one of these does.
#[derive(Clone, Copy, Default)]
struct Witnesses {
    latest: Option<Touch>,
    /// The latest by another thread than `latest`'s.
    other_thread: Option<Touch>,
    /// The latest from outside `latest`'s workgroup, for a buffer, or its subgroup, for workgroup memory.
    other_group: Option<Touch>,
}

impl Witnesses {
    fn record(&mut self, touch: Touch, is_buffer: bool) {
        let Some(previous) = self.latest.replace(touch) else { return };
        let other_workgroup = previous.workgroup != touch.workgroup;
        if other_workgroup || !previous.has_thread_of(&touch) {
            self.other_thread = Some(previous);
        }
        if other_workgroup || !is_buffer && previous.subgroup != touch.subgroup {
            self.other_group = Some(previous);
        }
    }
}

/// The witnesses of each scalar, in pages that exist once they are touched.
#[derive(Default)]
struct History(Vec<Option<Box<[Witnesses; PAGE]>>>);

impl History {
    fn get(&self, index: usize) -> Option<&Witnesses> {
        Some(&self.0.get(index / PAGE)?.as_ref()?[index % PAGE])
    }

    fn entry(&mut self, index: usize) -> &mut Witnesses {
        if self.0.len() <= index / PAGE {
            self.0.resize(index / PAGE + 1, None);
        }
        &mut self.0[index / PAGE].get_or_insert_with(|| Box::new([Witnesses::default(); PAGE]))[index % PAGE]
    }
}

#[derive(Default)]
struct Shadow {
    is_buffer: bool,
    reads: History,
    atomics: History,
    /// Stores of the bits that were stored last. Another store of those bits does not race with them.
    writes: History,
    /// Stores of the bits before those.
    overwritten: History,
}

/// The present, and when each kind of barrier last ran.
#[derive(Default)]
struct Clock {
    workgroup: u32,
    now: u64,
    workgroup_barrier: u64,
    storage_barrier: u64,
    subgroup_barriers: Vec<u64>,
}

impl Clock {
    fn orders(&self, earlier: &Touch, later: &Touch, is_buffer: bool) -> bool {
        if earlier.workgroup != later.workgroup {
            // Each workgroup has a workgroup memory of its own.
            return !is_buffer;
        }
        let barrier = if is_buffer {
            self.storage_barrier
        } else if earlier.subgroup == later.subgroup {
            self.workgroup_barrier.max(self.subgroup_barriers[usize::from(later.subgroup)])
        } else {
            self.workgroup_barrier
        };
        earlier.has_thread_of(later) || earlier.time < barrier
    }
}

pub(super) struct Races {
    clock: Clock,
    subgroup_size: usize,
    /// By array.
    shadows: Vec<Shadow>,
}

impl Races {
    pub fn new(code: &Code) -> Self {
        let shadow = |array: &Array| Shadow { is_buffer: matches!(array.home, Home::Buffer(_)), ..Shadow::default() };
        let subgroup_barriers = vec![0; code.threads.div_ceil(code.subgroup_size)];
        let clock = Clock { subgroup_barriers, ..Clock::default() };
        Self { clock, subgroup_size: code.subgroup_size, shadows: code.arrays.iter().map(shadow).collect() }
    }

    pub fn start(&mut self, workgroup: u64) {
        let mut subgroup_barriers = std::mem::take(&mut self.clock.subgroup_barriers);
        subgroup_barriers.fill(0);
        self.clock = Clock { workgroup: workgroup as u32, subgroup_barriers, ..Clock::default() };
    }

    pub fn barrier(&mut self, barrier: Barrier, active: &Mask) {
        let clock = &mut self.clock;
        clock.now += 1;
        match barrier {
            Barrier::Workgroup => clock.workgroup_barrier = clock.now,
            Barrier::Storage => clock.storage_barrier = clock.now,
            Barrier::Subgroup => {
                for members in active.subgroups(self.subgroup_size) {
                    clock.subgroup_barriers[members.first / self.subgroup_size] = clock.now;
                }
            }
        }
    }

    /// Records an event, unless it is a hazard.
    pub fn observe(&mut self, array: usize, event: Event, location: Location) -> Option<Hazard> {
        let (clock, shadow) = (&self.clock, &mut self.shadows[array]);
        let touch = Touch {
            location,
            workgroup: clock.workgroup,
            thread: event.thread as u16,
            with_subgroup: event.with_subgroup,
            subgroup: (event.thread >> self.subgroup_size.trailing_zeros()) as u8,
            time: clock.now,
        };
        if event.needs_value && !shadow.is_set(event.index, clock.workgroup) {
            return Some(Hazard::Unset);
        }
        let race = shadow.race(event, |earlier| !clock.orders(earlier, &touch, shadow.is_buffer));
        if race.is_none() {
            shadow.record(event, touch);
        }
        race
    }
}

impl Shadow {
    fn is_set(&self, index: usize, workgroup: u32) -> bool {
        let sets =
            |history: &History| history.get(index).and_then(|w| w.latest).is_some_and(|t| t.workgroup == workgroup);
        self.is_buffer || sets(&self.writes) || sets(&self.atomics)
    }

    fn race(&self, event: Event, is_unordered: impl Fn(&Touch) -> bool) -> Option<Hazard> {
        let against = |history: &History, action, conflicts: bool| {
            let witnesses = history.get(event.index).filter(|_| conflicts)?;
            let touches = [&witnesses.latest, &witnesses.other_thread, &witnesses.other_group];
            touches.into_iter().flatten().find(|touch| is_unordered(touch)).map(|&touch| Hazard::Race(action, touch))
        };
        let repeats_store = event.action == Action::Write && !event.overwrites;
        against(&self.writes, Action::Write, !repeats_store)
            .or_else(|| against(&self.overwritten, Action::Write, repeats_store))
            .or_else(|| against(&self.reads, Action::Read, event.action != Action::Read))
            .or_else(|| against(&self.atomics, Action::Atomic, event.action != Action::Atomic))
    }

    fn record(&mut self, event: Event, touch: Touch) {
        let history = match event.action {
            Action::Read => &mut self.reads,
            Action::Write => &mut self.writes,
            Action::Atomic => &mut self.atomics,
        };
        let witnesses = history.entry(event.index);
        if event.overwrites && witnesses.latest.is_some() {
            *self.overwritten.entry(event.index) = std::mem::take(witnesses);
        }
        witnesses.record(touch, self.is_buffer);
    }
}
