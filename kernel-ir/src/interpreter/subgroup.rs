//! Operations across the active threads of each subgroup.

use super::GARBAGE;
use super::code::SubgroupStep;
use super::mask::{Mask, Members};
use super::registers::Registers;
use crate::{Binary, Subgroup, Type, eval};
use std::cell::Cell;

type Words = [Cell<u32>];

pub(super) fn run(step: &SubgroupStep, registers: &Registers, active: &Mask, size: usize) {
    let slots = [step.result, step.operand, step.selector].map(|slot| registers.slot(slot));
    for members in active.subgroups(size) {
        let [result, operand, selector] = slots.map(|words| &words[members.first..][..size]);
        let reduce = |op| {
            let total = scan(op, step.ty, result, operand, members);
            result.iter().for_each(|word| word.set(total));
        };
        match step.op {
            Subgroup::Sum => reduce(Binary::Add),
            Subgroup::Min => reduce(Binary::Min),
            Subgroup::Max => reduce(Binary::Max),
            Subgroup::All => reduce(Binary::And),
            Subgroup::Any => reduce(Binary::Or),
            Subgroup::InclusiveSum => _ = scan(Binary::Add, step.ty, result, operand, members),
            Subgroup::Shuffle(_) => shuffle(result, operand, members, |lane| selector[lane].get()),
            Subgroup::ShuffleXor(_) => shuffle(result, operand, members, |lane| selector[lane].get() ^ lane as u32),
        }
    }
}

/// Gives each lane the running total, and returns the last.
fn scan(op: Binary, ty: Type, result: &Words, operand: &Words, members: Members) -> u32 {
    let mut total = None;
    for lane in members.lanes() {
        let word = operand[lane].get();
        let sum = total.map_or(word, |total: u32| eval::binary(op, ty, total.into(), word.into()) as u32);
        result[lane].set(sum);
        total = Some(sum);
    }
    total.unwrap_or_default()
}

/// What an inactive or absent lane gives is unspecified on a GPU.
fn shuffle(result: &Words, operand: &Words, members: Members, source: impl Fn(usize) -> u32) {
    for lane in members.lanes() {
        let source = source(lane);
        result[lane].set(if members.has(source) { operand[source as usize].get() } else { GARBAGE });
    }
}
