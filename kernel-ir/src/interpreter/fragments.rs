//! Loads, stores and products of matrix fragments, one subgroup at a time.

use super::access::Memories;
use super::code::{FragmentPlace, FragmentStep};
use super::fault::{Action, Cause, Fault, Thread};
use super::mask::Members;
use super::memory::Scalars;
use super::races::Event;
use super::registers::Register;
use crate::Format;
use std::array::from_fn;
use std::cell::Cell;

/// Vulkan's rule for the start and the stride of a fragment, in bytes.
const ALIGNMENT: u64 = 16;

type Matrix<const N: usize> = [[f32; N]; N];

pub(super) fn run<const N: usize>(step: &FragmentStep, memories: &mut Memories, members: Members) -> Result<(), Fault> {
    let (registers, size) = (memories.registers, memories.code.subgroup_size);
    let order = &memories.code.fragment_order;
    let words = |register: &Register| -> &[Cell<u32>] { &registers.slot(register.low)[members.first..][..size] };
    let gather = |fragment: &[Register]| {
        let mut matrix = [[0.0; N]; N];
        for (places, register) in order.chunks(size).zip(fragment) {
            places
                .iter()
                .zip(words(register))
                .for_each(|(at, word)| matrix[at / N][at % N] = f32::from_bits(word.get()));
        }
        matrix
    };
    let (fragment, matrix): (_, Matrix<N>) = match step {
        FragmentStep::Load(place, result) => {
            let (scalars, start) = memories.admit_fragment(place, Action::Read, members)?;
            let element = |row, column| f32::from_bits(scalars.load(start + place.offset(row, column)) as u32);
            (result, from_fn(|row| from_fn(|column| element(row, column))))
        }
        FragmentStep::MulAdd { result, left, right, sum } => {
            (result, mul_add(&gather(left), &gather(right), &gather(sum)))
        }
        FragmentStep::Gather { result, elements, format } => {
            (result, gather(elements).map(|row| row.map(|element| rounded(element, *format))))
        }
        FragmentStep::Store(place, value) => {
            let (scalars, start) = memories.admit_fragment(place, Action::Write, members)?;
            for (at, element) in gather(value).as_flattened().iter().enumerate() {
                scalars.store(start + place.offset(at / N, at % N), element.to_bits().into());
            }
            return Ok(());
        }
    };
    for (places, register) in order.chunks(size).zip(fragment) {
        places.iter().zip(words(register)).for_each(|(at, word)| word.set(matrix[at / N][at % N].to_bits()));
    }
    Ok(())
}

fn rounded(element: f32, format: Format) -> f32 {
    match format {
        Format::F16 => half::f16::from_f32(element).into(),
        Format::Bf16 => f32::from_bits(element.to_bits() & 0xffff_0000),
        _ => element,
    }
}

/// As NVIDIA's tensor cores do it: the products are exact, and their sum with the addend is cut off once.
fn mul_add<const N: usize>(left: &Matrix<N>, right: &Matrix<N>, sum: &Matrix<N>) -> Matrix<N> {
    let right = right.map(|row| row.map(f64::from));
    from_fn(|row| {
        let mut sums = sum[row].map(f64::from);
        for (&factor, others) in left[row].iter().zip(&right) {
            sums.iter_mut().zip(others).for_each(|(sum, other)| *sum += f64::from(factor) * other);
        }
        sums.map(towards_zero)
    })
}

/// From 2^128 on, this gives infinity.
fn towards_zero(exact: f64) -> f32 {
    const OVERFLOW: f64 = 2.0 * (1u128 << 127) as f64;
    let nearest = exact as f32;
    let overshoots = (f64::from(nearest).abs() > exact.abs()) & (exact.abs() < OVERFLOW);
    f32::from_bits(nearest.to_bits() - u32::from(overshoots))
}

impl FragmentPlace {
    /// Scalars from the first element to this one.
    fn offset(&self, row: usize, column: usize) -> usize {
        if self.row_major { row * self.stride + column } else { column * self.stride + row }
    }
}

impl<'a> Memories<'a> {
    /// Checks a subgroup's access, and gives the memory and the fragment's first scalar in it.
    fn admit_fragment(
        &mut self,
        fragment: &FragmentPlace,
        action: Action,
        members: Members,
    ) -> Result<(Scalars<'a>, usize), Fault> {
        let (place, stride, size) = (&fragment.start, fragment.stride, self.code.fragment_size);
        let (scalars, indices, leader) = (self.scalars(place), self.registers.slot(place.index), members.leader());
        let start = u64::from(indices[leader].get()) * u64::from(place.lanes);
        let alone = self.launch.thread(self.workgroup, leader);
        let thread = Thread { with_subgroup: true, ..alone };

        let mut threads = members.lanes().map(|lane| members.first + lane);
        if self.launch.check
            && let Some(other) = threads.find(|&other| indices[other] != indices[leader])
        {
            let element = self.element(place, start);
            return Err(self.fault(place, Cause::ScatteredFragment { thread: alone, element, other }));
        }
        if !((start | stride as u64) * u64::from(scalars.format.bytes())).is_multiple_of(ALIGNMENT) {
            let element = self.element(place, start);
            return Err(self.fault(place, Cause::MisalignedFragment { thread, action, element, stride }));
        }
        let (last, len) = (start + (size as u64 - 1) * (stride as u64 + 1), scalars.len());
        if last >= len as u64 {
            let element = self.element(place, last);
            return Err(self.fault(place, Cause::OutOfRange { thread, action, element, len }));
        }

        let start = start as usize;
        if self.launch.check {
            for line in (0..size).map(|line| start + line * stride) {
                (line..line + size)
                    .try_for_each(|index| self.observe(place, Event::fragment(action, leader, index)))?;
            }
        }
        Ok((scalars, start))
    }
}
