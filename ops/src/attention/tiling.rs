//! The tiles of attention: `m` queries, or keys, stay in a workgroup, and the others pass by `n` at a time.

use super::problem::Attention;
use tilewright_runtime::{DType, Fragments, Target, Tensor, capture::settled_first, prelude::Tiling};

/// What a kernel gives: the result, or the gradient of the queries, or those of the keys and values.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) enum Pass {
    Forward,
    Queries,
    Keys,
}

pub(super) fn padded_depth(tensor: &Tensor) -> usize {
    tensor.size(3).max(1).next_multiple_of(16)
}

/// Whether the gradients of both the keys and the values fit in registers.
pub(super) fn holds_both_sums(problem: &Attention) -> bool {
    padded_depth(&problem.key) + padded_depth(&problem.value) <= 256
}

pub(super) fn tiling(target: &Target, pass: Pass, problem: &Attention) -> Tiling {
    let ([_, _, queries, keys], dtype) = (problem.sizes(), problem.query.dtype());
    let depth = padded_depth(&problem.key).max(padded_depth(&problem.value));
    let held = if pass == Pass::Keys { keys } else { queries };
    let fragments = target.fragments.filter(|fragments| dtype == DType::F16 || dtype == DType::Bf16 && fragments.bf16);
    let (m, n, threads) = match (fragments, target.subgroups) {
        (Some(fragments), Some(subgroups)) => {
            on_fragments(pass, depth, held, fragments, subgroups.max as usize, target.workgroup_bytes as usize)
        }
        _ => in_registers(pass, depth, held, target.workgroup_bytes as usize),
    };
    let best = Tiling::new(m, n, padded_depth(&problem.key)).with_threads(threads);
    settled_first((pass, dtype, depth, best.k), best, problem.score_count())
}

/// Each subgroup has whole rows. With two rows of fragments it uses each operand twice, if its registers can hold them.
fn on_fragments(
    pass: Pass,
    depth: usize,
    held: usize,
    fragments: Fragments,
    lanes: usize,
    limit: usize,
) -> (usize, usize, usize) {
    let size = fragments.size as usize;
    if size < 16 || limit < 48 << 10 {
        return (2 * size, size, 2 * lanes);
    }
    // Unless fragments show their elements, the scores take workgroup memory too.
    let (subgroups, is_open) = (held.div_ceil(size).next_power_of_two().min(4), fragments.spread.is_some());
    let (rows, n) = match (pass, depth) {
        (Pass::Forward, ..=64) if held > 4 * size => (2, 32),
        (Pass::Queries, ..=64) if held > 4 * size && is_open => (2, 32),
        (Pass::Forward, ..=128) | (Pass::Keys, ..=64) if subgroups == 4 && is_open => (1, 64),
        (Pass::Queries, ..=128) if is_open => (1, 32),
        (Pass::Forward, ..=128) | (_, ..=64) => (1, 32),
        _ => (1, 16),
    };
    (subgroups * rows * size, n, subgroups * lanes)
}

/// The largest tiles whose operands, staged as f32, leave room for the scores.
fn in_registers(pass: Pass, depth: usize, held: usize, limit: usize) -> (usize, usize, usize) {
    const PADDING: usize = 4;
    let bytes = |&(m, n, threads): &(usize, usize, usize)| {
        // A thread with a block of 4 by 4 reads an operand across its depth, so a transpose is then a second copy.
        let has_blocks = m * depth.max(n) >= 8 * threads;
        let padding = if has_blocks { PADDING } else { 0 };
        let [staying, passing] = match pass {
            Pass::Forward => [1, 2],
            Pass::Queries => [2, 2 + usize::from(has_blocks)],
            Pass::Keys => [2, 2 + 2 * usize::from(has_blocks)],
        };
        let operands = (staying * (m + padding) + passing * (n + padding)) * (depth + PADDING);
        (operands + 2 * (m + PADDING) * (n + PADDING)) * size_of::<f32>()
    };
    let tilings = [(64, 32, 128), (32, 32, 128), (32, 16, 128), (16, 16, 128), (8, 16, 64), (8, 8, 64), (4, 4, 16)];
    let mut suited = tilings.into_iter().filter(|&(m, ..)| m <= held.next_power_of_two().max(8));
    suited.find(|tiling| bytes(tiling) <= limit).unwrap_or((2, 2, 4))
}
