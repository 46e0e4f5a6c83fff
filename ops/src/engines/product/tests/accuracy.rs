//! Products of f32 and bf16 at the ends of their range, on tensor cores that cut their sums off.

use super::{Method, multiply_by, schedule::Schedule};
use tilewright_runtime::{Precision, Result, prelude::*};

const SIDE: usize = 16;

/// Makes an element from its row or column, its depth, and a random number from 1 to 2 of either sign.
type Recipe<'a> = &'a dyn Fn(usize, usize, f32) -> f32;

/// The greatest relative L2 error of a row or a column. What is not finite must be as it is in f64.
fn error(device: &Device, method: Method, dtype: DType, depth: usize, recipes: [Recipe<'_>; 2]) -> Result<f64> {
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
    let way =
        Schedule { method, tiling: Tiling::new(SIDE, SIDE, 32).with_threads(32), splits: 1, steps: depth.div_ceil(32) };
    let got = multiply_by(way, upload(&a)?, upload(&b)?.t()?)?.to_vec::<f32>()?;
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

fn h100() -> Result<Device> {
    Device::emulate(&Target::h100(), true)
}

#[test]
fn f32_and_bf16_are_as_accurate_as_f32_arithmetic_for_any_range_of_values() -> Result<()> {
    let plain = |_, _, x| x;
    let cases: [(&str, [Recipe<'_>; 2]); 11] = [
        ("plain", [&plain, &plain]),
        ("rows 2^31 apart", [&|i, _, x| scaled(x, i as i32 % 2 * 31), &plain]),
        ("rows 2^32 apart", [&|i, _, x| scaled(x, i as i32 % 2 * 32), &plain]),
        ("rows 2^60 apart", [&|i, _, x| scaled(x, i as i32 % 3 * 60 - 60), &plain]),
        ("terms 2^31 apart", [&|_, k, x| scaled(x, k as i32 % 2 * 31), &|_, k, x| scaled(x, k as i32 % 2 * -31)]),
        ("terms 2^120 apart", [&|_, k, x| scaled(x, k as i32 % 2 * 120), &|_, k, x| scaled(x, k as i32 % 2 * -120)]),
        ("the greatest", [&|_, _, x| scaled(x, 127), &|_, _, x| scaled(x, -40)]),
        ("subnormal", [&|i, _, x| scaled(x, -120 - i as i32), &|_, _, x| scaled(x, 120)]),
        ("a few subnormals", [&|_, k, x| if k % 5 == 0 { scaled(x, -135) } else { x }, &plain]),
        ("zeros", [&|_, _, x| x * 0.0, &plain]),
        ("not finite", [&special, &special]),
    ];
    let ways = [(Method::Scaled, DType::F32), (Method::Scaled, DType::Bf16), (Method::Fragments, DType::Bf16)];
    let device = h100()?;
    for ((method, dtype), (name, recipes)) in ways.into_iter().flat_map(|way| cases.map(|case| (way, case))) {
        let error = error(&device, method, dtype, 64, recipes)?;
        assert!(error < 3e-6, "{name} in {dtype}, {method:?}: {error:e}");
    }
    Ok(())
}

/// Positive terms are the worst case for sums that are cut off.
#[test]
fn a_deep_sum_of_f32_does_not_drift() -> Result<()> {
    let error = error(&h100()?, Method::Scaled, DType::F32, 1 << 14, [&|_, _, x| x.abs(); 2])?;
    assert!(error < 1e-6, "{error:e}");
    Ok(())
}

/// That it loses bits also shows that the copies were multiplied, and not the originals.
#[test]
fn high_precision_has_the_bits_of_tf32_and_the_range_of_f32() -> Result<()> {
    let device = h100()?;
    device.set_matmul_precision(Precision::High);
    let error =
        error(&device, Method::Scaled, DType::F32, 64, [&|_, _, x| scaled(x, 100), &|_, _, x| scaled(x, -120)])?;
    assert!((1e-5..1e-3).contains(&error), "{error:e}");
    Ok(())
}
