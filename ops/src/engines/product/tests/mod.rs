//! Every way to compute a product, on the checker with an H100's limits and fragments.

mod accuracy;

use super::{Epilogue, Matrix, costs::Method, describe, run, schedule};
use crate::engines::copy::contiguous_as;
use tilewright_runtime::{DType, Device, Result, Target, Tensor};

fn multiply_by(way: schedule::Schedule, left: Tensor, right: Tensor) -> Result<Tensor> {
    let out = Tensor::empty(left.device(), &[left.size(0), right.size(1)], DType::F32)?;
    let [left, right, result] = [left, right, out.clone()].map(|tensor| Matrix::new(tensor, [&[], &[0], &[1]]));
    run([&left, &right], &result, Epilogue::none(), describe([&left, &right], &result, false)?, way).map(|()| out)
}

/// Multiplies small whole numbers, whose sums are exact in any order, in one way.
fn check(device: &Device, dtype: DType, [m, n, k]: [usize; 3], is_linear: bool, way: schedule::Schedule) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let [a, b] = [m * k, k * n].map(|count| Vec::from_iter((0..count).map(|_| random.i32(-2..=2) as f32)));
    let left = contiguous_as(&Tensor::from_slice(device, &a, &[m, k])?, dtype)?;
    let right = Tensor::from_slice(device, &b, &[k, n])?;
    let right = if is_linear { contiguous_as(&right.t()?, dtype)?.t()? } else { contiguous_as(&right, dtype)? };
    let out = multiply_by(way, left, right)?;

    let expected = (0..m * n).map(|at| (0..k).map(|l| a[at / n * k + l] * b[l * n + at % n]).sum::<f32>());
    assert!(out.to_vec::<f32>()?.into_iter().eq(expected), "{dtype} {m}x{n}x{k} by {way}, linear: {is_linear}");
    Ok(())
}

/// Each candidate takes one whole tile, which needs no masks, or a ragged one in two splits, or both if it is streamed.
#[test]
fn every_candidate_is_right_and_free_of_races() -> Result<()> {
    let device = Device::emulate(&Target::h100(), true)?;
    let (mut methods, mut random) = (Vec::new(), fastrand::Rng::with_seed(2));
    for (dtype, rows, is_linear) in [(DType::F16, 8, true), (DType::Bf16, 3, false), (DType::F32, 1, true)] {
        let [left, right] = [[rows, 64], [64, 64]].map(|sizes| Tensor::empty(&device, &sizes, dtype));
        let (left, right) = (left?, if is_linear { right?.t()? } else { right? });
        let [left, right] = [left, right].map(|tensor| Matrix::new(tensor, [&[], &[0], &[1]]));
        for candidate in schedule::candidates(describe([&left, &right], &left, false)?, device.target()) {
            let (method, t) = (candidate.method, candidate.tiling);
            let (is_whole, is_streamed) = (random.bool(), method == Method::Streamed);
            let way = |splits, steps| schedule::Schedule { method, tiling: t, splits, steps };
            if is_whole || is_streamed {
                check(&device, dtype, [t.m, t.n, 2 * t.k], is_linear, way(1, 2))?;
            }
            if !is_whole || is_streamed {
                check(
                    &device,
                    dtype,
                    [if is_streamed { rows } else { t.m - 3 }, t.n + 1, 2 * t.k + 5],
                    is_linear,
                    way(2, 2),
                )?;
            }
            methods.push(method);
        }
    }
    assert!(
        [Method::Fragments, Method::Scaled, Method::Registers, Method::Streamed]
            .iter()
            .all(|method| methods.contains(method))
    );
    Ok(())
}

#[test]
fn every_candidate_fits_the_device_that_it_is_offered_to() -> Result<()> {
    let mut small_with_fragments = Target::lavapipe();
    small_with_fragments.costs = Target::apple().costs;
    for (target, dtype) in [(Target::portable(), DType::F32), (small_with_fragments, DType::F16)] {
        let device = Device::emulate(&target, false)?;
        let square = Matrix::new(Tensor::empty(&device, &[64, 64], dtype)?, [&[], &[0], &[1]]);
        for candidate in schedule::candidates(describe([&square, &square], &square, false)?, &target) {
            let (method, tiling) = (candidate.method, candidate.tiling);
            check(&device, dtype, [9, 16, tiling.k], true, schedule::Schedule { method, tiling, splits: 1, steps: 1 })?;
        }
    }
    Ok(())
}
