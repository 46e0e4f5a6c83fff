//! Operators of a crate that knows only `tilewright` are like its own.

mod extension;

use std::sync::Once;
use tilewright::{
    Device, ErrorKind, Result, Tensor,
    ops::{
        self, Effect, Value,
        graph::{Graph, InputKind},
    },
};

pub mod activations {
    //! From one expression.

    use tilewright::{
        Tensor,
        ops::{elementwise, step},
    };

    elementwise! {
        /// `relu`, squared and scaled.
        "mine.squared_relu.default", "mine.squared_relu_.default" =>
        fn squared_relu(input: &Tensor, scale: Literal = 1) {
            step!(Common, FLOATS, |input, scale| select(input > 0.0, input * input * scale, 0.0))
        }
    }
}

pub mod sequences {
    //! From kernels.

    use tilewright::{ops::ops, prelude::*};

    #[kernel]
    fn differences(x: &View<f32>, out: &mut View<f32>, lag: usize) {
        if global_id() < out.len() {
            out[global_id()] = x[global_id() + lag] - x[global_id()];
        }
    }

    ops! {
        /// Each element's difference from the one `lag` before it.
        "mine.diff.default" =>
        fn diff(input: &Tensor, lag: i64 = 1) -> Tensor {
            let out = Tensor::empty(input.device(), &[input.len() - lag as usize], DType::F32)?;
            differences::launch(Grid::covering(out.len()), input, &out, lag as usize).map(|()| out)
        }

        /// The first element.
        #[effects(ReadsBack)]
        "mine.first.default" =>
        fn first(input: &Tensor) -> f64 {
            Ok(input.to_vec::<f32>()?[0].into())
        }
    }
}

pub mod clashing {
    //! One name is free, and the other taken.

    use tilewright::{Tensor, ops::ops};

    ops! {
        /// Its argument.
        "mine.free.default" =>
        fn free(input: &Tensor) -> Tensor { Ok(input.clone()) }

        /// Its argument.
        "mine.taken.default" | "aten.relu.default" =>
        fn taken(input: &Tensor) -> Tensor { Ok(input.clone()) }
    }
}

/// Launches are counted for a whole device, so each test has its own.
fn device() -> Result<Device> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        ops::register(activations::declared_operators()).unwrap();
        ops::register(sequences::declared_operators()).unwrap();
    });
    Device::new()
}

fn floats(value: &Value) -> Vec<f32> {
    let Value::Tensor(tensor) = value else { panic!("{value:?} is no tensor") };
    tensor.to_vec().unwrap()
}

#[test]
fn they_are_called_typed_and_by_name() -> Result<()> {
    let device = device()?;
    let x = Tensor::from_slice(&device, &[-1.0_f32, 2.0, 5.0], &[3])?;
    assert_eq!(activations::squared_relu(&x)?.to_vec::<f32>()?, [0.0, 4.0, 25.0]);
    // The third call is replayed.
    for _ in 0..3 {
        assert_eq!(floats(&ops::call(&device, "mine.diff", &[(&x).into()], &[("lag", 2.into())])?), [6.0]);
    }
    ops::call(&device, "mine.squared_relu_", &[(&x).into(), 2.into()], &[])?;
    assert_eq!(x.to_vec::<f32>()?, [0.0, 8.0, 50.0]);

    let error = activations::squared_relu(&Tensor::from_slice(&device, &[1_i32], &[1])?).unwrap_err();
    assert_eq!(error.argument(), Some("input"));
    assert!(ops::find("mine.squared_relu_")?.is_in_place() && ops::find("mine.first")?.has(Effect::ReadsBack));
    assert!(ops::operators().iter().any(|operator| (operator.family(), operator.function()) == ("operators", "diff")));
    Ok(())
}

#[test]
fn an_elementwise_one_joins_the_epilogue_of_a_product() -> Result<()> {
    let device = device()?;
    let mut graph = Graph::new();
    let x = graph.input("x", InputKind::Tensor(None));
    let product = graph.call("aten.mm", [x.into(), x.into()])?;
    let active = graph.call("mine::squared_relu", [product.into(), 0.5.into()])?;
    let out = graph.call("aten.add.Tensor", [active.into(), x.into()])?;
    graph.output(out)?;

    let x = Tensor::from_slice(&device, &[1.0_f32, 2.0, 3.0, -4.0], &[2, 2])?;
    assert_eq!(floats(&graph.compile(&device).run(&[x.into()])?[0]), [25.5, 2.0, 3.0, 238.0]);
    assert_eq!(device.launch_count(), 1);
    Ok(())
}

#[test]
fn a_kernel_keeps_its_launch_between_fused_ones() -> Result<()> {
    let text = "graph(%x : Tensor):
      %a : Tensor = aten::neg(%x)
      %b : Tensor = mine::squared_relu(%a)
      %c : Tensor = mine::diff(%b)
      %d : Tensor = aten::abs(%c)
      %e : Tensor = mine::squared_relu(%d)
      return (%e)";
    let device = device()?;
    let x = Tensor::from_slice(&device, &[-2.0_f32, 1.0, -1.0], &[3])?;
    assert_eq!(floats(&Graph::parse(text).unwrap().compile(&device).run(&[x.into()])?[0]), [16.0, 1.0]);
    assert_eq!(device.launch_count(), 3);
    Ok(())
}

#[test]
fn a_name_that_is_taken_is_an_error_and_adds_nothing() -> Result<()> {
    device()?;
    let error = ops::register(clashing::declared_operators()).unwrap_err();
    assert_eq!(error.to_string(), "aten.relu.default: there is already an operator of this name");
    assert_eq!(ops::find("mine.free").unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(ops::find("aten.relu")?.family(), "elementwise");
    assert!(ops::register(sequences::declared_operators()).is_err());
    Ok(())
}
