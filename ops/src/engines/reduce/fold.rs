//! What a reduction computes: for each kind, a state that stands for some of a row's elements, and how two states merge.

use tilewright_runtime::prelude::*;

/// How a row's terms become its statistics. All but `Sums` look only at each element's first term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fold {
    /// The sum of each of this many terms.
    Sums(usize),
    Product,
    /// The least or the greatest, or NaN if there is one.
    Extreme(End),
    /// That, and its first position in row-major order over the reduced axes.
    IndexedExtreme(End),
    /// The mean, and the mean of the squared differences from it.
    Moments,
    /// The greatest term `m`, and the sum of `exp(term - m)`.
    Exponentials,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum End {
    Least,
    Greatest,
}

pub(super) type State = Vector<Any>;

/// One element as a fold sees it.
pub(super) struct Item {
    pub terms: Vector<Dyn>,
    pub position: Val<usize>,
    /// Which of the thread's rows it is in.
    pub slot: usize,
}

/// A thread's elements of one or more rows.
pub(super) struct Batch {
    pub rows: usize,
    /// The items of each chunk, and whether that chunk counts.
    pub chunks: Vec<(Val<bool>, Vec<Item>)>,
}

impl Batch {
    /// For each row, the merged `state` of its elements. Merging with `empty` changes nothing.
    fn fold(&self, empty: State, merge: &dyn Fn(State, State) -> State, state: &dyn Fn(&Item) -> State) -> Vec<State> {
        let merged = |states: &mut dyn Iterator<Item = State>| states.reduce(merge).unwrap_or(empty);
        let row = |slot: usize| {
            merged(&mut self.chunks.iter().map(|(is_inside, items)| {
                select(*is_inside, merged(&mut items.iter().filter(|item| item.slot == slot).map(state)), empty)
            }))
        };
        (0..self.rows).map(row).collect()
    }
}

fn state<const N: usize>(scalars: [Val<Dyn>; N]) -> State {
    Vector::from(scalars).cast()
}

fn scalars<const N: usize>(state: State) -> [Val<Dyn>; N] {
    let scalars = state.to_vec();
    std::array::from_fn(|position| scalars[position].cast())
}

impl Fold {
    /// The scalars in a state.
    pub(super) fn width(self) -> usize {
        match self {
            Self::Sums(count) => count,
            Self::Product | Self::Extreme(_) => 1,
            Self::IndexedExtreme(_) | Self::Exponentials => 2,
            Self::Moments => 3,
        }
    }

    /// How many terms of each element the fold looks at, and how many statistics it gives.
    pub fn arity(self) -> (usize, usize) {
        match self {
            Self::Sums(count) => (count, count),
            Self::Moments => (1, 2),
            _ => (1, self.width()),
        }
    }

    /// The state of no elements.
    pub fn empty(self) -> State {
        match self {
            Self::Sums(_) | Self::Moments => Vector::splat(Dyn::zero(), self.width().into()).cast(),
            Self::Product => state([Dyn::one()]),
            Self::Extreme(End::Least) => state([Dyn::highest()]),
            Self::Extreme(End::Greatest) => state([Dyn::lowest()]),
            Self::IndexedExtreme(end) => Self::Extreme(end).empty().concat([u32::highest().cast()]),
            Self::Exponentials => state([least_finite(), Dyn::zero()]),
        }
    }

    /// The state of one element.
    pub(super) fn state(self, terms: Vector<Dyn>, position: Val<usize>) -> State {
        let first = terms.to_vec()[0];
        match self {
            Self::Sums(_) | Self::Product | Self::Extreme(_) => terms.slice(0.into(), self.width().into()).cast(),
            Self::IndexedExtreme(_) => state([first]).concat([position.cast()]),
            Self::Moments | Self::Exponentials => unreachable!("these are made from many elements, in two passes"),
        }
    }

    pub fn merge(self, a: State, b: State) -> State {
        let each = |f: fn(Val<Dyn>, Val<Dyn>) -> Val<Dyn>| a.cast().zip(b.cast(), f).cast();
        match self {
            Self::Sums(_) => each(|a, b| a + b),
            Self::Product => each(|a, b| a * b),
            Self::Extreme(End::Least) => each(Val::minimum),
            Self::Extreme(End::Greatest) => each(Val::maximum),
            Self::IndexedExtreme(end) => select(comes_first(a, b, end), a, b),
            Self::Moments => state(merge_moments(scalars(a), scalars(b))),
            Self::Exponentials => state(merge_exponentials(scalars(a), scalars(b))),
        }
    }

    /// The state of each row of a batch.
    pub(super) fn summarise(self, batch: &Batch) -> Vec<State> {
        match self {
            Self::Moments => moments(batch),
            Self::Exponentials => exponentials(batch),
            _ => self.over(batch, &|item| self.state(item.terms, item.position)),
        }
    }

    fn over(self, batch: &Batch, state: &dyn Fn(&Item) -> State) -> Vec<State> {
        batch.fold(self.empty(), &|a, b| self.merge(a, b), state)
    }

    /// What the state of a whole row says.
    pub(super) fn statistics(self, whole: State) -> Vector<Any> {
        if self == Self::Moments { state(mean_and_variance(scalars(whole))) } else { whole }
    }
}

impl Item {
    fn first(&self) -> Val<Dyn> {
        self.terms.to_vec()[0]
    }
}

#[device]
fn comes_first(a: State, b: State, #[comptime] end: End) -> bool {
    let (x, y, is_earlier) = (a[0] as Dyn, b[0] as Dyn, (a[1] as u32) < (b[1] as u32));
    let is_beyond = if end == End::Least { x < y } else { x > y };
    select(y.is_nan(), x.is_nan() & is_earlier, x.is_nan() | is_beyond | ((x == y) & is_earlier))
}

fn moments(batch: &Batch) -> Vec<State> {
    let totals = Fold::Sums(2).over(batch, &|item| state([Dyn::one(), item.first()]));
    let estimate = |[count, sum]: [Val<Dyn>; 2]| (count, sum * count.fast_max(Dyn::one()).recip());
    let estimates: Vec<_> = totals.into_iter().map(scalars).map(estimate).collect();
    let residues = Fold::Sums(2).over(batch, &|item| {
        let difference = item.first() - estimates[item.slot].1;
        state([difference, difference * difference])
    });
    let refine = |((count, estimate), residue)| refined_moments(count, estimate, scalars(residue));
    estimates.into_iter().zip(residues).map(refine).collect()
}

/// Count, mean and sum of squared differences. They are taken about an estimate of the mean, so nothing large cancels.
#[device]
pub(super) fn refined_moments(count: Dyn, estimate: Dyn, [excess, squares]: [Dyn; 2]) -> State {
    let correction = select(estimate.is_finite(), excess * count.fast_max(1.0).recip(), 0.0);
    state([count, estimate + correction, squares - excess * correction])
}

#[device]
fn merge_moments([count_a, mean_a, squares_a]: [Dyn; 3], [count_b, mean_b, squares_b]: [Dyn; 3]) -> [Dyn; 3] {
    let (count, step) = (count_a + count_b, mean_b - mean_a);
    // A GPU's quotient of equal numbers may miss 1.
    let share = select(count_a as u32 == 0, 1.0, count_b / count.fast_max(1.0));
    let mean = select(step.is_finite(), mean_a + step * share, mean_a + mean_b);
    [count, mean, squares_a + squares_b + (step * share) * (step * count_a)]
}

#[device]
fn mean_and_variance([count, mean, squares]: [Dyn; 3]) -> [Dyn; 2] {
    select(count == 0.0, [f32::NAN as Dyn; 2], [mean, squares.maximum(0.0) / count])
}

/// Stands in for the greatest of terms that are all minus infinity, which could not be subtracted from them.
pub(super) fn least_finite() -> Val<Dyn> {
    Val::from_literal(if Dyn::dtype() == DType::F64 { f64::MIN } else { f32::MIN.into() }.into(), Dyn::dtype())
}

/// A NaN may be lost from the greatest, but not from the sum.
fn exponentials(batch: &Batch) -> Vec<State> {
    let greater = |a: State, b: State| a.zip(b, Val::fast_max);
    let peaks = batch.fold(state([least_finite()]), &greater, &|item| state([item.first()]));
    let peak = |slot: usize| scalars::<1>(peaks[slot])[0].fast_max(least_finite());
    let sums = Fold::Sums(1).over(batch, &|item| state([(item.first() - peak(item.slot)).exp()]));
    sums.into_iter().enumerate().map(|(slot, sum)| state([peak(slot)]).concat(sum)).collect()
}

#[device]
fn merge_exponentials([peak_a, sum_a]: [Dyn; 2], [peak_b, sum_b]: [Dyn; 2]) -> [Dyn; 2] {
    let peak = peak_a.fast_max(peak_b);
    [peak, sum_a * (peak_a - peak).exp() + sum_b * (peak_b - peak).exp()]
}
