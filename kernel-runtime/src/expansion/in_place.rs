//! The standard library's ways of moving values, as GPU code. Its own would move the handles of variables.

use super::{Ordered, control::when, indexing::candidates, less};
use crate::lang::{
    Comparison, Data, Maybe, Val, Value,
    data::Same,
    refuse, select,
    value::{snapshot, update},
};
use std::slice;

/// Takes precedence over the methods of slices, since an array need not be unsized to reach it.
pub trait ArrayMethods<V: Value + Clone>: AsRef<[V]> + AsMut<[V]> {
    fn to_vec(&self) -> Vec<V> {
        snapshot(Vec::from(self.as_ref()))
    }

    fn copy_from_slice(&mut self, values: &[V]) {
        let (own, values) = (self.as_mut(), snapshot(Vec::from(values)));
        if own.len() != values.len() {
            refuse(format!("{} elements cannot be copied into {}", values.len(), own.len()));
        }
        own.iter_mut().zip(values).for_each(|(place, value)| update(place, value));
    }

    fn clone_from_slice(&mut self, values: &[V]) {
        self.copy_from_slice(values);
    }

    fn swap_with_slice(&mut self, other: &mut [V]) {
        let own = self.to_vec();
        self.copy_from_slice(other);
        ArrayMethods::copy_from_slice(other, &own);
    }

    fn fill_with(&mut self, mut value: impl FnMut() -> V) {
        self.as_mut().iter_mut().for_each(|place| update(place, value()));
    }

    fn fill(&mut self, value: V) {
        self.fill_with(|| value.clone());
    }

    fn reverse(&mut self) {
        rearrange(self, <[V]>::reverse);
    }

    fn rotate_left(&mut self, by: Val<usize>) {
        for (by, is_meant) in candidates(by, self.as_ref().len() + 1) {
            when(is_meant, || rearrange(self, |values| values.rotate_left(by)));
        }
    }

    fn rotate_right(&mut self, by: Val<usize>) {
        let len = Val::from(self.as_ref().len());
        self.rotate_left(len - by);
    }

    fn swap(&mut self, a: Val<usize>, b: Val<usize>) {
        let old = self.to_vec();
        let [at_a, at_b] = [a, b].map(|index| candidates(index, old.len()));
        for (places, sources) in [(&at_a, &at_b), (&at_b, &at_a)] {
            let value = pick(&old, sources);
            for &(position, is_meant) in places {
                when(is_meant, || update(&mut self.as_mut()[position], value.clone()));
            }
        }
    }

    fn sort_by(&mut self, mut compare: impl FnMut(&V, &V) -> Comparison) {
        sort(self, |a, b| compare(a, b).is_gt());
    }

    fn sort_by_key<K: Ordered>(&mut self, mut key: impl FnMut(&V) -> K) {
        sort(self, |a, b| key(b).below(&key(a)));
    }

    fn sort(&mut self)
    where
        V: Ordered,
    {
        sort(self, |a, b| b.below(a));
    }

    fn sort_unstable(&mut self)
    where
        V: Ordered,
    {
        self.sort();
    }

    fn sort_unstable_by(&mut self, compare: impl FnMut(&V, &V) -> Comparison) {
        self.sort_by(compare);
    }

    fn sort_unstable_by_key<K: Ordered>(&mut self, key: impl FnMut(&V) -> K) {
        self.sort_by_key(key);
    }

    fn is_sorted(&self) -> Val<bool>
    where
        V: Ordered,
    {
        self.as_ref().windows(2).fold(true.into(), |all: Val<bool>, pair| all & pair[0].at_most(&pair[1]))
    }

    fn contains(&self, value: &V) -> Val<bool>
    where
        V: Same,
    {
        self.as_ref().iter().fold(false.into(), |any: Val<bool>, own| any | own.same(value))
    }

    fn get<'a>(&'a self, index: Val<usize>) -> Maybe<&'a V>
    where
        &'a V: Data<Stored = V>,
    {
        let values = self.as_ref();
        let Some(last) = values.len().checked_sub(1) else { return Maybe::default() };
        let value = pick(values, &candidates(index.min(last.into()), values.len()));
        Maybe { is_some: less(index, values.len().into()), stored: Some(value) }
    }

    fn windows(&self, len: Val<usize>) -> slice::Windows<'_, V> {
        self.as_ref().windows(len.constant())
    }

    fn chunks(&self, len: Val<usize>) -> slice::Chunks<'_, V> {
        self.as_ref().chunks(len.constant())
    }

    fn chunks_exact(&self, len: Val<usize>) -> slice::ChunksExact<'_, V> {
        self.as_ref().chunks_exact(len.constant())
    }

    fn chunks_mut(&mut self, len: Val<usize>) -> slice::ChunksMut<'_, V> {
        self.as_mut().chunks_mut(len.constant())
    }

    fn chunks_exact_mut(&mut self, len: Val<usize>) -> slice::ChunksExactMut<'_, V> {
        self.as_mut().chunks_exact_mut(len.constant())
    }

    fn split_at(&self, position: Val<usize>) -> (&[V], &[V]) {
        self.as_ref().split_at(position.constant())
    }

    fn split_at_mut(&mut self, position: Val<usize>) -> (&mut [V], &mut [V]) {
        self.as_mut().split_at_mut(position.constant())
    }
}

impl<V: Value + Clone> ArrayMethods<V> for [V] {}
impl<V: Value + Clone, const N: usize> ArrayMethods<V> for [V; N] {}
impl<V: Value + Clone> ArrayMethods<V> for Vec<V> {}

fn rearrange<V: Value + Clone>(array: &mut (impl ArrayMethods<V> + ?Sized), change: impl FnOnce(&mut [V])) {
    let mut values = array.to_vec();
    change(&mut values);
    array.copy_from_slice(&values);
}

/// An insertion sort as a network. It swaps only neighbours that are out of order, and so is stable.
fn sort<V: Value + Clone>(array: &mut (impl ArrayMethods<V> + ?Sized), mut is_after: impl FnMut(&V, &V) -> Val<bool>) {
    rearrange(array, |values| {
        for low in (1..values.len()).flat_map(|end| (0..end).rev()) {
            let (a, b) = (values[low].clone(), values[low + 1].clone());
            (values[low], values[low + 1]) = select(is_after(&a, &b), (b.clone(), a.clone()), (a, b));
        }
    });
}

fn pick<V: Value + Clone>(values: &[V], candidates: &[(usize, Val<bool>)]) -> V {
    let first = snapshot(values[candidates[0].0].clone());
    candidates[1..]
        .iter()
        .fold(first, |others, &(position, is_meant)| select(is_meant, values[position].clone(), others))
}

/// Stands for `std::mem`.
pub mod mem {
    use crate::lang::Value;
    pub use crate::lang::value::{replace, swap};

    pub fn take<V: Value + Default>(place: &mut V) -> V {
        replace(place, V::default())
    }
}
