//! The author's side, which traces operators and describes what they do.

use super::protocol::{self, Action, Call, CallPlan, Description, MapSource, ParameterDescription, Request};
use super::values::Datum;
use crate::engines::formula::Function;
use crate::engines::recorded::{self, FusionStep, Kernel, Node, Operation};
use crate::{Effect, Operator, Parameter, with_default_float};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use tilewright_runtime::remote::{RemoteFunction, RemoteLaunch, Signature, Storages};
use tilewright_runtime::{Error, ErrorKind, OperatorScope, Result, capture::Capture};

/// Answers a request of a host that has [`load`](super::load)ed these operators.
///
/// Export a function from text to text that calls this. Every failure, a panic included, is in the answer.
pub fn answer(operators: impl IntoIterator<Item = Operator>, request: &str) -> String {
    fn success(value: impl serde::Serialize) -> String {
        protocol::write(&Ok::<_, Error>(value))
    }
    let work = AssertUnwindSafe(|| match protocol::read(request)? {
        Request::Operators => Ok(success(Vec::from_iter(operators.into_iter().map(describe)))),
        Request::Call(call) => {
            let operator = operators.into_iter().find(|operator| operator.name() == call.operator);
            let operator = operator.ok_or_else(|| unsupported("the library no longer has this operator"))?;
            with_default_float(call.default_float, || plan(&operator, &call)).map(success)
        }
        Request::Formula(number, signature) => trace_formula(number, &signature).map(success),
    });
    let outcome = catch_unwind(work).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::new(ErrorKind::Kernel, format!("its code panicked: {}", text.unwrap_or("with no message"))))
    });
    outcome.unwrap_or_else(|error| protocol::write(&Err::<(), _>(error)))
}

fn unsupported(cause: &str) -> Error {
    Error::new(ErrorKind::Unsupported, cause)
}

fn describe(operator: Operator) -> Description {
    let parameter = |parameter: &Parameter| ParameterDescription {
        name: parameter.name().into(),
        rust_type: parameter.rust_type().into(),
        default: parameter.default().map(Into::into),
        kind: parameter.kind(),
        is_list: parameter.is_list(),
        is_optional: parameter.is_optional(),
    };
    let effects = [Effect::InPlace, Effect::Random, Effect::ReadsBack, Effect::IgnoresModes];
    Description {
        names: [operator.name()].iter().chain(operator.aliases()).map(|&name| name.into()).collect(),
        crate_name: operator.family().into(),
        function: operator.function().into(),
        doc: operator.doc(),
        parameters: operator.parameters().iter().map(parameter).collect(),
        returns: operator.returns().into(),
        effects: effects.into_iter().filter(|&effect| operator.has(effect)).collect(),
    }
}

fn plan(operator: &Operator, call: &Call) -> Result<CallPlan> {
    let (device, _scope) = (call.device.stand_in(), OperatorScope::enter(operator.name()));
    let (capture, mut storages) = (Capture::begin_for_host(), Storages::new(&device));
    storages.grow_to(&call.storages);
    let arguments = call.arguments.iter().map(|(name, datum)| Ok((name.as_str(), datum.value(&mut storages)?)));
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    let run = || operator.run_plainly(&device, &[], &arguments);

    let (result, described) = recorded::steps_of(&capture, run);
    let (mut result, mut kernels) = (result?, Vec::new());
    let steps: Result<Vec<_>> = match maps_alone(&described) {
        Some(maps) => maps.into_iter().map(|map| map_step(map, &mut storages)).collect(),
        // The engines have only described their work, so it is done again for them to launch it.
        None => {
            result = run()?;
            let step = |launch| RemoteLaunch::of(launch, &mut storages, &mut kernels).map(Action::Launch);
            capture.take().iter().map(step).collect()
        }
    };
    let result = Datum::of(&result, &mut storages)?;
    let clears = capture.finish().into_iter().filter_map(|id| storages.whole(id)).map(Action::Clear);
    Ok(CallPlan { steps: clears.chain(steps?).collect(), storages: storages.sizes().to_vec(), kernels, result })
}

/// The steps, if each is a call of the strided map.
fn maps_alone(steps: &[FusionStep]) -> Option<Vec<&Kernel>> {
    fn map(step: &FusionStep) -> Option<&Kernel> {
        if let FusionStep::Kernel(kernel) = step { Some(&**kernel).filter(|kernel| kernel.is_map()) } else { None }
    }
    steps.iter().map(map).collect()
}

/// Each formula that a host has been told of. There is one for each expression in the library and each dtype, at most.
fn formulas() -> MutexGuard<'static, Vec<Function>> {
    static FORMULAS: Mutex<Vec<Function>> = Mutex::new(Vec::new());
    FORMULAS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn map_step(map: &Kernel, storages: &mut Storages) -> Result<Action> {
    let (mut sources, mut function) = (Vec::new(), None);
    for node in &map.nodes {
        match node {
            Node::Load(access) => sources.push(MapSource::Tensor(storages.view_of(&access.compact(&map.sizes)?)?)),
            Node::Number(number, dtype) => sources.push(MapSource::Number(number.0.into(), *dtype)),
            Node::Computed(Operation::Apply(own, _), _) => function = Some(*own),
            Node::Computed(Operation::Convert(_), _) | Node::Folded(_) => unreachable!("only fusion makes these"),
        }
    }
    let outputs = map.stores.iter().map(|store| storages.view_of(&store.access.compact(&map.sizes)?));
    let (function, mut known) = (function.expect("a map has an output"), formulas());
    let formula = known.iter().position(|other| *other == function).unwrap_or_else(|| {
        known.push(function);
        known.len() - 1
    });
    Ok(Action::Map { formula, compute: function.compute(), sources, outputs: outputs.collect::<Result<_>>()? })
}

fn trace_formula(number: usize, signature: &Signature) -> Result<RemoteFunction> {
    let function = formulas().get(number).copied().ok_or_else(|| unsupported("the library has no such formula"))?;
    signature.trace(&|arguments| function.apply(arguments))
}
