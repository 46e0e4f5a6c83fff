//! Arithmetic on tiles, with broadcasting.

use super::{Mapped, fragments::Fragments, plan::Layout};
use crate::{expansion::control::when, lang::value::assign, prelude::*};
use std::ops::*;

/// What a tile can be combined with: a tile of its sizes, a column of its height, a row of its width, or a scalar.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be combined with a tile of `{T}`",
    note = "use a tile or a scalar of the same type: cast one of them"
)]
pub trait Broadcast<T> {
    #[doc(hidden)]
    fn tile(self) -> Tile<T>;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Broadcast<T> for Val<T> {
    fn tile(self) -> Tile<T> {
        Tile::splat(self, [1.into(); 2])
    }
}

#[diagnostic::do_not_recommend]
impl<S: TileOps> Broadcast<S::Element> for S {
    fn tile(self) -> Tile<S::Element> {
        self.collect()
    }
}

impl<T: Number> Tile<T> {
    fn assign_combined(&mut self, other: Self, combine: fn(Val<T>, Val<T>) -> Val<T>) {
        let result = self.zip(other, combine);
        if result.class != self.class {
            refuse(format!("a tile of {:?} cannot be changed by one of {:?}", self.class.sizes, other.class.sizes));
        }
        assign(self, result);
    }
}

/// Sums of products are added where they lie.
impl<T: Number, R: Broadcast<T>> AddAssign<R> for Tile<T> {
    fn add_assign(&mut self, other: R) {
        let other = other.tile();
        let sums = match self.class.layout() {
            _ if other.class != self.class => return self.assign_combined(other, Add::add),
            Layout::Fragments(_) => Fragments::add(self.share, other.share),
            _ => (self.share.cast::<T>() + other.share.cast::<T>()).cast(),
        };
        assign(&mut self.share, sums);
    }
}

/// Sums of products are rescaled where they lie. Rows of fragments that are not open must move, but only if some factor is not 1.
impl<T: Number, R: Broadcast<T>> MulAssign<R> for Tile<T> {
    fn mul_assign(&mut self, factors: R) {
        let factors = factors.tile();
        let is_by_rows = factors.class.sizes == [self.class.sizes[0], 1];
        match self.class.layout() {
            layout if factors.class.sizes == [1, 1] => {
                let factor = factors.base().elements().values.to_vec()[0];
                let scaled = match layout {
                    Layout::Fragments(_) => Fragments::scale(self.share, factor),
                    _ => self.share.map(|element| (element.cast::<T>() * factor.cast::<T>()).cast()),
                };
                assign(&mut self.share, scaled);
            }
            Layout::Blocks(blocks) if is_by_rows => {
                let scaled = self.share.cast::<T>() * blocks.broadcast(factors.base().elements()).cast::<T>();
                assign(&mut self.share, scaled.cast());
            }
            Layout::Fragments(fragments)
                if is_by_rows
                    && fragments.matches_teams()
                    && !fragments.is_open()
                    && target().fragments.is_some_and(|fragments| fragments.under_branches) =>
            {
                let own = factors.base().elements().values;
                let changes = own.fold(false.into(), |found: Val<bool>, factor| found | is_not_one(factor.cast()));
                when(subgroup_any(changes), || self.assign_combined(factors, Mul::mul));
            }
            _ => self.assign_combined(factors, Mul::mul),
        }
    }
}

#[device]
fn is_not_one(factor: f32) -> bool {
    factor != 1.0
}

macro_rules! operators {
    ($($name:ident $method:ident $($assign:ident $assign_method:ident)?),*) => {$(
        impl<T: Number, R: Broadcast<T>> $name<R> for Tile<T> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                self.zip(other, $name::$method)
            }
        }

        impl<S, F, T: Number, R: Broadcast<T>> $name<R> for Mapped<S, F> where Self: TileOps<Element = T> {
            type Output = Tile<T>;

            fn $method(self, other: R) -> Tile<T> {
                self.zip(other, $name::$method)
            }
        }

        $(impl<T: Number, R: Broadcast<T>> $assign<R> for Tile<T> {
            fn $assign_method(&mut self, other: R) {
                self.assign_combined(other.tile(), $name::$method);
            }
        })?
    )*};
}

operators!(Add add, Sub sub SubAssign sub_assign, Mul mul, Div div DivAssign div_assign);

impl<T: Number> Neg for Tile<T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(|element, _| -element).collect()
    }
}

impl<S, F, T: Number> Neg for Mapped<S, F>
where
    Self: TileOps<Element = T>,
{
    type Output = Tile<T>;

    fn neg(self) -> Tile<T> {
        -self.collect()
    }
}
