//! An operator's scratch memory is at most its inputs and outputs and 64 MiB. The calls are captured, so nothing runs.

use std::collections::HashMap;
use tilewright::capture::{Capture, Launch};
use tilewright::{Backend, DType, Device, Result, Tensor, ops};

/// Counts every scratch buffer as if none were freed before the call ends.
fn check(dtype: DType, sizes: &[&[usize]], call: impl Fn(&[Tensor]) -> Result<Vec<Tensor>>) -> Result<()> {
    let (device, capture) = (Device::open(Backend::Cpu, false)?, Capture::begin()?);
    let inputs = sizes.iter().map(|sizes| Tensor::empty(&device, sizes, dtype)).collect::<Result<Vec<_>>>()?;
    let (outputs, launches) = (call(&inputs)?, capture.take());
    let mut used: HashMap<_, _> =
        launches.iter().flat_map(Launch::storages).map(|used| (used.id, used.bytes)).collect();
    let own: usize = inputs.iter().chain(&outputs).filter_map(|tensor| used.remove(&tensor.storage_id())).sum();
    let scratch: usize = used.values().sum();
    assert!(own > 0 && scratch <= own + (64 << 20), "{dtype} {sizes:?}: {scratch} bytes of scratch beside {own}");
    Ok(())
}

#[test]
fn deep_products_bound_their_scratch() -> Result<()> {
    for dtype in [DType::F16, DType::F32] {
        for (rows, depth, columns) in [(64, 1_000_000, 64), (1000, 50_000, 1000), (4000, 4000, 4000)] {
            check(dtype, &[&[rows, depth], &[depth, columns]], |x| Ok(vec![ops::mm(&x[0], &x[1])?]))?;
        }
    }
    Ok(())
}

#[test]
fn convolutions_gradients_bound_their_scratch() -> Result<()> {
    for (channels, side, groups) in [(48, 120, 1), (640, 10, 1), (256, 30, 16), (200, 60, 200)] {
        let (image, weight) = ([96, channels, side, side], [channels, channels / groups, 5, 5]);
        check(DType::F16, &[&image, &image, &weight], |x| {
            let (one, groups, all) = (&[1], groups as i64, &[true; 3]);
            let (input, weight, bias) =
                ops::convolution_backward(&x[0], &x[1], &x[2], None, one, &[2], one, false, &[0], groups, all)?;
            Ok([input, weight, bias].into_iter().flatten().collect())
        })?;
    }
    Ok(())
}
