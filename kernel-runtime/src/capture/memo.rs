//! Remembers the launches of a call, so that the same call on other tensors skips the planning.

use super::cache::{CachedPlan, Known, PlanKey};
use super::{plan::Plan, session::Capture};
use crate::{Device, Result, Tensor, recorder};
use std::{any::Any, hash::Hash, sync::Arc};

/// Gives the outputs and a note.
type Work<'a, T> = &'a dyn Fn(&[&Tensor]) -> Option<(Vec<Tensor>, T)>;

#[derive(Clone, Copy)]
enum When {
    AtOnce,
    Recurring,
}

/// Gives what `work(inputs)` gives, and replays its launches when `key` and the inputs' layouts come again.
///
/// `key` must name the work and hash all else that it depends on, as derived `Hash` does. `work` must use no tensor but
/// its argument and those that it makes. If it cannot be [captured](Capture), it simply runs each time.
pub fn memoized(
    key: impl Hash,
    inputs: &[&Tensor],
    work: impl Fn(&[&Tensor]) -> Result<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    let Some(device) = inputs.first().map(|first| first.device()) else { return work(inputs) };
    let noted = |inputs: &[&Tensor]| Some((work(inputs).ok()?, ()));
    match find_or_capture(device, key, inputs, When::AtOnce, &noted) {
        Some(cached) => cached.plan.run(device, inputs),
        // Running the work itself gives the true cause of a failure.
        None => work(inputs),
    }
}

/// As [`memoized`], for work that may never come again: it is captured only the second time. `work` gives a note beside its
/// tensors, and `finish` makes the result of both. With `None` nothing has run, and the caller must do the work itself.
#[doc(hidden)]
pub fn replay_recurring<T: Any + Send + Sync, R>(
    device: &Device,
    key: impl Hash,
    inputs: &[&Tensor],
    work: impl Fn(&[&Tensor]) -> Option<(Vec<Tensor>, T)>,
    finish: impl FnOnce(Vec<Tensor>, &T) -> R,
) -> Option<Result<R>> {
    let cached = find_or_capture(device, key, inputs, When::Recurring, &work)?;
    let note = cached.note()?;
    Some(cached.plan.run(device, inputs).map(|outputs| finish(outputs, note)))
}

/// A plan that fits the inputs.
#[inline]
fn find_or_capture<T: Any + Send + Sync>(
    device: &Device,
    key: impl Hash,
    inputs: &[&Tensor],
    when: When,
    work: Work<'_, T>,
) -> Option<Arc<CachedPlan>> {
    if recorder::mode().noting.is_some() {
        return None;
    }
    let key = PlanKey::new(device, key, inputs);
    let cached = match (key.look_up(device), when) {
        (Some(Known::Planned(cached)), _) => cached,
        (Some(Known::CannotBeCaptured), _) => return None,
        (None, When::Recurring) => {
            key.remember(device, Known::SeenOnce);
            return None;
        }
        _ => {
            let Some((plan, note)) = capture(device, inputs, work) else {
                key.remember(device, Known::CannotBeCaptured);
                return None;
            };
            key.keep_plan(device, plan, note)
        }
    };
    cached.plan.fits(device, inputs).then_some(cached)
}

fn capture<T>(device: &Device, inputs: &[&Tensor], work: Work<'_, T>) -> Option<(Plan, T)> {
    let capture = Capture::begin().ok()?;
    let placeholder = |input: &&Tensor| Tensor::empty_with_spec(device, input.layout());
    let placeholders = inputs.iter().map(placeholder).collect::<Result<Vec<_>>>().ok()?;
    let (outputs, note) = work(&placeholders.iter().collect::<Vec<_>>())?;
    Some((Plan::new(device, &placeholders, capture.take(), &outputs).ok()?, note))
}
