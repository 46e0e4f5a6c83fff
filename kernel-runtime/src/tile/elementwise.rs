//! What can be done with a tile besides multiplying it.

use super::{plan::with_tiles, teams::Elements};
use crate::{
    expansion::control::when,
    lang::value::{assign, declare, snapshot},
    prelude::*,
};

/// A tile with a function that is yet to be applied to its elements. [`TileOps::map`] makes it.
#[derive(Clone, Copy, Debug)]
#[must_use = "`map` leaves its tile as it is: store the result, or assign it with `.collect()`"]
pub struct Mapped<S, F> {
    source: S,
    function: F,
}

pub(super) fn elements(tile: &impl TileOps) -> Elements {
    let Elements { teams, values } = tile.base().elements();
    let values = values.into_iter().zip(teams.indices()).map(|(value, index)| tile.element(value, index).cast());
    Elements { teams, values: values.collect() }
}

macro_rules! reductions {
    ($($what:literal, $bound:ident, $rows:ident, $columns:ident: $combine:expr;)*) => {$(
        #[doc = concat!("A column, with ", $what, " of each row.")]
        fn $rows(self) -> Tile<Self::Element> where Self::Element: $bound {
            self.reduce_rows($combine)
        }

        #[doc = concat!("A row, with ", $what, " of each column.")]
        fn $columns(self) -> Tile<Self::Element> where Self::Element: $bound {
            self.reduce_columns($combine)
        }
    )*};
}

macro_rules! functions {
    ($($name:ident)*) => {$(
        #[doc = concat!("`", stringify!($name), "` of each element.")]
        fn $name(self) -> Tile<Self::Element> where Self::Element: Float {
            self.map(|element, _| element.$name()).collect()
        }
    )*};
}

/// The methods of a [`Tile`], mapped or not. Both also have `+`, `-`, `*` and `/`, with any [`Broadcast`] on the right.
pub trait TileOps: Sized {
    /// The type of the elements.
    type Element: Scalar;

    /// The tile before any mapping.
    #[doc(hidden)]
    fn base(&self) -> Tile<Any>;

    /// What becomes of one of its elements.
    #[doc(hidden)]
    fn element(&self, value: Val<Any>, index: [Val<usize>; 2]) -> Val<Self::Element>;

    /// The same, whatever its variables become.
    #[doc(hidden)]
    fn frozen(self) -> Self;

    /// The tile with `function(element, [row, column])` in place of each element. The indices are local to the tile.
    ///
    /// As with an iterator, the function runs where the result is used. A store runs it only inside the view.
    fn map<U: Scalar, F: Fn(Val<Self::Element>, [Val<usize>; 2]) -> Val<U>>(self, function: F) -> Mapped<Self, F> {
        Mapped { source: self.frozen(), function }
    }

    /// Runs what has been mapped, so that the result can be assigned to a variable.
    fn collect(self) -> Tile<Self::Element> {
        Tile::of(elements(&self)).retype()
    }

    /// `change(self)` if `condition` holds, which must be the same in every thread. Otherwise the tile as it is.
    ///
    /// An `if` would give the same, but would first bring both tiles to the layout of sums.
    fn changed_if(
        self,
        condition: Val<bool>,
        change: impl FnOnce(Tile<Self::Element>) -> Tile<Self::Element>,
    ) -> Tile<Self::Element> {
        let old = elements(&self);
        let mut variables = old.values;
        declare(&mut variables, "element");
        when(condition, || {
            let new = elements(&change(Tile::of(old).retype()));
            if new.teams.sizes != old.teams.sizes {
                refuse(format!("a tile of {:?} cannot be changed to one of {:?}", old.teams.sizes, new.teams.sizes));
            }
            assign(&mut variables, new.values);
        });
        Tile::of(Elements { values: snapshot(variables), ..old }).retype()
    }

    /// `function` of each pair of elements, after broadcasting.
    fn zip<S: Scalar, U: Scalar>(
        self,
        other: impl Broadcast<S>,
        function: impl Fn(Val<Self::Element>, Val<S>) -> Val<U>,
    ) -> Tile<U> {
        let pairs = zip_all::<Any>(&[self.collect().retype(), other.tile().retype()]);
        pairs.map(|pair, _| [function(pair.to_vec()[0].cast(), pair.to_vec()[1].cast())].into()).unzip()[0]
    }

    /// Each element, converted as by `as`.
    fn cast<U: Scalar>(self) -> Tile<U> {
        let converted = |element: Val<Self::Element>, _| {
            let result = element.cast::<U>();
            if element.dtype() == DType::F32 && result.dtype() == DType::F16 {
                with_tiles(|tiles| tiles.unrounded.insert(result.id(), element.id()));
            }
            result
        };
        self.map(converted).collect()
    }

    /// The transpose.
    fn t(self) -> Tile<Self::Element> {
        Tile::of(elements(&self).transposed()).retype()
    }

    /// Makes the tile ready for any number of products.
    fn stage(self) -> Staged {
        self.operand().stage()
    }

    /// The greater of each pair, after broadcasting. As in Rust, NaN is passed over.
    fn max(self, other: impl Broadcast<Self::Element>) -> Tile<Self::Element> {
        self.zip(other, Val::max)
    }

    /// The lesser of each pair, after broadcasting. As in Rust, NaN is passed over.
    fn min(self, other: impl Broadcast<Self::Element>) -> Tile<Self::Element> {
        self.zip(other, Val::min)
    }

    /// A column, with the elements of each row combined. `combine` must be associative and commutative.
    fn reduce_rows(
        self,
        combine: impl Fn(Val<Self::Element>, Val<Self::Element>) -> Val<Self::Element>,
    ) -> Tile<Self::Element> {
        zip_all(&[self.collect()]).reduce_rows(|a, b| a.zip(b, &combine)).unzip()[0]
    }

    /// A row, with the elements of each column combined, as by [`reduce_rows`](Self::reduce_rows).
    fn reduce_columns(
        self,
        combine: impl Fn(Val<Self::Element>, Val<Self::Element>) -> Val<Self::Element>,
    ) -> Tile<Self::Element> {
        self.t().reduce_rows(combine).t()
    }

    reductions! {
        "the sum", Number, row_sum, column_sum: |a, b| a + b;
        "the `fast_max`", Scalar, row_max, column_max: Val::fast_max;
        "the `fast_min`", Scalar, row_min, column_min: Val::fast_min;
    }

    functions!(abs exp exp2 ln log2 sqrt rsqrt);
}

impl<T: Scalar> TileOps for Tile<T> {
    type Element = T;

    fn base(&self) -> Tile<Any> {
        self.retype()
    }

    fn element(&self, value: Val<Any>, _: [Val<usize>; 2]) -> Val<T> {
        value.cast()
    }

    fn frozen(self) -> Self {
        snapshot(self)
    }

    fn collect(self) -> Self {
        snapshot(self)
    }
}

impl<S: TileOps, U: Scalar, F: Fn(Val<S::Element>, [Val<usize>; 2]) -> Val<U>> TileOps for Mapped<S, F> {
    type Element = U;

    fn base(&self) -> Tile<Any> {
        self.source.base()
    }

    fn element(&self, value: Val<Any>, index: [Val<usize>; 2]) -> Val<U> {
        (self.function)(self.source.element(value, index), index)
    }

    fn frozen(self) -> Self {
        self
    }
}
