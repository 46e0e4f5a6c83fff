//! The interpreter as a stand-in for other devices.

use crate::support::changed_h100 as changed;
use tilewright::{ErrorKind, Fragments, Result, Subgroups, prelude::*};

#[kernel]
fn product<T: Float>(a: &View<T, 2>, b: &View<T, 2>, out: &mut View<f32, 2>, #[comptime] t: Tiling) {
    let [row, column] = t.origin();
    let mut sum = Tile::<f32>::zeros([t.m, t.n]);
    for k in (0..a.size(1)).step_by(t.k) {
        sum.mma(a.tile([row, k], [t.m, t.k]), b.tile([k, column], [t.k, t.n]));
    }
    out.store([row, column], sum);
}

#[test]
fn products_in_fragments_pass_the_checker() -> Result<()> {
    let (m, n, depth, mut random) = (130, 136, 72, fastrand::Rng::with_seed(5));
    let mut whole_numbers = |count| (0..count).map(|_| f16::from(random.i8(-2..=2))).collect::<Vec<_>>();
    let (a, b) = (whole_numbers(m * depth), whole_numbers(depth * n));
    let element = |at: usize| (0..depth).map(|k| a[at / n * depth + k].to_f32() * b[k * n + at % n].to_f32()).sum();
    let expected: Vec<f32> = (0..m * n).map(element).collect();
    let mut wide = changed(|t| t.subgroups = Some(Subgroups { min: 64, max: 64 }));
    wide.fragments = wide.fragments.map(|old| Fragments { spread: None, ..old });
    for (target, tiling) in [
        (Target::h100(), Tiling::new(128, 128, 32).with_threads(128)),
        (Target::lavapipe(), Tiling::new(32, 32, 16).with_threads(32)),
        (wide, Tiling::new(64, 64, 16).with_threads(128)),
    ] {
        let device = Device::emulate(&target, true)?;
        let (a, b) = (Tensor::from_slice(&device, &a, &[m, depth])?, Tensor::from_slice(&device, &b, &[depth, n])?);
        let out = Tensor::empty(&device, &[m, n], DType::F32)?;
        assert!(product::wgsl(&target, &a.spec(), &b.spec(), &out.spec(), tiling)?.contains("coopMultiplyAdd"));
        product::launch(tiling.grid([m, n]), &a, &b, &out, tiling)?;
        assert_eq!(out.to_vec::<f32>()?, expected, "{tiling}");
    }
    Ok(())
}

#[kernel(workgroup_size = 256)]
fn running_sums<T: Number>(x: &mut View<T>) {
    x[local_id()] = group_scan(x[local_id()], 256, 0_i32.cast::<T>(), |a, b| a + b).inclusive;
}

#[test]
fn collectives_are_right_for_subgroups_of_any_size() -> Result<()> {
    for (min, max) in [(4, 4), (8, 8), (16, 16), (64, 64), (128, 128), (4, 64), (8, 32), (32, 64)] {
        let target = changed(|t| (t.subgroups, t.fragments) = (Some(Subgroups { min, max }), None));
        let x = Tensor::from_slice(&Device::emulate(&target, true)?, &(0..256).collect::<Vec<i32>>(), &[256])?;
        running_sums::launch(Grid::workgroups([1]), &x)?;
        assert_eq!(x.to_vec::<i32>()?, (0..256).map(|i| i * (i + 1) / 2).collect::<Vec<_>>(), "{min} to {max}");
    }
    Ok(())
}

#[kernel]
fn count(total: &mut View<f64>) {
    total.atomic_add(0, 1.0);
}

#[test]
fn a_feature_that_the_target_lacks_is_refused() -> Result<()> {
    let x = Tensor::from_slice(&Device::emulate(&Target::apple(), false)?, &[0f64], &[1])?;
    let error = count::launch(Grid::workgroups([1]), &x).unwrap_err();
    assert!(error.to_string().contains("64-bit atomics"), "{error}");
    Ok(())
}

#[test]
fn an_impossible_target_is_refused_in_words() {
    for target in [Target::portable(), Target::interpreter(), Target::h100(), Target::lavapipe()] {
        assert_eq!(*Device::emulate(&target, false).unwrap().target(), target);
    }
    for (target, cause) in [
        (changed(|t| t.subgroups = Some(Subgroups { min: 24, max: 24 })), "powers of two"),
        (changed(|t| t.subgroups = Some(Subgroups { min: 256, max: 256 })), "4 to 128"),
        (changed(|t| t.subgroups = Some(Subgroups { min: 16, max: 32 })), "of one size"),
        (changed(|t| t.fragments = t.fragments.map(|old| Fragments { size: 32, ..old })), "8 or 16"),
        (changed(|t| t.subgroups = Some(Subgroups { min: 64, max: 64 })), "`spread`"),
        (changed(|t| t.max_workgroup_size = 2048), "max_workgroup_size"),
        (changed(|t| t.costs.processor_bytes = 1024), "processor_bytes"),
        (changed(|t| t.binding_alignment = 0), "binding_alignment"),
        (changed(|t| t.max_binding_bytes = 0), "max_binding_bytes"),
    ] {
        let error = Device::emulate(&target, true).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().contains(cause), "{error}");
    }
}
