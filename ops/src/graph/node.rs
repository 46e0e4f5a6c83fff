//! One call in a graph, and which overload it means.

use super::{Origin, Variable, composite};
use crate::{Layout, MemoryFormat, Operator, Parameter, Value, form::tensors_in};
use std::{
    borrow::Cow,
    sync::{Arc, LazyLock},
};
use tilewright_runtime::{DType, Device, Error, ErrorKind, Literal, Result};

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
    pub fn new(name: &str, arguments: Vec<Argument>, first_result: usize, unpacked: Option<usize>) -> Result<Self> {
        let overloads = match name.split_once("::") {
            Some((namespace, stem)) => overloads(&format!("{namespace}.{stem}."), arguments.len()),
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
        let fits = |operator: &&&Operator| {
            operator.parameters().iter().zip(arguments).all(|(parameter, argument)| is_of_kind(parameter, argument))
        };
        let operator = match &self.overloads[..] {
            [only] => only,
            several => several.iter().find(fits).unwrap_or(&several[0]),
        };
        let arguments =
            adapted(operator.parameters(), arguments).map_err(|error| error.in_operator(operator.name()))?;
        match (operator.call(device, &arguments, &[])?, self.unpacked) {
            (result, None) => Ok(vec![result]),
            (Value::List(results), Some(count)) if results.len() == count => Ok(results),
            (_, Some(count)) => Err(Error::new(ErrorKind::InvalidArgument, format!("does not give {count} results"))
                .in_operator(operator.name())),
        }
    }
}

/// The operators whose names start so, with the nearest to `count` parameters first.
fn overloads(prefix: &str, count: usize) -> Vec<&'static Operator> {
    static COMPOSITES: LazyLock<Vec<&'static Operator>> = LazyLock::new(|| {
        let mut all = Vec::new();
        composite::register_operators(&mut all);
        all
    });
    let all = crate::operators().iter().chain(&*COMPOSITES).copied();
    let mut named: Vec<_> = all.filter(|operator| operator.names.iter().any(|name| name.starts_with(prefix))).collect();
    named.sort_by_key(|operator| operator.parameters().len().checked_sub(count).unwrap_or(usize::MAX));
    named
}

/// Enough to tell overloads apart.
fn is_of_kind(parameter: &Parameter, argument: &Value) -> bool {
    let mentions = |word: &str| parameter.rust_type().contains(word);
    match argument {
        Value::None => mentions("Option"),
        Value::List(_) => mentions("["),
        Value::Str(_) => mentions("str"),
        Value::Tensor(_) => mentions("Operand") || mentions("Tensor") && !mentions("["),
        _ => !mentions("Tensor") && !mentions("str"),
    }
}

/// The arguments as an operator takes them. TorchScript numbers its dtypes, layouts and memory formats, and follows a
/// layout with a device and whether to pin memory.
fn adapted<'a>(parameters: &[Parameter], arguments: &'a [Value]) -> Result<Cow<'a, [Value]>> {
    let mut arguments = Cow::Borrowed(arguments);
    if let Some(layout) = parameters.iter().position(|parameter| parameter.name() == "layout")
        && arguments.len() == parameters.len() + 2
    {
        arguments.to_mut().drain(layout + 1..layout + 3);
    }
    for (position, parameter) in parameters.iter().enumerate().take(arguments.len()) {
        let Value::Number(Literal::Int(code)) = arguments[position] else { continue };
        let Some(kind) =
            ["DType", "Layout", "MemoryFormat"].into_iter().find(|kind| parameter.rust_type().contains(kind))
        else {
            continue;
        };
        let unknown =
            || Error::unsupported(parameter.name(), format!("is PyTorch's number {code}, which tilewright lacks"));
        arguments.to_mut()[position] = numbered(kind, code).ok_or_else(unknown)?;
    }
    Ok(arguments)
}

fn numbered(kind: &str, code: i64) -> Option<Value> {
    Some(match (kind, code) {
        ("DType", 0) => DType::U8.into(),
        ("DType", 3) => DType::I32.into(),
        ("DType", 4) => DType::I64.into(),
        ("DType", 5) => DType::F16.into(),
        ("DType", 6) => DType::F32.into(),
        ("DType", 7) => DType::F64.into(),
        ("DType", 8) => DType::Complex32.into(),
        ("DType", 9) => DType::Complex64.into(),
        ("DType", 11) => DType::Bool.into(),
        ("DType", 15) => DType::Bf16.into(),
        ("Layout", 0) => Layout::Strided.into(),
        ("MemoryFormat", 0) => MemoryFormat::Contiguous.into(),
        ("MemoryFormat", 1) => MemoryFormat::Preserve.into(),
        ("MemoryFormat", 2) => MemoryFormat::ChannelsLast.into(),
        ("MemoryFormat", 3) => MemoryFormat::ChannelsLast3d.into(),
        _ => return None,
    })
}
