//! Reads and writes a matrix in a kernel.

use super::matrix::Indexing;
use tilewright_runtime::prelude::*;

/// A [`Matrix`](super::Matrix) in a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Indexer<'a> {
    pub indexing: &'a Indexing,
    pub numbers: &'a [Val<usize>],
}

impl Indexer<'_> {
    /// Turns the batch, row and column of the first of `count` elements into a view and an index, such that they lie
    /// along the view's last axis. The view is masked off if the matrix has no such elements.
    fn locate(self, view: &View<Any, DYN>, position: [Val<usize>; 3], count: usize) -> (View<Any, DYN>, Vector<usize>) {
        let Indexing { axes, plain, along, run, stays_inside } = self.indexing;
        let (origin, mut numbers) = self.numbers.split_at(view.rank());
        let is_plain = |axis: usize| plain >> axis & 1 == 1;
        let mut index: Vec<_> =
            (0..view.rank()).map(|axis| if is_plain(axis) { 0.into() } else { origin[axis] }).collect();
        let mut may_stray: Vec<_> = (0..view.rank()).map(|axis| !is_plain(axis)).collect();
        let mut exists = Val::from(true);
        for (part, axes) in axes.iter().enumerate() {
            let own = numbers.split_off(..2 * axes.len()).expect("each digit has two numbers");
            let unit = Val::from(if part == *along { *run } else { 1 });
            let extents: Vector<usize> = own.iter().step_by(2).copied().collect();
            let digits = unravel(position[part] / unit, extents).to_vec();
            // Only the first digit can pass its extent.
            match axes.first() {
                _ if stays_inside[part] => {}
                Some(&axis) if is_plain(axis.into()) => may_stray[usize::from(axis)] = true,
                Some(_) => exists = exists & is_below(digits[0], own[0]),
                None => exists = exists & is_below(position[part], 1.into()),
            }
            for (at, (&axis, &digit)) in axes.iter().zip(&digits).enumerate() {
                let axis = usize::from(axis);
                let step = if is_plain(axis) { 1.into() } else { own[2 * at + 1] };
                let is_in_runs = part == *along && *run > 1 && at + 1 == axes.len();
                index[axis] = index[axis] + digit * if is_in_runs { unit } else { step };
            }
        }
        let mut view = view.clone();
        if let Some(&axis) = axes[*along].last() {
            let (axis, last) = (usize::from(axis), index.len() - 1);
            if count < *run {
                index[axis] = index[axis] + position[*along] % (*run).into();
            }
            index.swap(axis, last);
            may_stray.swap(axis, last);
            view = view.transpose(axis.into(), last.into());
            if may_stray[last] && index[last].alignment().min(view.size(last.into()).alignment()) < count {
                // The run may cross an edge, and the view must check each piece of it.
                return (view.masked(exists), index.into_iter().collect());
            }
        }
        for axis in (0..index.len()).filter(|&axis| may_stray[axis]) {
            exists = exists & is_below(index[axis], view.size(axis.into()));
        }
        // SAFETY: along each axis the whole run is inside the view, or else the mask is false. A plain axis is as long
        // as its digit's extent, which no digit passes but the first of a part that may not stay inside.
        (unsafe { view.unchecked() }.masked(exists), index.into_iter().collect())
    }

    /// The position `by` further along the runs.
    fn advanced(self, mut position: [Val<usize>; 3], by: usize) -> [Val<usize>; 3] {
        position[self.indexing.along] = position[self.indexing.along] + by.into();
        position
    }

    /// `count` elements along the runs, from a position that is a multiple of `count` there.
    pub fn load(self, view: &View<Any, DYN>, position: [Val<usize>; 3], count: Val<usize>) -> Vector<Any> {
        let run = self.indexing.run.min(count.constant());
        let runs = (0..count.constant()).step_by(run).flat_map(|first| {
            let (view, index) = self.locate(view, self.advanced(position, first), run);
            view.load(index, run.into())
        });
        runs.collect()
    }

    /// The reverse of [`load`](Self::load).
    pub fn store(self, view: &View<Any, DYN>, position: [Val<usize>; 3], values: Vector<Any>) {
        let run = self.indexing.run.min(values.len());
        for first in (0..values.len()).step_by(run) {
            let (mut view, index) = self.locate(view, self.advanced(position, first), run);
            view.store(index, values.slice(first.into(), run.into()));
        }
    }
}

#[device]
fn is_below(a: usize, b: usize) -> bool {
    a < b
}
