//! Layer normalisation, with each row read once. Run it with `cargo run --example layer_norm`.

use tilewright::{Result, prelude::*};

/// `out = (x - mean) / √(variance + epsilon) * weight + bias`. A workgroup takes `t.m` rows of up to `t.n` columns.
#[kernel]
fn layer_norm<T: Float>(
    x: &View<T, 2>,
    weight: &View<T>,
    bias: &View<T>,
    out: &mut View<T, 2>,
    epsilon: f32,
    #[comptime] t: Tiling,
) {
    let (row, columns) = (workgroup_id(0) * t.m, x.size(1));
    let x = x.tile([row, 0], [t.m, t.n]).load::<f32>();
    // A column of means is taken from every column of the tile.
    let centred = x - x.row_sum() / columns as f32;
    let variance = centred.map(|x, [_, j]| if j < columns { x * x } else { 0.0 }).row_sum() / columns as f32;
    let normal = centred * (variance + epsilon).rsqrt();
    out.store([row, 0], normal.map(|x, [_, j]| x * weight[j] as f32 + bias[j] as f32));
}

const EPSILON: f32 = 1e-5;

fn reference(row: &[f32], weight: &[f32], bias: &[f32]) -> Vec<f64> {
    let mean = row.iter().map(|&x| f64::from(x)).sum::<f64>() / row.len() as f64;
    let variance = row.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / row.len() as f64;
    let normal = |j: usize| (f64::from(row[j]) - mean) / (variance + f64::from(EPSILON)).sqrt();
    (0..row.len()).map(|j| normal(j) * f64::from(weight[j]) + f64::from(bias[j])).collect()
}

pub fn main() -> Result<()> {
    let [rows, columns] = [6, 200];
    let numbers = |count: usize, mean: f32| Vec::from_iter((0..count).map(|i| mean + ((i * i) as f32).sin()));
    let (x, weight, bias) = (numbers(rows * columns, 10.0), numbers(columns, 1.0), numbers(columns, 0.0));
    let expected: Vec<_> = x.chunks(columns).flat_map(|row| reference(row, &weight, &bias)).collect();

    let device = Device::new()?;
    let x = Tensor::from_slice(&device, &x, &[rows, columns])?;
    let weight = Tensor::from_slice(&device, &weight, &[columns])?;
    let bias = Tensor::from_slice(&device, &bias, &[columns])?;
    let out = Tensor::empty(&device, &[rows, columns], DType::F32)?;
    let t = Tiling::new(4, columns.next_power_of_two(), 1);
    layer_norm::launch(Grid::workgroups([rows.div_ceil(t.m)]), &x, &weight, &bias, &out, EPSILON, t)?;

    for (got, expected) in out.to_vec::<f32>()?.into_iter().zip(expected) {
        assert!((f64::from(got) - expected).abs() <= 1e-5, "{got} should be {expected}");
    }
    println!("The layer norm of {rows} rows is right on {}.", device.name());
    Ok(())
}
