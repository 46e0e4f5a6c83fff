//! Graphs that write their inputs.

use super::{assert_same, floats, noise};
use crate::support::checker;
use fastrand::Rng;
use tilewright::ops::graph::{Argument, Graph, InputKind, Variable};
use tilewright::{Tensor, ops::Value};

fn with_inputs<const N: usize>() -> (Graph, [Variable; N]) {
    let mut graph = Graph::new();
    let inputs = [(); N].map(|()| graph.input("x", InputKind::Tensor(None)));
    (graph, inputs)
}

fn row(graph: &mut Graph, matrix: Variable, position: i64) -> Argument {
    graph.call("aten.select.int", [matrix.into(), 0.into(), position.into()]).unwrap().into()
}

#[test]
fn a_stretch_goes_on_past_a_write_to_an_input_unless_another_input_shows_it() {
    let (mut graph, [first, second, x]) = with_inputs();
    let before = graph.call("aten.neg", [x.into()]).unwrap();
    for cache in [first, second] {
        let part = row(&mut graph, cache, 0);
        graph.call("aten.fill_.Scalar", [part, 7.0.into()]).unwrap();
    }
    for terms in [[before, x], [first, second]] {
        let sum = graph.call("aten.add.Tensor", terms.map(Argument::from)).unwrap();
        graph.output(sum).unwrap();
    }
    let device = checker();
    let compiled = graph.compile(&device);
    let new = |last: f32| Tensor::from_slice(&device, &[1.0, 1.0, 1.0, last], &[2, 2]).unwrap();
    let run = |inputs: [&Tensor; 3]| {
        let before = device.launch_count();
        let outputs = compiled.run(&inputs.map(Value::from)).unwrap();
        let launches = device.launch_count() - before;
        (Vec::from_iter(outputs.iter().map(floats)), launches)
    };
    for _ in 0..2 {
        let (first, second, x) = (new(2.0), new(3.0), new(4.0));
        // Two fills, and one launch for all the maps.
        assert_eq!(run([&first, &second, &x]), (vec![vec![0.0; 4], vec![14.0, 14.0, 2.0, 5.0]], 3));
        assert_eq!(second.to_vec::<f32>().unwrap(), [7.0, 7.0, 1.0, 3.0]);
        assert_eq!(run([&x, &second, &x]).0, [[6.0, 6.0, 0.0, 0.0], [14.0, 14.0, 2.0, 7.0]]);
    }
}

/// Reads and writes three matrices, and gives some of what it reads.
fn random_graph(random: &mut Rng) -> Graph {
    let (mut graph, inputs) = with_inputs::<3>();
    let mut known = inputs.to_vec();
    for _ in 0..random.usize(3..10) {
        let [a, b] = [(); 2].map(|()| known[random.usize(..known.len())]);
        let (target, position) = (inputs[random.usize(..3)], random.i64(0..2));
        let written = match random.usize(..7) {
            0 => graph.call("aten.mul_.Scalar", [target.into(), 0.5.into()]),
            1 => {
                let part = row(&mut graph, target, position);
                graph.call("aten.fill_.Scalar", [part, 3.0.into()])
            }
            2 => {
                let parts = [row(&mut graph, target, position), row(&mut graph, a, 1 - position)];
                graph.call("aten.add_.Tensor", parts)
            }
            read => {
                let operator = ["aten.add.Tensor", "aten.mul.Tensor", "aten.maximum", "aten.mm"][read - 3];
                known.push(graph.call(operator, [a.into(), b.into()]).unwrap());
                continue;
            }
        };
        written.unwrap();
    }
    known.into_iter().filter(|_| random.bool()).for_each(|output| graph.output(output).unwrap());
    graph
}

#[test]
fn random_reads_and_writes_keep_their_order_however_the_inputs_alias() {
    let device = checker();
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let graph = random_graph(random);
        let compiled = graph.compile(&device);
        for picks in [[0, 1, 2], [0, 1, 2], [0, 1, 0], [1, 1, 1], [0, 1, 2]] {
            let after = |run: &dyn Fn(&[Value]) -> tilewright::Result<Vec<Value>>| {
                let tensors = [0, 1, 2].map(|at| noise(&device, &[2, 2], &mut Rng::with_seed(at)));
                let inputs = picks.map(|at: usize| Value::from(&tensors[at]));
                [run(&inputs).unwrap(), inputs.into()].concat()
            };
            let (fused, plain) = (after(&|inputs| compiled.run(inputs)), after(&|inputs| graph.run(&device, inputs)));
            assert_same(&fused, &plain, &format!("seed {seed} with {picks:?}"));
        }
    }
}
