//! What a call is given, and whether plain Rust may have it.

use super::{
    Watch,
    kinds::{borrows_nothing_mutable, has_no_cell, hides_handles, is_ours, is_shared_cell, is_view},
    with_ledger,
};
use crate::lang::refuse;
use tilewright_ir::{Point, VariableId};

/// A place that is lent to one call.
pub struct Loan {
    name: &'static str,
    time: u64,
    /// The home that is lent mutably.
    home: Option<usize>,
    /// Any home, and any hidden state, may be changed through it.
    reaches_anywhere: bool,
    has_plain: bool,
    is_function: bool,
    is_ours: bool,
    /// Those whose handles the call could copy.
    variables: Vec<VariableId>,
    /// The call could put such copies in it.
    takes_copies: bool,
}

/// What the type of a call's result says.
struct Outcome {
    is_detached: bool,
    takes_copies: bool,
}

impl Watch {
    /// `may_change` is whether the call may borrow the place mutably.
    pub fn lend(self, name: &'static str, may_change: bool) -> Loan {
        self.verify();
        let is_mutable = (may_change || self.is_mutable) && !self.addresses.is_empty();
        let (time, home) = with_ledger(|ledger, _| (ledger.tick(), ledger.home_of(self.addresses.start)));
        Loan {
            name,
            time,
            home: home.filter(|_| is_mutable),
            reaches_anywhere: self.reaches_further || (is_mutable && home.is_none() && !self.is_view),
            has_plain: self.has_plain,
            is_function: self.is_function,
            is_ours: self.is_ours && self.has_plain,
            variables: self.marks.iter().filter_map(|mark| mark.variable).collect(),
            takes_copies: self.hides_handles && is_mutable,
        }
    }
}

impl Loan {
    /// The call gets a snapshot.
    pub fn by_value(self) -> Self {
        Self { variables: vec![], ..self }
    }

    /// Notes which homes may have changed. That is all there is to a `&mut` that is not yet given to any call.
    pub fn record(&self) {
        with_ledger(|ledger, builder| {
            let (now, here) = (ledger.tick(), builder.location);
            for (position, home) in ledger.homes.iter_mut().enumerate() {
                if self.reaches_anywhere || self.home == Some(position) {
                    home.lent = (here, now);
                    home.suspect = home.suspect.or((!builder.runs_once_from(home.birth)).then_some(here));
                }
            }
        });
    }

    fn settle(&self, callee: &'static str, is_detached: bool) {
        self.record();
        let is_refused = with_ledger(|ledger, builder| {
            let (function, time) = ledger.returned;
            // GPU code answers for what it does, but not for what is done with a borrow that it returns.
            let is_gpu_code = time > self.time && (function == callee || self.is_function);
            if self.is_ours || (is_gpu_code && is_detached) {
                return false;
            }
            let is_outside = |&birth: &Point| builder.is_still_open(birth) && !builder.runs_once_from(birth);
            let plain = self.home.filter(|_| self.has_plain).map(|home| ledger.homes[home].birth);
            let is_refused = plain.iter().chain(ledger.hidden.iter().filter(|_| self.reaches_anywhere)).any(is_outside);
            // The result may go on borrowing the plain data, out of sight.
            ledger.hidden.extend(plain.filter(|_| !is_detached));
            is_refused
        });
        if is_refused {
            refuse(format!(
                "plain Rust could change {} inside a run-time branch or loop, and would do so once, whatever the GPU \
                 does: mark its type and its functions `#[device]`, `#[unroll]` the loop, or do all the work in `comptime!`",
                self.name
            ));
        }
    }
}

/// Gives the result of a call of `callee`, if that could have its loans.
pub fn lent<R, const N: usize>(loans: [Loan; N], result: R, callee: &'static str) -> R {
    let is_detached = borrows_nothing_mutable::<R>() || (is_ours::<R>() && std::mem::needs_drop::<R>());
    settle_all(&loans, callee, Outcome { is_detached, takes_copies: hides_handles::<R>() });
    result
}

fn settle_all(loans: &[Loan], callee: &'static str, outcome: Outcome) {
    loans.iter().for_each(|loan| loan.settle(callee, outcome.is_detached));
    if outcome.takes_copies || loans.iter().any(|loan| loan.takes_copies) {
        with_ledger(|ledger, builder| {
            ledger
                .copied
                .extend(loans.iter().flat_map(|loan| &loan.variables).map(|&variable| (variable, builder.location)));
        });
    }
}

/// Refuses to assign to a variable whose handle plain data may hold, since the copy would change with it.
pub fn require_no_copy(variable: VariableId) {
    if let Some(location) = with_ledger(|ledger, _| ledger.copied.get(&variable).copied()) {
        let message = "plain Rust keeps a copy of a variable that changes later: mark its type and functions `#[device]`, \
                       or pass the variable by value";
        super::refuse_at(location, message.into());
    }
}

/// Puts a check before an expression with no block, which would end the lives of its temporaries.
pub fn with<R>((): (), value: R) -> R {
    value
}

/// Notes a value that owns a cell, or owns something on the heap that may be one.
pub fn note_hidden_state<V>() {
    if !has_no_cell::<V>() && (borrows_nothing_mutable::<V>() || std::mem::needs_drop::<V>()) && !is_ours::<V>() {
        with_ledger(|ledger, builder| ledger.hidden.push(builder.point()));
    }
}

/// Passes on a temporary that is borrowed mutably. It has no home, so it is hidden state, unless it is one view.
pub fn loose<V>(value: V) -> V {
    if size_of::<V>() > 0 && !is_view::<V>() {
        with_ledger(|ledger, builder| ledger.hidden.push(builder.point()));
    }
    value
}

/// Refuses to advance an iterator under a run-time condition, if that may change state that outlives it.
pub fn guarded<I: Iterator>(mut iterator: I) -> impl Iterator<Item = I::Item> {
    let is_detached = borrows_nothing_mutable::<I>();
    std::iter::from_fn(move || {
        if !is_detached {
            let watch = Watch { reaches_further: true, ..Watch::default() };
            watch.lend("what this iterator borrows", false).settle("", true);
        }
        iterator.next()
    })
}

/// Passes on a value whose type may still be open.
pub fn noted<V>(value: V) -> V {
    note_hidden_state::<V>();
    value
}

/// Refuses a method of a static cell under a run-time condition. Its state outlives every scope.
pub fn note_static<V>() {
    if is_shared_cell::<V>() && !with_ledger(|_, builder| builder.is_unconditional()) {
        refuse("plain Rust would change this static once, whatever the GPU does: use a `let mut` variable");
    }
}
