//! How the accesses of one kernel carry over to the axes of another.

use crate::{engines::recorded::Access, shape::Dims};

/// A piece of an axis of the host.
pub(super) struct Part {
    pub axis: usize,
    pub size: usize,
    /// Positions along that axis for each one along this.
    scale: usize,
    /// The guest's axis that it moves along, and by how many positions.
    guest: Option<(usize, usize)>,
}

/// The axes of one kernel, the host, cut so finely that each moves along at most one axis of another, the guest.
pub(super) struct Embedding {
    pub parts: Vec<Part>,
    /// The guest's index where the host's is zero.
    origin: Dims,
}

impl Embedding {
    /// Pairs each index of the host with the one of the guest at which the two accesses meet, if strides can say that.
    pub fn new((sizes, access): (&[usize], &Access), (guest_sizes, guest): (&[usize], &Access)) -> Option<Self> {
        if guest.repeats(guest_sizes) != 1 || access.offset >= guest.dense_len(guest_sizes)? {
            return None;
        }
        let digits = || guest_sizes.iter().copied().zip(guest.strides.iter().copied());
        let origin: Dims = digits().map(|(radix, unit)| access.offset / unit.max(1) % radix).collect();
        let mut parts = Vec::new();
        for (axis, (&size, &stride)) in sizes.iter().zip(&access.strides).enumerate().rev() {
            if stride == 0 {
                parts.push(Part { axis, size, scale: 1, guest: None });
                continue;
            }
            let mut scale = 1;
            while scale < size {
                let (left, stride) = (size / scale, stride * scale);
                let (along, (radix, unit)) =
                    digits().enumerate().find(|&(_, (radix, unit))| (unit..unit * radix).contains(&stride))?;
                let step = exact_quotient(stride, unit)?;
                let size = if (left - 1) * step < radix { left } else { exact_quotient(radix, step)? };
                exact_quotient(left, size)?;
                parts.push(Part { axis, size, scale, guest: Some((along, step)) });
                scale *= size;
            }
        }
        parts.reverse();
        let embedding = Self { parts, origin };
        embedding.stays_within(guest_sizes).then_some(embedding)
    }

    /// Whether no position along an axis of the guest carries into the next.
    fn stays_within(&self, guest_sizes: &[usize]) -> bool {
        let mut last = self.origin.clone();
        for part in &self.parts {
            part.guest.inspect(|&(along, step)| last[along] += (part.size - 1) * step);
        }
        last.iter().zip(guest_sizes).all(|(last, size)| last < size)
    }

    /// An access of the host, over the new axes.
    pub fn of_host(&self, access: &Access) -> Access {
        let strides = self.parts.iter().map(|part| access.strides[part.axis] * part.scale).collect();
        Access { strides, ..access.clone() }
    }

    /// An access of the guest, over the new axes.
    pub fn of_guest(&self, access: &Access) -> Access {
        let stride = |part: &Part| part.guest.map_or(0, |(along, step)| access.strides[along] * step);
        let skipped: usize = self.origin.iter().zip(&access.strides).map(|(first, stride)| first * stride).sum();
        let strides = self.parts.iter().map(stride).collect();
        Access { buffer: access.buffer.clone(), strides, offset: access.offset + skipped }
    }
}

fn exact_quotient(dividend: usize, divisor: usize) -> Option<usize> {
    dividend.is_multiple_of(divisor).then(|| dividend / divisor)
}
