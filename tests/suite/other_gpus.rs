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
fn a_channels_last_batch_norm_is_right_in_bands() -> Result<()> {
    const CHANNELS: usize = 20;
    let (device, mut random) = (crate::support::h100(), fastrand::Rng::with_seed(4));
    let [x, grad] = [(); 2].map(|()| Vec::from_iter((0..2 * 47 * 47 * CHANNELS).map(|_| 3.0 + random.f32())));
    let image = |values: &[f32]| Tensor::from_slice(&device, values, &[2, 47, 47, CHANNELS])?.permute(&[0, 3, 1, 2]);
    let (images, before) = ([image(&x)?, image(&grad)?], device.launch_count());
    let (y, mean, rstd) = ops::native_batch_norm(&images[0], None, None, None, None, true, 0.1, 0.0)?;
    assert_eq!(device.launch_count(), before + 3);
    let (mean, rstd, mask) = (Some(&mean), Some(&rstd), &[true, false, false]);
    let (to_x, ..) =
        ops::native_batch_norm_backward(&images[1], &images[0], None, None, None, mean, rstd, true, 0.0, mask)?;
    let [y, to_x] = [y, to_x.unwrap()].map(|result| result.permute(&[0, 2, 3, 1]).unwrap().to_vec::<f32>().unwrap());

    for channel in 0..CHANNELS {
        let places = || (channel..x.len()).step_by(CHANNELS);
        let mean_of = |term: &dyn Fn(usize) -> f64| places().map(term).sum::<f64>() / places().len() as f64;
        let mean = mean_of(&|at| x[at].into());
        let deviation = mean_of(&|at| (f64::from(x[at]) - mean).powi(2)).sqrt();
        let standard = |at: usize| (f64::from(x[at]) - mean) / deviation;
        let (shift, slope) = (mean_of(&|at| grad[at].into()), mean_of(&|at| f64::from(grad[at]) * standard(at)));
        for at in places() {
            let expected = [standard(at), (f64::from(grad[at]) - shift - standard(at) * slope) / deviation];
            for (got, expected) in [y[at], to_x[at]].into_iter().zip(expected) {
                assert!((f64::from(got) - expected).abs() < 5e-5, "{got} should be {expected} at {at}");
            }
        }
    }
    Ok(())
}
