//! GPU code from some scalars to others, as data.

use super::facts::{DeviceFacts, Fault};
use crate::device::{FAULT_PARAMETER, FIRST_RECORD, RECORD_PARAMETER};
use crate::lang::trace::{Trace, build, with_trace};
use crate::lang::{Any, MAX_SLOTS, Val, Vector, faults, refuse};
use crate::{DType, Device, Result};
use serde::{Deserialize, Serialize};
use tilewright_ir::{Builder, Function, HostValue, Location, ValueId};

/// All that the code of a function depends on, where it is called.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    device: DeviceFacts,
    workgroup_size: u32,
    arguments: Vec<DType>,
}

/// A function that a guest has traced, for its host to inline.
#[derive(Serialize, Deserialize)]
pub struct RemoteFunction {
    code: Function,
    parameters: Vec<Parameter>,
    results: Vec<DType>,
}

/// A function is given no launch, so it has only the parameters that the language makes for itself.
#[derive(Serialize, Deserialize)]
enum Parameter {
    Zero,
    FaultRecord,
    FaultCode(Fault),
}

fn current_device() -> Device {
    with_trace(|trace| trace.device.clone()).unwrap_or_else(|| refuse("another library's formula needs a device"))
}

fn parts(values: Vector<Any>) -> Vec<ValueId> {
    values.iter().flat_map(Val::parts).collect()
}

fn values(dtypes: &[DType], mut next_part: impl FnMut(DType) -> ValueId) -> Vector<Any> {
    let value = |&dtype: &DType| {
        let parts: Vec<_> = (0..=usize::from(dtype.is_complex())).map(|_| next_part(dtype)).collect();
        Val::<Any>::from_parts(dtype, &parts)
    };
    Vec::from_iter(dtypes.iter().map(value)).into_iter().collect()
}

impl Signature {
    /// That of a call in the kernel that is being specialised.
    pub fn of(arguments: Vector<Any>) -> Self {
        Self {
            device: DeviceFacts::of(&current_device()),
            workgroup_size: build(|builder| builder.workgroup_size()),
            arguments: arguments.iter().map(|argument| argument.dtype()).collect(),
        }
    }

    /// Runs `function` once, on arguments that stand for any.
    pub fn trace(&self, function: &dyn Fn(Vector<Any>) -> Vector<Any>) -> Result<RemoteFunction> {
        let device = self.device.stand_in();
        let builder = Builder::new("formula", self.workgroup_size, device.target(), Location::caller());
        let (mut arguments, mut results, mut dtypes) = (Vec::new(), Vec::new(), Vec::new());
        let trace = Trace::new(builder, "formula", Some(device.clone()), [None; MAX_SLOTS]).run(&mut || {
            let given = values(&self.arguments, |dtype| build(|builder| builder.argument(dtype.format().value_type())));
            arguments = parts(given);
            let computed = function(given);
            (results, dtypes) = (parts(computed), computed.iter().map(|result| result.dtype()).collect());
        })?;
        let code = trace.builder.finish_function(arguments, results);
        let parameter = |source: &HostValue| match *source {
            HostValue::Constant(0) => Ok(Parameter::Zero),
            HostValue::Constant(FIRST_RECORD) => Ok(Parameter::FaultRecord),
            _ => Fault::of(&device, source.evaluate(&[])).map(Parameter::FaultCode),
        };
        Ok(RemoteFunction {
            parameters: code.parameters.iter().map(parameter).collect::<Result<_>>()?,
            code,
            results: dtypes,
        })
    }
}

impl RemoteFunction {
    /// Builds it into the kernel that is being specialised. The arguments must have its signature.
    pub fn inline(&self, arguments: Vector<Any>) -> Vector<Any> {
        let parameter = |parameter: &Parameter| {
            let (name, value) = match parameter {
                Parameter::Zero => ("zero", 0),
                Parameter::FaultRecord => (RECORD_PARAMETER, FIRST_RECORD),
                Parameter::FaultCode(fault) => (FAULT_PARAMETER, fault.code(&current_device())),
            };
            build(|builder| builder.hidden_constant(name, value))
        };
        let (parameters, arguments) = (Vec::from_iter(self.parameters.iter().map(parameter)), parts(arguments));
        let records = self.parameters.iter().any(|own| matches!(own, Parameter::FaultRecord)).then(faults::records);
        let mut results = build(|builder| builder.inline(&self.code, &arguments, &parameters, records)).into_iter();
        values(&self.results, |_| results.next().expect("a function gives each part of its results"))
    }
}
