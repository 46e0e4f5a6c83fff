//! Makes one kernel of two.

use super::embedding::Embedding;
use crate::{
    engines::{
        recorded::{Access, Core, Kernel, Node, Operation, Store},
        reduce::Fold,
    },
    shape::Dims,
};
use rustc_hash::FxHashMap;
use tilewright_runtime::Target;

/// A larger kernel would be slow to compile.
const MOST_NODES: usize = 1024;
const MOST_AXES: usize = 32;

impl Kernel {
    /// This kernel with the work of a map added, at the indices where `own` meets `theirs`. Also gives the map's stores
    /// over the new axes, which are not yet among the kernel's.
    fn hosting(&self, own: &Access, guest: &Self, theirs: &Access) -> Option<(Self, Vec<Store>)> {
        let embedding = Embedding::new((&self.sizes, own), (&guest.sizes, theirs))?;
        let mut host = self.with_accesses(|access| embedding.of_host(access));
        (host.sizes, host.roots) = embedding.parts.iter().map(|part| (part.size, self.roots[part.axis])).unzip();
        let Self { mut nodes, mut stores, .. } = guest.with_accesses(|access| embedding.of_guest(access));
        for node in &mut nodes {
            if let Node::Computed(_, arguments) = node {
                arguments.iter_mut().for_each(|argument| *argument += self.nodes.len());
            }
        }
        stores.iter_mut().for_each(|store| store.node += self.nodes.len());
        host.nodes.append(&mut nodes);
        Some((host, stores))
    }

    /// One kernel that does all that this one and a map do, but for the stores that are not `wanted`.
    pub(super) fn merged(
        &self,
        guest: &Self,
        [own, theirs]: [&Access; 2],
        wanted: &dyn Fn(u64) -> bool,
    ) -> Option<Self> {
        let repeats = theirs.repeats(&guest.sizes);
        let (mut host, stores) = match repeats {
            1 => self.hosting(own, guest, theirs)?,
            // The map spreads a result over as many elements as its row has, so those can be the row's.
            _ if repeats == own.repeats(&self.sizes) => {
                self.hosting(&own.unrepeated(&self.sizes), guest, &theirs.unrepeated(&guest.sizes))?
            }
            _ => return None,
        };
        if !stores.iter().all(|store| host.writes_whole(&store.access)) {
            return None;
        }
        host.stores.extend(stores);
        let all = host.stores.clone();
        host.stores.retain(|store| wanted(store.access.buffer.id()));
        let host = host.simplified(&all);
        let reads_its_own = host.reads().any(|id| all.iter().any(|store| store.access.buffer.id() == id));
        (!reads_its_own).then_some(host)
    }

    /// This kernel, computing for itself what `load` reads from a store of a map.
    pub(super) fn recomputing(&self, load: &Access, guest: &Self) -> Option<Self> {
        let store = guest.stores.iter().position(|store| store.access.buffer == load.buffer)?;
        let (host, stores) = self.hosting(load, guest, &guest.stores[store].access)?;
        Some(host.simplified(&stores[store..=store]))
    }

    /// Whether the engine can launch this on a device.
    pub(super) fn fits(&self, target: &Target) -> bool {
        let states = match &self.core {
            Core::Map => 0,
            Core::Reduction { fold, .. } => 1 + usize::from(matches!(fold, Fold::IndexedExtreme(_))),
            Core::Product(matrices) => {
                if !self.roots.windows(2).all(|pair| pair[0] != pair[1] || matrices[2].is_plain(pair[0])) {
                    return false;
                }
                0
            }
        };
        // Dividing integers may report a fault, through a binding of its own.
        let may_fault = |node: &Node| matches!(node, Node::Computed(Operation::Apply(function, _), _) if function.compute().is_integer());
        let buffers = self.reads().count() + self.stores.len() + states + usize::from(self.nodes.iter().any(may_fault));
        buffers <= target.max_buffers as usize && self.nodes.len() <= MOST_NODES && self.sizes.len() <= MOST_AXES
    }

    fn with_accesses(&self, change: impl Fn(&Access) -> Access) -> Self {
        let mut kernel = self.clone();
        kernel.accesses().for_each(|access| *access = change(access));
        kernel
    }

    fn accesses(&mut self) -> impl Iterator<Item = &mut Access> {
        let loads =
            self.nodes.iter_mut().filter_map(|node| if let Node::Load(load) = node { Some(load) } else { None });
        loads.chain(self.stores.iter_mut().map(|store| &mut store.access))
    }

    /// With equal nodes shared and unused ones gone, and with each load that meets one of `forwarded` taking its value.
    pub(super) fn simplified(mut self, forwarded: &[Store]) -> Self {
        let (old, copies) = (&self.nodes, vec![None; self.nodes.len()]);
        let mut copier = Copier { old, forwarded, copies, new: Vec::new(), positions: FxHashMap::default() };
        let roots = self.terms.iter_mut().chain(self.stores.iter_mut().map(|store| &mut store.node));
        roots.for_each(|root| *root = copier.copy(*root));
        self.nodes = copier.new;
        if self.is_map() {
            self.join_axes();
        }
        self
    }

    /// Fewer axes leave more ways to cut them.
    fn join_axes(&mut self) {
        let sizes = self.sizes.clone();
        let mut accesses: Vec<_> = self.accesses().collect();
        let axes: Dims = (0..sizes.len()).filter(|&axis| sizes[axis] != 1).collect();
        let joins = |&outer: &usize, &inner: &usize| {
            accesses.iter().all(|access| access.strides[outer] == sizes[inner] * access.strides[inner])
        };
        let groups: Vec<_> = axes.chunk_by(joins).collect();
        for access in &mut accesses {
            access.strides = groups.iter().map(|group| access.strides[group[group.len() - 1]]).collect();
        }
        self.sizes = groups.iter().map(|group| group.iter().map(|&axis| sizes[axis]).product()).collect();
        self.roots = (0..groups.len()).collect();
    }
}

struct Copier<'a> {
    old: &'a [Node],
    forwarded: &'a [Store],
    /// Where each old node is among the new.
    copies: Vec<Option<usize>>,
    new: Vec<Node>,
    positions: FxHashMap<Node, usize>,
}

impl Copier<'_> {
    fn copy(&mut self, position: usize) -> usize {
        if let Some(copy) = self.copies[position] {
            return copy;
        }
        let mut node = self.old[position].clone();
        if let Node::Load(load) = &node
            && let Some(store) = self.forwarded.iter().find(|store| store.access == *load)
        {
            node = Node::Computed(Operation::Convert(load.buffer.dtype()), [store.node].into_iter().collect());
        }
        if let Node::Computed(_, arguments) = &mut node {
            arguments.iter_mut().for_each(|argument| *argument = self.copy(*argument));
        }
        let copy = *self.positions.entry(node).or_insert_with_key(|node| {
            self.new.push(node.clone());
            self.new.len() - 1
        });
        *self.copies[position].insert(copy)
    }
}
