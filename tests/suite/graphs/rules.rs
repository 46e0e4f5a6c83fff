//! What each rule of fusion saves, and what stays a plain operator.

use super::{assert_same, floats, launches, noise, own_device};
use crate::support::checker;
use tilewright::{
    Backend, DType, Device, Tensor,
    ops::{
        self, Value,
        graph::{Argument, Graph, InputKind, Variable},
    },
};

/// A graph with inputs of its own.
struct Case {
    device: Device,
    graph: Graph,
    inputs: Vec<Value>,
}

/// `call!(case, add(x, 1.0))` adds `aten::add`.
macro_rules! call {
    ($case:expr, $name:ident($($argument:expr),*)) => {{
        let arguments = [$(Argument::from($argument)),*];
        $case.graph.call(concat!("aten::", stringify!($name)), arguments).unwrap()
    }};
}

impl Case {
    fn new() -> Self {
        Self { device: own_device(), graph: Graph::new(), inputs: Vec::new() }
    }

    fn given(&mut self, tensor: Tensor) -> Variable {
        self.inputs.push(tensor.into());
        self.graph.input("x", InputKind::Tensor(None))
    }

    fn input(&mut self, sizes: &[usize]) -> Variable {
        self.given(noise(&self.device, sizes, &mut fastrand::Rng::with_seed(self.inputs.len() as u64)))
    }

    fn batch_norm(&mut self, x: Variable, channels: usize) -> Variable {
        let [weight, bias, mean, variance] = [(); 4].map(|()| self.input(&[channels]));
        call!(self, batch_norm(x, weight, bias, mean, variance, false, 0.1, 2.0))
    }

    /// The launches of the fused graph, whose values are checked.
    #[track_caller]
    fn launches(&mut self, outputs: &[Variable]) -> u64 {
        outputs.iter().for_each(|&output| self.graph.output(output).unwrap());
        launches(&self.graph, &self.device, &self.inputs, "the graph")[0]
    }
}

#[test]
fn maps_fuse_through_broadcasts_slices_and_strided_reshapes() {
    let mut case = Case::new();
    let (x, gate) = (case.input(&[4, 6, 10]), case.input(&[6, 1]));
    let gated = call!(case, mul(x, call!(case, sigmoid(gate))));
    let turned = call!(case, reshape(call!(case, permute(gated, [2, 0, 1])), [20, 12]));
    let halves = [0, 6].map(|start| call!(case, slice(turned, 1, start, start + 6)));
    let y = call!(case, mul(halves[0], call!(case, tanh(halves[1]))));
    assert_eq!(case.launches(&[y]), 1);
}

#[test]
fn outputs_of_one_size_share_a_launch_and_keep_their_dtypes() {
    let mut case = Case::new();
    let (x, y) = (case.input(&[5, 8]), case.input(&[8, 5]));
    let rounded = call!(case, to(x, DType::F16));
    let outputs =
        [call!(case, gt(x, 0.0)), call!(case, neg(y)), call!(case, to(call!(case, mul(rounded, 3.0)), DType::F32))];
    assert_eq!(case.launches(&outputs), 1);
}

#[test]
fn maps_join_the_loads_and_the_stores_of_a_reduction() {
    let mut case = Case::new();
    let (x, residual, weight) = (case.input(&[2, 3, 16]), case.input(&[6, 16]), case.input(&[16]));
    let sum = call!(case, add(x, call!(case, reshape(residual, [2, 3, 16]))));
    let power = call!(case, mean(call!(case, square(sum)), [-1], true));
    let scale = call!(case, rsqrt(call!(case, add(power, 1e-6))));
    let y = call!(case, mul(call!(case, mul(sum, scale)), weight));
    assert_eq!(case.launches(&[y, sum, scale]), 1);
}

#[test]
fn a_convolution_takes_a_norm_a_sum_and_an_activation_as_its_epilogue() {
    for taps in [1, 3] {
        let mut case = Case::new();
        let (x, weight, skip) = (case.input(&[2, 4, 6, 6]), case.input(&[8, 4, taps, taps]), case.input(&[2, 8, 6, 6]));
        let features = call!(case, conv2d(x, weight, Value::None, [1], [taps as i64 / 2]));
        let normal = case.batch_norm(features, 8);
        let y = call!(case, relu_(call!(case, add_(normal, skip))));
        assert_eq!(case.launches(&[y]), 1);
    }
}

#[test]
fn strided_grouped_dilated_and_transposed_convolutions_have_epilogues_too() {
    // A transposed one copies its operands first. In the last its phases have unequal taps, and are two products.
    for (stride, dilation, groups, taps, transposed, expected) in
        [(2, 1, 2, 3, false, 1), (1, 2, 1, 3, false, 1), (2, 1, 2, 4, true, 2), (2, 1, 2, 3, true, 4)]
    {
        let mut case = Case { device: checker(), ..Case::new() };
        let (x, weight, bias) = (case.input(&[2, 6, 5, 7]), case.input(&[6, 6 / groups, taps, 2]), case.input(&[6]));
        let features =
            call!(case, convolution(x, weight, bias, [stride], [1], [dilation], transposed, [0], groups as i64));
        let y = call!(case, mul(call!(case, tanh(features)), case.input(&[2, 6, 1, 1])));
        assert_eq!(case.launches(&[y, features]), expected);
    }
}

#[test]
fn a_product_stores_through_a_reshape_and_a_permutation() {
    let mut case = Case::new();
    let (x, weight, bias) = (case.input(&[2, 6, 16]), case.input(&[12, 16]), case.input(&[12]));
    let heads = call!(case, view(call!(case, gelu(call!(case, linear(x, weight, bias)))), [2, 6, 3, 4]));
    let y = call!(case, contiguous(call!(case, permute(heads, [0, 2, 1, 3]))));
    assert_eq!(case.launches(&[y]), 1);
}

#[test]
fn a_kernel_splits_at_the_limit_on_bindings() {
    let mut case = Case { device: Device::open(Backend::Check, true).unwrap(), ..Case::new() };
    let mut total = case.input(&[9]);
    for _ in 0..18 {
        total = call!(case, add(total, case.input(&[9])));
    }
    // Each kernel adds six terms to the sum so far, and writes the new one.
    assert_eq!(case.launches(&[total]), 3);
}

#[test]
fn a_size_that_depends_on_data_starts_a_new_plan() {
    let mut case = Case::new();
    let x = case.input(&[4]);
    let places = call!(case, nonzero(call!(case, relu(x))));
    let y = call!(case, add(call!(case, mul(places, 2.0)), 1.0));
    case.graph.output(y).unwrap();
    let compiled = case.graph.compile(&case.device);
    for (x, expected) in [([1.0_f32, -1.0, 1.0, 1.0], &[1.0, 5.0, 7.0][..]), ([0.0, 1.0, 0.0, -1.0], &[3.0])] {
        let outputs = compiled.run(&[Tensor::from_slice(&case.device, &x, &[4]).unwrap().into()]).unwrap();
        assert_eq!(floats(&outputs[0]), expected);
    }
}

#[test]
fn a_write_to_an_input_keeps_its_place_and_its_aliases() {
    let mut case = Case::new();
    let x = Tensor::from_slice(&case.device, &[1.0_f32, 2.0], &[2]).unwrap();
    let (first, alias) = (case.given(x.clone()), case.given(x));
    let before = call!(case, neg(alias));
    call!(case, mul_(first, 10.0));
    let after = call!(case, add(alias, before));
    case.graph.output(after).unwrap();
    let compiled = case.graph.compile(&case.device);
    for expected in [[9.0, 18.0], [90.0, 180.0]] {
        assert_eq!(floats(&compiled.run(&case.inputs).unwrap()[0]), expected);
    }
}

#[test]
fn operators_of_several_launches_and_constant_tensors_run_between_fused_ones() {
    let mut case = Case::new();
    let (x, constant) = (case.input(&[3, 4]), noise(&case.device, &[4], &mut fastrand::Rng::with_seed(1)));
    let parts = [call!(case, tanh(x)), call!(case, add(x, constant))].map(Argument::from);
    let padded = call!(case, constant_pad_nd(call!(case, cat(Argument::List(parts.into()), 1)), [1, -2]));
    let y = call!(case, relu(call!(case, cumsum(call!(case, neg(padded)), 0))));
    let empty = call!(case, sum(call!(case, slice(y, 0, 0, 0)), [0]));
    case.launches(&[y, empty]);
}

#[test]
fn other_layouts_and_scalars_get_plans_of_their_own() {
    let mut case = Case::new();
    let (x, power) = (case.input(&[]), case.graph.input("power", InputKind::Int));
    let y = call!(case, softmax(call!(case, pow(x, power)), -1));
    case.graph.output(y).unwrap();
    let (compiled, all) =
        (case.graph.compile(&case.device), noise(&case.device, &[4, 4], &mut fastrand::Rng::with_seed(0)));
    let views =
        [all.clone(), all.t().unwrap(), all.select(0, 1).unwrap(), all.select(0, 2).unwrap(), ops::neg(&all).unwrap()];
    for (x, power) in views.iter().flat_map(|x| [(x, 2), (x, 3)]) {
        let inputs = [x.into(), power.into()];
        assert_same(&compiled.run(&inputs).unwrap(), &case.graph.run(&case.device, &inputs).unwrap(), "the graph");
    }
}

#[test]
fn rotary_embeddings_take_a_launch_each_after_one_for_all() {
    let mut case = Case::new();
    let (cos, sin) = (case.input(&[5, 8]), case.input(&[5, 8]));
    let turned = [4, 2, 3].map(|heads| {
        let x = call!(case, transpose(case.input(&[5, heads, 8]), 0, 1));
        let [first, second] = [0, 4].map(|start| call!(case, slice(x, 2, start, start + 4)));
        let swapped = call!(case, cat(Argument::List([call!(case, neg(second)).into(), first.into()].into()), -1));
        call!(case, add(call!(case, mul(x, cos)), call!(case, mul(swapped, sin))))
    });
    assert_eq!(case.launches(&turned), 4);
}

#[test]
fn a_wider_copy_that_two_reductions_read_is_not_stored() {
    let mut case = Case::new();
    let narrow = ops::to_copy_with(
        &noise(&case.device, &[6, 8], &mut fastrand::Rng::with_seed(1)),
        Some(DType::F16),
        None,
        false,
        None,
    );
    let wide = call!(case, to(case.given(narrow.unwrap()), DType::F32));
    let sums = [0, 1].map(|axis| call!(case, sum(wide, [axis])));
    assert_eq!(case.launches(&sums), 2);
    let launched =
        tilewright::profile::launches(|| case.graph.compile(&case.device).run(&case.inputs).map(drop)).unwrap();
    assert!(launched.iter().all(|launch| launch.bytes < 6 * 8 * size_of::<f32>()), "{launched:?}");
}
