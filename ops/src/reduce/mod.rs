//! Operators that reduce or scan along axes, and the losses.

mod composed;
mod criteria;
mod ctc;
mod extremes;
mod likelihood;
mod losses;
mod rows;
mod running;
mod spread;
mod sums;
mod verdicts;

operators_in! {
    #![effects(IgnoresModes)]
    sums, running, extremes, spread, losses, likelihood, ctc, composed, criteria, verdicts
}
