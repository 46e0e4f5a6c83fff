//! Which part of a storage a launch binds, if the storage is larger than a binding.

use super::signature::Entry;
use crate::{Device, Error, Result, Tensor};
use std::ops::Range;

/// For each view, the byte at which its binding starts. Empty if all start at 0.
///
/// That depends on the layouts alone, so it holds for a replay on other storages.
pub(super) struct Windows(Vec<u64>);

/// A view's tensor, and the position of its entry.
type Placed<'a> = (&'a Tensor, usize);

impl Windows {
    /// Makes the offsets among `words`, which are those of `entries`, count from the start of their bindings.
    #[inline]
    pub fn place(
        device: &Device,
        views: &[Placed<'_>],
        entries: &[Entry],
        names: &[&str],
        words: &mut [u32],
    ) -> Result<Self> {
        let limit = device.target().max_binding_bytes;
        if views.iter().all(|(tensor, _)| tensor.storage_bytes() as u64 <= limit) {
            return Ok(Self(Vec::new()));
        }
        let start = |view: &Placed<'_>| {
            let (tensor, position) = *view;
            let bytes = bound_with(view, views, entries);
            let Some(start) = device.target().binding_start(bytes.clone()) else {
                return Err(too_wide(device, names[Entry::list_of(entries, position)], bytes.end - bytes.start));
            };
            let offset = &mut words[entries[..position].iter().map(Entry::words).sum::<usize>()];
            // Only a view with no elements can lie before its binding.
            *offset = offset.saturating_sub((start / tensor.dtype().size() as u64) as u32);
            Ok(start)
        };
        views.iter().map(start).collect::<Result<_>>().map(Self)
    }

    #[inline]
    pub fn start(&self, view: u16) -> u64 {
        self.0.get(usize::from(view)).copied().unwrap_or(0)
    }
}

/// The bytes from the first element to the last of all views that share this one's binding.
fn bound_with(view: &Placed<'_>, views: &[Placed<'_>], entries: &[Entry]) -> Range<u64> {
    let buffer = |&(_, position): &Placed<'_>| {
        if let Entry::View(class) = entries[position] { Some(class.buffer) } else { None }
    };
    let sharers = views.iter().filter(|other| buffer(other) == buffer(view) && !other.0.is_empty());
    let hull = sharers.map(|(tensor, _)| tensor.span_bytes()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    hull.map_or(0..0, |hull| hull.start as u64..hull.end as u64)
}

#[cold]
fn too_wide(device: &Device, argument: &str, bytes: u64) -> Error {
    let (limit, name) = (device.target().max_binding_bytes, device.name());
    let cause = format!("reaches over {bytes} bytes of its storage, past the binding limit of {limit} bytes on {name}");
    Error::unsupported(argument, cause).past_a_limit()
}
