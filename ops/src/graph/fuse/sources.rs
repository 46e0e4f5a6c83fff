//! Before steps are merged, points their loads at storages that hold the same for less. What is then unused is dropped.

use crate::engines::recorded::{Access, Buffer, FusionStep, Kernel, Node};
use rustc_hash::FxHashMap;
use tilewright_runtime::{Target, capture::Launch};

/// Launches that read nothing and are alike write the same, as when each layer of a model counts its positions.
pub(super) fn share_constants(steps: &mut [FusionStep], inputs: &[u64]) {
    // Each kind of launch, with the first of its results that a kernel loads.
    let mut kinds = Vec::<(&Launch, Option<Buffer>)>::new();
    let mut kind_of = FxHashMap::<u64, usize>::default();
    for step in steps {
        match step {
            FusionStep::Opaque(launches) => {
                let [launch] = &launches[..] else { continue };
                let [written] = Vec::from_iter(launch.storages())[..] else { continue };
                if written.is_written && !inputs.contains(&written.id) {
                    let kind = kinds.iter().position(|(known, _)| known.is_like(launch)).unwrap_or(kinds.len());
                    kinds.resize(kinds.len().max(kind + 1), (launch, None));
                    kind_of.insert(written.id, kind);
                }
            }
            FusionStep::Kernel(kernel) => {
                for node in &mut kernel.nodes {
                    if let Node::Load(Access { buffer, .. }) = node
                        && let Some(&kind) = kind_of.get(&buffer.id())
                    {
                        let first = kinds[kind].1.get_or_insert_with(|| buffer.clone());
                        if (first.dtype(), first.len()) == (buffer.dtype(), buffer.len()) {
                            *buffer = first.clone();
                        }
                    }
                }
            }
        }
    }
}

/// Has each kernel read what a wider dtype was converted from. The conversion would else join the step before it, and be stored.
pub(super) fn widen_where_read(steps: &mut [FusionStep], target: &Target) {
    let mut conversions = FxHashMap::<u64, Kernel>::default();
    for step in steps {
        let FusionStep::Kernel(kernel) = step else { continue };
        let reading_source = |kernel: &Kernel| {
            let recomputing = |load: &Access| kernel.recomputing(load, conversions.get(&load.buffer.id())?);
            kernel.loads().filter_map(recomputing).find(|kernel| kernel.fits(target))
        };
        while let Some(changed) = reading_source(kernel) {
            **kernel = changed;
        }
        if let ([Node::Load(load), Node::Computed(..)], [store], true) =
            (&kernel.nodes[..], &kernel.stores[..], kernel.is_map())
            && load.buffer.dtype().size() < store.access.buffer.dtype().size()
        {
            conversions.insert(store.access.buffer.id(), (**kernel).clone());
        }
    }
}
