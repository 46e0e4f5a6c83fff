//! Whatever its arguments, an operator gives a result, or an error that names an argument or a limit.
//!
//! `TILEWRIGHT_MUTANTS=0..500` picks other seeds, and prints each call before it is made, so that a hang shows its
//! cause. `TILEWRIGHT_GOLDEN` picks operators.

use super::{
    Checked, Choice, Family,
    file::{Case, Outcome},
    inputs::{Inputs, Placement},
    mutations::{Mutator, edge_values, moved_to},
};
use fastrand::Rng;
use safetensors::SafeTensors;
use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};
use tilewright::{
    Backend, Device, Error, ErrorKind,
    ops::{self, Operator, Value},
};

type Call = Vec<(&'static str, Value)>;

/// For each parameter, the argument of `case`, and whether it has one.
fn arguments(device: &Device, case: &Case, arrays: &SafeTensors<'_>) -> Checked<(Vec<Value>, Vec<bool>)> {
    let parameters = ops::find(&case.op)?.parameters();
    let inputs = Inputs::new(device, case, arrays, Placement::AS_GIVEN)?;
    let (mut values, mut is_given) = (Vec::new(), Vec::new());
    for (at, parameter) in parameters.iter().enumerate() {
        let by_keyword = case.kwargs.iter().find(|(name, _)| parameter.answers_to(name)).map(|(_, value)| value);
        let argument = case.args.get(at).or(by_keyword);
        values.push(argument.map_or(Value::None, |argument| inputs.value(argument)));
        is_given.push(argument.is_some());
    }
    Ok((values, is_given))
}

fn by_keyword(operator: &Operator, values: Vec<Value>, is_given: Vec<bool>) -> Call {
    let call = operator.parameters().iter().map(|parameter| parameter.name()).zip(values);
    call.zip(is_given).filter_map(|(argument, is_given)| is_given.then_some(argument)).collect()
}

/// A changed call of `case`.
fn mutant(mutator: &mut Mutator<'_>, case: &Case, arrays: &SafeTensors<'_>) -> Checked<Call> {
    let (operator, (mut values, mut is_given)) = (ops::find(&case.op)?, arguments(mutator.device, case, arrays)?);
    let parameters = operator.parameters();
    for _ in 0..[1, 1, 2, 3][mutator.rng.usize(..4)] {
        let at = mutator.rng.usize(..values.len());
        let changed = if mutator.rng.u8(..4) == 0 {
            mutator.change_all(&mut values)
        } else {
            is_given[at] = true;
            mutator.change(&mut values[at], parameters[at].rust_type())
        };
        // One change on top of another can ask for a tensor that cannot exist, and is then left out.
        changed.or_else(|error| if names_a_limit(&error) { Ok(()) } else { Err(error) })?;
    }
    Ok(by_keyword(operator, values, is_given))
}

fn names_a_limit(error: &Error) -> bool {
    error.reason().contains("limit")
}

fn is_clear(error: &Error, operator: &Operator) -> bool {
    let is_parameter = |name| operator.parameters().iter().any(|parameter| parameter.name() == name);
    match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::Unsupported => {
            error.argument().is_some_and(is_parameter) || names_a_limit(error)
        }
        // An operator raises a fault for a bad index or divisor. The checker's faults give a line of Rust, and it
        // also stops at the division that follows the operator's own fault.
        ErrorKind::Fault => {
            let says = |part| error.reason().contains(part);
            !says(".rs:") || says("division.rs:") && says("integer division by zero")
        }
        _ => false,
    }
}

/// Whether the call gave a result.
fn check_call(device: &Device, operator: &Operator, call: &[(&str, Value)]) -> Checked<bool> {
    let called = catch_unwind(AssertUnwindSafe(|| operator.call(device, &[], call)));
    let finished = device.synchronize();
    match called.map_err(|_| "panicked")?.and(finished) {
        Err(error) if !is_clear(&error, operator) => Err(format!("{:?}: {error}", error.kind()).into()),
        outcome => Ok(outcome.is_ok()),
    }
}

/// The cases of each operator that are small enough to be quick.
fn small_cases<'a>(cases: &'a [Case], choice: &Choice) -> Checked<BTreeMap<&'static str, Vec<&'a Case>>> {
    let mut by_operator = BTreeMap::<_, Vec<_>>::new();
    for case in cases.iter().filter(|case| choice.has_case(case)) {
        by_operator.entry(ops::find(&case.op)?.name()).or_default().push(case);
    }
    let elements = |case: &Case| case.tensors.iter().map(|t| t.sizes.iter().product::<usize>()).max().unwrap_or(0);
    for cases in by_operator.values_mut() {
        let most = cases.iter().map(|case| elements(case)).min().unwrap_or(0).max(2000);
        cases.retain(|case| elements(case) <= most);
    }
    Ok(by_operator)
}

#[test]
fn changed_arguments_give_a_result_or_a_clear_error() -> Checked {
    let (choice, seeds) = (Choice::from_environment(), std::env::var("TILEWRIGHT_MUTANTS").ok());
    let (first, end) = seeds.as_deref().unwrap_or("0..16").split_once("..").ok_or("the seeds must be like 0..500")?;
    let (full, portable) = (&Device::open(Backend::Check, false)?, &Device::open(Backend::Check, true)?);
    let splitting = &Device::open_with_target(Backend::Check, false, |t| t.max_binding_bytes = 256)?;
    let (mut results, mut errors, mut failures) = (0, 0, Vec::new());
    for family in Family::all()?.iter().filter(|family| choice.has_family(family)) {
        let (arrays, cases) = (SafeTensors::deserialize(&family.bytes)?, family.cases()?);
        for (name, cases) in small_cases(&cases, &choice)? {
            for seed in first.parse::<u64>()?..end.parse()? {
                let mut rng =
                    Rng::with_seed(name.bytes().fold(seed, |mix, byte| mix.wrapping_mul(131) ^ u64::from(byte)));
                let case = cases[rng.usize(..cases.len())];
                let (device, other_device) =
                    [(full, portable), (splitting, full), (full, portable), (portable, full)][seed as usize % 4];
                let call = mutant(&mut Mutator { rng, device, other_device }, case, &arrays)?;
                if seeds.is_some() {
                    eprintln!("{name}, seed {seed}: {call:?}");
                }
                match check_call(device, ops::find(name)?, &call) {
                    Ok(true) => results += 1,
                    Ok(false) => errors += 1,
                    Err(failure) => failures.push(format!("{name}, seed {seed}: {failure}\n    {call:?}")),
                }
            }
        }
    }
    assert!(failures.is_empty(), "{} calls went wrong:\n{}", failures.len(), failures.join("\n"));
    let is_telling = if seeds.is_some() { results + errors > 0 } else { results > 0 && errors > 0 };
    assert!(is_telling, "there were {results} results and {errors} errors");
    Ok(())
}

/// Chance alone would leave some parameters out.
#[test]
fn each_integer_at_its_edges_and_each_tensor_on_another_device_is_clear() -> Checked {
    let choice = Choice::from_environment();
    let (device, other) = (&Device::open(Backend::Check, false)?, &Device::open(Backend::Cpu, false)?);
    let mut failures = Vec::new();
    for family in Family::all()?.iter().filter(|family| choice.has_family(family)) {
        let (arrays, cases) = (SafeTensors::deserialize(&family.bytes)?, family.cases()?);
        for (name, cases) in small_cases(&cases, &choice)? {
            let valid = cases.iter().filter(|case| matches!(case.outcome, Outcome::Returns { .. }));
            let fullest = valid.max_by_key(|case| case.tensors.len().min(8) + case.args.len() + case.kwargs.len());
            let (operator, (values, is_given)) =
                (ops::find(name)?, arguments(device, fullest.unwrap_or(&cases[0]), &arrays)?);
            for (at, parameter) in operator.parameters().iter().enumerate() {
                let with = |value| {
                    let (mut values, mut is_given) = (values.clone(), is_given.clone());
                    (values[at], is_given[at]) = (value, true);
                    by_keyword(operator, values, is_given)
                };
                for call in edge_values(&values[at], parameter.rust_type()).into_iter().map(with) {
                    failures.extend(
                        check_call(device, operator, &call).err().map(|error| format!("{name}: {error}\n    {call:?}")),
                    );
                }
                if let Some(call) = moved_to(other, &values[at])?.map(with) {
                    let error = operator.call(device, &[], &call).err();
                    if error.as_ref().and_then(Error::argument) != Some(parameter.name()) {
                        failures.push(format!("{name}: `{}` on another device gives {error:?}", parameter.name()));
                    }
                }
            }
        }
    }
    assert!(failures.is_empty(), "{} calls went wrong:\n{}", failures.len(), failures.join("\n"));
    Ok(())
}
