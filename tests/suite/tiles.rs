//! Tiles, as an author uses them.

use crate::support::{checker, device, h100};
use tilewright::{ErrorKind, Result, prelude::*};

#[kernel]
fn linear_relu<T: Float>(x: &View<T, 2>, w: &View<T, 2>, bias: &View<T>, out: &mut View<T, 2>, #[comptime] t: Tiling) {
    let [row, col] = t.origin();
    let mut sum = Tile::<f32>::zeros([t.m, t.n]);
    for k in (0..x.size(1)).step_by(t.k) {
        sum.mma(x.tile([row, k], [t.m, t.k]), w.t().tile([k, col], [t.k, t.n]));
    }
    // Under the checker, `bias[..]` would stop the kernel if this ran past the edge.
    out.store([row, col], sum.map(|v, [_, j]| (v + bias[col + j].cast::<f32>()).max(0.0)));
}

/// Small whole numbers, whose products and sums are exact in every float type.
fn whole_numbers(count: usize, random: &mut fastrand::Rng) -> Vec<f32> {
    (0..count).map(|_| random.i32(-2..=2) as f32).collect()
}

fn check_linear<T: tilewright::Element>(convert: fn(f32) -> T, [m, n, k]: [usize; 3], tiling: Tiling) -> Result<()> {
    let (device, mut random) = (Device::new()?, fastrand::Rng::with_seed(7));
    let [x, w, bias] = [m * k, n * k, n].map(|count| whole_numbers(count, &mut random));
    let upload = |values: &[f32], sizes: &[usize]| {
        Tensor::from_slice(&device, &values.iter().map(|&value| convert(value)).collect::<Vec<_>>(), sizes)
    };
    let out = Tensor::empty(&device, &[m, n], T::DTYPE)?;
    linear_relu::launch(
        tiling.grid([m, n]),
        &upload(&x, &[m, k])?,
        &upload(&w, &[n, k])?,
        &upload(&bias, &[n])?,
        &out,
        tiling,
    )?;

    let element = |i: usize, j: usize| (0..k).map(|l| x[i * k + l] * w[j * k + l]).sum::<f32>() + bias[j];
    let expected: Vec<_> = (0..m * n).map(|at| f64::from(element(at / n, at % n).max(0.0))).collect();
    let got: Vec<_> = out.to_vec::<T>()?.into_iter().map(|value| value.into().to_f64()).collect();
    assert_eq!(got, expected, "{:?} of {m}x{n}x{k} in {tiling:?}", T::DTYPE);
    Ok(())
}

#[test]
fn one_source_multiplies_every_float_type_at_aligned_and_ragged_sizes() -> Result<()> {
    let tiling = Tiling::new(32, 32, 16).with_threads(32);
    for sizes in [[64, 32, 48], [35, 41, 19]] {
        check_linear(f16::from_f32, sizes, tiling)?;
        check_linear(|value| value, sizes, tiling)?;
    }
    check_linear(bf16::from_f32, [9, 40, 24], Tiling::new(16, 64, 8).with_threads(64))
}

#[kernel]
fn product_over<T: Float>(
    a: &View<T, 2>,
    b: &View<T, 2>,
    out: &mut View<f32, 2>,
    [start, end]: [usize; 2],
    #[comptime] t: Tiling,
) {
    let [row, column] = t.origin();
    let mut sum = Tile::<f32>::zeros([t.m, t.n]);
    sum.mma_over(start, end, |k| (a.tile([row, k], [t.m, t.k]), b.tile([k, column], [t.k, t.n])));
    out.store([row, column], sum);
}

/// On the device and under the checker, with both factors row-major and with both column-major.
fn check_steps<T: tilewright::Element>(convert: fn(f32) -> T, tiling: Tiling) -> Result<()> {
    let (m, n, depth, mut random) = (40, 48, 3 * tiling.k, fastrand::Rng::with_seed(11));
    let [a, b] = [m * depth, depth * n].map(|count| whole_numbers(count, &mut random));
    for (device, by_columns) in
        [device().clone(), checker(), h100()].iter().flat_map(|each| [(each, false), (each, true)])
    {
        let upload = |values: &[f32], [rows, columns]: [usize; 2]| {
            let source = |at: usize| if by_columns { at % rows * columns + at / rows } else { at };
            let stored: Vec<_> = (0..values.len()).map(|at| convert(values[source(at)])).collect();
            let strides = if by_columns { [1, rows] } else { [columns, 1] };
            Tensor::from_slice(device, &stored, &[values.len()])?.as_strided(&[rows, columns], &strides, 0)
        };
        let (left, right) = (upload(&a, [m, depth])?, upload(&b, [depth, n])?);
        let out = Tensor::empty(device, &[m, n], DType::F32)?;
        for steps in [[0, 3], [1, 1], [1, 2], [2, 1]] {
            let [start, end] = steps.map(|step| step * tiling.k);
            product_over::launch(tiling.grid([m, n]), &left, &right, &out, [start, end], tiling)?;
            let element = |at: usize| (start..end).map(|k| a[at / n * depth + k] * b[k * n + at % n]).sum::<f32>();
            let expected: Vec<_> = (0..m * n).map(element).collect();
            assert_eq!(out.to_vec::<f32>()?, expected, "{tiling}, steps {steps:?}, by columns: {by_columns}");
        }
    }
    Ok(())
}

/// The tilings take each way of staging: short lines that are spread, lines that are turned, and lines as they are.
#[test]
fn a_loop_of_products_sums_just_the_steps_in_its_range() -> Result<()> {
    check_steps(f16::from_f32, Tiling::new(32, 16, 32).with_threads(64))?;
    check_steps(bf16::from_f32, Tiling::new(32, 16, 32).with_threads(64))?;
    check_steps(|value| value, Tiling::new(32, 32, 16).with_threads(64))?;
    check_steps(|value| value, Tiling::new(32, 32, 8).with_threads(64))?;
    check_steps(|value| value, Tiling::new(8, 32, 16).with_threads(64))
}

#[test]
fn the_sums_leave_through_no_more_memory_than_lets_two_workgroups_share_a_processor() -> Result<()> {
    let mut target = Target::h100();
    target.costs.processor_bytes = 48 << 10;
    let (left, out) = (Tensor::empty(&checker(), &[256, 256], DType::F16)?, TensorSpec::new(DType::F32, &[256, 256]));
    for (tiling, vectors) in [(Tiling::new(64, 64, 64), 320), (Tiling::new(128, 128, 32), 256)] {
        let source = product_over::wgsl(&target, &left.spec(), &left.t()?.spec(), &out, tiling)?;
        assert!(source.contains(&format!("sums: array<vec4<f32>, {vectors}>")), "{tiling}:\n{source}");
    }
    Ok(())
}

#[test]
fn floats_reach_matrix_fragments_where_the_target_has_them() -> Result<()> {
    let uses_fragments = |target: &Target, dtype, tiling| {
        let (matrix, out) = (TensorSpec::new(dtype, &[256, 256]), TensorSpec::new(DType::F32, &[256, 256]));
        product_over::wgsl(target, &matrix, &matrix, &out, tiling).map(|source| source.contains("coopMultiplyAdd"))
    };
    let targets = [
        (Target::h100(), [true, true, false]),
        (Target::lavapipe(), [true, false, false]),
        (Target::portable(), [false; 3]),
    ];
    for (target, expected) in targets {
        for (dtype, expected) in [DType::F16, DType::Bf16, DType::F32].into_iter().zip(expected) {
            assert_eq!(uses_fragments(&target, dtype, Tiling::new(64, 64, 16))?, expected, "{dtype} on {target:?}");
        }
    }
    Ok(())
}

#[test]
fn tiles_that_do_not_fit_are_errors_that_say_why() {
    let (matrix, bias) = (TensorSpec::new(DType::F32, &[256, 256]), TensorSpec::new(DType::F32, &[256]));
    for (tiling, cause) in [(Tiling::new(128, 128, 64), "workgroup memory"), (Tiling::new(5, 7, 8), "does not divide")]
    {
        let error = linear_relu::wgsl(&Target::portable(), &matrix, &matrix, &bias, &matrix, tiling).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Kernel);
        assert!(error.to_string().contains(cause) && error.to_string().contains("tiles.rs:"), "{error}");
    }
}
