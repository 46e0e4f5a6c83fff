//! What the code that `#[kernel]` and `#[device]` generate calls. Nothing here is for people, or stable,
//! but for the traits that `lang` exports.
//!
//! rustc's errors are not to name anything in here. It names a function whose argument has the wrong type, unless that
//! argument is in an array. It names a function whose bound is not met, unless that is an item of the unmet trait.
#![allow(missing_docs)]

mod checks;
mod comptime;
pub(crate) mod control;
mod duplicate;
mod enums;
mod in_place;
mod indexing;
mod items;
mod lift;
mod loops;
mod options;
mod picks;
mod probe;
mod state;
mod steps;
mod text;

pub use crate::lang::order::{Ordered, cmp};
pub use crate::{
    DType, Grid, Literal, Result, Target, Tensor, TensorSpec,
    lang::{
        Data, Float, Index, Int, Maybe, Scalar, Slot, Val, Value,
        data::Same,
        refuse,
        value::{Part, assign},
    },
    launch::{Arguments, Call, Class, KernelArgument},
};
pub(crate) use checks::check_index;
pub use checks::{assert, panic, print, unreachable};
pub use comptime::Comptime;
pub use control::{Block, Branch};
pub use duplicate::Duplicate;
pub use enums::{Chosen, Variant};
pub use in_place::{ArrayMethods, mem};
pub use indexing::Position;
pub use items::Items;
pub use lift::{Castable, Lift, Lower, Operand};
pub use loops::{Loop, Sequence};
pub use options::{Nothing, OptionOf, PlainType, iter};
pub use picks::Pick;
pub use probe::Probe;
pub use state::{Birth, DropsOnGpu, Edition, Home, Loan, Referent, Watch, dropping, lent, loose, made, noted, with};
pub(crate) use state::{Ledger, require_no_copy};
pub use steps::Steps;
use text::Show;
pub use text::Text;

/// Traits that generated code needs in scope.
pub mod methods {
    pub use super::{
        comptime::NoKey as _,
        control::FinishPlain as _,
        enums::{PlainConstant as _, PlainDecision as _, PlainVariant as _},
        indexing::{ClonedElement as _, Indexed as _, PlainElement as _, PlainElementMut as _},
        items::NoItems as _,
        options::{Opened as _, PlainOption as _, PlainType as _, Tested as _},
        probe::{Plain as _, PlainReference as _},
        state::{DirectReferent as _, MutableReferent as _, PlainReferent as _},
        text::ShowPlain as _,
    };
}

use crate::lang::{
    compare,
    trace::with_trace,
    value::{declare, update},
};
use tilewright_ir::{Binary, Location};

/// Helpers are inlined, so a deeper chain of calls is recursion that no constant ends.
const MAX_DEPTH: u32 = 100;

/// One call of a helper or a closure.
pub struct Frame {
    function: &'static str,
    caller: Location,
}

impl Frame {
    pub fn enter(function: &'static str) -> Self {
        let (depth, caller) = with_trace(|trace| {
            trace.depth += 1;
            (trace.depth, trace.builder.location)
        });
        if depth > MAX_DEPTH {
            refuse("GPU code cannot recurse: write a loop");
        }
        Self { function, caller }
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        // An error is to name the line at which it arose.
        if std::thread::panicking() {
            return;
        }
        let is_kernel = with_trace(|trace| {
            trace.ledger.note_return(self.function);
            (trace.depth, trace.builder.location) = (trace.depth - 1, self.caller);
            trace.depth == 0
        });
        if is_kernel {
            state::require_all_dropped();
        }
    }
}

#[track_caller]
pub fn location() -> Location {
    Location::caller()
}

#[track_caller]
pub fn here() {
    let location = location();
    with_trace(|trace| trace.builder.location = location);
}

pub fn literal<T: Scalar + Into<Literal>>([value]: [T; 1]) -> Val<T> {
    lift::constant(value)
}

pub fn cast<To: Scalar, From: Scalar>([value]: [Val<From>; 1]) -> Val<To> {
    value.cast()
}

pub(crate) fn less<T: Scalar>(a: Val<T>, b: Val<T>) -> Val<bool> {
    compare(Binary::Lt, a.raw(), b.raw())
}

pub(crate) fn less_or_equal<T: Scalar>(a: Val<T>, b: Val<T>) -> Val<bool> {
    compare(Binary::Le, a.raw(), b.raw())
}

pub mod compare {
    use super::{Scalar, Val};

    pub fn less<T: Scalar>([a, b]: [Val<T>; 2]) -> Val<bool> {
        super::less(a, b)
    }

    pub fn less_or_equal<T: Scalar>([a, b]: [Val<T>; 2]) -> Val<bool> {
        super::less_or_equal(a, b)
    }

    pub fn within<T: Scalar>([start, end, value]: [Val<T>; 3], is_closed: bool) -> Val<bool> {
        less_or_equal([start, value]) & if is_closed { less_or_equal([value, end]) } else { less([value, end]) }
    }

    pub fn greater<T: Scalar>([a, b]: [Val<T>; 2]) -> Val<bool> {
        super::less(b, a)
    }

    pub fn greater_or_equal<T: Scalar>([a, b]: [Val<T>; 2]) -> Val<bool> {
        super::less_or_equal(b, a)
    }
}

/// `Value::visit`, which is passed in place of a bound.
type Visit<V> = fn(&mut V, &mut dyn FnMut(Part<'_>));

struct Visited<'a, V>(&'a mut V, Visit<V>);

impl<V> Value for Visited<'_, V> {
    fn visit(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        self.1(self.0, visit);
    }
}

/// The first value of a `let` that has none.
pub fn unset<V: Data<Stored = V>>() -> V {
    V::blank().unwrap_or_else(|| refuse("this variable needs a first value: write `let x = if .. { a } else { b };`"))
}

pub fn variable<V: Value>(mut value: V, name: &'static str) -> V {
    declare(&mut value, name);
    value
}

pub fn assign_to<V>(place: &mut V, [mut value]: [V; 1], visit: Visit<V>) {
    update(&mut Visited(place, visit), Visited(&mut value, visit));
}
