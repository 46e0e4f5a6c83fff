//! Work that meets the limits of GPUs that CI does not have.

use crate::support::{changed_h100, other_gpus};
use tilewright::{Result, ops, prelude::*};

fn patterned(device: &Device, sizes: &[usize]) -> Result<Tensor> {
    let element = |at: usize| ((at as u32).wrapping_mul(2_654_435_761) >> 29) as f32 - 3.0;
    Tensor::from_slice(device, &(0..sizes.iter().product()).map(element).collect::<Vec<_>>(), sizes)
}

#[test]
fn wide_depthwise_filters_have_gradients_on_every_gpu() -> Result<()> {
    for taps in [7, 11] {
        let gradient = |target: &Target| {
            let device = Device::emulate(target, true)?;
            let (x, weight) = (patterned(&device, &[1, 2, 9, 9])?, patterned(&device, &[2, 1, taps, taps])?);
            let list = |number: usize| ops::Value::List(vec![(number as i64).into(); 2]);
            let mask = ops::Value::List([false, true, false].map(Into::into).into());
            let first = [x.clone().into(), x.into(), weight.into(), ops::Value::None, list(1), list(taps / 2), list(1)];
            let arguments = [&first[..], &[false.into(), list(0), 2_i64.into(), mask]].concat();
            let results = ops::find("aten.convolution_backward.default")?.call(&device, &arguments, &[])?;
            let ops::Value::List(results) = results else { panic!("there are three results") };
            let ops::Value::Tensor(gradient) = &results[1] else { panic!("the second was asked for") };
            gradient.to_vec::<f32>()
        };
        let expected = gradient(&Target::h100())?;
        for (name, target) in other_gpus() {
            assert_eq!(gradient(&target)?, expected, "{taps} taps on {name}");
        }
    }
    Ok(())
}

#[kernel(workgroup_size = 64)]
fn forty_sums(x: &mut View<f32, 2>) {
    x.store([local_id(), 0], group_reduce(x.load([local_id(), 0], 40), 64, |a, b| a + b));
}

#[test]
fn workgroup_arrays_are_joined_where_there_may_be_few() -> Result<()> {
    let arrays = |target| {
        let source = forty_sums::wgsl(&target, &TensorSpec::new(DType::F32, &[64, 40]));
        source.map(|source| source.matches("var<workgroup>").count())
    };
    assert_eq!([arrays(Target::h100())?, arrays(Target::apple())?], [40, 1]);
    let x = patterned(crate::support::device(), &[64, 40])?;
    let sums = ops::sum_dim(&x, Some(&[0]))?.to_vec::<f32>()?;
    forty_sums::launch(Grid::workgroups([1]), &x)?;
    assert_eq!(x.to_vec::<f32>()?, sums.repeat(64));
    Ok(())
}

#[kernel(workgroup_size = 4)]
fn count_up(out: &mut View<u32, 3>, rounds: u32) {
    let mut total = (workgroup_count(0) * workgroup_id(1) + workgroup_id(0)) as u32;
    for round in 0..rounds {
        total += round;
    }
    out[[workgroup_id(1), workgroup_id(0), local_id()]] += total;
}

#[test]
fn a_long_launch_is_cut_by_its_work() -> Result<()> {
    let device = Device::emulate(&changed_h100(|target| target.max_submission_work = 50_000), true)?;
    for (rounds, launches) in [(10, 1..=1), (1000, 3..=9), (20_000, 35..=35)] {
        let (out, before) = (Tensor::zeros(&device, &[5, 7, 4], DType::U32)?, device.launch_count());
        count_up::launch(Grid::workgroups([7, 5]), &out, rounds)?;
        assert!(launches.contains(&(device.launch_count() - before)), "{rounds} rounds");
        assert!(out.to_vec::<u32>()?.into_iter().eq((0..140).map(|at| at / 4 + rounds * (rounds - 1) / 2)));
    }
    Ok(())
}

#[test]
fn cut_products_are_right_and_can_be_replayed() -> Result<()> {
    let product = |most| -> Result<_> {
        let device = Device::emulate(&changed_h100(|target| target.max_submission_work = most), false)?;
        let (x, mm) = (patterned(&device, &[260, 24])?, ops::find("aten.mm.default")?);
        let call = || mm.call(&device, &[x.clone().into(), x.t()?.into()], &[]);
        let ops::Value::Tensor(third) = call().and_then(|_| call()).and_then(|_| call())? else { panic!("a tensor") };
        Ok((third.to_vec::<f32>()?, device.launch_count()))
    };
    let (whole, cut) = (product(u64::MAX)?, product(100_000)?);
    assert!(cut.0 == whole.0 && cut.1 > whole.1);
    Ok(())
}

/// Stores of every width, on a device that is taken to round badly and on one that is known not to.
#[test]
#[ignore = "needs a GPU adapter with f16"]
fn rounding_to_f16_in_integers_gives_the_nearest() -> Result<()> {
    let values = [2049.0, 2051.0, 2049.5, 65_519.0, 65_520.0, -9e4, 1e-6, 4e-8, 0.999_999, -0.1_f32].repeat(8);
    let expected: Vec<_> = values.iter().copied().map(f16::from_f32).collect();
    let device = Device::open_with_target(tilewright::Backend::Gpu, false, |target| target.rounds_to_f16 = false)?;
    let x = Tensor::from_slice(&device, &values, &[80])?;
    for start in [0, 1, 2, 4] {
        let out = Tensor::empty(&device, &[80], DType::F16)?.narrow(0, start, 72)?;
        ops::copy_(&out, &x.narrow(0, start, 72)?)?;
        assert_eq!(out.to_vec::<f16>()?, expected[start..][..72]);
    }
    Ok(())
}

#[test]
#[ignore = "needs lavapipe"]
fn the_probe_finds_that_lavapipe_rounds_to_the_nearest() -> Result<()> {
    let device = Device::open(tilewright::Backend::Gpu, false)?;
    assert!(device.target().rounds_to_f16 && device.shortfalls().is_empty(), "{:?}", device.shortfalls());
    Ok(())
}

#[test]
fn a_batch_norm_in_bands_is_that_of_whole_channels() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(4);
    let values = Vec::from_iter((0..2 * 2 * 47 * 47 * 20).map(|_| 3.0 + random.f32()));
    let results = |device: &Device, is_channels_last: bool| -> Result<Vec<Vec<f32>>> {
        let both = Tensor::from_slice(device, &values, &[2, 2, 47, 47, 20])?.permute(&[0, 1, 4, 2, 3])?;
        let both = if is_channels_last { both } else { both.contiguous()? };
        let (x, grad, before) = (both.select(0, 0)?, both.select(0, 1)?, device.launch_count());
        let (y, mean, rstd) = ops::native_batch_norm(&x, None, None, None, None, true, 0.1, 1e-5)?;
        assert!(!is_channels_last || device.launch_count() == before + 3);
        let saved = [Some(&mean), Some(&rstd)];
        let (to_x, ..) = ops::native_batch_norm_backward(
            &grad,
            &x,
            None,
            None,
            None,
            saved[0],
            saved[1],
            true,
            1e-5,
            &[true, false, false],
        )?;
        [y, mean, rstd, to_x.unwrap()].iter().map(Tensor::to_vec).collect()
    };
    let (banded, whole) = (results(&crate::support::h100(), true)?, results(&crate::support::checker(), false)?);
    for (banded, whole) in banded.concat().into_iter().zip(whole.concat()) {
        assert!((banded - whole).abs() < 1e-5, "{banded} should be {whole}");
    }
    Ok(())
}
