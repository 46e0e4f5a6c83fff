//! Copies that plain Rust makes of a variable. It copies the handle, where Rust would copy the value, so the two part
//! ways only when one of them is assigned to. Each assignment therefore puts all other copies out of date.

use super::with_ledger;
use crate::lang::{Handle, Value, refuse, value::Part};

/// How many assignments the variable had seen when this handle last took part in one. It is missing from a handle that
/// is meant to share its variable.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edition(Option<u32>);

impl Edition {
    pub(crate) const FIRST: Self = Self(Some(0));

    pub(crate) fn require_latest(self, handle: Handle) {
        if let (Some(own), Handle::Variable(variable)) = (self.0, handle)
            && with_ledger(|ledger, _| ledger.editions.get(&variable).is_some_and(|&latest| latest != own))
        {
            refuse(
                "a variable has been copied by plain Rust or for a method's `self`, and changed while the copy was in \
                 use: mark the function or its `impl` `#[device]`, or first bind the value with `let`",
            );
        }
    }

    /// Notes an assignment to `place`.
    pub(crate) fn renew(place: &mut dyn Value) {
        place.visit(&mut |part| {
            if let Part::Edition(Self(Some(own)), Handle::Variable(variable)) = part {
                *own += 1;
                with_ledger(|ledger, _| ledger.editions.insert(variable, *own));
            }
        });
    }

    /// Lets `copy` stand for the place that it was copied from.
    pub(crate) fn share(copy: &mut dyn Value) {
        copy.visit(&mut |part| {
            if let Part::Edition(edition, _) = part {
                *edition = Self::default();
            }
        });
    }
}
