//! A loop of products whose operands are scaled into f16, by [`Bands`].
//!
//! One pipelined pass multiplies the main bands, and notes the steps that had other numbers. Those steps, which most data
//! has next to none of, are then read again for each other pair of bands.

use super::{
    bands::{Bands, NOT_FINITE, SIGNS, magnitude, power_of_two, split},
    exchange::Runs,
    fragments::Fragments,
    pipeline::prefetching,
    staging::Stage,
};
use crate::prelude::*;

/// Steps that are this many apart share a bit in the note of those to read again.
const NOTED_STEPS: usize = 32;

pub(super) struct Steps<'a> {
    pub start: Val<usize>,
    pub end: Val<usize>,
    pub depth: usize,
    /// This thread's share of both operands of the step at a depth.
    pub fetch: &'a dyn Fn(Val<usize>) -> [Runs; 2],
    pub stages: [&'a Stage; 2],
    pub fragments: Fragments,
    /// Variables.
    pub sums: Vector<Any>,
}

/// From an element, its side and the number of parts.
type Split<'a> = &'a dyn Fn(Val<f32>, Val<usize>, Val<usize>) -> Vector<f32>;

impl Steps<'_> {
    fn stage(&self, operands: &[Runs; 2], split: Split<'_>) {
        barrier();
        for (side, (stage, runs)) in self.stages.into_iter().zip(operands).enumerate() {
            for part in 0..stage.parts {
                let part_of = |x: Val<Any>| split(x.cast(), side.into(), stage.parts.into()).to_vec()[part].cast();
                stage.store(&runs.map(part_of), part);
            }
        }
        barrier();
    }

    fn multiply(&self, factors: Vector<f32>) {
        self.fragments.multiply_scaled(self.sums, self.stages, factors);
    }
}

fn elements(operands: &[Runs; 2], side: Val<usize>) -> Vector<f32> {
    operands[side.constant()].runs.iter().flat_map(|&(_, run)| run.cast()).collect()
}

#[device]
impl Steps<'_> {
    pub fn add_products(&self) {
        if self.start >= self.end {
            return;
        }
        let bands = self.choose_bands();
        let missed = self.multiply_main_bands(bands);
        let mut rest = over_workgroup(Vector::from([missed]), |a, b| a | b)[0];
        while rest != 0 {
            let first = self.start + rest.trailing_zeros() as usize * self.depth;
            for k in (first..self.end).step_by(NOTED_STEPS * self.depth) {
                self.multiply_other_bands(bands, k);
            }
            rest &= rest - 1;
        }
    }

    /// By the first numbers of each operand that are not zero.
    fn choose_bands(&self) -> [Bands; 2] {
        let greatest_at = |k: usize| {
            let operands = (self.fetch)(k);
            let own = Vector::from_fn(2, |side| {
                magnitude(elements(&operands, side).fold(0.0, |most, x| x.abs().fast_max(most)))
            });
            over_workgroup(own, |a, b| a.max(b))
        };
        // The first step stands before the loop, so that its loads serve the product too.
        let (mut greatest, mut k) = (greatest_at(self.start), self.start + self.depth);
        while (k < self.end) & (greatest[0].min(greatest[1]) == 0) {
            greatest = greatest.zip(greatest_at(k), |a, b| a.max(b));
            k += self.depth;
        }
        [Bands::below(greatest[0]), Bands::below(greatest[1])]
    }

    /// Returns a bit for each step in which this thread has left a number out.
    fn multiply_main_bands(&self, bands: [Bands; 2]) -> u32 {
        let exponents = Vector::from_fn(2, |side| bands[side].exponent(bands[side].main()));
        let (mut missed, mut step) = (0_u32, 1_u32);
        let mut store = |operands: [Runs; 2]| {
            self.stage(&operands, &|x, side, parts| {
                split(bands[side].keep_main(x) * power_of_two(-exponents[side]), parts)
            });
            let left_out = |side: usize| {
                elements(&operands, side).fold(0, |bits, x| bits | (x.to_bits() ^ bands[side].keep_main(x).to_bits()))
            };
            // A zero may have a sign.
            missed |= select((left_out(0) | left_out(1)) << 1 != 0, step, 0);
            step = step.rotate_left(1);
        };
        let factor = Vector::from([power_of_two(exponents.sum())]);
        prefetching(self.start, self.end, self.depth, self.fetch, &mut store, &mut |_| self.multiply(factor));
        missed
    }

    fn multiply_other_bands(&self, bands: [Bands; 2], k: usize) {
        let operands = (self.fetch)(k);
        let own = Vector::from_fn(2, |side| elements(&operands, side).fold(0, |bits, x| bits | bands[side].bit(x)));
        let present = over_workgroup(own, |a, b| a | b);
        let mut lefts = present[0] | (present[1] >> NOT_FINITE << SIGNS);
        while lefts != 0 {
            let left = lefts.trailing_zeros();
            let done = ((left == bands[0].main()) as u32) << bands[1].main();
            let finite = present[1] & !(1 << NOT_FINITE) & !done;
            let mut rights = select(left < NOT_FINITE, finite, 1 << (NOT_FINITE + SIGNS - left));
            while rights != 0 {
                let pair = [left, rights.trailing_zeros()];
                self.stage(&operands, &|x, side, parts| bands[side].parts(x, pair[side], parts));
                // In halves, since the whole may be past the range of f32.
                let exponent = bands[0].exponent(pair[0]) + bands[1].exponent(pair[1]);
                self.multiply(Vector::from([power_of_two(exponent / 2), power_of_two(exponent - exponent / 2)]));
                rights &= rights - 1;
            }
            lefts &= lefts - 1;
        }
    }
}

/// The last step lets the driver see that a whole subgroup has one value, and so that fragments may depend on it.
#[device]
fn over_workgroup(own: Vector<u32>, combine: impl Fn(u32, u32) -> u32) -> Vector<u32> {
    group_reduce(own, workgroup_size(), |a, b| a.zip(b, &combine)).map(subgroup_max)
}
