//! f32 and bf16 as parts of f16, for tensor cores that take nothing else.
//!
//! f16 spans 29 binades, so the numbers are sorted into bands of that width, and each band is scaled into f16 by a power
//! of two. A high and a low part hold 23 bits of an f32, and three of their four products matter.

use crate::prelude::*;

/// Binades in a band. They are scaled to those from 2^-14 to 2^14, where an f16 is normal and no rounding overflows.
const WIDTH: u32 = 29;
const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
const SIGN_BIT: u32 = 1 << 31;
/// Binades are numbered from 1, for the least subnormal. This is the number of that from 1 to 2.
const UNIT_BINADE: u32 = 150;
/// The binade that a band's first is scaled to.
const SCALED_FIRST: u32 = UNIT_BINADE - 14;
/// The main band reaches this many binades above the greatest of the numbers that it was chosen by.
const HEADROOM: u32 = 4;
/// The main band is scaled by at most 2 to this power, so that the product of two scales is a normal f32.
const MOST_SHIFT: u32 = 60;
/// The low part is scaled up by this, so that it is as far from being subnormal as the high part.
pub(super) const LOW_SCALE: f32 = 2048.0;

/// A band for infinities and NaN. Its only partner is [`SIGNS`], since the zeros in any other would make NaN of them.
pub(super) const NOT_FINITE: u32 = 30;
/// A band that has every number, as 1, -1 or 0.
pub(super) const SIGNS: u32 = 31;

/// The bands of one operand. Nearly all of its numbers should be in the main one.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Bands {
    /// The first binade of the main band.
    first: u32,
}

#[device]
impl Bands {
    /// From the greatest [`magnitude`] of a sample.
    pub fn below(greatest: u32) -> Self {
        let end = (greatest >> FRACTION_BITS) + 1 + HEADROOM;
        Self { first: end.clamp(SCALED_FIRST + WIDTH - MOST_SHIFT, SCALED_FIRST + WIDTH + MOST_SHIFT) - WIDTH }
    }

    pub fn main(&self) -> u32 {
        self.first.div_ceil(WIDTH)
    }

    /// The power of two that undoes the scaling of a band.
    pub fn exponent(&self, band: u32) -> i32 {
        let first = self.first + (band - self.main()) * WIDTH;
        select(band < NOT_FINITE, first as i32 - SCALED_FIRST as i32, 0)
    }

    /// `x` if it is in the main band, and else zero. This is all that the main loop spends on sorting.
    pub fn keep_main(&self, x: f32) -> f32 {
        let least = (self.first - FRACTION_BITS) << (FRACTION_BITS + 1);
        select(x.to_bits() * 2 - least < WIDTH << (FRACTION_BITS + 1), x, 0.0)
    }

    /// A bit for the band of `x`, unless it is zero.
    pub fn bit(&self, x: f32) -> u32 {
        let band = ((magnitude(x) >> FRACTION_BITS) + self.main() * WIDTH - self.first) / WIDTH;
        select(x.is_finite(), ((magnitude(x) != 0) as u32) << band, 1 << NOT_FINITE)
    }

    /// The parts of `x`, which are zeros unless it is in this band.
    pub fn parts(&self, x: f32, band: u32, count: usize) -> Vector<f32> {
        let sign = x.to_bits() & SIGN_BIT;
        // By integers, since arithmetic would flush a subnormal.
        let scaled = magnitude(x) - ((self.exponent(band) as u32 + FRACTION_BITS) << FRACTION_BITS);
        let is_in_band = self.bit(x) == 1 << band;
        let unit = select((band == SIGNS) & (self.bit(x) != 0), 1.0_f32.to_bits() | sign, 0);
        let parts = split(f32::from_bits(select(is_in_band & (band < NOT_FINITE), scaled | sign, unit)), count);
        // The last part meets only high ones, which are zero only for zero.
        parts.with(count - 1, select(is_in_band & (band == NOT_FINITE), x, parts[count - 1]))
    }
}

/// The bits of `|x|` with the number of its binade as their exponent, or zero if `x` is zero or not finite.
#[device]
pub(super) fn magnitude(x: f32) -> u32 {
    let bits = x.to_bits() & !SIGN_BIT;
    let subnormal = (bits as f32).to_bits().saturating_sub(0.5_f32.to_bits());
    select(bits < 1 << FRACTION_BITS, subnormal, select(x.is_finite(), bits + (FRACTION_BITS << FRACTION_BITS), 0))
}

/// One or two parts of a scaled number. The high one is rounded by its bits, since drivers fold `f32(f16(x))` to `x`.
#[device]
pub(super) fn split(x: f32, count: usize) -> Vector<f32> {
    let high = f32::from_bits((x.to_bits() + 0x1000) & 0xffff_e000);
    if count == 1 { Vector::from([x]) } else { Vector::from([high, (x - high) * LOW_SCALE]) }
}

#[device]
pub(super) fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent.clamp(-126, 127) + 127) as u32) << FRACTION_BITS)
}
