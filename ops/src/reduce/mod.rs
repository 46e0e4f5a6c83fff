//! Operators that reduce or scan along axes, and the losses.

mod ctc;
mod extremes;
mod likelihood;
mod losses;
mod rows;
mod running;
mod spread;
mod sums;

pub(crate) use running::positions;

operators_in! { sums, running, extremes, spread, losses, likelihood, ctc }
