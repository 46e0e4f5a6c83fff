//! The types that a parameter can have.

use super::{Layout, MemoryFormat, Operand, Parameter, Value};
use smallvec::SmallVec;
use tilewright_runtime::{DType, Device, Error, ErrorKind, Literal, Result, Tensor};

/// A parameter type. It is made in two steps, because a slice needs somewhere for its items to live.
pub(crate) trait Decode<'a> {
    type Held;

    fn decode(value: &'a Value) -> Result<Self::Held>;

    /// [`decode`](Self::decode), for this parameter of a call on this device.
    fn decode_for(_parameter: &Parameter, _device: &'a Device, value: &'a Value) -> Result<Self::Held> {
        Self::decode(value)
    }

    fn lend(held: &'a Self::Held) -> Self;
}

/// The call's own device, whichever the argument names.
impl<'a> Decode<'a> for &'a Device {
    type Held = Self;

    fn decode(value: &'a Value) -> Result<Self> {
        Err(mismatch("a device", value))
    }

    fn decode_for(_parameter: &Parameter, device: &'a Device, _value: &'a Value) -> Result<Self> {
        Ok(device)
    }

    fn lend(held: &Self) -> Self {
        held
    }
}

macro_rules! decode_copies {
    ($($ty:ty, $expected:literal { $($pattern:pat => $decoded:expr),* })*) => {$(
        impl<'a> Decode<'a> for $ty {
            type Held = Self;

            fn decode(value: &'a Value) -> Result<Self> {
                match value {
                    $($pattern => Ok($decoded),)*
                    other => Err(mismatch($expected, other)),
                }
            }

            fn lend(held: &Self) -> Self {
                *held
            }
        }
    )*};
}

decode_copies! {
    &'a Tensor, "a tensor" { Value::Tensor(tensor) => tensor }
    Operand<'a>, "a tensor or a number" {
        Value::Tensor(tensor) => Operand::Tensor(tensor),
        Value::Number(number) => Operand::Number(*number)
    }
    Literal, "a number" { Value::Number(number) => *number }
    i64, "an integer" { Value::Number(Literal::Int(number)) => *number }
    f64, "a real number" {
        Value::Number(number @ (Literal::Float(_) | Literal::Int(_) | Literal::Bool(_))) => number.to_f64()
    }
    bool, "true or false" {
        Value::Number(Literal::Bool(truth)) => *truth,
        Value::Number(Literal::Int(number @ (0 | 1))) => *number == 1
    }
    &'a str, "a string" { Value::Str(text) => text }
    DType, "a dtype" { Value::DType(dtype) => *dtype }
    Layout, "a layout" { Value::Layout(layout) => *layout }
    MemoryFormat, "a memory format" { Value::MemoryFormat(format) => *format }
}

impl<'a, T: Decode<'a>> Decode<'a> for Option<T> {
    type Held = Option<T::Held>;

    fn decode(value: &'a Value) -> Result<Self::Held> {
        if let Value::None = value { Ok(None) } else { T::decode(value).map(Some) }
    }

    fn lend(held: &'a Self::Held) -> Self {
        held.as_ref().map(T::lend)
    }
}

macro_rules! decode_lists {
    ($($item:ty: $decode_item:expr;)*) => {$(
        impl<'a> Decode<'a> for &'a [$item] {
            type Held = SmallVec<[$item; 6]>;

            fn decode(value: &'a Value) -> Result<Self::Held> {
                decode_list(value, $decode_item)
            }

            fn decode_for(parameter: &Parameter, _device: &'a Device, value: &'a Value) -> Result<Self::Held> {
                match value {
                    Value::Number(_) if parameter.rust_type == "&Pair" => Ok(Self::decode(value)?.into_iter().cycle().take(2).collect()),
                    _ => Self::decode(value),
                }
            }

            fn lend(held: &'a Self::Held) -> Self {
                held
            }
        }
    )*};
}

decode_lists! {
    i64: i64::decode;
    f64: f64::decode;
    bool: bool::decode;
    Tensor: |item| <&Tensor>::decode(item).cloned();
    Option<Tensor>: |item| Ok(<Option<&Tensor>>::decode(item)?.cloned());
}

fn decode_list<'a, T>(value: &'a Value, decode_item: impl Fn(&'a Value) -> Result<T>) -> Result<SmallVec<[T; 6]>> {
    let items = match value {
        Value::List(items) => items,
        Value::Number(Literal::Int(_)) => std::slice::from_ref(value),
        other => return Err(mismatch("a list", other)),
    };
    let in_item = |index, error: Error| Error::new(error.kind(), format!("item {index}: {}", error.reason()));
    items.iter().enumerate().map(|(index, item)| decode_item(item).map_err(|error| in_item(index, error))).collect()
}

#[cold]
fn mismatch(expected: &str, found: &Value) -> Error {
    let found = match found {
        Value::None => "None".into(),
        Value::Tensor(_) => "a tensor".into(),
        Value::Number(Literal::Bool(truth)) => truth.to_string(),
        Value::Number(Literal::Int(number)) => number.to_string(),
        Value::Number(Literal::Float(number)) => format!("{number:?}"),
        Value::Number(_) => "a complex number".into(),
        Value::Str(_) => "a string".into(),
        Value::DType(dtype) => format!("the dtype {dtype}"),
        Value::Layout(_) => "a layout".into(),
        Value::MemoryFormat(_) => "a memory format".into(),
        Value::List(_) => "a list".into(),
        Value::Sparse(_) => "a sparse tensor".into(),
    };
    Error::new(ErrorKind::InvalidArgument, format!("expected {expected}, got {found}"))
}
