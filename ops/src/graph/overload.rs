//! Which operator a call such as `aten::add` means, and its arguments as that takes them.

use crate::{Kind, Layout, MemoryFormat, Operator, Parameter, Value, copy::full, promotion::default_dtype, registry};
use std::borrow::Cow;
use tilewright_runtime::{DType, Device, Error, Literal, Result};

/// The operators of this name, with the nearest to `count` parameters first.
pub(super) fn named(namespace: &str, stem: &str, count: usize) -> Vec<&'static Operator> {
    let mut named = registry::overloads(namespace, stem);
    named.sort_by_key(|operator| operator.parameters().len().checked_sub(count).unwrap_or(usize::MAX));
    named
}

/// The first of the overloads, of which there are some, that the arguments fit best. If none fits, it will say why.
pub(super) fn likeliest(overloads: &[&'static Operator], arguments: &[Value]) -> &'static Operator {
    let misfit = |operator: &&Operator| {
        let parameters = operator.parameters();
        let is_short = parameters.iter().skip(arguments.len()).any(Parameter::is_required);
        let strangers = parameters.iter().zip(arguments).filter(|(parameter, argument)| !parameter.suits(argument));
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

/// Whether an operator on tensors or numbers gets numbers alone, and so no device to work on.
fn lacks_a_tensor(parameters: &[Parameter], arguments: &[Value]) -> bool {
    let is_operand = |parameter: &Parameter| parameter.kind() == Kind::Operand && !parameter.is_optional();
    let is_elementwise = parameters.len() > 1 && parameters[..2].iter().all(is_operand);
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
    if let Some(layout) = parameters.iter().position(|parameter| parameter.kind() == Kind::Layout)
        && arguments.len() == parameters.len() + 2
    {
        arguments.to_mut().drain(layout + 1..layout + 3);
    }
    let tensor = |number| full(device, &[], default_dtype(number), number).map(Value::Tensor);
    for (position, parameter) in parameters.iter().enumerate().take(arguments.len()) {
        let adapted = match (&arguments[position], parameter.kind()) {
            (Value::Number(number), kind) if kind == Kind::Tensor || lacks_a_tensor(parameters, &arguments) => {
                tensor(*number)?
            }
            (Value::Number(Literal::Int(code)), kind @ (Kind::DType | Kind::Layout | Kind::MemoryFormat)) => {
                let cause = || format!("is PyTorch's number {code}, which tilewright lacks");
                numbered(kind, *code).ok_or_else(|| Error::unsupported(parameter.name(), cause()))?
            }
            (Value::List(items), Kind::Tensor) if items.iter().any(|item| matches!(item, Value::Number(_))) => {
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

fn numbered(kind: Kind, code: i64) -> Option<Value> {
    Some(match (kind, code) {
        (Kind::DType, 0) => DType::U8.into(),
        (Kind::DType, 1) => DType::I8.into(),
        (Kind::DType, 2) => DType::I16.into(),
        (Kind::DType, 3) => DType::I32.into(),
        (Kind::DType, 4) => DType::I64.into(),
        (Kind::DType, 5) => DType::F16.into(),
        (Kind::DType, 6) => DType::F32.into(),
        (Kind::DType, 7) => DType::F64.into(),
        (Kind::DType, 8) => DType::Complex32.into(),
        (Kind::DType, 9) => DType::Complex64.into(),
        (Kind::DType, 11) => DType::Bool.into(),
        (Kind::DType, 15) => DType::Bf16.into(),
        (Kind::Layout, 0) => Layout::Strided.into(),
        (Kind::MemoryFormat, 0) => MemoryFormat::Contiguous.into(),
        (Kind::MemoryFormat, 1) => MemoryFormat::Preserve.into(),
        (Kind::MemoryFormat, 2) => MemoryFormat::ChannelsLast.into(),
        (Kind::MemoryFormat, 3) => MemoryFormat::ChannelsLast3d.into(),
        _ => return None,
    })
}
