//! The standard library's ways of moving values, as GPU code. Its own would move the handles of variables.

use super::{Operand, control::when, indexing::candidates, less};
use crate::lang::{
    Data, Int, Maybe, Val, Value,
    data::Same,
    refuse, select,
    value::{assign, snapshot},
};
use std::{borrow::Borrow, slice};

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
        own.iter_mut().zip(values).for_each(|(place, value)| assign(place, value));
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
        self.as_mut().iter_mut().for_each(|place| assign(place, value()));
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
                when(is_meant, || assign(&mut self.as_mut()[position], value.clone()));
            }
        }
    }

    /// An insertion sort as a network.
    fn sort<T: Int>(&mut self)
    where
        V: Borrow<Val<T>> + From<Val<T>> + Operand<Scalar = T>,
    {
        rearrange(self, |values| {
            for low in (1..values.len()).flat_map(|end| (0..end).rev()) {
                let (a, b) = (*values[low].borrow(), *values[low + 1].borrow());
                (values[low], values[low + 1]) = (a.fast_min(b).into(), a.fast_max(b).into());
            }
        });
    }

    fn sort_unstable<T: Int>(&mut self)
    where
        V: Borrow<Val<T>> + From<Val<T>> + Operand<Scalar = T>,
    {
        self.sort();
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
