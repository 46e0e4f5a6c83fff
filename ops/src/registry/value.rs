//! What operators take and give.

use tilewright_runtime::{DType, Literal, Tensor};

/// An argument or a result of [`call`](crate::call).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// An optional argument or result that is absent.
    None,
    /// A strided tensor.
    Tensor(Tensor),
    /// A number or a truth value.
    Number(Literal),
    /// The name of a mode.
    Str(String),
    /// An element type.
    DType(DType),
    /// A way to store a tensor.
    Layout(Layout),
    /// An order of axes in memory.
    MemoryFormat(MemoryFormat),
    /// A list, or the results of an operator that has several.
    List(Vec<Value>),
    /// A sparse tensor.
    Sparse(SparseCoo),
}

/// A number for the rows and one for the columns. In a call by name, an integer that is in no list stands for both.
pub type Pair = [i64];

/// A way to store a tensor, as `torch.layout`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Layout {
    /// A [`Tensor`].
    Strided,
    /// A [`SparseCoo`].
    SparseCoo,
}

/// The order of a new tensor's axes in memory, as `torch.memory_format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum MemoryFormat {
    /// Row-major.
    Contiguous,
    /// The order that the input has.
    Preserve,
    /// Four axes, with the second innermost.
    ChannelsLast,
    /// Five axes, with the second innermost.
    ChannelsLast3d,
}

/// A sparse tensor: coordinates, and a value or a dense slice for each. A coordinate may occur more than once.
#[derive(Clone, Debug)]
pub struct SparseCoo(Box<SparseParts>);

#[derive(Clone, Debug)]
struct SparseParts {
    sizes: Vec<usize>,
    indices: Tensor,
    values: Tensor,
}

impl SparseCoo {
    pub(crate) fn new(sizes: Vec<usize>, indices: Tensor, values: Tensor) -> Self {
        Self(Box::new(SparseParts { sizes, indices, values }))
    }

    /// The sizes of the dense tensor that this stands for.
    pub fn sizes(&self) -> &[usize] {
        &self.0.sizes
    }

    /// An `i64` matrix with a row for each sparse axis and a column for each entry.
    pub fn indices(&self) -> &Tensor {
        &self.0.indices
    }

    /// The entries, along the first axis.
    pub fn values(&self) -> &Tensor {
        &self.0.values
    }
}

/// A tensor, or a number that stands for one.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// A tensor.
    Tensor(&'a Tensor),
    /// A number, which has no dtype of its own.
    Number(Literal),
}

impl<'a> From<&'a Tensor> for Operand<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

macro_rules! from {
    ($target:ty: $($source:ty => $variant:ident),*) => {$(
        impl From<$source> for $target {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from!(Operand<'_>: Literal => Number, bool => Number, i32 => Number, i64 => Number, f32 => Number, f64 => Number);
from!(Value: Literal => Number, bool => Number, i32 => Number, i64 => Number, f32 => Number, f64 => Number);
from!(Value: Tensor => Tensor, SparseCoo => Sparse, String => Str, &str => Str);
from!(Value: DType => DType, Layout => Layout, MemoryFormat => MemoryFormat);

impl From<&Tensor> for Value {
    fn from(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Self::List(items.map(Into::into).into())
    }
}

macro_rules! from_tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        impl<$($item: Into<Value>),*> From<($($item,)*)> for Value {
            fn from(items: ($($item,)*)) -> Self {
                Self::List(vec![$(items.$index.into()),*])
            }
        }
    )*};
}

from_tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));
