//! `#[device] impl Drop`. Rust drops a value once while the body runs, which is right only if every path drops it there.

use super::{kinds::drops_on_gpu, with_ledger};
use crate::lang::refuse;
use std::{any::type_name, mem::needs_drop};

pub trait DropsOnGpu {}

/// Passes on a value that a constructor has just made.
pub fn made<V>(value: V) -> V {
    if needs_drop::<V>() && drops_on_gpu::<V>() {
        with_ledger(|ledger, builder| ledger.undropped.push((type_name::<V>(), builder.point())));
    }
    value
}

/// Starts `drop`, and says whether to go on with it.
pub fn dropping<V>() -> bool {
    if std::thread::panicking() {
        return false;
    }
    let is_on_every_path = with_ledger(|ledger, builder| {
        let position = ledger.undropped.iter().rposition(|&(name, _)| name == type_name::<V>());
        let birth = position.map(|position| ledger.undropped.remove(position).1);
        birth.is_some_and(|birth| builder.runs_once_from(birth) && !builder.has_jumped_past(birth))
    });
    if !is_on_every_path {
        refuse_drop();
    }
    true
}

pub fn require_all_dropped() {
    if with_ledger(|ledger, _| !ledger.undropped.is_empty()) {
        refuse_drop();
    }
}

fn refuse_drop() -> ! {
    refuse(
        "`Drop` runs only where every path gets to, so its value cannot meet a run-time `return`, `break`, `continue` \
         or move, or be made in plain Rust: call a `#[device]` method on each path",
    )
}
