//! Finds the storages that are made twice, by numbering the values that each holds in turn.

use crate::Tensor;
use crate::device::{Program, Storage};
use crate::recorder::Launch;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// Two storages with equal contents hold the same bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Contents {
    Unset {
        bytes: usize,
    },
    /// Those that an input with this id starts with.
    Given(u64),
    /// What the first launch that did such [`Work`] left in one of its bindings.
    Written {
        launch: usize,
        binding: usize,
    },
}

/// All that decides what a launch writes.
#[derive(PartialEq, Eq, Hash)]
struct Work<'a> {
    program: *const Program,
    parameters: &'a [u32],
    workgroups: [u32; 3],
    /// Each with the byte at which it starts.
    bindings: Vec<(Contents, u64)>,
}

/// What becomes of a storage that is written.
struct History {
    storage: Arc<Storage>,
    contents: Contents,
    last_write: usize,
    /// Its writers do nothing else, and no other launch sees it unfinished.
    is_self_contained: bool,
}

/// Leaves out the launches that make a temporary which earlier ones have made. Its readers read the earlier one.
///
/// So the layers of a model share what each works out from one mask, or from nothing.
pub fn without_repeats(mut launches: Vec<Launch>, inputs: &[Tensor], outputs: &[Tensor]) -> Vec<Launch> {
    let ids = |tensors: &[Tensor]| FxHashSet::from_iter(tensors.iter().map(Tensor::storage_id));
    let (inputs, outputs) = (ids(inputs), ids(outputs));
    let mut temporaries = Vec::from_iter(histories(&launches, &inputs).into_values());
    temporaries.retain(|history| !inputs.contains(&history.storage.id()));
    temporaries.sort_by_key(|history| history.last_write);

    let (mut firsts, mut replacements) = (FxHashMap::default(), FxHashMap::default());
    for History { storage, contents, is_self_contained, .. } in &temporaries {
        let first = *firsts.entry(contents).or_insert(storage);
        if first.id() != storage.id() && *is_self_contained && !outputs.contains(&storage.id()) {
            replacements.insert(storage.id(), first);
        }
    }
    launches.retain(|launch| !launch.storages().any(|used| used.is_written && replacements.contains_key(&used.id)));
    for (storage, _) in launches.iter_mut().flat_map(|launch| &mut launch.bindings).flatten() {
        if let Some(&first) = replacements.get(&storage.id()) {
            *storage = first.clone();
        }
    }
    launches
}

fn histories(launches: &[Launch], inputs: &FxHashSet<u64>) -> FxHashMap<u64, History> {
    let (mut histories, mut firsts) = (FxHashMap::<u64, History>::default(), FxHashMap::default());
    let mut read = FxHashSet::default();
    for (position, launch) in launches.iter().enumerate() {
        let contents = |storage: &Storage| match histories.get(&storage.id()) {
            Some(history) => history.contents,
            None if inputs.contains(&storage.id()) => Contents::Given(storage.id()),
            None => Contents::Unset { bytes: storage.bytes() },
        };
        let (invocation, bound) = (&launch.invocation, || launch.bindings.iter().flatten());
        let work = Work {
            program: Arc::as_ptr(&invocation.program),
            parameters: &invocation.parameters,
            workgroups: invocation.workgroups,
            bindings: bound().map(|(storage, start)| (contents(storage), *start)).collect(),
        };
        let first = *firsts.entry(work).or_insert(position);
        // A launch that can report a fault, or print, does more than write.
        let does_one_thing = launch.bindings.iter().all(Option::is_some)
            && launch.storages().filter(|used| used.is_written).count() == 1;
        for (binding, (used, (storage, _))) in launch.storages().zip(bound()).enumerate() {
            if !used.is_written {
                read.insert(used.id);
                continue;
            }
            let was_so = histories.get(&used.id).is_none_or(|history| history.is_self_contained);
            let history = History {
                storage: storage.clone(),
                contents: Contents::Written { launch: first, binding },
                last_write: position,
                is_self_contained: was_so && does_one_thing && !read.contains(&used.id),
            };
            histories.insert(used.id, history);
        }
    }
    histories
}
