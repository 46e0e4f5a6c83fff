//! Angles. The hardware's sine is poor both near zero and far from it, so it is not used.

use super::tools::{Series, below, by_precision, factorial, fenced, has_sign_bit, is_double};
use crate::{lang::Val, prelude::*};
use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2, TAU};

/// `sin(x) / x` and `cos(x)` in `-x²`, for `|x| ≤ π/4`.
const SINE_SLOPE: Series = Series { coefficient: |k| 1.0 / factorial(2 * k + 1), terms: [5, 9] };
const COSINE: Series = Series { coefficient: |k| 1.0 / factorial(2 * k), terms: [5, 9] };
/// `atan(x) / x` in `-x²`, for `|x| ≤ tan(π/8)`.
const ARCTANGENT_SLOPE: Series = Series { coefficient: |k| 1.0 / f64::from(2 * k + 1), terms: [8, 19] };

/// The bits of 1/2π, from 64 places before the point.
#[rustfmt::skip]
const TURNS_PER_RADIAN: &[u32] = &[
    0, 0, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea, 0xf7aef158,
    0x6dc91b8e, 0x909374b8, 0x01924bba, 0x82746487, 0x3f877ac7, 0x2c4a69cf, 0xba208d7d, 0x4baed121, 0x3a671c09,
    0xad17df90, 0x4e64758e, 0x60d4ce7d, 0x272117e2, 0xef7e4a0e, 0xc7fe25ff, 0xf7816603, 0xfbcbc462, 0xd6829b47,
    0xdb4d9fb3, 0xc9f2c26d, 0xd3d18fd9, 0xa797fa8b, 0x5d49eeb1, 0xfaf97c5e, 0xcf41ce7d, 0xe294a4ba, 0x9afed7ec,
    0x47e35742, 0x1580cc11,
];

/// The 32 bits of [`TURNS_PER_RADIAN`] that come `skip` words after `start`, which is at most `last_start`.
#[device]
fn window(start: u32, #[comptime] last_start: usize, #[comptime] skip: usize) -> u32 {
    let mut pair = (0_u32, 0_u32);
    #[unroll]
    for word in 0..=last_start / 32 {
        let words = comptime! { &TURNS_PER_RADIAN[word.constant() + skip..] };
        pair = select(start / 32 == word as u32, comptime! { (words[0], words[1]) }, pair);
    }
    (pair.0 << start) | ((pair.1 >> 1) >> !start)
}

/// The fraction of a turn in `mantissa * 2^(start - 64)` radians, in `N` words, the highest first.
///
/// Earlier bits of 1/2π make whole turns, and later ones too little to matter.
#[device]
fn turns<const N: usize, const M: usize>(mantissa: [u32; M], start: u32, #[comptime] last_start: usize) -> [u32; N] {
    let mut sum = [0_u32; N];
    #[unroll]
    for shift in 0..M {
        let mut carry = 0_u64;
        #[unroll]
        for step in 0..N - shift {
            let place = N - shift - 1 - step;
            let product = mantissa[shift] as u64 * window(start, last_start, place + shift) as u64;
            let total = product + sum[place] as u64 + carry;
            (sum[place], carry) = (total as u32, total >> 32);
        }
    }
    sum
}

/// The nearest count of right angles, and the angle that is left.
#[device]
fn right_angles<const N: usize>(turns: [u32; N]) -> (u32, Dyn) {
    let count = (turns[0] + (1 << 29)) >> 30;
    let first = turns[0] - (count << 30);
    // A negative rest is complemented, so that the sum has no terms that cancel.
    let flip = (first as i32 >> 31) as u32;
    let mut rest = Dyn::zero();
    #[unroll]
    for step in 1..N {
        rest = (rest + (turns[N - step] ^ flip) as Dyn) / Dyn::of(1_u64 << 32);
    }
    let angle = (rest + (first ^ flip) as Dyn) * Dyn::of(TAU / (1_u64 << 32) as f64);
    (count, select(flip == 0, angle, -angle))
}

/// Reduces `|x|`, which is at least 1/2, in integers: no driver rearranges those, and they hold any magnitude.
#[device]
fn reduced(x: Dyn) -> (u32, Dyn) {
    if is_double() {
        let bits = (x.abs() as f64).to_bits();
        let mantissa = [bits as u32, (bits >> 32) as u32 & 0xf_ffff | 0x10_0000];
        right_angles(turns::<6, 2>(mantissa, (bits >> 52) as u32 + 64 - 1075, 1035))
    } else {
        let bits = (x.abs() as f32).to_bits();
        right_angles(turns::<3, 1>([bits & 0x7f_ffff | 0x80_0000], (bits >> 23) + 64 - 150, 168))
    }
}

#[device]
pub fn sin_cos(x: Dyn) -> (Dyn, Dyn) {
    let (count, angle) = if below(x.abs(), Dyn::of(FRAC_PI_4)) { (0, x.abs()) } else { reduced(x) };
    let angle = select(x.is_finite(), angle, Dyn::of(f32::NAN));
    let (sine, cosine) = (angle * SINE_SLOPE.at(-angle * angle), COSINE.at(-angle * angle));
    let (sine, cosine) = select(count & 1 == 0, (sine, cosine), (cosine, -sine));
    let is_opposite = count & 2 != 0;
    (select(is_opposite != has_sign_bit(x), -sine, sine), select(is_opposite, -cosine, cosine))
}

pub fn sin(x: Val<Dyn>) -> Val<Dyn> {
    sin_cos(x).0
}

pub fn cos(x: Val<Dyn>) -> Val<Dyn> {
    sin_cos(x).1
}

pub fn tan(x: Val<Dyn>) -> Val<Dyn> {
    let (sine, cosine) = sin_cos(x);
    sine / cosine
}

/// The angle of a slope from 0 to 1.
#[device]
fn arctangent(slope: Dyn) -> Dyn {
    let turned = ((slope - 1.0) / (slope + 1.0), Dyn::of(FRAC_PI_4));
    let (slope, base) = select(below(slope, Dyn::of(SQRT_2 - 1.0)), (slope, 0.0), turned);
    base + slope * ARCTANGENT_SLOPE.at(-slope * slope)
}

#[device]
pub fn atan2(y: Dyn, x: Dyn) -> Dyn {
    let (lesser, greater) = (x.abs().fast_min(y.abs()), x.abs().fast_max(y.abs()));
    // A GPU divides by way of the reciprocal, which vanishes for the largest numbers.
    let scale = select(below(by_precision(1e30, 1e300), greater), 0.125, 1.0);
    let slope = fenced(lesser * scale) / fenced(greater * scale);
    let angle = arctangent(select(greater == 0.0, 0.0, select(lesser.is_infinite(), 1.0, slope)));
    let angle = select(below(x.abs(), y.abs()), Dyn::of(FRAC_PI_2) - angle, angle);
    let angle = select(has_sign_bit(x), Dyn::of(PI) - angle, angle);
    select(x.is_nan() | y.is_nan(), x + y, angle.copysign(y))
}

#[device]
pub fn atan(x: Dyn) -> Dyn {
    atan2(x, 1.0)
}

/// `sqrt(1 - x²)`, accurate near 1.
#[device]
fn other_leg(x: Dyn) -> Dyn {
    select(x.abs() <= 1.0, (fenced(1.0 - x) * fenced(1.0 + x)).sqrt(), Dyn::of(f32::NAN))
}

#[device]
pub fn asin(x: Dyn) -> Dyn {
    atan2(x, other_leg(x))
}

#[device]
pub fn acos(x: Dyn) -> Dyn {
    atan2(other_leg(x), x)
}

#[device]
pub fn to_degrees(x: Dyn) -> Dyn {
    x * Dyn::of(180.0 / PI)
}

#[device]
pub fn to_radians(x: Dyn) -> Dyn {
    x * Dyn::of(PI / 180.0)
}
