//! f32 and bf16 as f16, for tensor cores that take nothing else.
//!
//! Each factor is copied as f16, scaled by the power of two that brings its greatest element just below 2^15. An f32 becomes
//! a high and a low part, which hold 23 bits, and three of their four products matter. Numbers that are not finite, or too far
//! below the greatest, cannot be copied so. The GPU finds that out itself, and then multiplies the originals in registers.

use crate::shape::Dims;
use tilewright_runtime::{Result, prelude::*};

/// The low part is scaled up by this, so that it is as far from being subnormal as the high part.
pub(super) const LOW_SCALE: f32 = 2048.0;
/// A factor's elements must lie in this many binades. In the lowest, two parts still hold 19 bits and one holds bf16's 8.
const BINADES: u32 = 32;
/// Binades are numbered from 1, for the least subnormal. The greatest element is scaled into this one, from 2^14 to 2^15.
const TOP_BINADE: i32 = 164;
const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
const SIGN_BIT: u32 = 1 << 31;

const THREADS: usize = 256;
/// Elements in a load, and the loads that a thread has in flight.
const RUN: usize = 8;
const LOADS: usize = 2;

pub(super) struct Scaled {
    /// Each factor's layout, after an axis for its parts.
    pub parts: [Tensor; 2],
    /// Two powers of two that undo the scaling of the sums, or zeros if the factors could not be copied.
    pub scales: Tensor,
}

/// A factor is copied as it lies, so it must have no gaps, whose contents would count.
pub(super) fn can_scale(factor: &Tensor) -> bool {
    let bytes = factor.span().next_multiple_of(RUN) * factor.dtype().size();
    (1..=factor.len()).contains(&factor.span()) && bytes as u64 <= factor.device().target().max_binding_bytes
}

pub(super) fn scale(factors: [&Tensor; 2], parts: usize) -> Result<Scaled> {
    let device = factors[0].device();
    let flat = |factor: &Tensor| factor.as_strided(&[factor.span()], &[1], factor.offset());
    let (left, right) = (flat(factors[0])?, flat(factors[1])?);
    let workgroups = left.len().max(right.len()).div_ceil(THREADS * RUN * LOADS);
    // Each thread of the second kernel reads what one workgroup of the first has found.
    let extremes = Tensor::empty(device, &[workgroups.min(THREADS), 4], DType::U32)?;
    find_extremes::launch(Grid::workgroups([extremes.size(0), 2]), &[&left, &right], &extremes)?;

    let copy = |flat: &Tensor| Tensor::empty(device, &[parts, flat.len().next_multiple_of(RUN)], DType::F16);
    let (copies, scales) = ([copy(&left)?, copy(&right)?], Tensor::empty(device, &[2], DType::F32)?);
    let grid = Grid::workgroups([workgroups.min(4 * device.target().costs.processors), 2]);
    copy_scaled::launch(grid, &[&left, &right], &extremes, &copies.each_ref(), &scales, parts)?;

    let shaped = |side: usize| {
        let before = |first: usize, rest: &[usize]| [first].iter().chain(rest).copied().collect::<Dims>();
        let (factor, copy) = (factors[side], &copies[side]);
        copy.as_strided(&before(parts, factor.sizes()), &before(copy.stride(0), factor.strides()), 0)
    };
    Ok(Scaled { parts: [shaped(0)?, shaped(1)?], scales })
}

/// Visits this thread's runs of the factor that the grid's second axis chooses, with its side and their positions.
#[device]
fn for_each_run(factors: &[View<Any>], visit: &mut dyn FnMut(usize, usize, Vector<f32>)) {
    let (first, apart) = (workgroup_id(0) * THREADS + local_id(), workgroup_count(0) * THREADS);
    #[unroll]
    for side in 0..2 {
        if workgroup_id(1) == side {
            for run in (first..factors[side].len().div_ceil(RUN)).step_by(LOADS * apart) {
                let starts = [run * RUN, (run + apart) * RUN];
                let runs = [factors[side].load(starts[0], RUN), factors[side].load(starts[1], RUN)];
                visit(side, starts[0], runs[0].cast());
                visit(side, starts[1], runs[1].cast());
            }
        }
    }
}

/// For each side: the bits of the greatest magnitude, and those of the least but zero, negated so that they are greatest too.
#[kernel(workgroup_size = THREADS)]
fn find_extremes(factors: &[View<Any>], extremes: &mut View<u32, 2>) {
    let mut own = Vector::splat(0_u32, 2);
    for_each_run(factors, &mut |_, _, run| {
        let sizes = run.map(|x| x.to_bits() & !SIGN_BIT);
        own = sizes.fold(own, |own, size| Vector::from([own[0].max(size), own[1].max(size.wrapping_neg())]));
    });
    let all = greatest_in_workgroup(own);
    if local_id() == 0 {
        extremes.store([workgroup_id(0), workgroup_id(1) * 2], all);
    }
}

#[device]
fn greatest_in_workgroup(own: Vector<u32>) -> Vector<u32> {
    group_reduce(own, THREADS, |a, b| a.zip(b, |a, b| a.max(b)))
}

#[kernel(workgroup_size = THREADS)]
fn copy_scaled(
    factors: &[View<Any>],
    extremes: &View<u32, 2>,
    copies: &mut [View<f16, 2>],
    scales: &mut View<f32>,
    #[comptime] parts: usize,
) {
    let extremes = greatest_in_workgroup(extremes.load([local_id(), 0], 4));
    let binade = |size: u32| normalised(size) >> FRACTION_BITS;
    let fits = |side: usize| {
        let (greatest, least) = (extremes[2 * side], extremes[2 * side + 1].wrapping_neg());
        (greatest < f32::INFINITY.to_bits()) & (binade(greatest) - binade(least) < BINADES)
    };
    let (both_fit, exponents) =
        (fits(0) & fits(1), Vector::from_fn(2, |side| binade(extremes[2 * side]) as i32 - TOP_BINADE));
    if workgroup_id(0) + workgroup_id(1) + local_id() == 0 {
        // In halves, since the whole may be past the range of f32.
        let halves = Vector::from([exponents.sum() / 2, exponents.sum() - exponents.sum() / 2]);
        scales.store(0, halves.map(|half| select(both_fit, power_of_two(half), 0.0)));
    }
    if both_fit {
        for_each_run(factors, &mut |side, at, run| {
            let scaled = run.map(|x| scaled_down(x, exponents[side]));
            let high = if parts == 1 { scaled } else { scaled.map(rounded_to_f16) };
            let copy = &mut copies[side];
            copy.store([0, at], high);
            if parts == 2 {
                copy.store([1, at], (scaled - high) * LOW_SCALE);
            }
        });
    }
}

/// The bits of a magnitude, with the number of its binade as their exponent. Zero stays zero.
#[device]
fn normalised(size: u32) -> u32 {
    let subnormal = (size as f32).to_bits().saturating_sub(0.5_f32.to_bits());
    select(size < 1 << FRACTION_BITS, subnormal, size + (FRACTION_BITS << FRACTION_BITS))
}

/// `x` over a power of two. It is done on the bits, since arithmetic would flush a subnormal.
#[device]
fn scaled_down(x: f32, exponent: i32) -> f32 {
    let (sign, size) = (x.to_bits() & SIGN_BIT, x.to_bits() & !SIGN_BIT);
    let scaled = normalised(size) - ((exponent as u32 + FRACTION_BITS) << FRACTION_BITS);
    f32::from_bits(select(size == 0, 0, scaled) | sign)
}

/// Drivers fold `x as f16 as f32` to `x`.
#[device]
fn rounded_to_f16(x: f32) -> f32 {
    let normal = f32::from_bits((x.to_bits() + 0x1000) & 0xffff_e000);
    select(x.abs() < power_of_two(-14), (x * power_of_two(24)).round_ties_even() * power_of_two(-24), normal)
}

#[device]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent.clamp(-126, 127) + 127) as u32) << FRACTION_BITS)
}
