//! A running kernel's fault reaches whoever reads a tensor that it spoiled, and the thread that caused it.

use crate::support::assert_fails;
use fastrand::Rng;
use std::thread;
use tilewright::ops::{self, Value, graph::Graph};
use tilewright::{Device, ErrorKind, Result, Tensor};

fn ones(device: &Device) -> Result<Tensor> {
    Tensor::from_slice(device, &[1_i32; 3], &[3])
}

fn indices(device: &Device, last: i64) -> Result<Tensor> {
    Tensor::from_slice(device, &[0, 1, last], &[3])
}

/// Spoiled unless `last` is from 0 to 2.
fn select(table: &Tensor, last: i64) -> Result<Tensor> {
    ops::index_select(table, 0, &indices(table.device(), last)?)
}

fn message(index: i64) -> String {
    format!("aten.index_select.default: an index is out of range: {index} for a size of 3")
}

/// The text of the error that a read gives, if any.
fn fault_of(tensor: &Tensor) -> Option<String> {
    tensor.to_vec::<i32>().err().map(|error| error.to_string())
}

fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[test]
fn another_thread_neither_takes_a_fault_nor_reads_what_it_spoiled() -> Result<()> {
    let table = ones(&Device::new()?)?;
    let (bad, good) = (ops::neg(&select(&table, 7)?)?, select(&table, 2)?);
    assert_eq!(on_another_thread(|| good.to_vec::<i32>())?, [1; 3]);
    assert_eq!(fault_of(&bad), Some(message(7)));
    assert_eq!(on_another_thread(|| fault_of(&bad)), Some(message(7)));
    assert_eq!((fault_of(&bad), fault_of(&good)), (Some(message(7)), None));
    table.device().synchronize()
}

#[test]
fn a_fault_that_no_read_meets_reaches_its_own_thread_once() -> Result<()> {
    let table = ones(&Device::new()?)?;
    let device = table.device();
    select(&table, -4)?;
    assert_eq!(on_another_thread(|| fault_of(&table)), None);
    assert_fails(on_another_thread(|| device.synchronize()), ErrorKind::Fault, &message(-4));
    on_another_thread(|| device.synchronize())?;
    assert_eq!((fault_of(&table), fault_of(&table)), (Some(message(-4)), None));
    device.synchronize()
}

#[test]
fn the_operator_is_named_in_replays_in_graphs_and_by_an_operator_that_reads() -> Result<()> {
    let table = ones(&Device::new()?)?;
    let device = table.device();
    for index in [3, 1 << 40, i64::MIN] {
        let arguments = [table.clone().into(), 0_i64.into(), indices(device, index)?.into()];
        ops::find("aten.index_select")?.call(device, &arguments, &[])?;
        assert_fails(device.synchronize(), ErrorKind::Fault, &message(index));
    }
    assert_eq!(ops::nonzero(&select(&table, 5)?).unwrap_err().to_string(), message(5));

    let text = "graph(%x : Int(3), %at : Long(3)):
      %axis : int = prim::Constant[value=0]()
      %picked : Int(3) = aten::index_select(%x, %axis, %at)
      %negated : Int(3) = aten::neg(%picked)
      return (%negated)";
    let graph = Graph::parse(text).unwrap().compile(device);
    for index in [4, 9] {
        let [Value::Tensor(out)] = &graph.run(&[table.clone().into(), indices(device, index)?.into()])?[..] else {
            panic!("the graph gives one tensor")
        };
        assert_eq!(fault_of(out), Some(message(index)));
    }
    Ok(())
}

#[test]
fn a_fused_kernel_names_the_operator_that_faulted() -> Result<()> {
    // The checker would stop at the division itself.
    let device = &Device::open(tilewright::Backend::Cpu, false)?;
    let text = "graph(%x : Int(3), %y : Int(3)):
      %negated : Int(3) = aten::neg(%x)
      %rest : Int(3) = aten::remainder(%negated, %y)
      return (%rest)";
    let inputs = [ones(device)?.into(), Tensor::from_slice(device, &[2, 0, 2], &[3])?.into()];
    Graph::parse(text).unwrap().compile(device).run(&inputs)?;
    assert_eq!(device.launch_count(), 1);
    assert_fails(device.synchronize(), ErrorKind::Fault, "aten.remainder.Tensor: integer division by zero");
    Ok(())
}

#[test]
fn more_launches_than_there_are_records_keep_their_own_faults() -> Result<()> {
    let table = ones(&Device::new()?)?;
    let index = |launch: i64| if launch % 97 == 5 { launch } else { 2 };
    let results = (0..2500).map(|launch| select(&table, index(launch))).collect::<Result<Vec<_>>>()?;
    assert_fails(table.device().synchronize(), ErrorKind::Fault, &message(5));
    for (launch, result) in (0..).zip(&results) {
        assert_eq!(fault_of(result), (index(launch) != 2).then(|| message(launch)));
    }
    Ok(())
}

/// Beside each tensor is kept whether it should be spoiled. Calls go by name, so that they are also replayed.
fn run_random_program(device: &Device, seed: u64) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let mut tensors = (0..4).map(|_| Ok((ones(device)?, false))).collect::<Result<Vec<_>>>()?;
    let call = |name: &str, arguments: &[Value]| match ops::find(name)?.call(device, arguments, &[])? {
        Value::Tensor(result) => Ok(result),
        other => panic!("{other:?} is no tensor"),
    };
    for step in 0..150 {
        let at = rng.usize(..4);
        let ((own, is_spoiled), (other, is_other_spoiled)) = (tensors[at].clone(), tensors[rng.usize(..4)].clone());
        let (both, is_either) = ([own.clone().into(), other.clone().into()], is_spoiled || is_other_spoiled);
        tensors[at] = match rng.u8(..9) {
            0 => (select(&other, 8)?, true),
            1 => (select(&other, 2)?, is_other_spoiled),
            2 => (call("aten.add.Tensor", &both)?, is_either),
            3 => (call("aten.add_.Tensor", &both)?, is_either),
            4 => (call("aten.copy_", &both)?, is_other_spoiled),
            5 => (call("aten.zero_", &both[..1])?, false),
            6 => call("aten.zero_", &[own.narrow(0, 0, 2)?.into()]).map(|_| (own, is_spoiled))?,
            7 => (ones(device)?, false),
            _ => {
                let fault = on_another_thread(|| fault_of(&own));
                assert_eq!(fault, is_spoiled.then(|| message(8)), "seed {seed}, step {step}");
                continue;
            }
        };
    }
    Ok(())
}

#[test]
fn random_programs_on_several_threads_spoil_exactly_what_depends_on_a_fault() -> Result<()> {
    let device = &Device::new()?;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..6).map(|seed| scope.spawn(move || run_random_program(device, seed))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}
