//! Sums by scatter on a deterministic device. The golden cases check their values on every kind of call.

use crate::support::{assert_fails, checker};
use tilewright::ops::graph::{Graph, InputKind};
use tilewright::ops::{self, Value};
use tilewright::{DType, Device, ErrorKind, Result, Tensor};

/// A table of zeros, and indices and values for `index_add`.
fn arguments(device: &Device, rows: usize, indices: &[i32], value: impl FnMut(usize) -> f32) -> Result<[Tensor; 3]> {
    let values: Vec<f32> = (0..2 * indices.len()).map(value).collect();
    Ok([
        Tensor::zeros(device, &[rows, 2], DType::F32)?,
        Tensor::from_slice(device, indices, &[indices.len()])?,
        Tensor::from_slice(device, &values, &[indices.len(), 2])?,
    ])
}

fn deterministic() -> Device {
    let device = checker();
    device.set_deterministic(true);
    device
}

/// The checker also finds any two threads that write one element.
#[test]
fn each_term_counts_once_wherever_its_run_starts_and_ends() -> Result<()> {
    let (device, mut random) = (deterministic(), fastrand::Rng::with_seed(1));
    for (rows, len) in [(1, 32), (1, 33), (2, 64), (3, 513), (40, 600), (700, 1100), (1, 1100)] {
        let indices: Vec<i32> = (0..len).map(|_| random.i32(0..rows as i32)).collect();
        let [table, index, values] = arguments(&device, rows, &indices, |at| at as f32)?;
        let mut expected = vec![0.0; 2 * rows];
        (0..2 * len).for_each(|at| expected[2 * indices[at / 2] as usize + at % 2] += at as f32);
        assert_eq!(ops::index_add(&table, 0, &index, &values)?.to_vec::<f32>()?, expected, "{len} into {rows}");
    }
    Ok(())
}

#[test]
fn an_index_out_of_range_is_a_fault() -> Result<()> {
    let [table, index, values] = arguments(&deterministic(), 2, &[0, 2, 0], |_| 1.0)?;
    assert_fails(ops::index_add(&table, 0, &index, &values)?.to_vec::<f32>(), ErrorKind::Fault, "out of range");
    Ok(())
}

#[test]
fn no_plan_outlives_the_switch() -> Result<()> {
    let device = checker();
    let mut graph = Graph::new();
    let [table, index, values] = ["table", "index", "values"].map(|name| graph.input(name, InputKind::Tensor(None)));
    let sums = graph.call("aten.index_add", [table.into(), 0.into(), index.into(), values.into()])?;
    graph.output(sums)?;
    let graph = graph.compile(&device);
    let [table, index, values] = arguments(&device, 1, &[0; 200], |at| at as f32)?;
    let inputs = [&table, &index, &values].map(|tensor| Value::from(tensor.clone()));
    let call = [inputs[0].clone(), 0.into(), inputs[1].clone(), inputs[2].clone()];
    // Two orders can give the same bits by luck, so look for the launches of the sort.
    let launches = |work: &dyn Fn() -> Result<()>| {
        let before = device.launch_count();
        work().map(|()| device.launch_count() - before)
    };
    let unordered = launches(&|| ops::index_add(&table, 0, &index, &values).map(drop))?;
    for is_on in [false, false, false, true, true, true, false] {
        device.set_deterministic(is_on);
        assert_eq!(launches(&|| ops::call(&device, "aten.index_add", &call, &[]).map(drop))? > unordered, is_on);
        assert_eq!(launches(&|| graph.run(&inputs).map(drop))? > unordered, is_on);
    }
    Ok(())
}
