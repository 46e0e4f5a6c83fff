//! Graphs give the same values fused and unfused, in few launches.

mod capture;
mod large;
mod random;
mod repeats;
mod resizing;
mod rules;
mod text;
mod writes;

use tilewright::{
    DType, Device, Tensor,
    ops::{self, Value, graph::Graph},
};

/// Launches are counted for a whole device, so each test has its own.
fn own_device() -> Device {
    Device::new().unwrap()
}

/// Row-major, with values from 0.5 to 1.5 of either sign.
fn noise(device: &Device, sizes: &[usize], random: &mut fastrand::Rng) -> Tensor {
    let value = |_| (0.5 + random.f32()) * if random.bool() { 1.0 } else { -1.0 };
    Tensor::from_slice(device, &(0..sizes.iter().product()).map(value).collect::<Vec<_>>(), sizes).unwrap()
}

fn floats(value: &Value) -> Vec<f32> {
    let Value::Tensor(tensor) = value else { panic!("{value:?} is no tensor") };
    ops::to_copy_with(tensor, Some(DType::F32), None, false, None).unwrap().to_vec().unwrap()
}

/// A driver may round a product and a sum once where they are in one kernel, and sums may be taken in another order.
#[track_caller]
fn assert_same(fused: &[Value], plain: &[Value], context: &str) {
    assert_eq!(fused.len(), plain.len(), "{context}");
    for (position, (fused, plain)) in fused.iter().zip(plain).enumerate() {
        let (Value::Tensor(a), Value::Tensor(b)) = (fused, plain) else { panic!("the outputs are tensors") };
        assert_eq!(a.spec(), b.spec(), "output {position} of {context}");
        let (fused, plain) = (floats(fused), floats(plain));
        let bound = 2e-5 * plain.iter().fold(1.0_f32, |most, value| most.max(value.abs()));
        let wrong = fused.iter().zip(&plain).position(|(a, b)| !(0.0..=bound).contains(&(a - b).abs()));
        assert_eq!(wrong.map(|at| (at, fused[at], plain[at])), None, "output {position} of {context}");
    }
}

/// Checks a plan and then its replay against the plain operators. Gives the launches fused and unfused.
#[track_caller]
fn launches(graph: &Graph, device: &Device, inputs: &[Value], context: &str) -> [u64; 2] {
    let counted = |run: &dyn Fn() -> tilewright::Result<Vec<Value>>| {
        let before = device.launch_count();
        (run().unwrap_or_else(|error| panic!("{error} in {context}")), device.launch_count() - before)
    };
    let compiled = graph.compile(device);
    let (plain, unfused) = counted(&|| graph.run(device, inputs));
    let (first, fused) = counted(&|| compiled.run(inputs));
    let (second, replayed) = counted(&|| compiled.run(inputs));
    assert_same(&first, &plain, context);
    assert_same(&second, &plain, context);
    assert_eq!(fused, replayed, "{context}");
    [fused, unfused]
}
