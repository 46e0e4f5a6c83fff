//! Values without their tensors' contents: what a plan is made for, and what it gives.

use crate::Value;
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};
use tilewright_runtime::{Literal, Tensor};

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
    Tensor,
    Number(Exact),
    List(Vec<Form>),
}

impl Form {
    /// None for a value that no plan can hold, such as a sparse tensor.
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::None => Self::None,
            Value::Tensor(_) => Self::Tensor,
            Value::Number(number) => Self::Number(Exact(*number)),
            Value::List(items) => Self::List(items.iter().map(Self::of).collect::<Option<_>>()?),
            _ => return None,
        })
    }

    /// The value of this form with the next of these tensors.
    pub fn filled(&self, tensors: &mut impl Iterator<Item = Tensor>) -> Value {
        match self {
            Self::None => Value::None,
            Self::Tensor => tensors.next().into(),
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

pub(crate) fn hash_all(values: &[Value], state: &mut impl Hasher) {
    values.len().hash(state);
    values.iter().for_each(|value| hash_value(value, state));
}

/// Hashes all of a value but its tensors, whose layouts a plan's key adds.
pub(crate) fn hash_value(value: &Value, state: &mut impl Hasher) {
    std::mem::discriminant(value).hash(state);
    match value {
        Value::None | Value::Tensor(_) | Value::Sparse(_) => {}
        Value::Number(number) => Exact(*number).hash(state),
        Value::Str(text) => text.hash(state),
        Value::DType(dtype) => dtype.hash(state),
        Value::Layout(layout) => layout.hash(state),
        Value::MemoryFormat(format) => format.hash(state),
        Value::List(items) => hash_all(items, state),
    }
}

/// The inputs of a plan.
pub(crate) type Tensors<'a> = SmallVec<[&'a Tensor; 16]>;

/// Adds the tensors of a value. None for a sparse tensor, which no plan takes.
#[inline]
pub(crate) fn gather<'a>(value: &'a Value, tensors: &mut Tensors<'a>) -> Option<()> {
    match value {
        Value::Tensor(tensor) => tensors.push(tensor),
        Value::List(items) => items.iter().try_for_each(|item| gather(item, tensors))?,
        Value::Sparse(_) => return None,
        _ => {}
    }
    Some(())
}
