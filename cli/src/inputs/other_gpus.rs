//! Traces recorded work for GPUs that CI does not have. Kernels are specialised and printed, and nothing runs.

use super::Maker;
use crate::case::Case;
use std::collections::BTreeSet;
use tilewright::{Device, Error, Result, Target, capture::Capture, ops};

fn trace(device: &Device, op: &str, case: &Case) -> Result<()> {
    let _capture = Capture::begin()?;
    let inputs = Maker { device, made: 0, has_values: false }.inputs(op, case)?;
    match &case.graph {
        Some(graph) => graph.compile(device).run(&inputs.args).map(drop),
        None => ops::find(op)?.call(device, &inputs.args, &inputs.kwargs).map(drop),
    }
}

fn is_for_size(error: &Error) -> bool {
    error.is_too_large() || error.is_past_a_limit()
}

#[test]
#[ignore = "reads the workload files that TILEWRIGHT_WORKLOADS lists, one to a line"]
fn recorded_work_is_refused_only_for_its_size() {
    let files = std::env::var("TILEWRIGHT_WORKLOADS").expect("TILEWRIGHT_WORKLOADS is set");
    let workloads: Vec<_> = files.lines().map(|file| crate::read::file(file.as_ref()).unwrap()).collect();
    let mut seen = BTreeSet::new();
    let rows = workloads.iter().flat_map(|workload| &workload.rows);
    let cases = rows.map(|row| (row, row.case.as_ref().unwrap()));
    let cases: Vec<_> =
        cases.filter(|(row, case)| case.graph.is_some() || seen.insert((&row.op, &case.text))).collect();
    let gpus = [
        ("Apple", Target::apple()),
        ("AMD", Target::amd()),
        ("Intel", Target::intel()),
        ("DXC", Target::direct3d_dxc()),
        ("FXC", Target::direct3d_fxc()),
        ("a phone", Target::phone()),
        ("WebGPU's defaults", Target::portable()),
    ];
    let mut failures = Vec::new();
    for (name, target) in gpus {
        let (device, mut counts) = (Device::emulate(&target, false).unwrap(), [0; 3]);
        for (row, case) in &cases {
            match trace(&device, &row.op, case) {
                Ok(()) => counts[0] += 1,
                Err(error) if is_for_size(&error) => counts[1] += 1,
                Err(error) if error.needs_real_values() => counts[2] += 1,
                Err(error) => failures.push(format!("{name}: {} {} {:.200}: {error}", row.name, row.op, case.text)),
            }
        }
        let [traced, large, unknown] = counts;
        println!("{name}: {traced} traced, {large} too large, {unknown} need real values");
        assert!(traced > 0);
    }
    assert!(failures.is_empty(), "{} are refused:\n{}", failures.len(), failures.join("\n"));
}
