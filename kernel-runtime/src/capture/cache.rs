//! A device's plans, for operators, graphs and an author's own work alike. The one used longest ago is dropped first.

use super::plan::{Plan, Slots};
use super::replay::{Replay, refuse_while_noting};
use crate::{Device, Result, Tensor};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};
use smallvec::SmallVec;
use std::{
    any::Any,
    borrow::Cow,
    hash::{BuildHasher, Hash, Hasher},
    sync::Arc,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

/// The most weight that is kept. An entry weighs 1, and 1 more for each launch of its plan.
const CAPACITY: usize = 1 << 16;

/// What tells a plan from all others: the work, the device's settings, and the layouts of the inputs.
pub struct PlanKey {
    /// All that the work and the settings feed a hasher, which tells them from others without owning them.
    words: Words,
    /// Of those and the layouts, which the plan itself holds.
    hash: u64,
}

/// A word for each number, which is quicker to write than its bytes.
#[derive(Default)]
struct Words(SmallVec<[u64; 32]>);

macro_rules! write_as_words {
    ($($method:ident $number:ty),*) => {$(
        #[inline]
        fn $method(&mut self, number: $number) {
            self.0.push(number as u64);
        }
    )*};
}

impl Hasher for Words {
    write_as_words!(write_u8 u8, write_u32 u32, write_u64 u64, write_usize usize);

    fn write(&mut self, bytes: &[u8]) {
        self.write_usize(bytes.len());
        let (whole, rest) = bytes.as_chunks();
        whole.iter().for_each(|&word| self.write_u64(u64::from_ne_bytes(word)));
        self.write_u64(rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    }

    fn finish(&self) -> u64 {
        FxBuildHasher.hash_one(&self.0)
    }
}

/// A plan, with whatever its maker wants to know about it beside its tensors.
pub struct CachedPlan<Note: ?Sized = dyn Any + Send + Sync> {
    key: Box<[u64]>,
    pub(super) plan: Plan,
    /// It must hold no tensor, or the device would never be freed.
    note: Note,
}

impl CachedPlan {
    /// The note that it was kept with, if that is a `T`.
    pub fn note<T: Any>(&self) -> Option<&T> {
        self.note.downcast_ref()
    }

    /// None unless the inputs have the layouts of its placeholders, and those that it writes are apart. It must then be run.
    pub fn bind(self: Arc<Self>, device: &Device, inputs: &[&Tensor]) -> Option<BoundPlan> {
        self.plan.fits(device, inputs).then(|| self.plan.forget_faults(inputs))?;
        let slots = self.plan.slots(inputs.iter().map(|input| Cow::Owned(input.storage().clone())));
        Some(BoundPlan { cached: self, slots })
    }
}

/// A plan with the storages of inputs that fit it.
pub struct BoundPlan {
    cached: Arc<CachedPlan>,
    slots: Slots<'static>,
}

impl BoundPlan {
    /// The plan itself.
    pub fn plan(&self) -> &Arc<CachedPlan> {
        &self.cached
    }

    /// As [`Replay::run`]. An input that nothing else holds is freed after its last use.
    pub fn run(mut self, device: &Device) -> Result<Vec<Tensor>> {
        refuse_while_noting()?;
        self.cached.plan.run_on(device, &mut self.slots)
    }
}

/// What is known of some work.
#[derive(Clone)]
pub(super) enum Known {
    SeenOnce,
    CannotBeCaptured,
    Planned(Arc<CachedPlan>),
}

impl PlanKey {
    /// `work` must name the work, and hash all that it depends on besides the inputs' layouts.
    #[inline]
    pub fn new(device: &Device, work: impl Hash, inputs: &[&Tensor]) -> Self {
        let (mut words, mut hasher) = (Words::default(), FxHasher::default());
        (work, device.modes()).hash(&mut words);
        hasher.write_u64(words.finish());
        inputs.iter().for_each(|input| input.layout().hash(&mut hasher));
        Self { words, hash: hasher.finish() }
    }

    /// The plan that was [kept](Self::keep) with this key, if the device still has it and it fits the inputs.
    pub fn find(&self, device: &Device, inputs: &[&Tensor]) -> Option<BoundPlan> {
        let Known::Planned(cached) = self.look_up(device)? else { return None };
        cached.bind(device, inputs)
    }

    /// Gives a plan to its device, under this key.
    pub fn keep(&self, replay: Replay, note: impl Any + Send + Sync) -> Arc<CachedPlan> {
        self.keep_plan(&replay.device, replay.plan, note)
    }

    pub(super) fn keep_plan(&self, device: &Device, plan: Plan, note: impl Any + Send + Sync) -> Arc<CachedPlan> {
        let cached: Arc<CachedPlan> = Arc::new(CachedPlan { key: self.words.0[..].into(), plan, note });
        self.remember(device, Known::Planned(cached.clone()));
        cached
    }

    #[inline]
    pub(super) fn look_up(&self, device: &Device) -> Option<Known> {
        let known = device.attached::<PlanCache>().0.read().get(self.hash)?.clone();
        Some(known).filter(|known| !matches!(known, Known::Planned(cached) if *cached.key != *self.words.0))
    }

    pub(super) fn remember(&self, device: &Device, known: Known) {
        let weight = 1 + if let Known::Planned(cached) = &known { cached.plan.launch_count() } else { 0 };
        device.attached::<PlanCache>().0.write().insert(self.hash, known, weight, CAPACITY);
    }
}

pub(crate) fn forget_plans(device: &Device) {
    *device.attached::<PlanCache>().0.write() = Lru::default();
}

/// Of two keys whose hashes collide, the later is kept.
#[derive(Default)]
struct PlanCache(RwLock<Lru<Known>>);

/// A use only stamps its entry, so that threads can look up side by side. The stamps are sorted when room is needed.
struct Lru<T> {
    entries: FxHashMap<u64, Entry<T>>,
    weight: usize,
    /// It counts insertions.
    clock: u64,
}

struct Entry<T> {
    value: T,
    weight: usize,
    last_used: AtomicU64,
}

impl<T> Default for Lru<T> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), weight: 0, clock: 0 }
    }
}

impl<T> Lru<T> {
    #[inline]
    fn get(&self, hash: u64) -> Option<&T> {
        let entry = self.entries.get(&hash)?;
        entry.last_used.store(self.clock, Relaxed);
        Some(&entry.value)
    }

    fn insert(&mut self, hash: u64, value: T, weight: usize, capacity: usize) {
        self.remove(hash);
        if self.weight + weight > capacity {
            // An eighth more than is needed, so that sorting is rare.
            self.shrink_to((capacity - capacity / 8).saturating_sub(weight));
        }
        self.entries.insert(hash, Entry { value, weight, last_used: self.clock.into() });
        (self.weight, self.clock) = (self.weight + weight, self.clock + 1);
    }

    fn shrink_to(&mut self, weight: usize) {
        let mut ages: Vec<_> =
            self.entries.iter().map(|(&hash, entry)| (entry.last_used.load(Relaxed), hash)).collect();
        ages.sort_unstable();
        for (_, hash) in ages {
            if self.weight <= weight {
                break;
            }
            self.remove(hash);
        }
    }

    fn remove(&mut self, hash: u64) {
        self.weight -= self.entries.remove(&hash).map_or(0, |entry| entry.weight);
    }
}

#[cfg(test)]
mod tests {
    use super::{Lru, Words};
    use std::{collections::BTreeSet, hash::Hash};

    #[test]
    fn different_texts_never_spell_the_same_key() {
        let texts = ["", "\0", "a", "\0a", "a\0", "eight by", "eight by\0", "eight byt", "eight bytes"];
        let spelled = |pair: (&str, &str)| {
            let mut words = Words::default();
            pair.hash(&mut words);
            words.0
        };
        let keys = BTreeSet::from_iter(texts.iter().flat_map(|&a| texts.map(|b| spelled((a, b)))));
        assert_eq!(keys.len(), texts.len().pow(2));
    }

    #[test]
    fn what_is_in_use_outlasts_any_number_of_newcomers_and_the_weight_is_bounded() {
        let mut cache = Lru::default();
        cache.insert(0, "used", 20, 64);
        cache.insert(1, "unused", 20, 64);
        for hash in 2..1000 {
            cache.insert(hash, "new", 1 + hash as usize % 3, 64);
            assert_eq!(cache.get(0), Some(&"used"));
            assert!(
                cache.weight <= 64 && cache.weight == cache.entries.values().map(|entry| entry.weight).sum::<usize>()
            );
        }
        assert_eq!([1, 900, 990, 999].map(|hash| cache.get(hash).is_some()), [false, false, true, true]);
    }
}
