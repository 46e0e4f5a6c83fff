//! Softmax along rows, fused into one launch. Run it with `cargo run --example softmax`.

use tilewright::{Result, prelude::*};

/// `out = exp(x - max) / sum(exp(x - max))`. A workgroup takes `t.m` rows, `t.n` columns at a time.
#[kernel]
fn softmax<T: Float>(x: &View<T, 2>, out: &mut View<T, 2>, #[comptime] t: Tiling) {
    let (row, columns) = (workgroup_id(0) * t.m, x.size(1));
    // A tile has zeros past the edge, which must count for nothing here.
    let part = |column: usize| {
        let part = x.tile([row, column], [t.m, t.n]).load::<f32>();
        part.map(|x, [_, j]| if column + j < columns { x } else { f32::NEG_INFINITY }).collect()
    };

    // For each row: the greatest element so far, and the sum of `exp(x - max)`, in which nothing overflows.
    let (mut max, mut sum) = (Tile::splat(f32::MIN, [t.m, 1]), Tile::<f32>::zeros([t.m, 1]));
    for column in (0..columns).step_by(t.n) {
        let x = part(column);
        let new_max = max.max(x.row_max());
        sum = sum * (max - new_max).exp() + (x - new_max).exp().row_sum();
        max = new_max;
    }
    for column in (0..columns).step_by(t.n) {
        out.store([row, column], (part(column) - max).exp() / sum);
    }
}

fn reference(row: &[f32]) -> Vec<f64> {
    let sum: f64 = row.iter().map(|&x| f64::from(x).exp()).sum();
    row.iter().map(|&x| f64::from(x).exp() / sum).collect()
}

pub fn main() -> Result<()> {
    let [rows, columns] = [5, 300];
    // Rows lie round -200, -100, 0, 100 and 200. In f32, `exp` overflows at 89.
    let x: Vec<f32> = (0..rows * columns).map(|i| 100.0 * (i / columns) as f32 - 200.0 + (i as f32).sin()).collect();
    let expected = x.chunks(columns).flat_map(reference);

    let device = Device::new()?;
    let input = Tensor::from_slice(&device, &x, &[rows, columns])?;
    let out = Tensor::empty(&device, &[rows, columns], DType::F32)?;
    let t = Tiling::new(4, 256, 1);
    softmax::launch(Grid::workgroups([rows.div_ceil(t.m)]), &input, &out, t)?;

    for (got, expected) in out.to_vec::<f32>()?.into_iter().zip(expected) {
        assert!((f64::from(got) - expected).abs() <= 1e-5 * expected, "{got} should be {expected}");
    }
    println!("The softmax of {rows} rows is right on {}.", device.name());
    Ok(())
}
