//! The first half of a gated MLP, as in Llama, in one launch. Run it with `cargo run --example gated_mlp`.

use tilewright::{Result, prelude::*};

/// `out = silu(x · gateᵀ) * (x · upᵀ)`, with a workgroup for each tile of `out`.
#[kernel]
fn gated<T: Float>(x: &View<T, 2>, gate: &View<T, 2>, up: &View<T, 2>, out: &mut View<T, 2>, #[comptime] t: Tiling) {
    let [row, column] = t.origin();
    let (mut gates, mut ups) = (Tile::<f32>::zeros([t.m, t.n]), Tile::<f32>::zeros([t.m, t.n]));
    for k in (0..x.size(1)).step_by(t.k) {
        // The input is read once for both products.
        let input = x.tile([row, k], [t.m, t.k]).stage();
        gates.mma(input, gate.t().tile([k, column], [t.k, t.n]));
        ups.mma(input, up.t().tile([k, column], [t.k, t.n]));
    }
    out.store([row, column], gates.zip(ups, |gate, up| gate * gate.sigmoid() * up));
}

pub fn main() -> Result<()> {
    run(&Device::new()?, Tiling::new(32, 16, 16).with_threads(32))
}

pub fn run(device: &Device, t: Tiling) -> Result<()> {
    let [rows, depth, columns] = [37, 40, 24];
    let numbers =
        |count, seed: f64| Vec::from_iter((0..count).map(|i| f16::from_f64((seed * (i * i) as f64).sin() / 2.0)));
    let (x, gate, up) = (numbers(rows * depth, 1.0), numbers(columns * depth, 1.3), numbers(columns * depth, 1.7));
    let product = |weight: &[f16], at: usize| {
        let term = |k: usize| x[at / columns * depth + k].to_f64() * weight[at % columns * depth + k].to_f64();
        (0..depth).map(term).sum::<f64>()
    };
    let silu = |x: f64| x / (1.0 + (-x).exp());
    let expected = (0..rows * columns).map(|at| silu(product(&gate, at)) * product(&up, at));

    let upload = |values: &[f16]| Tensor::from_slice(device, values, &[values.len() / depth, depth]);
    let out = Tensor::empty(device, &[rows, columns], DType::F16)?;
    gated::launch(t.grid([rows, columns]), &upload(&x)?, &upload(&gate)?, &upload(&up)?, &out, t)?;

    // Each result is rounded once, to f16's 11 bits.
    for (got, expected) in out.to_vec::<f16>()?.into_iter().zip(expected) {
        assert!((got.to_f64() - expected).abs() <= 5e-4 * expected.abs() + 1e-6, "{got} should be {expected}");
    }
    println!("The gated product of {rows} rows is right on {}.", device.name());
    Ok(())
}
