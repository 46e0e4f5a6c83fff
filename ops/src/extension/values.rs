//! Arguments and results as they cross over.

use crate::{Layout, MemoryFormat, Value};
use serde::{Deserialize, Serialize};
use tilewright_runtime::remote::{Storages, View};
use tilewright_runtime::{DType, Error, ErrorKind, Literal, Result};

/// A [`Literal`] whose floats are bits, since JSON has no NaN and no infinity.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Number {
    Bool(bool),
    Int(i64),
    Float(u64),
    Complex(u64, u64),
}

impl From<Literal> for Number {
    fn from(literal: Literal) -> Self {
        match literal {
            Literal::Bool(truth) => Self::Bool(truth),
            Literal::Int(whole) => Self::Int(whole),
            Literal::Float(real) => Self::Float(real.to_bits()),
            complex => Self::Complex(complex.to_f64().to_bits(), complex.imaginary().to_bits()),
        }
    }
}

impl From<Number> for Literal {
    fn from(number: Number) -> Self {
        match number {
            Number::Bool(truth) => Self::Bool(truth),
            Number::Int(whole) => Self::Int(whole),
            Number::Float(real) => Self::Float(f64::from_bits(real)),
            Number::Complex(re, im) => Self::Complex(f64::from_bits(re), f64::from_bits(im)),
        }
    }
}

/// A [`Value`] whose tensors are layouts over numbered storages.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Datum {
    None,
    Tensor(View),
    Number(Number),
    Str(String),
    DType(DType),
    Layout(Layout),
    MemoryFormat(MemoryFormat),
    List(Vec<Datum>),
}

impl Datum {
    pub fn of(value: &Value, storages: &mut Storages) -> Result<Self> {
        Ok(match value {
            Value::None => Self::None,
            Value::Tensor(tensor) => Self::Tensor(storages.view_of(tensor)?),
            Value::Number(number) => Self::Number((*number).into()),
            Value::Str(text) => Self::Str(text.clone()),
            Value::DType(dtype) => Self::DType(*dtype),
            Value::Layout(layout) => Self::Layout(*layout),
            Value::MemoryFormat(format) => Self::MemoryFormat(*format),
            Value::List(items) => Self::List(items.iter().map(|item| Self::of(item, storages)).collect::<Result<_>>()?),
            Value::Sparse(_) => {
                return Err(Error::new(ErrorKind::Unsupported, "a sparse tensor cannot cross to another library"));
            }
        })
    }

    pub fn value(&self, storages: &mut Storages) -> Result<Value> {
        Ok(match self {
            Self::None => Value::None,
            Self::Tensor(view) => Value::Tensor(storages.tensor(view)?),
            Self::Number(number) => Value::Number((*number).into()),
            Self::Str(text) => Value::Str(text.clone()),
            Self::DType(dtype) => Value::DType(*dtype),
            Self::Layout(layout) => Value::Layout(*layout),
            Self::MemoryFormat(format) => Value::MemoryFormat(*format),
            Self::List(items) => Value::List(items.iter().map(|item| item.value(storages)).collect::<Result<_>>()?),
        })
    }

    /// The storage of each tensor.
    pub fn storages(&self) -> Vec<usize> {
        match self {
            Self::Tensor(view) => vec![view.storage],
            Self::List(items) => items.iter().flat_map(Self::storages).collect(),
            _ => Vec::new(),
        }
    }
}
