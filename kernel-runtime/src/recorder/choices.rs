//! What was chosen for a graph's earlier sizes, so that a new size can use the kernels that there are.
//!
//! An earlier choice is only ever offered. Whoever takes it checks that it is right for the work at hand.
//! The first that serves is taken, so a size that is planned again gets the same kernels, and so the same bits.

use super::RECORDER;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::any::Any;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

/// Work on fewer elements is bound by its launch, so a kernel made for it would gain next to nothing.
pub const WORTH_A_KERNEL: usize = 1 << 20;

/// A list of what has been chosen, for each place where there is a choice.
#[derive(Clone, Default)]
pub struct Choices(Arc<Mutex<FxHashMap<u64, Box<dyn Any + Send>>>>);

/// The step that a thread is planning.
pub(super) struct Chooser {
    choices: Choices,
    step: u64,
    /// How often the step has made each kind of choice.
    counts: FxHashMap<u64, usize>,
}

impl Choices {
    /// Runs `work`, which is offered what was [`settled`] for the same `step` before.
    pub fn offer<T>(&self, step: impl Hash, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Chooser>);
        impl Drop for Restore {
            fn drop(&mut self) {
                replace_chooser(self.0.take());
            }
        }
        let (choices, step) = (self.clone(), FxBuildHasher.hash_one(step));
        let _restore = Restore(replace_chooser(Some(Chooser { choices, step, counts: FxHashMap::default() })));
        work()
    }
}

fn replace_chooser(chooser: Option<Chooser>) -> Option<Chooser> {
    super::MODE.set(super::Mode { has_choices: chooser.is_some(), ..super::mode() });
    RECORDER.with_borrow_mut(|recorder| std::mem::replace(&mut recorder.chooser, chooser))
}

/// The first earlier choice of this `kind` that `serves`, or else `best`, which is then one of them.
#[inline]
pub fn settled<T: Clone + PartialEq + Send + 'static>(kind: impl Hash, best: T, serves: impl Fn(&T) -> bool) -> T {
    let place = super::mode().has_choices.then(|| next_place(FxBuildHasher.hash_one(kind)));
    let Some((choices, place)) = place.flatten() else { return best };
    let mut choices = choices.0.lock();
    let Some(earlier) = choices.entry(place).or_insert_with(|| Box::new(Vec::<T>::new())).downcast_mut::<Vec<T>>()
    else {
        return best;
    };
    earlier.iter().find(|&choice| *choice == best || serves(choice)).cloned().unwrap_or_else(|| {
        earlier.push(best.clone());
        best
    })
}

/// For work on so many `elements`, and a number of which any less than `best` will do, such as an alignment.
#[inline]
pub fn settled_at_most<T: Copy + Ord + Send + 'static>(kind: impl Hash, best: T, elements: usize) -> T {
    settled(kind, best, |&earlier| earlier < best && elements < WORTH_A_KERNEL)
}

/// For work on so many `elements`, and a choice of which any will do.
#[inline]
pub fn settled_first<T: Clone + PartialEq + Send + 'static>(kind: impl Hash, best: T, elements: usize) -> T {
    settled(kind, best, |_| elements < WORTH_A_KERNEL)
}

/// Whether a size is another than it first was here.
#[inline]
pub fn has_changed(kind: impl Hash, size: usize) -> bool {
    settled_first(kind, size, 0) != size
}

fn next_place(kind: u64) -> Option<(Choices, u64)> {
    RECORDER.with_borrow_mut(|recorder| {
        let Chooser { choices, step, counts } = recorder.chooser.as_mut()?;
        let count = counts.entry(kind).or_default();
        *count += 1;
        Some((choices.clone(), FxBuildHasher.hash_one((*step, kind, *count))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_place_of_each_step_has_its_own_history_and_large_work_gets_the_best() {
        let choices = Choices::default();
        let chosen = |step: u8, [first, second]: [u8; 2], elements| {
            choices.offer(step, || [first, second].map(|best| settled_at_most("alignment", best, elements)))
        };
        assert_eq!(chosen(0, [1, 8], 10), [1, 8]);
        assert_eq!(chosen(0, [8, 8], 10), [1, 8]);
        assert_eq!(chosen(1, [8, 8], 10), [8, 8]);
        assert_eq!(chosen(0, [8, 2], WORTH_A_KERNEL), [8, 2]);
        assert_eq!(chosen(0, [8, 4], 10), [1, 2]);
        assert_eq!(chosen(0, [8, 8], 10), [1, 8]);
        assert_eq!(settled_at_most("alignment", 8_u8, 10), 8);
    }
}
