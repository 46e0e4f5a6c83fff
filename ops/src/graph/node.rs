//! One call in a graph.

use super::{Origin, Variable, overload};
use crate::{Operator, Value, form::tensors_in};
use std::sync::Arc;
use tilewright_runtime::{Device, Error, ErrorKind, Result};

/// An argument of a call in a [`Graph`](super::Graph). Variables, and all that makes a [`Value`], convert into one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Argument {
    /// An input, or the result of an earlier call.
    Variable(Variable),
    /// The same in every run. A tensor here is not fused with: make it an input.
    Constant(Value),
    /// A list that may hold variables.
    List(Arc<[Argument]>),
}

impl From<Variable> for Argument {
    fn from(variable: Variable) -> Self {
        Self::Variable(variable)
    }
}

impl<T: Into<Value>> From<T> for Argument {
    fn from(constant: T) -> Self {
        Self::Constant(constant.into())
    }
}

impl Argument {
    pub(super) fn variables(&self) -> Vec<Variable> {
        match self {
            Self::Variable(variable) => vec![*variable],
            Self::Constant(_) => Vec::new(),
            Self::List(items) => items.iter().flat_map(Self::variables).collect(),
        }
    }

    pub(super) fn value<'a>(&self, lookup: &dyn Fn(Variable) -> &'a Value) -> Value {
        match self {
            Self::Variable(variable) => lookup(*variable).clone(),
            Self::Constant(value) => value.clone(),
            Self::List(items) => Value::List(items.iter().map(|item| item.value(lookup)).collect()),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    /// What the name may mean, the likeliest first. There is at least one.
    overloads: Vec<&'static Operator>,
    arguments: Vec<Argument>,
    first_result: usize,
    /// Into how many variables the operator's list goes, if it is unpacked.
    unpacked: Option<usize>,
}

impl Node {
    pub fn ignores_modes(&self) -> bool {
        self.overloads.iter().all(|overload| overload.has(crate::Effect::IgnoresModes))
    }

    /// The variable that it writes and gives back, if it works in place.
    pub fn written(&self) -> Option<Variable> {
        match self.arguments.first() {
            Some(&Argument::Variable(first)) if self.overloads[0].is_in_place() && self.unpacked.is_none() => {
                Some(first)
            }
            _ => None,
        }
    }

    pub fn new(name: &str, arguments: Vec<Argument>, first_result: usize, unpacked: Option<usize>) -> Result<Self> {
        let overloads = match name.split_once("::") {
            Some((namespace, stem)) => overload::named(namespace, stem, arguments.len()),
            None => vec![crate::find(name)?],
        };
        if overloads.is_empty() {
            return Err(Error::new(ErrorKind::Unsupported, "there is no such operator").in_operator(name));
        }
        Ok(Self { overloads, arguments, first_result, unpacked })
    }

    pub fn variables(&self) -> Vec<Variable> {
        self.arguments.iter().flat_map(Argument::variables).collect()
    }

    /// Whether a constant argument has a tensor in it.
    pub fn holds_a_tensor(&self) -> bool {
        self.arguments(&|_| &Value::None).iter_mut().any(|value| !tensors_in(value).is_empty())
    }

    pub fn results(&self) -> impl Iterator<Item = Variable> + use<> {
        (self.first_result..).take(self.unpacked.unwrap_or(1)).map(|result| Variable(Origin::Result(result)))
    }

    pub fn arguments<'a>(&self, lookup: &dyn Fn(Variable) -> &'a Value) -> Vec<Value> {
        self.arguments.iter().map(|argument| argument.value(lookup)).collect()
    }

    /// A value for each of [`results`](Self::results).
    pub fn run(&self, device: &Device, arguments: &[Value]) -> Result<Vec<Value>> {
        let operator = overload::likeliest(&self.overloads, arguments);
        let arguments = overload::adapted(device, operator.parameters(), arguments)
            .map_err(|error| error.in_operator(operator.name()))?;
        match (operator.call(device, &arguments, &[])?, self.unpacked) {
            (result, None) => Ok(vec![result]),
            (Value::List(results), Some(count)) if results.len() == count => Ok(results),
            (_, Some(count)) => Err(Error::new(ErrorKind::InvalidArgument, format!("does not give {count} results"))
                .in_operator(operator.name())),
        }
    }
}
