//! Chooses how long the parts are along each axis.

use super::{Cut, span_bytes};
use crate::shape::Dims;
use tilewright_runtime::{Error, ErrorKind, Result, TensorSpec};

/// Parts that are longer than twice this are a multiple of it, which keeps loads wide.
const ALIGNMENT: usize = 16;

/// Halves the axis that reaches farthest in a tensor that does not fit, until all do.
pub(super) fn choose(extents: &[usize], cuts: &[Cut<'_>]) -> Result<Dims> {
    let mut lengths = Dims::from_slice(extents);
    for cut in cuts.iter().filter(|cut| !cut.tensor.is_empty()) {
        let device = cut.tensor.device();
        let limit = device.target().max_binding_bytes;
        loop {
            let bytes = cut.bytes_to_bind(extents, &lengths);
            if bytes <= limit {
                break;
            }
            let reach = |&(free, own, unit): &(usize, usize, usize)| lengths[free] * unit * cut.tensor.stride(own);
            let Some((axis, ..)) = cut.followed(extents).filter(|&(free, ..)| lengths[free] > 1).max_by_key(reach)
            else {
                let (sizes, name) = (cut.layout(extents, &lengths), device.name());
                let part =
                    format!("the smallest part of a tensor that can be computed alone, of sizes {:?}", sizes.sizes());
                let cause = format!("{part}, takes {bytes} bytes, past the binding limit of {limit} bytes on {name}");
                return Err(Error::new(ErrorKind::Unsupported, cause).past_a_limit());
            };
            let half = lengths[axis].div_ceil(2);
            lengths[axis] = if half > ALIGNMENT { half.next_multiple_of(ALIGNMENT) } else { half };
        }
    }
    Ok(lengths)
}

impl Cut<'_> {
    /// That of the first part.
    fn layout(&self, extents: &[usize], lengths: &[usize]) -> TensorSpec {
        let mut sizes = Dims::from_slice(self.tensor.sizes());
        self.followed(extents).for_each(|(free, own, unit)| sizes[own] = lengths[free] * unit);
        TensorSpec::strided(self.tensor.dtype(), &sizes, self.tensor.strides(), 0)
    }

    /// The most that any part with these lengths takes of a binding. It never grows as they shrink.
    fn bytes_to_bind(&self, extents: &[usize], lengths: &[usize]) -> u64 {
        let (target, part) = (self.tensor.device().target(), self.layout(extents, lengths));
        let bytes = |elements: usize| elements as u64 * part.dtype().size() as u64;
        let scratch = (bytes(part.len()) as f64 * self.growth).ceil() as u64;
        if target.binding_start(span_bytes(self.tensor)).is_some() {
            return scratch;
        }
        let distinct = (0..part.rank()).filter(|&axis| part.stride(axis) > 0).map(|axis| part.size(axis)).product();
        let in_place = |part: &TensorSpec| bytes(part.span()) + u64::from(target.binding_alignment);
        // A copy is cheaper than the many thin parts that the rest of a binding would hold.
        let is_copied =
            in_place(&self.layout(extents, &Dims::from_elem(1, extents.len()))) > target.max_binding_bytes / 2;
        scratch.max(if is_copied { bytes(distinct) } else { in_place(&part) })
    }
}
