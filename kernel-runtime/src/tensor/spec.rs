//! Layouts: where a tensor's elements lie in its storage.

use crate::{DType, Error, Result};
use smallvec::SmallVec;

/// Kernels index with 32 bits, so no count, size, stride or offset is larger than this.
pub(super) const MAX_INDEX: usize = i32::MAX as usize;
const MAX_RANK: usize = 64;

/// A number for each axis.
pub(super) type Axes = SmallVec<[usize; 6]>;

/// The dtype and layout of a tensor, with no device. Sizes, strides and the offset count elements.
///
/// Making one never fails. Whatever uses it reports a layout that no tensor could have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorSpec {
    pub(super) dtype: DType,
    pub(super) sizes: Axes,
    pub(super) strides: Axes,
    pub(super) offset: usize,
}

impl TensorSpec {
    /// A contiguous layout: the last axis has stride 1, and there are no gaps.
    pub fn new(dtype: DType, sizes: &[usize]) -> Self {
        let mut strides = Axes::from_slice(sizes);
        let mut step = 1usize;
        for stride in strides.iter_mut().rev() {
            (*stride, step) = (step, step.saturating_mul((*stride).max(1)));
        }
        Self { dtype, sizes: Axes::from_slice(sizes), strides, offset: 0 }
    }

    /// Any layout.
    pub fn strided(dtype: DType, sizes: &[usize], strides: &[usize], offset: usize) -> Self {
        Self { dtype, sizes: Axes::from_slice(sizes), strides: Axes::from_slice(strides), offset }
    }

    /// Whether a tensor could have this layout.
    pub(crate) fn check(&self) -> Result<()> {
        let Self { sizes, strides, offset, .. } = self;
        let count = sizes.iter().fold(1usize, |count, &size| count.saturating_mul(size.max(1)));
        let (argument, cause) = if sizes.len() > MAX_RANK {
            ("sizes", format!("{} axes are past the limit of {MAX_RANK}", sizes.len()))
        } else if count > MAX_INDEX {
            ("sizes", format!("{sizes:?} is past the limit of {MAX_INDEX} elements"))
        } else if strides.len() != sizes.len() {
            ("strides", format!("{strides:?} does not have a stride for each of the sizes {sizes:?}"))
        } else if self.span() > MAX_INDEX || strides.iter().any(|&stride| stride > MAX_INDEX) {
            ("strides", format!("{strides:?} with sizes {sizes:?} reach past the limit of {MAX_INDEX} elements"))
        } else if *offset > MAX_INDEX - self.span() {
            ("offset", format!("{offset} puts the tensor past the limit of {MAX_INDEX} elements"))
        } else {
            return Ok(());
        };
        let error = Error::invalid(argument, cause);
        let is_malformed = strides.len() != sizes.len();
        Err(if count > MAX_INDEX {
            error.too_large()
        } else if is_malformed {
            error
        } else {
            error.past_a_limit()
        })
    }

    /// The size and the stride of each axis.
    pub(super) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.sizes.iter().copied().zip(self.strides.iter().copied())
    }
}

/// Gives a type the getters of a layout, which `$layout` finds from `$this`.
macro_rules! layout_getters {
    ($ty:ty, $this:ident => $layout:expr) => {
        impl $ty {
            /// The type of the elements.
            pub fn dtype(&$this) -> DType {
                $layout.dtype
            }

            /// The number of indices along each axis.
            pub fn sizes(&$this) -> &[usize] {
                &$layout.sizes
            }

            /// The elements from one index to the next, along each axis.
            pub fn strides(&$this) -> &[usize] {
                &$layout.strides
            }

            /// The place of the first element in the storage.
            pub fn offset(&$this) -> usize {
                $layout.offset
            }

            /// The number of axes.
            pub fn rank(&self) -> usize {
                self.sizes().len()
            }

            /// `sizes()[axis]`, which panics if there is no such axis.
            pub fn size(&self, axis: usize) -> usize {
                self.sizes()[axis]
            }

            /// `strides()[axis]`, which panics if there is no such axis.
            pub fn stride(&self, axis: usize) -> usize {
                self.strides()[axis]
            }

            /// The number of elements, which is 1 at rank 0.
            pub fn len(&self) -> usize {
                self.sizes().iter().fold(1, |count, &size| count.saturating_mul(size))
            }

            /// Whether some size is 0.
            pub fn is_empty(&self) -> bool {
                self.sizes().contains(&0)
            }

            /// The elements of storage from the first one to the last, gaps included. 0 if there are none.
            pub fn span(&$this) -> usize {
                if $this.is_empty() {
                    return 0;
                }
                $layout.axes().fold(1, |span, (size, stride)| span.saturating_add((size - 1).saturating_mul(stride)))
            }

            /// Whether the elements lie in row-major order with no gaps. Strides of axes of size 1 do not count.
            pub fn is_contiguous(&$this) -> bool {
                let follow = |step: usize, (size, stride)| (size == 1 || stride == step).then(|| step.saturating_mul(size));
                $layout.axes().rev().try_fold(1, follow).is_some() || $this.is_empty()
            }

            /// Whether two indices reach one element, as in a broadcast view.
            ///
            /// Exact, except that a layout which is still undecided after a million steps counts as overlapping.
            pub fn overlaps_itself(&$this) -> bool {
                !$this.is_contiguous() && super::overlap::has_repeats($layout.axes())
            }
        }
    };
}

layout_getters!(TensorSpec, self => self);
layout_getters!(super::Tensor, self => self.layout);
