//! A graph's later sizes run on the kernels of its second, and give the plain operators' values.

use super::{assert_same, noise};
use crate::support::h100;
use tilewright::ops::graph::{Argument, Graph, InputKind};
use tilewright::{Device, Result, ops::Value};

const WIDTH: usize = 16;

fn ints<const N: usize>(numbers: [i64; N]) -> Argument {
    Value::from(numbers).into()
}

/// Takes a row for each position, a weight, and a bias for each pair of positions. Most engines have a part in it.
fn layer() -> Result<Graph> {
    let mut graph = Graph::new();
    let [x, weight, bias] = ["x", "weight", "bias"].map(|name| graph.input(name, InputKind::Tensor(None)));
    let normed = graph.call("aten.layer_norm", [x.into(), ints([WIDTH as i64])])?;
    let hidden = graph.call("aten.linear", [normed.into(), weight.into()])?;
    let across = graph.call("aten.t", [hidden.into()])?;
    let scores = graph.call("aten.mm", [x.into(), across.into()])?;
    let scores = graph.call("aten.add.Tensor", [scores.into(), bias.into()])?;
    let weights = graph.call("aten.softmax.int", [scores.into(), 1.into()])?;
    let lower = graph.call("aten.tril", [weights.into()])?;
    let calls: [(&str, Vec<Argument>); 6] = [
        ("aten.mm", vec![across.into(), x.into()]),
        ("aten.mm", vec![lower.into(), x.into()]),
        ("aten.sum.dim_IntList", vec![hidden.into(), ints([0])]),
        ("aten.cumsum", vec![bias.into(), 1.into()]),
        ("aten.cat", vec![Argument::List([bias.into(), x.into()].into()), 1.into()]),
        ("aten.scaled_dot_product_attention", vec![x.into(), hidden.into(), x.into(), bias.into()]),
    ];
    for (operator, arguments) in calls {
        let result = graph.call(operator, arguments)?;
        graph.output(result)?;
    }
    Ok(graph)
}

fn inputs(device: &Device, length: usize) -> [Value; 3] {
    let mut random = fastrand::Rng::with_seed(length as u64);
    [[length, WIDTH], [WIDTH, WIDTH], [length, length]].map(|sizes| noise(device, &sizes, &mut random).into())
}

/// How many kernels each length compiles.
fn new_kernels<const N: usize>(device: &Device, lengths: [usize; N]) -> Result<[u64; N]> {
    let (graph, plain) = (layer()?, Device::emulate(device.target(), false)?);
    let compiled = graph.compile(device);
    Ok(lengths.map(|length| {
        let before = device.kernel_count();
        let outputs = compiled.run(&inputs(device, length)).unwrap();
        let count = device.kernel_count() - before;
        assert_same(&outputs, &graph.run(&plain, &inputs(&plain, length)).unwrap(), &format!("length {length}"));
        count
    }))
}

#[test]
fn sizes_after_the_second_compile_nothing() -> Result<()> {
    let [first, second, later @ ..] = new_kernels(&h100(), [20, 24, 25, 19, 32, 30, 48, 57])?;
    assert!(first > 0 && second > 0);
    assert_eq!(later, [0; 6]);
    Ok(())
}

#[test]
fn sizes_far_from_the_second_are_right() -> Result<()> {
    let counts = new_kernels(&h100(), [3, 4, 1, 2, 130, 16, 130])?;
    assert_eq!(counts.last(), Some(&0));
    Ok(())
}

#[test]
fn on_a_deterministic_device_the_bits_do_not_depend_on_earlier_sizes() -> Result<()> {
    let bits = |lengths: &[usize]| -> Result<Vec<Vec<f32>>> {
        let device = Device::emulate(h100().target(), false)?;
        device.set_deterministic(true);
        let compiled = layer()?.compile(&device);
        let runs = lengths.iter().map(|&length| compiled.run(&inputs(&device, length))).collect::<Result<Vec<_>>>()?;
        Ok(runs[runs.len() - 1].iter().map(super::floats).collect())
    };
    assert_eq!(bits(&[5, 6, 64])?, bits(&[64])?);
    Ok(())
}
