//! The types that a parameter can have.

use super::{Kind, Layout, MemoryFormat, Operand, Parameter, Value};
use smallvec::SmallVec;
use tilewright_runtime::{DType, Device, Error, ErrorKind, Literal, Result, Tensor};

/// A parameter type. It is made in two steps, because a slice needs somewhere for its items to live.
#[doc(hidden)]
pub trait Decode<'a> {
    const KIND: Kind;
    const IS_LIST: bool = false;
    const IS_OPTIONAL: bool = false;
    type Held;

    fn decode(value: &'a Value) -> Result<Self::Held>;

    /// [`decode`](Self::decode), for this parameter of a call on this device, which may have left it out.
    fn decode_for(_parameter: &Parameter, _device: &'a Device, value: Option<&'a Value>) -> Result<Option<Self::Held>> {
        value.map(Self::decode).transpose()
    }

    fn lend(held: &'a Self::Held) -> Self;
}

/// The call's own device, whichever the argument names.
impl<'a> Decode<'a> for &'a Device {
    const KIND: Kind = Kind::Device;
    type Held = Self;

    fn decode(value: &'a Value) -> Result<Self> {
        Err(mismatch("a device", value))
    }

    fn decode_for(_parameter: &Parameter, device: &'a Device, _value: Option<&'a Value>) -> Result<Option<Self>> {
        Ok(Some(device))
    }

    fn lend(held: &Self) -> Self {
        held
    }
}

macro_rules! decode_copies {
    ($($ty:ty, $kind:ident, $expected:literal { $($pattern:pat => $decoded:expr),* })*) => {$(
        impl<'a> Decode<'a> for $ty {
            const KIND: Kind = Kind::$kind;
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
    &'a Tensor, Tensor, "a tensor" { Value::Tensor(tensor) => tensor }
    Operand<'a>, Operand, "a tensor or a number" {
        Value::Tensor(tensor) => Operand::Tensor(tensor),
        Value::Number(number) => Operand::Number(*number)
    }
    Literal, Number, "a number" { Value::Number(number) => *number }
    i64, Int, "an integer" { Value::Number(Literal::Int(number)) => *number }
    f64, Float, "a real number" {
        Value::Number(number @ (Literal::Float(_) | Literal::Int(_) | Literal::Bool(_))) => number.to_f64()
    }
    bool, Bool, "true or false" {
        Value::Number(Literal::Bool(truth)) => *truth,
        Value::Number(Literal::Int(number @ (0 | 1))) => *number == 1
    }
    &'a str, Str, "a string" { Value::Str(text) => text }
    DType, DType, "a dtype" { Value::DType(dtype) => *dtype }
    Layout, Layout, "a layout" { Value::Layout(layout) => *layout }
    MemoryFormat, MemoryFormat, "a memory format" { Value::MemoryFormat(format) => *format }
}

impl<'a, T: Decode<'a>> Decode<'a> for Option<T> {
    const KIND: Kind = T::KIND;
    const IS_LIST: bool = T::IS_LIST;
    const IS_OPTIONAL: bool = true;
    type Held = Option<T::Held>;

    fn decode(value: &'a Value) -> Result<Self::Held> {
        if let Value::None = value { Ok(None) } else { T::decode(value).map(Some) }
    }

    fn lend(held: &'a Self::Held) -> Self {
        held.as_ref().map(T::lend)
    }
}

macro_rules! decode_lists {
    ($($item:ty, $kind:ident: $decode_item:expr;)*) => {$(
        impl<'a> Decode<'a> for &'a [$item] {
            const KIND: Kind = Kind::$kind;
            const IS_LIST: bool = true;
            type Held = SmallVec<[$item; 6]>;

            fn decode(value: &'a Value) -> Result<Self::Held> {
                decode_list(value, $decode_item)
            }

            fn decode_for(parameter: &Parameter, _: &'a Device, value: Option<&'a Value>) -> Result<Option<Self::Held>> {
                let items = value.map(Self::decode).transpose()?;
                let is_for_both = parameter.is_pair && matches!(value, Some(Value::Number(_)));
                Ok(if is_for_both { items.map(|one| one.into_iter().cycle().take(2).collect()) } else { items })
            }

            fn lend(held: &'a Self::Held) -> Self {
                held
            }
        }
    )*};
}

decode_lists! {
    i64, Int: i64::decode;
    f64, Float: f64::decode;
    bool, Bool: bool::decode;
    Tensor, Tensor: |item| <&Tensor>::decode(item).cloned();
    Option<Tensor>, Tensor: |item| Ok(<Option<&Tensor>>::decode(item)?.cloned());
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
