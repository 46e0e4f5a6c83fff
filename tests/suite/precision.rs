//! Operators on f32 that reach the tensor cores, on an H100 so small that small products are worth scaling.

use crate::support::checker;
use tilewright::{Device, Precision, Result, Target, Tensor, ops};

fn small_h100() -> Result<Device> {
    let mut target = Target::h100();
    target.costs.processors = 3;
    Device::emulate(&target, false)
}

/// A convolution with a bias, and how many launches it took. One pixel has the value `odd`.
fn convolve(device: &Device, odd: f32) -> Result<(Vec<f32>, u64)> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut tensor = |sizes: &[usize]| {
        let value = |at| if at == 10_000 && sizes[0] == 1 { odd } else { random.f32() - 0.5 };
        Tensor::from_slice(device, &Vec::from_iter((0..sizes.iter().product()).map(value)), sizes).map(ops::Value::from)
    };
    let arguments = [tensor(&[1, 64, 24, 24])?, tensor(&[64, 64, 3, 3])?, tensor(&[64])?];
    let before = device.launch_count();
    let ops::Value::Tensor(out) = ops::call(device, "onnx.Conv", &arguments, &[])? else { panic!("it gives a tensor") };
    Ok((out.to_vec()?, device.launch_count() - before))
}

fn relative_error(got: &[f32], expected: &[f32]) -> f32 {
    let squares = |values: &mut dyn Iterator<Item = f32>| values.map(|x| x * x).sum::<f32>();
    (squares(&mut got.iter().zip(expected).map(|(a, b)| a - b)) / squares(&mut expected.iter().copied())).sqrt()
}

#[test]
fn a_recurring_call_follows_the_precision_of_the_device() -> Result<()> {
    let (device, (expected, plain_launches)) = (small_h100()?, convolve(&checker(), 0.5)?);
    for precision in [Precision::Highest, Precision::Highest, Precision::Highest, Precision::High, Precision::Highest] {
        device.set_matmul_precision(precision);
        let (got, launches) = convolve(&device, 0.5)?;
        let (error, bounds) =
            (relative_error(&got, &expected), if precision == Precision::High { 1e-5..1e-3 } else { 0.0..3e-6 });
        assert!(
            bounds.contains(&error) && launches > plain_launches,
            "{precision:?}: {error:e} in {launches} launches"
        );
    }
    Ok(())
}

#[test]
fn an_infinity_spoils_only_the_results_that_it_reaches() -> Result<()> {
    let (got, expected) = (convolve(&small_h100()?, f32::INFINITY)?.0, convolve(&checker(), f32::INFINITY)?.0);
    assert_eq!(expected.iter().filter(|x| x.is_infinite()).count(), 64 * 9);
    assert!(got.iter().zip(expected).all(|(&got, expected)| got == expected || (got - expected).abs() < 1e-4));
    Ok(())
}
