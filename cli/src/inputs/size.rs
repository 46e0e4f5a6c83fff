//! Refuses a case that is too large, before any of it is allocated.

use super::Maker;
use crate::case::{Case, tensors_of};
use crate::limits;
use std::collections::HashMap;
use tilewright::capture::Capture;
use tilewright::ops::{self, Value};
use tilewright::{Backend, Device, Error, ErrorKind, Result, Tensor};

pub fn check(device: &Device, op: &str, case: &Case) -> Result<()> {
    let largest = device.target().max_buffer_bytes;
    for spec in case.tensors() {
        if spec.len().max(spec.span()) > limits::ELEMENTS {
            let cause = format!("a tensor has more than the limit of {} elements", limits::ELEMENTS);
            return Err(Error::new(ErrorKind::Unsupported, cause));
        }
        within("a tensor takes", spec.bytes_of(spec.span()), "the device's", largest)?;
    }
    within("the inputs take", case.input_bytes(), "the", limits::CASE_BYTES)?;

    // A graph's time to compile is reported, so its rehearsal must leave no kernels on the device.
    let stage = if case.graph.is_some() { Device::open(Backend::Cpu, false)? } else { device.clone() };
    let results = match rehearse(&stage, op, case) {
        Ok(results) => results,
        Err(error) if error.is_past_a_limit() && stage.target().max_buffer_bytes >= largest => {
            return Err(error);
        }
        // The call needs real values, or has a mistake that the real call will name.
        Err(_) => return Ok(()),
    };
    results.iter().try_for_each(|&bytes| within("a result takes", bytes, "the device's", largest))?;
    within("the inputs and results take", case.input_bytes() + results.iter().sum::<u64>(), "the", limits::CASE_BYTES)
}

fn within(what: &str, bytes: u64, whose: &str, limit: u64) -> Result<()> {
    let mib = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let cause = || format!("{what} {:.0} MiB, over {whose} limit of {:.0} MiB", mib(bytes).ceil(), mib(limit));
    if bytes > limit { Err(Error::new(ErrorKind::Unsupported, cause())) } else { Ok(()) }
}

/// Makes the call on placeholders, which have no memory. Gives the bytes of each result that is no view of an input.
fn rehearse(device: &Device, op: &str, case: &Case) -> Result<Vec<u64>> {
    let _capture = Capture::begin()?;
    let inputs = Maker { device, made: 0, has_values: false }.inputs(op, case)?;
    let result = match &case.graph {
        Some(graph) => Value::List(graph.run(device, &inputs.args)?),
        None => ops::find(op)?.call(device, &inputs.args, &inputs.kwargs)?,
    };
    let bytes = |tensor: &Tensor| (tensor.span() * tensor.dtype().size()) as u64;
    let mut made: HashMap<_, _> = tensors_of(&result).into_iter().map(|t| (t.storage_id(), bytes(t))).collect();
    for input in inputs.args.iter().chain(inputs.kwargs.iter().map(|(_, value)| value)).flat_map(tensors_of) {
        made.remove(&input.storage_id());
    }
    Ok(made.into_values().collect())
}
