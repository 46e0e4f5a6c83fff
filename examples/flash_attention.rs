//! Attention that never stores the matrix of scores. Run it with `cargo run --example flash_attention`.
//!
//! Given heads, a length and a depth, as in `cargo run --release --example flash_attention 32 2048 64`, it times itself.

use std::f32::consts::LOG2_E;
use tilewright::{Result, prelude::*, profile};

/// Causal `out = softmax(q · kᵀ / √depth) · v`. The axes are head, position and depth, and heads may share `k` and `v`.
///
/// A workgroup takes `t.m` queries of one head, and meets the keys `t.n` at a time. `t.k` is at least the depth.
#[kernel]
fn attention<T: Float>(q: &View<T, 3>, k: &View<T, 3>, v: &View<T, 3>, out: &mut View<T, 3>, #[comptime] t: Tiling) {
    // The last queries see the most keys, so they start first.
    let (head, first) = (workgroup_id(0), (workgroup_count(1) - 1 - workgroup_id(1)) * t.m);
    let (group, scale) = (head / (q.size(0) / k.size(0)), LOG2_E * (q.size(2) as f32).rsqrt());
    let queries = q.at(head).tile([first, 0], [t.m, t.k]).stage();
    let operands = |key| [k.at(group).t().tile([0, key], [t.k, t.n]), v.at(group).tile([key, 0], [t.n, t.k])];

    // Over the keys so far: a high score, the sum of `exp2(score - max)`, and the values weighted by the same.
    let (mut max, mut sum) = (Tile::splat(f32::MIN, [t.m, 1]), Tile::<f32>::zeros([t.m, 1]));
    let mut blend = Tile::<f32>::zeros([t.m, t.k]);
    pipeline(0, k.size(1).min(first + t.m), t.n, operands, |key, [keys, values]| {
        let scores =
            dot(queries, keys).map(|s, [i, j]| if key + j <= first + i { s * scale } else { f32::NEG_INFINITY });
        // Weights of up to 2⁸ do no harm, and while `max` stays as it is nothing need be rescaled.
        let new_max = max.zip(scores.row_max(), |old, new| if new > old + 8.0 { new } else { old });
        let (weights, shrink) = ((scores - new_max).exp2(), (max - new_max).exp2());
        (max, sum) = (new_max, sum * shrink + weights.row_sum());
        blend *= shrink;
        blend.mma(weights.cast::<T>(), values);
    });
    out.at(head).store([first, 0], blend / sum);
}

/// With fragments, each subgroup has one or two rows of them, and its threads have the same queries.
pub fn tiling(target: &Target, depth: usize) -> Tiling {
    match target.fragments {
        Some(fragments) if fragments.size == 16 => Tiling::new(if depth <= 64 { 128 } else { 64 }, 32, depth),
        _ => Tiling::new(16, 16, depth).with_threads(32),
    }
}

/// One row of the result, from its query and the keys and values that it sees.
fn reference(query: &[f16], keys: &[f16], values: &[f16]) -> Vec<f64> {
    let depth = query.len();
    let dot = |key: &[f16]| key.iter().zip(query).map(|(k, q)| k.to_f64() * q.to_f64()).sum::<f64>();
    let weights: Vec<f64> = keys.chunks(depth).map(|key| (dot(key) / (depth as f64).sqrt()).exp()).collect();
    let blend = |d: usize| values.chunks(depth).zip(&weights).map(|(value, w)| value[d].to_f64() * w).sum::<f64>();
    (0..depth).map(|d| blend(d) / weights.iter().sum::<f64>()).collect()
}

/// Attends with `groups` heads of keys, and checks the result. Returns a closure that launches the kernel again.
pub fn checked_attention(device: &Device, sizes: [usize; 3], groups: usize) -> Result<impl Fn() -> Result<()> + use<>> {
    let [heads, len, depth] = sizes;
    let numbers = |heads: usize, seed: f64| {
        Vec::from_iter((0..heads * len * depth).map(|i| f16::from_f64(2.0 * (seed * (i as f64).powi(2)).sin())))
    };
    let (q, k, v) = (numbers(heads, 1.0), numbers(groups, 1.3), numbers(groups, 1.7));
    let upload = |values: &[f16]| Tensor::from_slice(device, values, &[values.len() / len / depth, len, depth]);
    let (queries, keys, values) = (upload(&q)?, upload(&k)?, upload(&v)?);
    let out = Tensor::empty(device, &sizes, DType::F16)?;
    let (t, result) = (tiling(device.target(), depth.next_multiple_of(16)), out.clone());
    let launch =
        move || attention::launch(Grid::workgroups([heads, len.div_ceil(t.m)]), &queries, &keys, &values, &out, t);
    launch()?;

    // Plain Rust would take minutes over a long sequence, so it checks a few hundred rows of one.
    let got = result.to_vec::<f16>()?;
    for (row, (query, got)) in q.chunks(depth).zip(got.chunks(depth)).enumerate().step_by((heads * len / 500) | 1) {
        let first = row / len / (heads / groups) * len;
        let seen = first * depth..(first + row % len + 1) * depth;
        // Weights and results are each rounded to f16's 11 bits, and no value is larger than 2.
        for (got, expected) in got.iter().zip(reference(query, &k[seen.clone()], &v[seen])) {
            assert!((got.to_f64() - expected).abs() <= 2e-3, "{got} should be {expected} in row {row}");
        }
    }
    println!("Attention over {sizes:?} is right on {}.", device.name());
    Ok(launch)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::new()?;
    let size =
        |text: String| text.parse().map(std::num::NonZeroUsize::get).map_err(|_| format!("`{text}` is not a size"));
    match std::env::args().skip(1).map(size).collect::<Result<Vec<_>, _>>()?[..] {
        [] => _ = checked_attention(&device, [4, 37, 32], 2)?,
        [heads, len, depth] => {
            let launch = checked_attention(&device, [heads, len, depth], heads)?;
            println!("{:.1} µs", profile::median_time(&device, launch)?.as_secs_f64() * 1e6);
        }
        _ => return Err("give the heads, the length and the depth, or nothing".into()),
    }
    Ok(())
}
