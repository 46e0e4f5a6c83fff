//! The rule that keeps a kernel's meaning: state from outside a run-time branch or loop is changed inside it by GPU
//! code, or the kernel is refused.
//!
//! A body runs once, so whatever plain Rust changes, it changes once and on every path. It can change only what a call
//! lends it, and that is of three kinds:
//!
//! - GPU variables, which are handles that GPU code never moves. Each `let mut` has a [`Home`] that remembers them, and
//!   they are compared with it at each later use, and at the end of each loop and closure that lent them.
//! - Plain data, which cannot be compared. Under a run-time condition, only GPU code may borrow it mutably.
//! - Hidden state, such as a `Cell`. Once there is some, the same goes for any shared borrow that may reach it.

mod drops;
mod kinds;
mod loans;
mod watch;

pub(super) use drops::require_all_dropped;
pub use drops::{DropsOnGpu, dropping, made};
pub use loans::{Loan, lent, loose, noted, require_no_copy, with};
pub(super) use loans::{guarded, note_hidden_state, note_static};
pub use watch::{DirectReferent, MutableReferent, PlainReferent, Referent, Watch};

use crate::lang::{
    refuse,
    trace::{build, with_trace},
};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tilewright_ir::{Builder, Location, Point, VariableId};
use watch::{Mark, Spot};

/// What the rule remembers while a kernel is specialised. Addresses only tell places apart, and are never followed.
#[derive(Default)]
pub(crate) struct Ledger {
    homes: Vec<Record>,
    /// Where and when each variable was last seen.
    sightings: FxHashMap<VariableId, (Spot, u64)>,
    /// Where each piece of hidden state was made.
    hidden: Vec<Point>,
    /// The values that have a `#[device] impl Drop`, each with the name of its type.
    undropped: Vec<(&'static str, Point)>,
    /// The variables whose handles plain data may hold, each with where it got them.
    copied: FxHashMap<VariableId, Location>,
    clock: u64,
    /// The name of the GPU function that returned last, and when.
    returned: (&'static str, u64),
}

struct Record {
    name: &'static str,
    addresses: Range<usize>,
    birth: Point,
    marks: FxHashMap<Spot, u64>,
    /// The last time that it was lent mutably.
    lent: (Location, u64),
    /// Where it was lent under a run-time condition, since it was last found unchanged.
    suspect: Option<Location>,
}

/// Lives as long as a `let mut`.
pub struct Home(usize);

impl Drop for Home {
    fn drop(&mut self) {
        with_trace(|trace| trace.ledger.homes.truncate(self.0));
    }
}

impl Ledger {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub(super) fn note_return(&mut self, function: &'static str) {
        self.returned = (function, self.tick());
    }

    fn home_of(&self, address: usize) -> Option<usize> {
        self.homes.iter().rposition(|home| home.addresses.contains(&address))
    }

    /// Accepts a change that took place on every path, unless it left one variable in two places.
    fn compare(&mut self, mark: &Mark, now: u64) -> Result<(), (Location, &'static str)> {
        let Some(home) = self.home_of(mark.spot.address).map(|position| &mut self.homes[position]) else {
            return Ok(());
        };
        let has_changed = home.marks.insert(mark.spot, mark.state) != Some(mark.state);
        let before = mark.variable.and_then(|variable| self.sightings.insert(variable, (mark.spot, now)));
        let is_copy = before.is_some_and(|(spot, time)| spot != mark.spot && (!has_changed || time > home.lent.1));
        match home.suspect {
            Some(location) if has_changed => Err((location, home.name)),
            _ if is_copy => Err((home.lent.0, home.name)),
            _ => Ok(()),
        }
    }
}

fn with_ledger<R>(f: impl FnOnce(&mut Ledger, &Builder) -> R) -> R {
    with_trace(|trace| f(&mut trace.ledger, &trace.builder))
}

fn refuse_at(location: Location, message: String) -> ! {
    build(|builder| builder.location = location);
    refuse(message)
}

impl Watch {
    pub fn home(self, name: &'static str) -> Home {
        with_ledger(|ledger, builder| {
            let now = ledger.tick();
            let variables = self.marks.iter().filter_map(|mark| Some((mark.variable?, (mark.spot, now))));
            ledger.sightings.extend(variables);
            ledger.homes.push(Record {
                name,
                addresses: self.addresses,
                birth: builder.point(),
                marks: self.marks.iter().map(|mark| (mark.spot, mark.state)).collect(),
                lent: (builder.location, now),
                suspect: None,
            });
            Home(ledger.homes.len() - 1)
        })
    }

    pub fn verify(&self) {
        let outcome = with_ledger(|ledger, _| {
            let now = ledger.tick();
            self.marks.iter().try_for_each(|mark| ledger.compare(mark, now))?;
            ledger
                .homes
                .iter_mut()
                .filter(|home| home.addresses == self.addresses)
                .for_each(|home| home.suspect = None);
            Ok(())
        });
        if let Err((location, name)) = outcome {
            refuse_changed(location, &format!("`{name}`"));
        }
    }
}

pub(super) fn refuse_changed(location: Location, what: &str) -> ! {
    let message = format!(
        "plain Rust changes {what}, and would do so once, whatever the GPU does: mark the function or its `impl` \
         `#[device]`, assign with `=`, or `#[unroll]` the loop"
    );
    refuse_at(location, message)
}
