//! A recorded map, done to several sets of tensors by one launch.

use super::launch::Fused;
use crate::engines::{
    formula::Scalarwise,
    map::{self, Source},
    recorded::{Access, Kernel, Node},
};
use smallvec::SmallVec;
use tilewright_runtime::{Literal, Result, Target, prelude::*};

/// Each count up to this is a kernel to compile.
const MOST_COPIES: usize = 8;

/// A formula applied to each run of `loads` arguments, with the numbers that follow them all.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Repeated {
    body: Fused,
    loads: usize,
    copies: usize,
}

impl Scalarwise for Repeated {
    fn apply(&self, arguments: Vector<Any>) -> Vector<Any> {
        let arguments = arguments.to_vec();
        let (loads, numbers) = arguments.split_at(self.loads * self.copies);
        let own = |copy: usize| loads[copy * self.loads..][..self.loads].iter().chain(numbers).copied().collect();
        (0..self.copies).flat_map(|copy| self.body.apply(own(copy)).to_vec()).collect()
    }
}

pub(in crate::graph) struct Pattern {
    body: Fused,
    /// The position of each load's tensor among those of a call.
    loads: Vec<usize>,
    numbers: Vec<(Literal, DType)>,
    dtype: DType,
}

impl Pattern {
    /// None unless the kernel makes each element of `result` from the same element of `tensors`, which are flat.
    pub fn of(kernel: &Kernel, tensors: &[&Tensor], result: &Tensor) -> Option<Self> {
        let [store] = &kernel.stores[..] else { return None };
        let is_flat = |access: &Access, tensor: &Tensor| {
            access.buffer.id() == tensor.storage_id() && tensor.len() == kernel.len() && kernel.writes_whole(access)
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

    /// Each call has its flat tensors, and last the one to write.
    pub fn launch(&self, calls: &[SmallVec<[Tensor; 4]>], target: &Target) -> Result<()> {
        // One binding is left for faults.
        let most = ((target.max_buffers as usize - 1) / (self.loads.len() + 1)).clamp(1, MOST_COPIES);
        for calls in calls.chunks(most) {
            let loads = calls.iter().flat_map(|call| self.loads.iter().map(|&load| Source::Tensor(&call[load])));
            let numbers = self.numbers.iter().map(|&(number, dtype)| Source::Number(number, dtype));
            let outputs: Vec<_> = calls.iter().filter_map(|call| call.last()).collect();
            let body = Repeated { body: self.body.clone(), loads: self.loads.len(), copies: calls.len() };
            map::run(body, &loads.chain(numbers).collect::<Vec<_>>(), &outputs)?;
        }
        Ok(())
    }
}
