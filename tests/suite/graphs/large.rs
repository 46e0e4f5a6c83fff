//! What fuses otherwise in large tensors. The graphs that would take long to run are only planned.

use super::{launches, noise, own_device};
use tilewright::{
    DType, Result, Tensor, TensorSpec,
    export::Export,
    ops::{self, Value, graph::Graph},
};

/// The kernels of a graph whose inputs have these dtypes and sizes.
fn kernels(text: &str, inputs: &[(DType, &[usize])]) -> Vec<String> {
    let names = ["a", "b", "c", "d"];
    let specs =
        Vec::from_iter(names.into_iter().zip(inputs.iter().map(|&(dtype, sizes)| TensorSpec::new(dtype, sizes))));
    let export = Export::record("graph", &specs, |device, inputs| {
        let inputs = Vec::from_iter(inputs.iter().map(Value::from));
        let outputs = Graph::parse(text).unwrap().compile(device).run(&inputs)?;
        let named = |(output, name): (Value, &str)| match output {
            Value::Tensor(tensor) => (name.to_string(), tensor),
            other => panic!("{other:?} is no tensor"),
        };
        Ok(outputs.into_iter().zip(["x", "y"]).map(named).collect())
    });
    let export = export.unwrap();
    let files = export.files().filter_map(|(file, _)| file.split_once('-')?.1.strip_suffix(".wgsl"));
    files.map(String::from).collect()
}

#[test]
fn a_deep_product_takes_all_that_comes_of_it_and_no_second_tensor() {
    let gated_by = |gate: &str| {
        let text = format!(
            "graph(%a : Tensor, %b : Tensor, %c : Tensor):
               %product : Tensor = aten::mm(%a, %b)
               %left : Tensor = aten::tanh(%product)
               %right : Tensor = aten::sigmoid(%product)
               %x : Tensor = aten::mul(%left, {gate})
               return (%x)"
        );
        kernels(&text, &[(DType::F32, &[2048, 512]), (DType::F32, &[512, 2048]), (DType::F32, &[2048, 2048])])
    };
    assert_eq!(gated_by("%right"), ["tiled_product"]);
    assert_eq!(gated_by("%c"), ["tiled_product", "strided_map"]);
}

#[test]
fn a_stored_map_stays_out_of_a_sum_that_would_work_it_out_twice() {
    let has_a_map = |axis: usize, rows: usize| {
        let text = format!(
            "graph(%a : Tensor):
               %axis : int[] = prim::Constant[value=[{axis}]]()
               %x : Tensor = aten::tanh(%a)
               %y : Tensor = aten::sum(%x, %axis)
               return (%x, %y)"
        );
        kernels(&text, &[(DType::F32, &[rows, 1024])]).contains(&"strided_map".into())
    };
    assert_eq!([has_a_map(0, 4096), has_a_map(1, 4096), has_a_map(0, 64)], [true, false, false]);
}

#[test]
fn the_gradient_of_a_large_loss_joins_that_of_its_softmax() -> Result<()> {
    let text = "graph(%a : Tensor, %b : Tensor, %c : Tensor, %d : Tensor):
        %none : NoneType = prim::Constant()
        %one : int = prim::Constant[value=1]()
        %float : int = prim::Constant[value=6]()
        %slopes : Tensor = aten::nll_loss_backward(%a, %b, %c, %none, %one, %one, %d)
        %x : Tensor = aten::_log_softmax_backward_data(%slopes, %b, %one, %float)
        return (%x)";
    let (device, [samples, classes]) = (&own_device(), [128, (1 << 15) + 1]);
    let one = Tensor::from_slice(device, &[1.0_f32], &[])?;
    let log_chances = noise(device, &[samples, classes], &mut fastrand::Rng::with_seed(1));
    let targets = Tensor::from_slice(device, &Vec::from_iter((0..samples as i64).map(|at| at * at)), &[samples])?;
    let inputs = [&one, &log_chances, &targets, &one].map(Value::from);
    assert_eq!(launches(&Graph::parse(text).unwrap(), device, &inputs, "the graph"), [3, 4]);
    Ok(())
}

#[test]
fn the_gradient_of_a_large_loss_has_each_samples_weight_at_its_class() -> Result<()> {
    let (device, [samples, classes], ignored) = (&own_device(), [4, (1 << 20) + 1], 7);
    let targets = [0, classes as i64 - 1, ignored, 3];
    let weights = Vec::from_iter((0..classes).map(|class| (1 + class % 5) as f32));
    let [grad, total] = [6.0_f32, 2.0].map(|value| Tensor::from_slice(device, &[value], &[]).unwrap());
    let gradient = ops::nll_loss_backward(
        &grad,
        &total.expand(&[samples, classes])?,
        &Tensor::from_slice(device, &targets, &[samples])?,
        Some(&Tensor::from_slice(device, &weights, &[classes])?),
        1,
        ignored,
        &total,
    )?;
    let found = gradient.to_vec::<f32>()?.into_iter().enumerate().filter(|&(_, slope)| slope != 0.0);
    assert_eq!(Vec::from_iter(found), [(0, -3.0), (2 * classes - 1, -6.0), (3 * classes + 3, -12.0)]);
    Ok(())
}
