//! Inputs of awkward sizes. The kernels that are planned for them serve a graph's other sizes too.

use crate::{Value, shape::Dims};
use std::sync::OnceLock;
use tilewright_runtime::{Device, Literal, Result, Tensor, TensorSpec, capture::Choices, tune};

/// What lets a graph's new sizes use the kernels of its earlier ones.
#[derive(Default)]
pub(super) struct Resizing {
    first: OnceLock<Vec<Outline>>,
    /// Given by a caller that knows which sizes will change, and else made from the first two that differ.
    awkward: OnceLock<Vec<Outline>>,
    is_rehearsed: OnceLock<()>,
    choices: Choices,
}

impl Resizing {
    pub fn with_awkward(inputs: Vec<Outline>) -> Self {
        Self { awkward: inputs.into(), ..Self::default() }
    }

    /// None where each size must get the same bits whatever came before it, or the kernel that is measured to be best.
    pub fn choices(&self, device: &Device) -> Option<&Choices> {
        (!device.is_deterministic() && tune::settings(device).is_none()).then_some(&self.choices)
    }

    /// Calls `rehearse` once, as soon as it is known which sizes change.
    pub fn prepare(&self, device: &Device, inputs: &[Value], rehearse: impl FnOnce(&[Outline])) {
        let outlines = Vec::from_iter(inputs.iter().map(Outline::of));
        let first = self.first.get_or_init(|| outlines.clone());
        let is_resized = |(own, first): (&Outline, &Outline)| matches!(own, Outline::Sizes(_)) && own != first;
        if outlines.iter().zip(first).any(is_resized) {
            let each = outlines.into_iter().zip(first).map(|(own, first)| own.made_awkward(first));
            self.awkward.get_or_init(|| each.collect());
        }
        if let Some(awkward) = self.awkward.get().filter(|_| self.choices(device).is_some()) {
            self.is_rehearsed.get_or_init(|| rehearse(awkward));
        }
    }
}

/// What may change of an input from one run to the next.
#[derive(Clone, Debug, PartialEq)]
pub enum Outline {
    /// Those of a tensor.
    Sizes(Vec<usize>),
    /// An integer, which may be a size.
    Int(i64),
    /// Nothing that decides a kernel.
    Other,
}

/// An odd number just above a size.
fn awkward(size: usize) -> usize {
    (size + 1) | 1
}

impl Outline {
    fn of(value: &Value) -> Self {
        match *value {
            Value::Tensor(ref tensor) => Self::Sizes(tensor.sizes().into()),
            Value::Number(Literal::Int(number)) => Self::Int(number),
            _ => Self::Other,
        }
    }

    /// With an odd size wherever this differs from the `first`.
    fn made_awkward(self, first: &Self) -> Self {
        match (self, first) {
            (Self::Sizes(sizes), Self::Sizes(first)) if sizes.len() == first.len() => {
                let each =
                    sizes.iter().zip(first).map(|(&size, &first)| if size == first { size } else { awkward(size) });
                Self::Sizes(each.collect())
            }
            (Self::Int(number @ 2..0x8000_0000), &Self::Int(first)) if number != first => {
                Self::Int(awkward(number as usize) as i64)
            }
            (other, _) => other,
        }
    }

    /// A value like `model` that has this outline. The thread must be capturing, or a tensor would get memory.
    pub(super) fn example(&self, model: &Value) -> Result<Value> {
        Ok(match (self, model) {
            (Self::Sizes(sizes), Value::Tensor(model)) if sizes.len() == model.rank() => {
                let strides = resized_strides(model.sizes(), model.strides(), sizes);
                let layout = TensorSpec::strided(model.dtype(), sizes, &strides, model.offset());
                Tensor::empty_with_spec(model.device(), &layout)?.into()
            }
            (&Self::Int(number), Value::Number(Literal::Int(_))) => number.into(),
            _ => model.clone(),
        })
    }
}

/// The strides of the same view of a tensor that has grown. Axes keep their order, and gaps their proportion.
fn resized_strides(sizes: &[usize], strides: &[usize], new_sizes: &[usize]) -> Dims {
    let mut order: Dims = (0..sizes.len()).filter(|&axis| strides[axis] > 0 && sizes[axis] > 1).collect();
    order.sort_by_key(|&axis| strides[axis]);
    // The reach of the axes so far.
    let (mut new_strides, mut reach, mut new_reach) = (Dims::from_slice(strides), 1_usize, 1_usize);
    for axis in order {
        new_strides[axis] = match strides[axis].is_multiple_of(reach) {
            true => (strides[axis] / reach).saturating_mul(new_reach),
            false => strides[axis].max(new_reach),
        };
        (reach, new_reach) = (strides[axis] * sizes[axis], new_strides[axis].saturating_mul(new_sizes[axis]));
    }
    new_strides
}

#[cfg(test)]
mod tests {
    use super::resized_strides;

    #[test]
    fn a_view_keeps_its_order_its_gaps_and_its_broadcasts() {
        // The queries among a product's queries, keys and values, with their heads in front of their positions.
        assert_eq!(resized_strides(&[2, 4, 6, 8], &[576, 8, 96, 1], &[3, 4, 7, 8])[..], [672, 8, 96, 1]);
        assert_eq!(resized_strides(&[2, 6, 6], &[0, 6, 1], &[3, 7, 7])[..], [0, 7, 1]);
        // The first columns of a table.
        assert_eq!(resized_strides(&[2, 6], &[100, 1], &[2, 7])[..], [100, 1]);
    }
}
