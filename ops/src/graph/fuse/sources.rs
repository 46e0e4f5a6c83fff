//! Before steps are merged, points their loads at storages that hold the same for less. What is then unused is dropped.

use crate::engines::recorded::{Access, FusionStep, Kernel, Node};
use rustc_hash::FxHashMap;
use tilewright_runtime::Target;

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
