//! A tiled matrix product with an epilogue. Run it with `cargo run --example matmul`.
//!
//! Given a size, as in `cargo run --release --example matmul 4096`, it multiplies square matrices and times itself.

use tilewright::{Result, prelude::*, profile};

/// `out = relu(a · b + bias)`, with a workgroup for each tile of `out`.
#[kernel]
fn matmul<T: Float>(a: &View<T, 2>, b: &View<T, 2>, bias: &View<T>, out: &mut View<T, 2>, #[comptime] t: Tiling) {
    let [row, column] = t.origin();
    let mut sum = Tile::<f32>::zeros([t.m, t.n]);
    // A tile has zeros past the edges of its matrix, so the sizes need not be multiples of the tiling's.
    sum.mma_over(0, a.size(1), |k| (a.tile([row, k], [t.m, t.k]), b.tile([k, column], [t.k, t.n])));
    // The epilogue sees the f32 sums, which are rounded to `T` once, as they are stored.
    out.store([row, column], sum.map(|v, [_, j]| (v + bias[column + j] as f32).max(0.0)));
}

/// Large tiles read memory least often, but need tensor cores and workgroup memory to match.
fn tiling_for_f16(target: &Target) -> Tiling {
    if target.costs.is_cpu {
        // A CPU stands in for the GPU, and would take long to compile large tiles.
        Tiling::new(16, 16, 16).with_threads(32)
    } else if target.fragments.is_some() && target.workgroup_bytes >= 48 << 10 {
        Tiling::new(128, 128, 64)
    } else {
        Tiling::new(64, 64, 16)
    }
}

/// Whole numbers from -2 to 2. Their sums are exact in any order, so the results must be equal to the reference's.
fn numbers(count: usize, seed: usize) -> Vec<f16> {
    (0..count).map(|i| f16::from_f32((2.0 * ((i + seed) as f64).powi(2).sin()).round() as f32)).collect()
}

/// Multiplies `m` by `k` with `k` by `n`, and checks the result. Returns a closure that launches the product again.
pub fn checked_product(device: &Device, [m, n, k]: [usize; 3]) -> Result<impl Fn() -> Result<()>> {
    let (a, b, bias) = (numbers(m * k, 1), numbers(k * n, 20), numbers(n, 300));
    let reference = |i: usize, j: usize| {
        let sum: f32 = (0..k).map(|l| a[i * k + l].to_f32() * b[l * n + j].to_f32()).sum();
        f16::from_f32((sum + bias[j].to_f32()).max(0.0))
    };

    let a = Tensor::from_slice(device, &a, &[m, k])?;
    let b = Tensor::from_slice(device, &b, &[k, n])?;
    let bias = Tensor::from_slice(device, &bias, &[n])?;
    let out = Tensor::empty(device, &[m, n], DType::F16)?;
    let (tiling, result) = (tiling_for_f16(device.target()), out.clone());
    let launch = move || matmul::launch(tiling.grid([m, n]), &a, &b, &bias, &out, tiling);
    launch()?;

    // Plain Rust would take minutes over a large product, so it checks a few thousand elements of one.
    for (at, got) in result.to_vec::<f16>()?.into_iter().enumerate().step_by((m * n / 5000) | 1) {
        assert_eq!(got, reference(at / n, at % n), "in row {}, column {}", at / n, at % n);
    }
    println!("The product of {m}x{k} and {k}x{n} is right on {}.", device.name());
    Ok(launch)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::new()?;
    let Some(size) = std::env::args().nth(1) else { return Ok(checked_product(&device, [70, 136, 100]).map(drop)?) };
    let size: u16 = size.parse().map_err(|error| format!("`{size}` is not a size: {error}"))?;
    let launch = checked_product(&device, [size.into(); 3])?;
    let microseconds = profile::median_time(&device, launch)?.as_secs_f64() * 1e6;
    println!("{microseconds:.1} µs, {:.1} TFLOP/s", 2e-6 * f64::from(size).powi(3) / microseconds);
    Ok(())
}
