//! A recorded map, to be done to many sets of tensors.

use super::launch::Fused;
use crate::engines::{
    map::{Source, many},
    recorded::{Access, Kernel, Node},
};
use tilewright_runtime::{DType, Literal, Result, Tensor};

pub(in crate::graph) struct Pattern {
    body: Fused,
    /// The position of each load's tensor among those of a call.
    loads: Vec<usize>,
    numbers: Vec<(Literal, DType)>,
    dtype: DType,
}

impl Pattern {
    /// None unless the kernel makes each element of `result` from the same element of `tensors`, which are flat or have rank 0.
    pub fn of(kernel: &Kernel, tensors: &[&Tensor], result: &Tensor) -> Option<Self> {
        let [store] = &kernel.stores[..] else { return None };
        let is_flat = |access: &Access, tensor: &Tensor| {
            let is_whole = tensor.rank() == 0 || tensor.len() == kernel.len() && kernel.writes_whole(access);
            access.buffer.id() == tensor.storage_id() && is_whole
        };
        if !kernel.is_map() || kernel.sizes.len() > 1 || !is_flat(&store.access, result) {
            return None;
        }
        let mut leaves = kernel.leaves(&[store.node]);
        leaves.sort_by_key(|&leaf| matches!(kernel.nodes[leaf], Node::Number(..)));
        let (mut loads, mut numbers) = (Vec::new(), Vec::new());
        for &leaf in &leaves {
            match &kernel.nodes[leaf] {
                Node::Load(access) => loads.push(tensors.iter().position(|tensor| is_flat(access, tensor))?),
                &Node::Number(number, dtype) => numbers.push((number.0, dtype)),
                Node::Folded(_) | Node::Computed(..) => return None,
            }
        }
        Some(Self { body: kernel.body(0, &leaves, &[store.node]), loads, numbers, dtype: result.dtype() })
    }

    /// That of the result.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Each call has its tensors, and the one to write.
    pub fn launch<'a>(&self, calls: impl Iterator<Item = (Vec<&'a Tensor>, &'a Tensor)>) -> Result<()> {
        let set = |(tensors, out): (Vec<_>, _)| many::Set {
            inputs: self.loads.iter().map(|&load| tensors[load]).collect(),
            outputs: [out].into_iter().collect(),
        };
        let numbers = self.numbers.iter().map(|&(number, dtype)| Source::Number(number, dtype));
        many::run(self.body.clone(), &Vec::from_iter(calls.map(set)), &Vec::from_iter(numbers))
    }
}
