//! Operators that the host knows only through text. Here one program is both sides: `examples/my_ops` is two.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tilewright::ops::graph::{Graph, InputKind};
use tilewright::ops::{self, Value, extension};
use tilewright::{Backend, ErrorKind, Result, prelude::*};

mod formulas {
    use tilewright::ops::{elementwise, step};
    use tilewright::prelude::*;

    /// Has each kind of branch, loop and jump.
    #[device]
    fn collatz_steps(start: Dyn, most: Dyn) -> Dyn {
        if start < Dyn::one() {
            raise("the start is not positive");
        }
        let (mut value, mut steps) = (start as i32, 0);
        for _ in 0..most as i32 {
            if value <= 1 {
                break;
            }
            while value % 2 == 0 {
                (value, steps) = (value / 2, steps + 1);
            }
            if value == 1 {
                continue;
            }
            (value, steps) = (3 * value + 1, steps + 1);
        }
        steps as Dyn
    }

    elementwise! {
        /// The steps from `input` to 1.
        "guest.collatz.default", "guest.collatz_.default" =>
        fn collatz(input: &Tensor, most: Literal = 100) { step!(Common, REALS, |input, most| collatz_steps(input, most)) }
    }
}

mod kernels {
    use tilewright::{ops, prelude::*};

    #[kernel]
    fn add_at(indices: &View<i32>, out: &mut View<i32>, fault: i32) {
        if global_id() < indices.len() {
            let index = indices[global_id()];
            assert!(index != -5, "the index is {}", index);
            if index < 0 {
                raise_out_of_range("an index is negative", index as i64, out.len());
            } else {
                out.atomic_add(index as usize, fault);
            }
        }
    }

    ops::ops! {
        /// Starts from zeros, and has an argument with the name of a fault's code.
        "guest.histogram.default" =>
        fn histogram(indices: &Tensor) -> Tensor {
            let out = Tensor::zeros(indices.device(), &[3], DType::I32)?;
            add_at::launch(Grid::covering(indices.len()), indices, &out, 1).map(|()| out)
        }

        /// Several engines, and storages between them.
        "guest.layer.default" =>
        fn layer(input: &Tensor, others: &[Tensor], floor: Option<f64> = None) -> (Tensor, Tensor) {
            let product = input.matmul(&Tensor::cat(others, 1)?)?;
            Ok((product.softmax(-1)?, product.clamp(floor.unwrap_or(0.0), f64::INFINITY)?.sum(&[0])?))
        }

        /// Gives views of its argument.
        "guest.twice.default" =>
        fn twice(input: &Tensor) -> (Tensor, Tensor) { Ok((input.clone(), input.clone())) }

        /// Does what no such operator may.
        "guest.misbehave.default" =>
        fn misbehave(input: &Tensor, how: &str) -> Tensor {
            match how {
                "write" => ops::neg_(input),
                "read" => input.to_vec::<i32>().map(|_| input.clone()),
                "draw" => ops::bernoulli_(&input.to(DType::F32)?),
                _ => panic!("it was told to {how}"),
            }
        }
    }
}

/// The requests that name `guest.collatz_`, which only one test calls.
static REQUESTS: AtomicUsize = AtomicUsize::new(0);

fn answer(request: &str) -> Result<String> {
    REQUESTS.fetch_add(request.contains("guest.collatz_").into(), Relaxed);
    Ok(extension::answer(formulas::declared_operators().into_iter().chain(kernels::declared_operators()), request))
}

fn load() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| assert_eq!(extension::load(answer).unwrap().len(), 6));
}

fn device() -> Result<Device> {
    load();
    Device::new()
}

fn tensors(value: Value) -> Vec<Tensor> {
    match value {
        Value::Tensor(tensor) => vec![tensor],
        Value::List(items) => items.into_iter().flat_map(tensors).collect(),
        other => panic!("{other:?} is no tensor"),
    }
}

fn call(name: &str, input: &Tensor, rest: &[Value]) -> Result<Vec<Tensor>> {
    ops::call(input.device(), name, &[&[input.into()], rest].concat(), &[]).map(tensors)
}

#[test]
fn a_formula_with_loops_fuses_and_reports_its_fault() -> Result<()> {
    let device = device()?;
    let text = "graph(%x : Tensor):
      %a : Tensor = aten::neg(%x)
      %b : Tensor = guest::collatz(%a)
      %c : Tensor = aten::mul(%b, %b)
      return (%c)";
    let graph = Graph::parse(text).unwrap().compile(&device);
    let run = |values: [i32; 4]| graph.run(&[Tensor::from_slice(&device, &values, &[4])?.into()]).map(Value::List);
    assert_eq!(tensors(run([-1, -6, -7, -16])?)[0].to_vec::<i32>()?, [0, 8 * 8, 16 * 16, 4 * 4]);
    assert_eq!(device.launch_count(), 1);
    let error = tensors(run([-1, 0, -7, -16])?)[0].to_vec::<i32>().unwrap_err();
    assert_eq!(error.to_string(), "guest.collatz.default: the start is not positive");
    Ok(())
}

#[test]
fn a_formula_fuses_into_a_sum_of_columns() -> Result<()> {
    let (device, mut graph) = (device()?, Graph::new());
    let x = graph.input("x", InputKind::Tensor(None));
    let steps = graph.call("guest.collatz", [x.into()])?;
    let sums = graph.call("aten.sum.dim_IntList", [steps.into(), [0].into()])?;
    graph.output(sums)?;
    let x = Tensor::from_slice(&device, &[[6.0_f32, 7.0]; 6].concat(), &[6, 2])?;
    assert_eq!(tensors(Value::List(graph.compile(&device).run(&[x.into()])?))[0].to_vec::<f32>()?, [48.0, 96.0]);
    assert_eq!(device.launch_count(), 1);
    Ok(())
}

#[test]
fn a_call_that_recurs_is_replayed_without_the_guest() -> Result<()> {
    let device = device()?;
    let mut requests = Vec::new();
    for _ in 0..4 {
        let x = Tensor::from_slice(&device, &[6.0_f32, -1.0, 7.0, -1.0], &[2, 2])?;
        call("guest.collatz_", &x.select(1, 0)?, &[])?;
        assert_eq!(x.to_vec::<f32>()?, [8.0, -1.0, 16.0, -1.0]);
        requests.push(REQUESTS.load(Relaxed));
    }
    assert!(requests[0] > 0 && requests[1] == requests[3], "{requests:?}");
    Ok(())
}

#[test]
fn kernels_give_what_they_give_at_home_on_any_target() -> Result<()> {
    for device in [device()?, Device::emulate(&Target::h100(), true)?, Device::open(Backend::Cpu, true)?] {
        let x = Tensor::arange(&device, 0.0_f32, 32.0 * 17.0)?.sin()?.to(DType::F16)?.view(&[32, 17])?;
        let (input, others) = (x.narrow(1, 1, 16)?, vec![x.narrow(0, 0, 16)?, x.narrow(0, 16, 16)?]);
        let (first, second) = kernels::layer_with(&input, &others, Some(f64::NEG_INFINITY))?;
        for _ in 0..3 {
            let results = call("guest.layer", &input, &[others.clone().into(), f64::NEG_INFINITY.into()])?;
            assert_eq!(results[0].to_vec::<f16>()?, first.to_vec::<f16>()?);
            assert_eq!(results[1].to_vec::<f16>()?, second.to_vec::<f16>()?);
        }
    }
    Ok(())
}

#[test]
fn zeros_are_new_in_each_call_and_a_fault_is_named() -> Result<()> {
    let device = device()?;
    let histogram = |indices: [i32; 3]| {
        call("guest.histogram", &Tensor::from_slice(&device, &indices, &[3])?, &[])?[0].to_vec::<i32>()
    };
    for _ in 0..4 {
        assert_eq!(histogram([2, 0, 2])?, [1, 0, 2]);
    }
    let error = histogram([2, -1, 2]).unwrap_err();
    assert_eq!(error.to_string(), "guest.histogram.default: an index is negative: -1 for a size of 3");
    Ok(())
}

#[test]
fn the_checker_names_the_guests_line_and_values() -> Result<()> {
    load();
    let indices = Tensor::from_slice(&Device::open(Backend::Check, false)?, &[-5], &[1])?;
    let error = call("guest.histogram", &indices, &[]).unwrap_err().to_string();
    let line = include_str!("extension.rs").lines().position(|line| line.contains("assert!(index")).unwrap() + 1;
    assert!(error.contains(&format!("extension.rs:{line}:")), "{error}");
    assert!(error.ends_with("the index is _, where _ is -5"), "{error}");
    Ok(())
}

#[test]
fn results_share_no_storage() -> Result<()> {
    let x = Tensor::from_slice(&device()?, &[1, 2], &[2])?;
    let results = call("guest.twice", &x, &[])?;
    assert!(!results[0].shares_storage(&x) && !results[1].shares_storage(&x));
    assert_eq!(Tensor::cat(&results, 0)?.to_vec::<i32>()?, [1, 2, 1, 2]);
    Ok(())
}

#[test]
fn what_cannot_cross_over_is_refused_and_changes_nothing() -> Result<()> {
    let x = Tensor::from_slice(&device()?, &[1, 2], &[2])?;
    let causes = [
        ("write", "argument `input`: is written to"),
        ("read", "a read cannot be part of an operator of another library"),
        ("draw", "cannot be part of an operator of another library"),
        ("panic", "its code panicked: it was told to panic"),
    ];
    for (how, cause) in causes {
        let error = call("guest.misbehave", &x, &[how.into()]).unwrap_err();
        assert!(error.operator() == Some("guest.misbehave.default") && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(x.to_vec::<i32>()?, [1, 2]);
    Ok(())
}

#[test]
fn another_version_is_refused_in_words() {
    let older = |request: &str| Ok(answer(request)?.replacen("(protocol ", "(protocol 0.", 1));
    let error = extension::load(older).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.reason().contains("(protocol 0.") && error.reason().contains("build them again"), "{error}");
    assert!(extension::load(|_| Ok("hello".into())).unwrap_err().reason().contains("hello is no message"));
}
