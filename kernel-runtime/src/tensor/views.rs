//! Views: other layouts over the same storage.

use super::spec::{Axes, MAX_INDEX};
use super::{Tensor, TensorSpec};
use crate::{DType, Error, Result};
use std::ops::Range;

impl Tensor {
    /// Any layout that stays within the storage. The offset counts from the start of the storage.
    pub fn as_strided(&self, sizes: &[usize], strides: &[usize], offset: usize) -> Result<Self> {
        self.with_layout(TensorSpec::strided(self.dtype(), sizes, strides, offset))
    }

    /// Any layout of any dtype that stays within the storage. Its offset counts elements of that dtype.
    #[doc(hidden)]
    pub fn reinterpreted(&self, layout: TensorSpec) -> Result<Self> {
        self.with_layout(layout)
    }

    /// The same elements, in the same order, with other sizes. An error if no strides can do that.
    pub fn view(&self, sizes: &[usize]) -> Result<Self> {
        let mut layout = TensorSpec { offset: self.offset(), ..TensorSpec::new(self.dtype(), sizes) };
        if layout.len() != self.len() {
            return Err(Error::invalid("sizes", format!("{sizes:?} does not have the {} elements", self.len())));
        }
        if sizes == self.sizes() {
            return Ok(self.clone());
        }
        if !self.is_contiguous() {
            layout.strides = strides_for_view(self.layout(), sizes).ok_or_else(|| {
                let (old, strides) = (self.sizes(), self.strides());
                Error::invalid(
                    "sizes",
                    format!("sizes {old:?} with strides {strides:?} need a copy to become {sizes:?}"),
                )
            })?;
        }
        self.with_layout(layout)
    }

    /// The same bytes as elements of another dtype. If their size differs, so does that of the last axis, which must be
    /// contiguous.
    pub fn view_dtype(&self, dtype: DType) -> Result<Self> {
        let (old, new) = (self.dtype().size(), dtype.size());
        let mut layout = TensorSpec { dtype, ..self.spec() };
        if old == new {
            return self.with_layout(layout);
        }
        let refusal =
            |cause: &str| Error::invalid("dtype", format!("{} cannot be seen as {dtype}: {cause}", self.dtype()));
        let last = self.rank().checked_sub(1).ok_or_else(|| refusal("the tensor has no axis"))?;
        if self.stride(last) != 1 && self.sizes()[last] > 1 {
            return Err(refusal("its last axis is not contiguous"));
        }
        let scaled = |count: usize, what: &str| match (count * old).is_multiple_of(new) {
            true => Ok(count * old / new),
            false => Err(refusal(&format!("its {what}, {count}, is no multiple of {}", new / old))),
        };
        layout.sizes[last] = scaled(self.sizes()[last], "last size")?;
        layout.offset = scaled(self.offset(), "offset")?;
        for axis in 0..last {
            // The stride of an axis with one position is never used.
            let stride = if self.sizes()[axis] > 1 { self.stride(axis) } else { self.sizes()[last] };
            layout.strides[axis] = scaled(stride, "stride")?;
        }
        layout.strides[last] = 1;
        self.with_layout(layout)
    }

    /// Axis `i` of the result is axis `order[i]`.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        if order.len() != self.rank() || !(0..self.rank()).all(|axis| order.contains(&axis)) {
            return Err(Error::invalid("order", format!("{order:?} does not name each of {} axes once", self.rank())));
        }
        let pick = |values: &[usize]| order.iter().map(|&axis| values[axis]).collect();
        self.edited(|layout| (layout.sizes, layout.strides) = (pick(self.sizes()), pick(self.strides())))
    }

    /// Swaps two axes.
    pub fn transpose(&self, a: usize, b: usize) -> Result<Self> {
        self.checked_size("a", a)?;
        self.checked_size("b", b)?;
        self.edited(|layout| {
            layout.sizes.swap(a, b);
            layout.strides.swap(a, b);
        })
    }

    /// The transpose of a matrix. A tensor of rank 0 or 1 stays as it is.
    pub fn t(&self) -> Result<Self> {
        match self.rank() {
            0 | 1 => Ok(self.clone()),
            2 => self.transpose(0, 1),
            rank => Err(Error::invalid("self", format!("has rank {rank}, and `t` takes at most 2"))),
        }
    }

    /// `len` indices of an axis, from `start` on.
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Result<Self> {
        let size = self.checked_size("axis", axis)?;
        if start > size || len > size - start {
            let cause = format!("{len} indices from {start} on do not fit axis {axis} of size {size}");
            return Err(Error::invalid(if start > size { "start" } else { "len" }, cause));
        }
        self.slice(axis, start..start + len, 1)
    }

    /// Every `step`th index in a range of an axis.
    pub fn slice(&self, axis: usize, range: Range<usize>, step: usize) -> Result<Self> {
        let size = self.checked_size("axis", axis)?;
        if range.start > range.end || range.end > size {
            return Err(Error::invalid("range", format!("{range:?} is not a range within axis {axis} of size {size}")));
        }
        if step == 0 {
            return Err(Error::invalid("step", "must be at least 1"));
        }
        self.edited(|layout| {
            layout.sizes[axis] = range.len().div_ceil(step);
            layout.strides[axis] = advance(0, step, self.stride(axis));
            layout.offset = advance(self.offset(), range.start, self.stride(axis));
        })
    }

    /// One index of an axis, which is removed.
    pub fn select(&self, axis: usize, index: usize) -> Result<Self> {
        let size = self.checked_size("axis", axis)?;
        if index >= size {
            return Err(Error::invalid("index", format!("{index} is out of range for axis {axis} of size {size}")));
        }
        self.edited(|layout| {
            layout.sizes.remove(axis);
            layout.offset = advance(self.offset(), index, layout.strides.remove(axis));
        })
    }

    /// Inserts an axis of size 1.
    pub fn unsqueeze(&self, axis: usize) -> Result<Self> {
        let stride = match axis == self.rank() {
            true => 1,
            false => advance(0, self.checked_size("axis", axis)?, self.stride(axis)),
        };
        self.edited(|layout| {
            layout.sizes.insert(axis, 1);
            layout.strides.insert(axis, stride);
        })
    }

    /// Removes an axis if its size is 1.
    pub fn squeeze(&self, axis: usize) -> Result<Self> {
        if self.checked_size("axis", axis)? == 1 { self.select(axis, 0) } else { Ok(self.clone()) }
    }

    /// Broadcasts: axes of size 1, and new leading axes, take any size with a stride of 0.
    pub fn expand(&self, sizes: &[usize]) -> Result<Self> {
        let refusal = || Error::invalid("sizes", format!("{:?} does not broadcast to {sizes:?}", self.sizes()));
        let added = sizes.len().checked_sub(self.rank()).ok_or_else(refusal)?;
        let mut strides = Axes::from_elem(0, sizes.len());
        for (axis, (size, stride)) in (added..).zip(self.layout.axes()) {
            if size == sizes[axis] {
                strides[axis] = stride;
            } else if size != 1 {
                return Err(refusal());
            }
        }
        self.as_strided(sizes, &strides, self.offset())
    }

    fn checked_size(&self, argument: &str, axis: usize) -> Result<usize> {
        let missing = || Error::invalid(argument, format!("a tensor of rank {} has no axis {axis}", self.rank()));
        self.sizes().get(axis).copied().ok_or_else(missing)
    }

    fn edited(&self, edit: impl FnOnce(&mut TensorSpec)) -> Result<Self> {
        let mut layout = self.spec();
        edit(&mut layout);
        self.with_layout(layout)
    }

    fn with_layout(&self, layout: TensorSpec) -> Result<Self> {
        layout.check()?;
        let (end, len) = (layout.offset + layout.span(), self.storage_bytes() / layout.dtype.size());
        if end > len && !layout.is_empty() {
            let TensorSpec { sizes, strides, offset, .. } = &layout;
            let view = format!("sizes {sizes:?} with strides {strides:?} at offset {offset}");
            return Err(Error::invalid("sizes", format!("{view} need {end} elements, and the storage has {len}")));
        }
        Ok(Self { storage: self.storage.clone(), layout })
    }
}

/// `start + count * stride`. That passes the limit only where no element depends on it, so there it is capped.
fn advance(start: usize, count: usize, stride: usize) -> usize {
    count.saturating_mul(stride).saturating_add(start).min(MAX_INDEX)
}

/// Each new axis must fall within one evenly spaced run of the old elements. `old` is not empty.
fn strides_for_view(old: &TensorSpec, sizes: &[usize]) -> Option<Axes> {
    let mut old_axes = old.axes().rev().filter(|&(size, _)| size > 1).peekable();
    let mut strides = Axes::from_slice(sizes);
    // What is left of the current run: its length, and the stride of its elements.
    let (mut left, mut step) = (1, 1);
    for (stride, &size) in strides.iter_mut().zip(sizes).rev() {
        if left == 1 && size > 1 {
            (left, step) = old_axes.next()?;
            while let Some((outer, _)) = old_axes.next_if(|&(_, outer)| Some(outer) == step.checked_mul(left)) {
                left *= outer;
            }
        }
        if !left.is_multiple_of(size) {
            return None;
        }
        (*stride, left, step) = (step, left / size, advance(0, size, step));
    }
    Some(strides)
}
