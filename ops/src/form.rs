//! Values without their tensors' contents: what a plan is made for, and what it gives.

use crate::Value;
use std::hash::{Hash, Hasher};
use tilewright_runtime::{Literal, Tensor, TensorSpec};

/// A number that equals only one of the same kind and bits.
#[derive(Clone, Copy)]
pub(crate) struct Exact(pub Literal);

impl Exact {
    fn key(self) -> impl Hash + Eq {
        (std::mem::discriminant(&self.0), self.0.to_i64(), self.0.to_f64().to_bits(), self.0.imaginary().to_bits())
    }
}

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Exact {}

impl Hash for Exact {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

pub(crate) enum Form {
    None,
    Tensor(TensorSpec),
    Number(Exact),
    List(Vec<Form>),
}

impl Form {
    /// None for a value that no plan can hold, such as a sparse tensor.
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::None => Self::None,
            Value::Tensor(tensor) => Self::Tensor(tensor.spec()),
            Value::Number(number) => Self::Number(Exact(*number)),
            Value::List(items) => Self::List(items.iter().map(Self::of).collect::<Option<_>>()?),
            _ => return None,
        })
    }

    /// Whether a value has this form. Its tensors are added to `tensors` on the way.
    pub fn matches<'a>(&self, value: &'a Value, tensors: &mut impl Extend<&'a Tensor>) -> bool {
        match (self, value) {
            (Self::None, Value::None) => true,
            (Self::Tensor(spec), Value::Tensor(tensor)) => {
                tensors.extend([tensor]);
                (spec.dtype(), spec.offset(), spec.sizes(), spec.strides())
                    == (tensor.dtype(), tensor.offset(), tensor.sizes(), tensor.strides())
            }
            (Self::Number(known), Value::Number(number)) => *known == Exact(*number),
            (Self::List(forms), Value::List(items)) => {
                forms.len() == items.len() && forms.iter().zip(items).all(|(form, item)| form.matches(item, tensors))
            }
            _ => false,
        }
    }

    /// The value of this form with the next of these tensors.
    pub fn filled(&self, tensors: &mut impl Iterator<Item = Tensor>) -> Value {
        match self {
            Self::None => Value::None,
            Self::Tensor(_) => tensors.next().into(),
            Self::Number(number) => Value::Number(number.0),
            Self::List(forms) => Value::List(forms.iter().map(|form| form.filled(tensors)).collect()),
        }
    }
}

/// Every tensor in a value, in order.
pub(crate) fn tensors_in(value: &mut Value) -> Vec<&mut Tensor> {
    match value {
        Value::Tensor(tensor) => vec![tensor],
        Value::List(items) => items.iter_mut().flat_map(tensors_in).collect(),
        _ => Vec::new(),
    }
}
