//! The methods of iterators that give one of the items.

use super::{Items, Lift, Ordered};
use crate::lang::{Comparison, Data, Maybe, Val, select};

/// An item that can be chosen at run time.
#[diagnostic::on_unimplemented(
    message = "an item of type `{Self}` cannot be chosen at run time",
    note = "items must be scalars, or tuples, arrays or `#[device]` structs of them: put `.copied()` after `.iter()`"
)]
pub trait Pick {
    type Picked: Data<Stored: Clone>;

    fn picked(self) -> Self::Picked;
}

#[diagnostic::do_not_recommend]
impl<T: Lift<Lifted: Data<Stored: Clone>>> Pick for T {
    type Picked = T::Lifted;

    fn picked(self) -> T::Lifted {
        self.lift()
    }
}

/// No Rust place holds what is chosen at run time, so these are copied. So is a reference to a `#[device]` struct.
macro_rules! copied {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Pick for &$ty where $ty: Pick + Clone {
            type Picked = <$ty as Pick>::Picked;

            fn picked(self) -> Self::Picked {
                self.clone().picked()
            }
        }
    )*};
}

copied!([V, const N: usize] [V; N], [A, B] (A, B), [A, B, C] (A, B, C));

impl<'a, T: 'a> Items<'a, T> {
    pub fn find(self, mut test: impl FnMut(&T) -> Val<bool>) -> Maybe<T::Picked>
    where
        T: Pick,
    {
        self.find_map(|item| test(&item).then_some(item.picked()))
    }

    /// `next`, of an iterator that is not used again.
    pub fn first(self) -> Maybe<T::Picked>
    where
        T: Pick,
    {
        self.find(|_| true.into())
    }

    pub fn nth(self, position: Val<usize>) -> Maybe<T::Picked>
    where
        T: Pick,
    {
        self.skip(position).first()
    }

    pub fn last(self) -> Maybe<T::Picked>
    where
        T: Pick,
    {
        self.fold(Maybe::default(), |_, item| Some(item.picked()).into())
    }

    pub fn reduce(self, mut f: impl FnMut(T::Picked, T::Picked) -> T::Picked) -> Maybe<T::Picked>
    where
        T: Pick,
    {
        self.fold(Maybe::default(), |whole: Maybe<T::Picked>, item| {
            let item = item.picked().store();
            Some(whole.map_or(Data::load(item.clone()), |whole| f(whole, Data::load(item)))).into()
        })
    }

    pub fn min_by(self, mut compare: impl FnMut(&T::Picked, &T::Picked) -> Comparison) -> Maybe<T::Picked>
    where
        T: Pick,
    {
        self.reduce(|best, item| chosen(compare(&best, &item).is_gt(), item, best))
    }

    pub fn max_by(self, mut compare: impl FnMut(&T::Picked, &T::Picked) -> Comparison) -> Maybe<T::Picked>
    where
        T: Pick,
    {
        self.reduce(|best, item| chosen(compare(&best, &item).is_gt(), best, item))
    }

    pub fn min(self) -> Maybe<T::Picked>
    where
        T: Pick<Picked: Ordered>,
    {
        self.reduce(|best, item| chosen(item.below(&best), item, best))
    }

    pub fn max(self) -> Maybe<T::Picked>
    where
        T: Pick<Picked: Ordered>,
    {
        self.reduce(|best, item| chosen(item.below(&best), best, item))
    }

    pub fn min_by_key<K: Pick<Picked: Ordered>>(self, key: impl FnMut(&T) -> K) -> Maybe<T::Picked>
    where
        T: Pick,
    {
        self.best(key, |key, best| key.below(best))
    }

    pub fn max_by_key<K: Pick<Picked: Ordered>>(self, key: impl FnMut(&T) -> K) -> Maybe<T::Picked>
    where
        T: Pick,
    {
        self.best(key, |key, best| !key.below(best))
    }

    /// `replaces` is given the key of an item, and then that of the best so far.
    fn best<K: Pick>(
        self,
        mut key: impl FnMut(&T) -> K,
        replaces: fn(&K::Picked, &K::Picked) -> Val<bool>,
    ) -> Maybe<T::Picked>
    where
        T: Pick,
    {
        let keep_better = |best: Maybe<(K::Picked, T::Picked)>, item| {
            let new = (key(&item).picked(), item.picked()).store();
            let better = |best: (K::Picked, T::Picked)| {
                let new: (K::Picked, T::Picked) = Data::load(new.clone());
                chosen(replaces(&new.0, &best.0), new, best)
            };
            Some(best.map_or(Data::load(new.clone()), better)).into()
        };
        self.fold(Maybe::default(), keep_better).map(|(_, item)| item)
    }
}

fn chosen<V: Data>(condition: Val<bool>, a: V, b: V) -> V {
    V::load(select(condition, a.store(), b.store()))
}
