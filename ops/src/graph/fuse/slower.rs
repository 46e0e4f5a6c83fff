//! The merges that would take longer than the two kernels do.

use crate::engines::{
    product::COLUMN,
    recorded::{Access, Core, Kernel, Node},
};

/// With fewer indices than this, the launch that a merge saves counts for more.
const LARGE: usize = 1 << 22;

/// A large, deep product has too few threads to hide its wait for a second tensor, which a launch of its own reads sooner.
pub(super) fn slows_a_product(host: &Kernel, guest: &Kernel) -> bool {
    const LEAST_DEPTH: usize = 512;
    let Core::Product(matrices) = &host.core else { return false };
    let is_made_here = |load: &Access| host.stores.iter().any(|store| store.access.buffer == load.buffer);
    let reads_another = guest.loads().any(|load| load.repeats(&guest.sizes) == 1 && !is_made_here(load));
    host.len() >= LARGE && matrices[0].extent(COLUMN) >= LEAST_DEPTH && reads_another
}

/// A reduction of columns makes its elements in a second pass. If they need no statistic, a map makes them once.
pub(super) fn works_twice(kernel: &Kernel) -> bool {
    let Core::Reduction { axes, .. } = kernel.core else { return false };
    let elements = || kernel.stores.iter().filter(|store| store.access.repeats(&kernel.sizes) == 1);
    let runs_across_rows = |access: &Access| {
        access.strides.iter().zip(&kernel.roots).any(|(&stride, &root)| stride == 1 && !axes.contains(root))
    };
    let needs_a_statistic = || {
        let cone = kernel.cone(&Vec::from_iter(elements().map(|store| store.node)));
        cone.into_iter().any(|node| matches!(kernel.nodes[node], Node::Folded(_)))
    };
    kernel.len() >= LARGE && elements().any(|store| runs_across_rows(&store.access)) && !needs_a_statistic()
}
