//! Products of f32 and bf16 at the ends of their range, on tensor cores that cut their sums off.

use crate::support::h100;
use tilewright::{Result, prelude::*};

#[kernel]
fn product<T: Float>(
    a: &View<T, 2>,
    b: &View<T, 2>,
    out: &mut View<f32, 2>,
    #[comptime] precision: Precision,
    #[comptime] t: Tiling,
) {
    let mut sum = Tile::<f32>::zeros([t.m, t.n]);
    sum.mma_over(0, a.size(1), |k| {
        (a.tile([0, k], [t.m, t.k]).with_precision(precision), b.tile([k, 0], [t.k, t.n]).with_precision(precision))
    });
    out.store([0, 0], sum);
}

const SIDE: usize = 16;

/// Emulated fragments with bf16 and without, and the device under test if it has any.
fn devices() -> Vec<Device> {
    let real = Some(crate::support::device().clone()).filter(|device| device.target().fragments.is_some());
    [h100(), Device::emulate(&Target::lavapipe(), true).unwrap()].into_iter().chain(real).collect()
}

/// Makes an element from its row or column, its depth, and a random number from 1 to 2 of either sign.
type Recipe<'a> = &'a dyn Fn(usize, usize, f32) -> f32;

/// The greatest relative L2 error of a row or a column. What is not finite must be as it is in f64.
fn error(device: &Device, dtype: DType, precision: Precision, depth: usize, recipes: [Recipe<'_>; 2]) -> Result<f64> {
    let mut random = fastrand::Rng::with_seed(5);
    let [a, b] = recipes.map(|recipe| {
        let number = |at| recipe(at / depth, at % depth, (1.0 + random.f32()).copysign(random.f32() - 0.5));
        let rounded = |x| if dtype == DType::Bf16 { bf16::from_f32(x).to_f32() } else { x };
        (0..SIDE * depth).map(number).map(rounded).collect::<Vec<_>>()
    });
    let upload = |values: &[f32]| match dtype {
        DType::Bf16 => {
            Tensor::from_slice(device, &Vec::from_iter(values.iter().map(|&x| bf16::from_f32(x))), &[SIDE, depth])
        }
        _ => Tensor::from_slice(device, values, &[SIDE, depth]),
    };
    let (out, t) = (Tensor::empty(device, &[SIDE; 2], DType::F32)?, Tiling::new(SIDE, SIDE, 16).with_threads(32));
    product::launch(t.grid([1, 1]), &upload(&a)?, &upload(&b)?.t()?, &out, precision, t)?;

    let got = out.to_vec::<f32>()?;
    let squares = |i: usize, j: usize| {
        let exact: f64 = (0..depth).map(|k| f64::from(a[i * depth + k]) * f64::from(b[j * depth + k])).sum();
        let got = f64::from(got[i * SIDE + j]);
        if exact.is_finite() {
            assert!(got.is_finite(), "{got} should be {exact} at {i}, {j}");
            return [(got - exact).powi(2), exact.powi(2)];
        }
        assert!(got == exact || got.is_nan() && exact.is_nan(), "{got} should be {exact} at {i}, {j}");
        [0.0; 2]
    };
    let line = |each: &dyn Fn(usize) -> [f64; 2]| {
        let [error, size] = (0..SIDE).map(each).fold([0.0; 2], |[a, b], [c, d]| [a + c, b + d]);
        if error == 0.0 { 0.0 } else { (error / size).sqrt() }
    };
    Ok((0..SIDE).flat_map(|at| [line(&|j| squares(at, j)), line(&|i| squares(i, at))]).fold(0.0, f64::max))
}

fn scaled(x: f32, power: i32) -> f32 {
    (f64::from(x) * 2_f64.powi(power)) as f32
}

/// Infinities of both signs meet whole numbers, zeros and each other, and NaN stays in its row.
fn special(line: usize, k: usize, x: f32) -> f32 {
    match (line, k) {
        (1, 3) | (2, 20) => f32::INFINITY,
        (2 | 4, 3) => f32::NEG_INFINITY,
        (5, 7) => f32::NAN,
        (6, _) => x.signum(),
        (7, 3) => 0.0,
        _ => x,
    }
}

#[test]
fn f32_and_bf16_are_as_accurate_as_f32_arithmetic_for_any_range_of_values() -> Result<()> {
    let plain = |_, _, x| x;
    let cases: [(&str, usize, [Recipe<'_>; 2]); 12] = [
        ("every binade", 256, [&|_, k, x| scaled(x, k as i32 - 129), &|_, k, x| scaled(x, 126 - k as i32)]),
        ("zeros first", 64, [&|_, k, x| if k < 32 { -0.0 } else { scaled(x, -50) }, &plain]),
        ("a late outlier", 1024, [&|i, k, x| if (i, k) == (3, 777) { scaled(x, 20) } else { x }, &plain]),
        ("rows 2^60 apart", 64, [&|i, _, x| scaled(x, i as i32 % 3 * 60 - 60), &plain]),
        (
            "terms 2^120 apart",
            64,
            [&|_, k, x| scaled(x, k as i32 % 3 * 60 - 60), &|_, k, x| scaled(x, 60 - k as i32 % 3 * 60)],
        ),
        ("the greatest", 64, [&|_, _, x| scaled(x, 127), &|_, _, x| scaled(x, -40)]),
        ("tiny on the left", 64, [&|i, _, x| scaled(x, -95 - 2 * i as i32), &|_, _, x| scaled(x, 100)]),
        ("tiny on the right", 64, [&|_, _, x| scaled(x, 100), &|j, _, x| scaled(x, -95 - 2 * j as i32)]),
        ("subnormal", 64, [&|i, _, x| scaled(x, -127 - i as i32), &|_, _, x| scaled(x, 120)]),
        ("a few subnormals", 64, [&|_, k, x| if k % 5 == 0 { scaled(x, -135) } else { x }, &plain]),
        ("not finite", 48, [&special, &special]),
        ("not finite, and tiny", 48, [&special, &|_, k, x| if k == 3 { scaled(x, -120) } else { x }]),
    ];
    for device in devices() {
        for (dtype, (name, depth, recipes)) in
            [DType::F32, DType::Bf16].into_iter().flat_map(|dtype| cases.map(|case| (dtype, case)))
        {
            let error = error(&device, dtype, Precision::Highest, depth, recipes)?;
            assert!(error < 1e-6, "{name} in {dtype} on {device:?}: {error:e}");
        }
    }
    Ok(())
}

/// Positive terms are the worst case for sums that are cut off.
#[test]
fn a_deep_sum_of_f32_does_not_drift() -> Result<()> {
    for device in devices() {
        let error = error(&device, DType::F32, Precision::Highest, 1 << 14, [&|_, _, x| x.abs(); 2])?;
        assert!(error < 1e-6, "on {device:?}: {error:e}");
    }
    Ok(())
}

#[test]
fn high_precision_has_the_bits_of_tf32_and_the_range_of_f32() -> Result<()> {
    for device in devices() {
        let wide = |i: usize, k, x| scaled(special(i, k, x), i as i32 % 3 * 60 - 60);
        let error = error(&device, DType::F32, Precision::High, 64, [&wide, &special])?;
        assert!((3e-6..2e-3).contains(&error), "on {device:?}: {error:e}");
    }
    Ok(())
}
