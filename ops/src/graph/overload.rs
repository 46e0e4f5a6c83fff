//! Which operator a call such as `aten::add` means, and its arguments as that takes them.

use super::composite;
use crate::{Layout, MemoryFormat, Operator, Parameter, Value, copy::full, promotion::default_dtype};
use std::{borrow::Cow, sync::LazyLock};
use tilewright_runtime::{DType, Device, Error, Literal, Result};

/// Names that mean another operator, with the same parameters.
const SYNONYMS: [(&str, &str); 17] = [
    ("__and__", "bitwise_and"),
    ("__iand__", "bitwise_and_"),
    ("__ior__", "bitwise_or_"),
    ("__ixor__", "bitwise_xor_"),
    ("__or__", "bitwise_or"),
    ("__xor__", "bitwise_xor"),
    ("adaptive_avg_pool2d", "_adaptive_avg_pool2d"),
    ("broadcast_to", "expand"),
    ("clip", "clamp"),
    ("concat", "cat"),
    ("concatenate", "cat"),
    ("grid_sampler", "grid_sampler_2d"),
    ("special_erf", "erf"),
    ("special_expit", "sigmoid"),
    ("swapaxes", "transpose"),
    ("swapdims", "transpose"),
    ("unsafe_split", "split"),
];

/// The operators of this name, with the nearest to `count` parameters first.
pub(super) fn named(namespace: &str, stem: &str, count: usize) -> Vec<&'static Operator> {
    static COMPOSITES: LazyLock<Vec<&'static Operator>> = LazyLock::new(|| {
        let mut all = Vec::new();
        composite::register_operators(&mut all);
        all
    });
    let stem = SYNONYMS.iter().find(|(synonym, _)| *synonym == stem).map_or(stem, |(_, meant)| meant);
    let (prefix, all) = (format!("{namespace}.{stem}."), crate::operators().iter().chain(&*COMPOSITES).copied());
    let mut named: Vec<_> =
        all.filter(|operator| operator.names.iter().any(|name| name.starts_with(&prefix))).collect();
    named.sort_by_key(|operator| operator.parameters().len().checked_sub(count).unwrap_or(usize::MAX));
    named
}

/// The first of the overloads, of which there are some, that the arguments fit best. If none fits, it will say why.
pub(super) fn likeliest(overloads: &[&'static Operator], arguments: &[Value]) -> &'static Operator {
    let misfit = |operator: &&Operator| {
        let parameters = operator.parameters();
        let is_short = parameters.iter().skip(arguments.len()).any(|parameter| parameter.default().is_none());
        let strangers =
            parameters.iter().zip(arguments).filter(|(parameter, argument)| !is_of_kind(parameter, argument));
        (
            is_short || arguments.len() > parameters.len(),
            strangers.count() + usize::from(lacks_a_tensor(parameters, arguments)),
        )
    };
    match overloads {
        [only] => only,
        several => several.iter().copied().min_by_key(misfit).unwrap_or(several[0]),
    }
}

/// Enough to tell overloads apart.
fn is_of_kind(parameter: &Parameter, argument: &Value) -> bool {
    let mentions = |word: &str| parameter.rust_type().contains(word);
    let is_list = mentions("[") || mentions("Pair");
    match argument {
        Value::None => mentions("Option") || mentions("Device"),
        Value::Str(_) => mentions("str") || mentions("Device"),
        Value::List(items) => {
            is_list && items.first().is_none_or(|first| matches!(first, Value::Number(_)) != mentions("Tensor"))
        }
        _ if is_list => false,
        Value::Tensor(_) => mentions("Operand") || mentions("Tensor"),
        Value::Number(Literal::Bool(_)) => !["Tensor", "str", "i64", "Device"].into_iter().any(mentions),
        _ => !["Tensor", "str", "bool", "Device"].into_iter().any(mentions),
    }
}

/// Whether an operator on tensors or numbers gets numbers alone, and so no device to work on.
fn lacks_a_tensor(parameters: &[Parameter], arguments: &[Value]) -> bool {
    let is_elementwise = parameters.len() > 1 && parameters[..2].iter().all(|own| own.rust_type() == "Operand");
    is_elementwise && matches!(arguments, [Value::Number(_), Value::Number(_), ..])
}

/// The arguments as an operator takes them.
///
/// TorchScript numbers its dtypes, layouts and memory formats, and follows a layout with a device and whether to pin
/// memory. A tensor that a trace made of a number is still that number here, until an operator needs the tensor.
pub(super) fn adapted<'a>(
    device: &Device,
    parameters: &[Parameter],
    arguments: &'a [Value],
) -> Result<Cow<'a, [Value]>> {
    let mut arguments = Cow::Borrowed(arguments);
    if let Some(layout) = parameters.iter().position(|parameter| parameter.name() == "layout")
        && arguments.len() == parameters.len() + 2
    {
        arguments.to_mut().drain(layout + 1..layout + 3);
    }
    let tensor = |number| full(device, &[], default_dtype(number), number).map(Value::Tensor);
    for (position, parameter) in parameters.iter().enumerate().take(arguments.len()) {
        let mentions = |word: &str| parameter.rust_type().contains(word);
        let adapted = match &arguments[position] {
            Value::Number(number) if mentions("Tensor") || lacks_a_tensor(parameters, &arguments) => tensor(*number)?,
            Value::Number(Literal::Int(code)) => {
                let Some(kind) = ["DType", "Layout", "MemoryFormat"].into_iter().find(|kind| mentions(kind)) else {
                    continue;
                };
                let cause = || format!("is PyTorch's number {code}, which tilewright lacks");
                numbered(kind, *code).ok_or_else(|| Error::unsupported(parameter.name(), cause()))?
            }
            Value::List(items) if items.iter().any(|item| matches!(item, Value::Number(_))) && mentions("Tensor") => {
                let item =
                    |item: &Value| if let Value::Number(number) = item { tensor(*number) } else { Ok(item.clone()) };
                Value::List(items.iter().map(item).collect::<Result<_>>()?)
            }
            _ => continue,
        };
        arguments.to_mut()[position] = adapted;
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
