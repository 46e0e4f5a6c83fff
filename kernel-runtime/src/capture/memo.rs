//! Remembers the launches of a call, so that the same call on other tensors skips the planning.

use super::{Capture, Mode, mode, replay::Plan};
use crate::{Device, Result, Tensor};
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::{
    any::Any,
    hash::{BuildHasher, Hash, Hasher},
    sync::Arc,
};

/// Past this many a table starts again: a plan costs microseconds to make, since its kernels are kept elsewhere.
const CAPACITY: usize = 4096;

/// By the hash of the key and the layouts. Of two that collide, the later is kept.
#[derive(Default)]
pub(crate) struct PlanCache {
    planned: RwLock<FxHashMap<u64, Arc<Memo>>>,
    /// Kept apart, so that calls which never come again do not push plans out.
    unplanned: Mutex<FxHashMap<u64, Unplanned>>,
}

struct Memo {
    key: Key,
    plan: Plan,
    note: Note,
}

/// What the work gave beside its tensors.
type Note = Arc<dyn Any + Send + Sync>;
type Work<'a> = &'a dyn Fn(&[&Tensor]) -> Option<(Vec<Tensor>, Note)>;

#[derive(Clone, Copy)]
enum Unplanned {
    SeenOnce,
    CannotBeCaptured,
}

#[derive(Clone, Copy)]
enum When {
    AtOnce,
    Recurring,
}

impl PlanCache {
    pub fn clear(&self) {
        self.planned.write().clear();
        self.unplanned.lock().clear();
    }
}

/// All that a value feeds a hasher, which tells it from others without owning it.
#[derive(Default, PartialEq, Hash)]
struct Key(SmallVec<[u8; 256]>);

impl Key {
    fn of(value: impl Hash) -> Self {
        let mut key = Self::default();
        value.hash(&mut key);
        key
    }
}

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        FxBuildHasher.hash_one(self)
    }
}

/// Gives what `work(inputs)` gives, and replays its launches when `key` and the inputs' layouts come again.
///
/// `key` must name the work and hash all else that it depends on, as derived `Hash` does. `work` must use no tensor but
/// its argument and those that it makes. If it cannot be [captured](Capture), it simply runs each time.
pub fn memoized(
    key: impl Hash,
    inputs: &[&Tensor],
    work: impl Fn(&[&Tensor]) -> Result<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    let Some(device) = inputs.first().map(|first| first.device()) else { return work(inputs) };
    let noted = |inputs: &[&Tensor]| Some((work(inputs).ok()?, Arc::new(()) as Note));
    match find_or_capture(device, Key::of((key, device.modes())), inputs, When::AtOnce, &noted) {
        Some(memo) => memo.plan.run(device, inputs),
        // Running the work itself gives the true cause of a failure.
        None => work(inputs),
    }
}

/// As [`memoized`], for work that may never come again: it is captured only the second time. `work` gives a note beside its
/// tensors, which every replay gives too. With `None` nothing has run, and the caller must do the work itself.
#[doc(hidden)]
pub fn replay_recurring<T: Any + Send + Sync>(
    device: &Device,
    key: impl Hash,
    inputs: &[&Tensor],
    work: impl Fn(&[&Tensor]) -> Option<(Vec<Tensor>, T)>,
) -> Option<Result<(Vec<Tensor>, Arc<T>)>> {
    let noted = |inputs: &[&Tensor]| work(inputs).map(|(outputs, note)| (outputs, Arc::new(note) as Note));
    let memo = find_or_capture(device, Key::of((key, device.modes())), inputs, When::Recurring, &noted)?;
    let note = memo.note.clone().downcast().ok()?;
    Some(memo.plan.run(device, inputs).map(|outputs| (outputs, note)))
}

/// A plan that fits the inputs.
fn find_or_capture(device: &Device, key: Key, inputs: &[&Tensor], when: When, work: Work<'_>) -> Option<Arc<Memo>> {
    if mode() != Mode::Off {
        return None;
    }
    let cache = device.plans();
    let hash = inputs.iter().fold(key.finish(), |hash, input| FxBuildHasher.hash_one((hash, input.layout())));
    let known = cache.planned.read().get(&hash).filter(|memo| memo.key == key).cloned();
    let memo = known.or_else(|| {
        let earlier = cache.unplanned.lock().get(&hash).copied();
        let outcome = match (earlier, when) {
            (Some(Unplanned::CannotBeCaptured), _) => return None,
            (None, When::Recurring) => Err(Unplanned::SeenOnce),
            _ => capture(device, key, inputs, work).map(Arc::new).ok_or(Unplanned::CannotBeCaptured),
        };
        match &outcome {
            Ok(memo) => insert(&mut cache.planned.write(), hash, memo.clone()),
            Err(reason) => insert(&mut cache.unplanned.lock(), hash, *reason),
        }
        outcome.ok()
    })?;
    memo.plan.fits(device, inputs).then_some(memo)
}

fn insert<T>(table: &mut FxHashMap<u64, T>, hash: u64, entry: T) {
    if table.len() >= CAPACITY {
        table.clear();
    }
    table.insert(hash, entry);
}

fn capture(device: &Device, key: Key, inputs: &[&Tensor], work: Work<'_>) -> Option<Memo> {
    let capture = Capture::begin().ok()?;
    let placeholder = |input: &&Tensor| {
        let storage = Tensor::empty(device, &[input.offset() + input.span()], input.dtype())?;
        storage.as_strided(input.sizes(), input.strides(), input.offset())
    };
    let placeholders = inputs.iter().map(placeholder).collect::<Result<Vec<_>>>().ok()?;
    let (outputs, note) = work(&placeholders.iter().collect::<Vec<_>>())?;
    Some(Memo { key, plan: Plan::new(device, &placeholders, capture.take(), &outputs).ok()?, note })
}
