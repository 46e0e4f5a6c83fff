//! Loops that load their next operands while they work on the present ones.

use super::staging::{self, Ready, Reserved};
use crate::prelude::*;

/// Runs `body(k, staged)` for `k` from `start` to `end` in steps of `step`, with `operands(k)` staged.
///
/// Each step's operands are loaded while the body of the one before runs, so the body must not write what they read.
pub fn pipeline<'a, const N: usize>(
    start: Val<usize>,
    end: Val<usize>,
    step: Val<usize>,
    operands: impl Fn(Val<usize>) -> [TileOperand<'a>; N],
    mut body: impl FnMut(Val<usize>, [Staged; N]),
) {
    let reserved = operands(start).map(|operand| Reserved::new(operand.description));
    reserved.iter().for_each(|each| each.publish(|_, stage| Ready::Staged(stage)));
    let fetch = |k| {
        let each = reserved.iter().zip(operands(k));
        each.flat_map(|(room, operand)| room.stages.iter().map(move |stage| (stage, stage.fetch(&operand)))).collect()
    };
    let store = |fetched: Vec<_>| staging::replace(&fetched, barrier);
    prefetching(start, end, step, &fetch, &store, &mut |k| body(k, reserved.each_ref().map(|each| each.staged)));
}

/// The last step stands after the loop, so that what is fetched need not pass through variables.
#[device]
pub(super) fn prefetching<F>(
    start: usize,
    end: usize,
    step: usize,
    fetch: &dyn Fn(usize) -> F,
    store: &dyn Fn(F),
    body: &mut dyn FnMut(usize),
) {
    if start < end {
        store(fetch(start));
        for k in (start + step..end).step_by(step) {
            let next = fetch(k);
            body(k - step);
            store(next);
        }
        body(start + (end - start - 1) / step * step);
    }
}
