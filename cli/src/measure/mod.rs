//! Runs one case.

mod ceilings;
mod launches;

pub use ceilings::Ceilings;
pub use launches::Launch;

use crate::case::Case;
use crate::inputs;
use crate::timing::{time_calls, timed};
use crate::work::Work;
use std::time::Instant;
use tilewright::ops::{self, Value, graph::Graph};
use tilewright::{Device, Error, ErrorKind, Result, tune};

#[derive(Clone)]
pub struct Measurement {
    pub seconds: f64,
    work: Work,
    pub fusion: Option<Fusion>,
    pub profile: Option<Vec<Launch>>,
}

/// What fusing a graph costs and saves.
#[derive(Clone, Copy, serde::Serialize)]
pub struct Fusion {
    pub launches: u64,
    pub unfused_launches: u64,
    pub unfused_us: f64,
    /// Of the first call, less its wait.
    pub compile_ms: f64,
}

impl Measurement {
    pub fn gflops(&self) -> f64 {
        self.work.flops / self.seconds / 1e9
    }

    pub fn gbps(&self) -> f64 {
        self.work.bytes / self.seconds / 1e9
    }
}

/// With `ceilings`, the launches are profiled too.
pub fn measure(device: &Device, op: &str, case: &Case, ceilings: Option<&mut Ceilings>) -> Result<Measurement> {
    if let Some(graph) = &case.graph {
        return measure_graph(device, op, case, graph, ceilings);
    }
    let operator = ops::find(op)?;
    let inputs = inputs::make(device, op, case)?;
    Ok(measure_calls(device, op, case, ceilings, || operator.call(device, &inputs.args, &inputs.kwargs))?.0)
}

fn measure_graph(
    device: &Device,
    op: &str,
    case: &Case,
    graph: &Graph,
    ceilings: Option<&mut Ceilings>,
) -> Result<Measurement> {
    let inputs = inputs::make(device, op, case)?.args;
    device.synchronize()?;
    let (start, compiled) = (Instant::now(), graph.compile(device));
    let (compile_ms, _) = timed(device, || compiled.run(&inputs).map(|_| start.elapsed().as_secs_f64() * 1e3))?;
    let (fused, launches) = measure_calls(device, op, case, ceilings, || compiled.run(&inputs).map(Value::List))?;
    let (unfused, unfused_launches) =
        measure_calls(device, op, case, None, || graph.run(device, &inputs).map(Value::List))?;
    let fusion = Fusion { launches, unfused_launches, unfused_us: unfused.seconds * 1e6, compile_ms };
    Ok(Measurement { fusion: Some(fusion), ..fused })
}

/// Also gives the launches of one call.
fn measure_calls(
    device: &Device,
    op: &str,
    case: &Case,
    ceilings: Option<&mut Ceilings>,
    call: impl Fn() -> Result<Value>,
) -> Result<(Measurement, u64)> {
    if tune::settings(device).is_some() {
        // The tuner's launches and time are not the call's.
        timed(device, &call)?;
    }
    device.synchronize()?;
    let before = device.launch_count();
    let (result, first) = timed(device, &call)?;
    check_result(case, &result)?;
    let launches = device.launch_count() - before;
    // A view moves no data, however large its tensors are.
    let work = if launches == 0 { Work::default() } else { Work::of(op, case, &result) };
    drop(result);
    let seconds = time_calls(device, first, || call().map(drop))?;
    let products = case.tensors().first().filter(|_| work.is_product).map(|factor| (work.flops, factor.dtype()));
    let profile = ceilings.map(|ceilings| launches::profile(device, ceilings, products, || call().map(drop)));
    Ok((Measurement { seconds, work, fusion: None, profile: profile.transpose()? }, launches))
}

/// A benchmark's metrics are computed from the result that it declares, so that must be the real one.
fn check_result(case: &Case, result: &Value) -> Result<()> {
    let declared = case.benchmark.as_ref().and_then(|benchmark| benchmark.result.as_ref());
    match (declared, result) {
        (Some(declared), Value::Tensor(real))
            if (real.dtype(), real.sizes()) != (declared.dtype(), declared.sizes()) =>
        {
            let (dtype, sizes) = (real.dtype(), real.sizes());
            let cause = format!(
                "the result is {dtype} {sizes:?}, but the file says {} {:?}",
                declared.dtype(),
                declared.sizes()
            );
            Err(Error::new(ErrorKind::InvalidArgument, cause))
        }
        _ => Ok(()),
    }
}
