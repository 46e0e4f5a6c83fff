//! What a capture and a replay refuse.

use super::own_device;
use crate::support::assert_fails;
use tilewright::{
    DType, ErrorKind, Tensor,
    capture::{Capture, Replay},
    ops::{
        self, Value,
        graph::{Graph, InputKind},
    },
};

#[test]
fn placeholders_have_no_memory_and_replays_take_only_their_own_layouts() {
    let device = &own_device();
    let real = Tensor::from_slice(device, &[1.0_f32, -2.0, 3.0, -4.0], &[4]).unwrap();
    let capture = Capture::begin().unwrap();
    assert_fails(Capture::begin().map(drop), ErrorKind::Unsupported, "another capture");
    assert_fails(real.to_vec::<f32>(), ErrorKind::Unsupported, "a read cannot be captured");
    let (read, huge) = (real.to_vec::<f32>().unwrap_err(), Tensor::empty(device, &[1; 65], DType::F32).unwrap_err());
    assert_eq!(
        [read, huge].map(|error| (error.needs_real_values(), error.is_past_a_limit())),
        [(true, false), (false, true)]
    );

    let x = [Tensor::empty(device, &[2], DType::F32).unwrap()];
    assert_fails(ops::bernoulli_(&x[0]), ErrorKind::Unsupported, "a random draw");
    ops::neg_(&x[0]).unwrap();
    assert_fails(
        Replay::new(device, &x, capture.take(), &[]).map(drop),
        ErrorKind::InvalidArgument,
        "no launch writes",
    );
    let y = [ops::neg(&real).unwrap()];
    assert_fails(
        Replay::new(device, &x, capture.take(), &y).map(drop),
        ErrorKind::InvalidArgument,
        "not a placeholder",
    );
    let y = [ops::neg(&ops::relu(&x[0]).unwrap()).unwrap()];
    let replay = Replay::new(device, &x, capture.take(), &y).unwrap();
    drop(capture);

    assert_eq!(device.launch_count(), 0);
    assert_fails(y[0].to_vec::<f32>(), ErrorKind::InvalidArgument, "not a placeholder");
    assert_fails(replay.run(&[&x[0]]), ErrorKind::InvalidArgument, "not placeholders");
    assert_fails(replay.run(&[&real]), ErrorKind::InvalidArgument, "layout");
    assert_eq!(replay.run(&[&real.narrow(0, 0, 2).unwrap()]).unwrap()[0].to_vec::<f32>().unwrap(), [-1.0, 0.0]);
}

#[test]
fn memoized_work_is_planned_once_for_each_key_and_layout() -> tilewright::Result<()> {
    let (device, plans) = (&own_device(), std::cell::Cell::new(0));
    let scaled = |factor: i32, input: &Tensor| {
        let outputs = tilewright::capture::memoized(("scaled", factor), &[input], |inputs| {
            plans.set(plans.get() + 1);
            Ok(vec![ops::mul(inputs[0], factor)?])
        });
        outputs?[0].to_vec::<i32>()
    };
    let [first, second] = [[1, 2, 3], [4, 5, 6]].map(|values| Tensor::from_slice(device, &values, &[3]).unwrap());
    assert_eq!((scaled(2, &first)?, scaled(2, &second)?, plans.get()), (vec![2, 4, 6], vec![8, 10, 12], 1));
    assert_eq!((scaled(3, &first)?, plans.get()), (vec![3, 6, 9], 2));
    assert_eq!((scaled(2, &first.narrow(0, 1, 2)?)?, plans.get()), (vec![4, 6], 3));
    Ok(())
}

#[test]
fn a_graph_frees_an_input_that_it_is_given_after_its_last_use() -> tilewright::Result<()> {
    let (device, mut graph) = (&own_device(), Graph::new());
    let inputs = ["a", "b", "c", "d"].map(|name| graph.input(name, InputKind::Tensor(None)));
    for input in inputs {
        let flipped = graph.call("aten.flip", [input.into(), vec![0_i64].into()])?;
        graph.output(flipped)?;
    }
    let compiled = graph.compile(device);
    let input = |first: i32| Tensor::from_slice(device, &Vec::from_iter(first..first + 256), &[256]).map(Value::from);
    let inputs = (0..4).map(input).collect::<tilewright::Result<_>>()?;
    let outputs = compiled.run_taking(inputs)?;
    assert_eq!(device.memory().peak_in_use, 5 * 1024);
    assert_eq!(Vec::from_iter(outputs.iter().map(|output| super::floats(output)[0])), [255.0, 256.0, 257.0, 258.0]);
    Ok(())
}

#[test]
fn a_graph_ignores_the_modes_only_if_all_its_operators_do() -> tilewright::Result<()> {
    let (device, mut graph) = (&own_device(), Graph::new());
    let x = graph.input("x", InputKind::Tensor(None));
    let sum = graph.call("aten::add", [x.into(), x.into()])?;
    assert!(graph.clone().compile(device).ignores_modes());
    graph.call("aten::mm", [sum.into(), x.into()])?;
    assert!(!graph.compile(device).ignores_modes());
    Ok(())
}
