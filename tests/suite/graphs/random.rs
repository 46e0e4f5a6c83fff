//! Random graphs of maps, views, reductions, products and operators that do not fuse.

use super::{launches, noise, own_device};
use crate::support::checker;
use fastrand::Rng;
use tilewright::{
    Device, Tensor,
    ops::{
        self, Value,
        graph::{Argument, Graph, InputKind, Variable},
    },
};

/// A variable, and its value as plain operators give it.
type Known = (Variable, Tensor);

struct Builder<'a> {
    device: &'a Device,
    random: Rng,
    graph: Graph,
    inputs: Vec<Value>,
    known: Vec<Known>,
    /// The calls, for a failure's message.
    text: String,
}

fn ints(values: &[usize]) -> Value {
    values.iter().map(|&value| value as i64).collect::<Vec<_>>().into()
}

impl Builder<'_> {
    /// Its axes lie in memory in any order, and it may have gaps.
    fn input(&mut self, sizes: &[usize]) -> Known {
        let mut order: Vec<_> = (0..sizes.len()).collect();
        if self.random.usize(..3) == 0 {
            self.random.shuffle(&mut order);
        }
        let (mut strides, mut next) = (vec![0; sizes.len()], 1);
        for &axis in order.iter().rev() {
            (strides[axis], next) = (next, next * sizes[axis] + usize::from(self.random.usize(..8) == 0));
        }
        let offset = usize::from(self.random.usize(..6) == 0);
        let tensor =
            noise(self.device, &[next + offset], &mut self.random).as_strided(sizes, &strides, offset).unwrap();
        let variable = self.graph.input("x", InputKind::Tensor(None));
        self.text += &format!("{variable:?} = {:?}\n", tensor.spec());
        self.inputs.push((&tensor).into());
        (variable, tensor)
    }

    fn call(&mut self, name: &str, tensors: &[&Known], rest: &[Value]) -> Known {
        let values: Vec<_> = tensors.iter().map(|(_, tensor)| tensor.into()).chain(rest.iter().cloned()).collect();
        let variables: Vec<_> = tensors.iter().map(|known| known.0).collect();
        let arguments =
            variables.iter().map(|&variable| variable.into()).chain(rest.iter().cloned().map(Argument::from));
        let known = match ops::call(self.device, name, &values, &[]).unwrap() {
            Value::Tensor(tensor) => (self.graph.call(name, arguments).unwrap(), tensor),
            Value::List(results) => {
                let [Value::Tensor(tensor), _, _] = &results[..] else { panic!("{name} is no norm") };
                (self.graph.call_unpacking::<3>(name, arguments).unwrap()[0], tensor.clone())
            }
            other => panic!("{name} gave {other:?}"),
        };
        self.text += &format!("{:?} = {name}({variables:?}, {rest:?})\n", known.0);
        self.known.push(known.clone());
        known
    }

    /// An earlier value that broadcasts to these sizes, or a new one.
    fn partner(&mut self, sizes: &[usize]) -> Known {
        let fitting: Vec<_> = self.known.iter().filter(|(_, tensor)| tensor.expand(sizes).is_ok()).collect();
        if let Some(&known) = self.random.choice(&fitting).filter(|_| self.random.usize(..3) > 0) {
            return known.clone();
        }
        let skipped = self.random.usize(..=sizes.len()) * usize::from(self.random.bool());
        let sizes: Vec<_> =
            sizes[skipped..].iter().map(|&size| if self.random.usize(..4) == 0 { 1 } else { size }).collect();
        let input = self.input(&sizes);
        if self.random.bool() { input } else { self.call("aten.tanh", &[&input], &[]) }
    }

    fn factors(&mut self, mut len: usize, count: usize) -> Vec<usize> {
        let mut sizes = Vec::new();
        for _ in 1..count {
            sizes.push(self.random.choice(Vec::from_iter((1..=len).filter(|&size| len.is_multiple_of(size)))).unwrap());
            len /= sizes[sizes.len() - 1];
        }
        sizes.push(len);
        self.random.shuffle(&mut sizes);
        sizes
    }

    fn grow(&mut self) {
        let back = if self.random.usize(..4) == 0 { self.random.usize(..self.known.len()) } else { 0 };
        let x = &self.known[self.known.len() - 1 - back].clone();
        let (sizes, rank) = (x.1.sizes(), x.1.rank());
        let axis = self.random.usize(..rank.max(1));
        let dim = Value::from(axis as i64);
        let pick = |random: &mut Rng, names: &[&'static str]| names[random.usize(..names.len())];
        match self.random.usize(..if rank == 0 { 9 } else { 20 }) {
            0..3 => {
                let name =
                    pick(&mut self.random, &["aten.relu", "aten.tanh", "aten.neg", "aten.sigmoid", "aten.clone"]);
                self.call(name, &[x], &[])
            }
            3..7 => {
                let (other, name) = (self.partner(sizes), ["aten.add.Tensor", "aten.mul.Tensor", "aten.maximum"]);
                let (name, pair) =
                    (pick(&mut self.random, &name), if self.random.bool() { [x, &other] } else { [&other, x] });
                self.call(name, &pair, &[])
            }
            7..9 => {
                let count = self.random.usize(1..5);
                let sizes = self.factors(x.1.len(), count);
                self.call("aten.reshape", &[x], &[ints(&sizes)])
            }
            9..11 => {
                let mut order: Vec<_> = (0..rank).collect();
                self.random.shuffle(&mut order);
                self.call("aten.permute", &[x], &[ints(&order)])
            }
            11 => {
                let bounds = [self.random.usize(..sizes[axis].div_ceil(2)), sizes[axis], self.random.usize(1..3)];
                self.call(
                    "aten.slice.Tensor",
                    &[x],
                    &[[dim].to_vec(), bounds.map(|bound| (bound as i64).into()).to_vec()].concat(),
                )
            }
            12..15 => {
                let name = pick(&mut self.random, &["aten.sum.dim_IntList", "aten.mean.dim", "aten.amax"]);
                let axes: Vec<_> = (0..rank).filter(|&other| other == axis || self.random.usize(..4) == 0).collect();
                let keeps = self.random.usize(..3) > 0;
                let rows = self.call(name, &[x], &[ints(&axes), keeps.into()]);
                if keeps && self.random.bool() { self.call("aten.sub.Tensor", &[x, &rows], &[]) } else { rows }
            }
            15 => self.call("aten._softmax", &[x], &[dim, false.into()]),
            16 => {
                self.call("aten.native_layer_norm", &[x], &[ints(&sizes[axis..]), Value::None, Value::None, 0.5.into()])
            }
            17 => {
                let (left, columns) = (self.call("aten.reshape", &[x], &[vec![sizes[0] as i64, -1].into()]), [4, 6]);
                let columns = columns[self.random.usize(..2)];
                let right = self.input(&[left.1.size(1), columns]);
                self.call("aten.mm", &[&left, &right], &[])
            }
            18 => self.call("aten.flip", &[x], &[ints(&[axis])]),
            _ => {
                // It changes a value of its own, through a view or not, and others may view that too.
                let own = self.call("aten.neg", &[x], &[]);
                let part = if self.random.bool() {
                    self.call("aten.select.int", &[&own], &[dim, 0.into()])
                } else {
                    own.clone()
                };
                self.call("aten.relu_", &[&part], &[]);
                self.call("aten.tanh", &[&own], &[])
            }
        };
    }
}

#[test]
fn random_graphs_are_equal_fused_and_unfused() {
    check_graphs(&own_device(), 0..12);
}

/// The checker compiles in no time, so it takes many more.
#[test]
fn random_graphs_pass_the_checker() {
    check_graphs(&checker(), 0..std::env::var("TILEWRIGHT_GRAPHS").map_or(150, |count| count.parse().unwrap()));
}

fn check_graphs(device: &Device, seeds: std::ops::Range<u64>) {
    let mut totals = [0, 0];
    for seed in seeds {
        let (random, graph) = (Rng::with_seed(seed), Graph::new());
        let mut builder =
            Builder { device, random, graph, inputs: vec![], known: vec![], text: format!("seed {seed}:\n") };
        let sizes = builder.factors([24, 60, 96, 210][seed as usize % 4], 3);
        let first = builder.input(&sizes);
        builder.known.push(first);
        (0..builder.random.usize(3..10)).for_each(|_| builder.grow());
        let Builder { mut random, mut graph, inputs, known, mut text, .. } = builder;
        for (position, (variable, _)) in known.iter().enumerate() {
            if position + 1 == known.len() || random.usize(..5) == 0 {
                graph.output(*variable).unwrap();
                text += &format!("output {variable:?}\n");
            }
        }
        let [fused, unfused] = launches(&graph, device, &inputs, &text);
        assert!(fused <= unfused, "{fused} launches for {unfused} in {text}");
        if seed % 3 == 0 {
            let general = graph.compile(device).with_changing_sizes().run(&inputs).unwrap();
            super::assert_same(&general, &graph.run(device, &inputs).unwrap(), &text);
        }
        totals = [totals[0] + fused, totals[1] + unfused];
    }
    assert!(2 * totals[0] < totals[1], "{totals:?} launches fused and unfused");
}
