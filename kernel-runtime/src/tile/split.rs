//! f32 as a sum of bf16 parts, for tensor cores that take no f32.
//!
//! bf16 has the range of f32, so nothing is scaled. Three parts hold all 24 bits, and six of their nine products matter.

use crate::prelude::*;

/// The parts that hold every bit of an f32.
pub(super) const EXACT: usize = 3;
/// The bits of 2^-103. Below it the last part would be subnormal, and a GPU flushes it.
const LEAST_WHOLE: u32 = 24 << 23;
/// 2^48 lifts the least subnormal past that.
const LIFT: f32 = (1_u64 << 48) as f32;
/// The least subnormal, lifted.
const LIFTED_STEP: f32 = f32::from_bits(1) * LIFT;

/// The pairs of parts to multiply, the smallest products first.
pub(super) fn terms(parts: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..parts).rev().flat_map(|order| (0..=order).map(move |left| (left, order - left)))
}

#[device]
fn upper_half(x: f32) -> f32 {
    f32::from_bits(x.to_bits() & 0xffff_0000)
}

/// The parts, the largest first. A store as bf16 keeps the upper half of the last.
///
/// An infinity is in the last part alone, which meets only first parts. So it is never multiplied by a part that is zero
/// for a number that is not.
pub(super) fn parts(x: Val<f32>, count: Val<usize>) -> Vector<f32> {
    let (mut finite, mut rest) = (x.fast_min(f32::MAX.into()).fast_max(f32::MIN.into()), x);
    let mut parts = Vec::new();
    for _ in 1..count.constant() {
        let part = upper_half(finite);
        (finite, rest) = (finite - part, rest - part);
        parts.push(part);
    }
    parts.into_iter().chain([rest]).collect()
}

/// A number that grows with the magnitude of `x`, but is greatest for zero.
#[device]
pub(super) fn rank(x: f32) -> u32 {
    x.to_bits() * 2 - 1
}

/// Whether the parts of a number of this [`rank`] may miss some of its bits.
#[device]
pub(super) fn is_tiny(rank: u32) -> bool {
    rank < LEAST_WHOLE * 2 - 1
}

/// What the parts of `x` miss, lifted so far that its own parts miss nothing.
#[device]
pub(super) fn lifted_remainder(x: f32) -> f32 {
    let parts = parts(x, EXACT);
    let remainder = lifted(x) - lifted(parts[0]) - lifted(parts[1]) - lifted(upper_half(parts[2]));
    select(is_tiny(rank(x)), remainder, 0.0)
}

/// The factor of a [`lifted_remainder`]. What this loses was too small to show in the product.
#[device]
pub(super) fn lowered(x: f32) -> f32 {
    select(x.is_finite(), x * (1.0 / LIFT), 0.0)
}

/// A subnormal is read as a whole number of steps, since arithmetic would flush it.
#[device]
fn lifted(x: f32) -> f32 {
    let (sign, magnitude) = (x.to_bits() & 0x8000_0000, x.to_bits() & 0x7fff_ffff);
    let size = select(magnitude < 1 << 23, magnitude as f32 * LIFTED_STEP, f32::from_bits(magnitude) * LIFT);
    f32::from_bits(size.to_bits() | sign)
}
