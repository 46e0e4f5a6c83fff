//! Decides which recorded steps share a kernel. The rules see engines, layouts and formulas, and no operator's name.
//!
//! Each storage is written once, by one step. So the steps may run in any order in which that comes before its reads.

mod combine;
mod embedding;
mod launch;
mod pattern;
mod slower;
mod sources;

pub(super) use pattern::Pattern;

use crate::engines::recorded::{self, Access, FusionStep, Kernel};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use tilewright_runtime::{Target, capture::Capture};

/// A broadcast value of more nodes than this is stored, and not computed again at each repeat.
const MOST_REPEATED_NODES: usize = 48;

/// What `work` gives, and its steps in order, each in its simplest form.
pub(super) fn steps_of<T>(capture: &Capture, work: impl FnOnce() -> T) -> (T, Vec<FusionStep>) {
    let (result, steps) = recorded::steps_of(capture, work);
    let simplified = |step| match step {
        FusionStep::Kernel(kernel) => FusionStep::Kernel(Box::new(kernel.simplified(&[]))),
        opaque => opaque,
    };
    (result, steps.into_iter().map(simplified).collect())
}

/// Fewer steps that give the storages in `kept` the same values, in an order in which they can run.
///
/// The storages in `resized` have had other sizes in earlier runs.
pub(super) fn fuse(
    mut steps: Vec<FusionStep>,
    kept: FxHashSet<u64>,
    resized: &FxHashSet<u64>,
    target: &Target,
) -> Vec<FusionStep> {
    sources::widen_where_read(&mut steps, target);
    drop_unused(&mut steps, &kept);
    let mut readers = FxHashMap::<u64, BTreeSet<usize>>::default();
    for (position, step) in steps.iter().enumerate() {
        step.reads().for_each(|id| _ = readers.entry(id).or_default().insert(position));
    }
    let mut fuser = Fuser { units: Vec::new(), writers: FxHashMap::default(), readers, kept, resized, target };
    for step in steps {
        let last = fuser.units.len();
        fuser.units.push(None);
        fuser.put(last, step);
        while fuser.merge_a_producer(last) || fuser.recompute_a_load(last) {}
    }
    // Recomputing has left some stores with no reader.
    let (mut steps, kept) = fuser.finish();
    drop_unused(&mut steps, &kept);

    let (writers, readers) = Default::default();
    let mut fuser = Fuser { units: steps.iter().map(|_| None).collect(), writers, readers, kept, resized, target };
    steps.into_iter().enumerate().for_each(|(position, step)| fuser.put(position, step));
    for later in 0..fuser.units.len() {
        (0..later).for_each(|earlier| _ = fuser.merge(earlier, later));
    }
    fuser.finish().0
}

fn drop_unused(steps: &mut Vec<FusionStep>, kept: &FxHashSet<u64>) {
    let mut needed = kept.clone();
    steps.reverse();
    steps.retain_mut(|step| {
        if let FusionStep::Kernel(kernel) = step {
            kernel.stores.retain(|store| needed.contains(&store.access.buffer.id()));
            **kernel = kernel.clone().simplified(&[]);
        }
        let is_needed = step.writes().any(|id| needed.contains(&id));
        needed.extend(step.reads().filter(|_| is_needed));
        is_needed
    });
    steps.reverse();
}

struct Unit {
    step: FusionStep,
    reads: Vec<u64>,
}

struct Fuser<'a> {
    /// A merged kernel takes the later of the two positions.
    units: Vec<Option<Unit>>,
    /// For each storage, the position of the step that writes it.
    writers: FxHashMap<u64, usize>,
    /// And those of the steps that read it, with the ones still to come.
    readers: FxHashMap<u64, BTreeSet<usize>>,
    kept: FxHashSet<u64>,
    resized: &'a FxHashSet<u64>,
    target: &'a Target,
}

impl Fuser<'_> {
    fn put(&mut self, position: usize, step: FusionStep) {
        self.take(position);
        let reads: Vec<_> = step.reads().collect();
        reads.iter().for_each(|&id| _ = self.readers.entry(id).or_default().insert(position));
        self.writers.extend(step.writes().map(|id| (id, position)));
        self.units[position] = Some(Unit { step, reads });
    }

    fn take(&mut self, position: usize) {
        let Some(unit) = self.units[position].take() else { return };
        unit.reads.iter().for_each(|&id| _ = self.readers.entry(id).or_default().remove(&position));
        unit.step.writes().for_each(|id| _ = self.writers.remove(&id));
    }

    fn kernel(&self, position: usize) -> Option<&Kernel> {
        if let FusionStep::Kernel(kernel) = &self.units[position].as_ref()?.step { Some(kernel) } else { None }
    }

    fn producers(&self, position: usize) -> BTreeSet<usize> {
        let reads = self.units[position].iter().flat_map(|unit| &unit.reads);
        reads.filter_map(|id| self.writers.get(id).copied()).filter(|&writer| writer != position).collect()
    }

    /// Whether some third step must run after `first` and before `last`.
    fn is_separated(&self, first: usize, last: usize) -> bool {
        let mut pending: Vec<_> = self.producers(last).into_iter().filter(|&producer| producer != first).collect();
        let mut seen = FxHashSet::default();
        while let Some(position) = pending.pop() {
            if position == first {
                return true;
            }
            pending.extend(self.producers(position).into_iter().filter(|&producer| seen.insert(producer)));
        }
        false
    }

    fn merge_a_producer(&mut self, position: usize) -> bool {
        self.producers(position).into_iter().rev().any(|producer| self.merge(producer, position))
    }

    fn merge(&mut self, other: usize, position: usize) -> bool {
        let Some(merged) = self.merged(other, position) else { return false };
        self.take(other);
        self.put(position, FusionStep::Kernel(Box::new(merged)));
        true
    }

    fn merged(&self, a: usize, b: usize) -> Option<Kernel> {
        let (host, guest) = match (self.kernel(a)?, self.kernel(b)?) {
            (guest, host) if guest.is_map() => (host, guest),
            (host, guest) if guest.is_map() => (host, guest),
            _ => return None,
        };
        // Lengths that are equal only this once would make a kernel that no other size can use.
        let is_resized =
            |kernel: &Kernel| kernel.stores.iter().any(|store| self.resized.contains(&store.access.buffer.id()));
        if host.is_map() && (host.len(), is_resized(host)) != (guest.len(), is_resized(guest)) {
            return None;
        }
        if slower::slows_a_product(host, guest) {
            return None;
        }
        let links = links(host, guest);
        if links.is_empty() || self.is_separated(a, b) || self.is_separated(b, a) {
            return None;
        }
        let is_read = |id| self.readers.get(&id).is_some_and(|readers| readers.iter().any(|&at| at != a && at != b));
        let wanted = |id| self.kept.contains(&id) || is_read(id);
        let serves = |merged: &Kernel| merged.fits(self.target) && !slower::works_twice(merged);
        links.into_iter().find_map(|link| host.merged(guest, link, &wanted).filter(serves))
    }

    /// For a map that is read broadcast or in part.
    fn recompute_a_load(&mut self, position: usize) -> bool {
        let Some(host) = self.kernel(position) else { return false };
        let recomputing = |load: &Access| {
            let guest = self.kernel(*self.writers.get(&load.buffer.id())?)?;
            let store = guest.stores.iter().find(|store| store.access.buffer == load.buffer)?;
            let is_cheap = || guest.cone(&[store.node]).len() <= MOST_REPEATED_NODES;
            let pays = guest.is_map()
                && !self.kept.contains(&load.buffer.id())
                && (guest.len() > host.len() || guest.len() < host.len() && is_cheap());
            pays.then(|| host.recomputing(load, guest))?.filter(|kernel| kernel.fits(self.target))
        };
        let Some(kernel) = host.loads().find_map(recomputing) else { return false };
        self.put(position, FusionStep::Kernel(Box::new(kernel)));
        true
    }

    /// The steps, each after its producers.
    fn finish(mut self) -> (Vec<FusionStep>, FxHashSet<u64>) {
        let (mut steps, mut pending) = (Vec::new(), Vec::from_iter((0..self.units.len()).rev()));
        while let Some(position) = pending.pop() {
            match self.producers(position).into_iter().find(|&producer| self.units[producer].is_some()) {
                Some(producer) => pending.extend([position, producer]),
                None => steps.extend(self.units[position].take().map(|unit| unit.step)),
            }
        }
        (steps, self.kept)
    }
}

/// Pairs of accesses, the host's and the guest's, that could say which of their indices go together.
fn links<'a>(host: &'a Kernel, guest: &'a Kernel) -> Vec<[&'a Access; 2]> {
    let stores = |kernel: &'a Kernel| kernel.stores.iter().map(|store| &store.access).collect::<Vec<_>>();
    let loads = |kernel: &'a Kernel| kernel.loads().collect::<Vec<_>>();
    let meet = |own: Vec<&'a Access>, theirs: Vec<&'a Access>| {
        let pairs = own.iter().flat_map(|&own| theirs.iter().map(move |&theirs| [own, theirs]));
        pairs.filter(|[own, theirs]| own.buffer == theirs.buffer).collect::<Vec<_>>()
    };
    let mut links = [meet(stores(host), loads(guest)), meet(loads(host), stores(guest))].concat();
    if links.is_empty() && host.is_map() {
        // Neither needs the other. They read a tensor together if they can, and else write side by side.
        links.extend(meet(loads(host), loads(guest)).into_iter().find(|[own, _]| own.repeats(&host.sizes) == 1));
        links.extend(stores(host).into_iter().zip(stores(guest)).map(<[_; 2]>::from).next());
    }
    // A link between whole elements says more than one between rows.
    links.sort_by_key(|[_, theirs]| theirs.repeats(&guest.sizes));
    links
}
