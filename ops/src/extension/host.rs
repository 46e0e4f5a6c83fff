//! The side that has the device: it registers a guest's operators, and runs their plans.

use super::protocol::{self, Action, Call, CallPlan, Description, MapSource, ParameterDescription, Request};
use super::values::Datum;
use crate::engines::formula::{Function, Imported, ImportedFormulas};
use crate::engines::map::{self, Source};
use crate::registry::{Arguments, Declaration};
use crate::{Effect, Operator, Parameter, Value, form::tensors_in, promotion::default_float};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::DeserializeOwned;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};
use tilewright_runtime::remote::{DeviceFacts, RemoteFunction, Signature, Storages, intern};
use tilewright_runtime::{Error, ErrorKind, Result, prelude::*};

type Exchange = dyn Fn(&str) -> Result<String> + Send + Sync;

/// [Registers](crate::register) the operators of another library, for the rest of the process, and gives them.
///
/// `exchange` passes a request to that library's [`answer`](super::answer), and may be called on any thread. A library
/// that was built with another version of tilewright is refused.
pub fn load(exchange: impl Fn(&str) -> Result<String> + Send + Sync + 'static) -> Result<Vec<&'static Operator>> {
    let guest = Guest { exchange: AssertUnwindSafe(Box::new(exchange)), formulas: Mutex::default() };
    let descriptions: Vec<Description> = guest.ask(&Request::Operators)?;
    let guest: &'static Guest = Box::leak(Box::new(guest));
    let operators = descriptions.iter().map(|description| guest.operator(description)).collect::<Result<Vec<_>>>()?;
    let names: Vec<_> = operators.iter().map(Operator::name).collect();
    crate::register(operators)?;
    names.into_iter().map(crate::find).collect()
}

struct Guest {
    exchange: AssertUnwindSafe<Box<Exchange>>,
    /// A kernel inlines a formula once for each element that a thread holds.
    formulas: Mutex<FxHashMap<(usize, Signature), Arc<RemoteFunction>>>,
}

impl Guest {
    fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let answer = (self.exchange.0)(&protocol::write(request))?;
        protocol::read(&answer)?
    }

    fn operator(&'static self, description: &Description) -> Result<Operator> {
        let Description { names, crate_name, function, doc, parameters, returns, effects } = description;
        let names: &[_] = Vec::from_iter(names.iter().map(|name| intern(name))).leak();
        if effects.iter().any(|effect| matches!(effect, Effect::Random | Effect::ReadsBack)) {
            let cause = "an operator of another library can neither draw random numbers nor read a tensor";
            return Err(Error::new(ErrorKind::Unsupported, cause).in_operator(names[0]));
        }
        let parameter = |own: &ParameterDescription| {
            let plain =
                Parameter::new(intern(&own.name), intern(&own.rust_type), own.kind, own.is_list, own.is_optional);
            if let Some(default) = &own.default { plain.or(intern(default)) } else { plain }
        };
        let is_in_place = effects.contains(&Effect::InPlace);
        let declaration = Declaration {
            names,
            crate_name: intern(crate_name),
            function: intern(function),
            doc_lines: Vec::from_iter(doc.lines().map(|line| intern(&format!(" {line}")))).leak(),
            parameters: Vec::from_iter(parameters.iter().map(parameter)).leak(),
            returns: intern(returns),
            run: Box::leak(Box::new(move |arguments: &Arguments<'_>| self.call(names[0], is_in_place, arguments))),
        };
        Ok(Operator::new(Box::leak(Box::new(declaration))).with(effects))
    }

    fn call(&'static self, operator: &str, is_in_place: bool, given: &Arguments<'_>) -> Result<Value> {
        let device = given.device();
        let (mut storages, mut arguments) = (Storages::new(device), Vec::new());
        for (name, value) in given.by_keyword()? {
            arguments.push((name.into(), Datum::of(value, &mut storages).map_err(|error| error.for_argument(name))?));
        }
        let (facts, sizes) = (DeviceFacts::of(device), storages.sizes().to_vec());
        let call = Call {
            operator: operator.into(),
            device: facts,
            default_float: default_float(),
            storages: sizes,
            arguments,
        };
        let plan: CallPlan = self.ask(&Request::Call(call.clone()))?;
        refuse_hidden_writes(&call, &plan, is_in_place)?;

        let mut own = storages.ids();
        storages.grow_to(&plan.storages);
        self.run(&plan, &mut storages)?;
        let mut result = plan.result.value(&mut storages)?;
        if !is_in_place {
            // PyTorch takes each result of such an operator for a new tensor.
            for tensor in tensors_in(&mut result).into_iter().filter(|tensor| !own.insert(tensor.storage_id())) {
                *tensor = crate::clone(tensor)?;
            }
        }
        Ok(result)
    }

    fn run(&'static self, plan: &CallPlan, storages: &mut Storages) -> Result<()> {
        let mut needed: FxHashSet<_> = plan.result.storages().into_iter().collect();
        let last_uses =
            |step: &Action| Vec::from_iter(step.storages().iter().map(|own| own.0).filter(|&own| needed.insert(own)));
        let releases: Vec<_> = plan.steps.iter().rev().map(last_uses).collect();
        for (step, released) in plan.steps.iter().zip(releases.into_iter().rev()) {
            match step {
                // A kernel, since a plan cannot hold a clear.
                Action::Clear(view) => _ = crate::fill_(&storages.tensor(view)?, 0)?,
                Action::Launch(launch) => launch.run(storages, &plan.kernels)?,
                Action::Map { formula, compute, sources, outputs } => {
                    let value = |source: &MapSource| match source {
                        MapSource::Tensor(view) => storages.tensor(view).map(Some),
                        MapSource::Number(..) => Ok(None),
                    };
                    let tensors = sources.iter().map(value).collect::<Result<Vec<_>>>()?;
                    let source = |at: usize| match (&sources[at], &tensors[at]) {
                        (&MapSource::Number(number, dtype), _) => Some(Source::Number(number.into(), dtype)),
                        (_, tensor) => tensor.as_ref().map(Source::Tensor),
                    };
                    let sources: Vec<_> = (0..sources.len()).filter_map(source).collect();
                    let outputs = outputs.iter().map(|view| storages.tensor(view)).collect::<Result<Vec<_>>>()?;
                    let formula = Function::Imported(Imported { from: self, number: *formula, compute: *compute });
                    map::run(formula, &sources, &outputs.iter().collect::<Vec<_>>())?;
                }
            }
            released.into_iter().for_each(|storage| storages.release(storage));
        }
        Ok(())
    }
}

impl ImportedFormulas for Guest {
    fn apply(&self, number: usize, arguments: Vector<Any>) -> Vector<Any> {
        let key = (number, Signature::of(arguments));
        // The lock is not held while the guest works, since `exchange` may wait for another thread that needs it.
        let formulas = || self.formulas.lock().unwrap_or_else(PoisonError::into_inner);
        let known = formulas().get(&key).cloned();
        let function = known.unwrap_or_else(|| {
            let answer = self.ask(&Request::Formula(number, key.1.clone()));
            let function: Arc<RemoteFunction> = Arc::new(answer.unwrap_or_else(|error| refuse(error.reason())));
            formulas().insert(key, function.clone());
            function
        });
        function.inline(arguments)
    }
}

/// Autograd and compiled graphs would go wrong if a tensor changed unannounced.
fn refuse_hidden_writes(call: &Call, plan: &CallPlan, is_in_place: bool) -> Result<()> {
    let written: FxHashSet<_> =
        plan.steps.iter().flat_map(Action::storages).filter(|own| own.1).map(|own| own.0).collect();
    let declared = call.arguments.first().filter(|_| is_in_place).map_or(Vec::new(), |(_, first)| first.storages());
    let is_hidden = |storage: &usize| written.contains(storage) && !declared.contains(storage);
    match call.arguments.iter().find(|(_, datum)| datum.storages().iter().any(is_hidden)) {
        None => Ok(()),
        Some((name, _)) => Err(Error::unsupported(
            name,
            "is written to, which only the first argument of a name that ends in `_` may be",
        )),
    }
}
