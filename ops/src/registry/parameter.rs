//! What an operator takes.

use super::{Decode, Value};
use tilewright_runtime::Literal;

/// What a [`Parameter`] takes, or a list of. Each says its type in Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Kind {
    /// `&Tensor`, and in a slice `Tensor` or `Option<Tensor>`.
    Tensor,
    /// `Operand<'_>`: a tensor or a number.
    Operand,
    /// `Literal`: a number of any kind.
    Number,
    /// `i64`.
    Int,
    /// `f64`.
    Float,
    /// `bool`.
    Bool,
    /// `&str`.
    Str,
    /// `DType`.
    DType,
    /// `Layout`.
    Layout,
    /// `MemoryFormat`.
    MemoryFormat,
    /// `&Device`. In a call by name it is the call's device, whatever the argument is.
    Device,
}

/// A parameter of an [`Operator`](super::Operator).
#[derive(Debug)]
pub struct Parameter {
    identifier: &'static str,
    rust_type: &'static str,
    default: Option<&'static str>,
    kind: Kind,
    is_list: bool,
    is_optional: bool,
    /// One number stands for two.
    pub(super) is_pair: bool,
}

impl Parameter {
    #[doc(hidden)]
    pub const fn of<'a, T: Decode<'a>>(identifier: &'static str, rust_type: &'static str) -> Self {
        Self::new(identifier, rust_type, T::KIND, T::IS_LIST, T::IS_OPTIONAL)
    }

    pub(crate) const fn new(
        identifier: &'static str,
        rust_type: &'static str,
        kind: Kind,
        is_list: bool,
        is_optional: bool,
    ) -> Self {
        Self { identifier, rust_type, default: None, kind, is_list, is_optional, is_pair: false }
    }

    #[doc(hidden)]
    pub const fn pair(identifier: &'static str) -> Self {
        Self { is_pair: true, ..Self::of::<&[i64]>(identifier, "&Pair") }
    }

    #[doc(hidden)]
    pub const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    /// The keyword, as in ATen's schema. `input` also answers to `self`.
    pub fn name(&self) -> &'static str {
        self.identifier.strip_prefix('_').unwrap_or(self.identifier)
    }

    /// What it takes, or takes a list of.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether it takes a list.
    pub fn is_list(&self) -> bool {
        self.is_list
    }

    /// Whether it takes [`Value::None`].
    pub fn is_optional(&self) -> bool {
        self.is_optional
    }

    /// The type in the Rust function, for people to read.
    pub fn rust_type(&self) -> &'static str {
        self.rust_type
    }

    /// The default as a Rust expression, if there is one.
    pub fn default(&self) -> Option<&'static str> {
        self.default
    }

    /// Whether a call by name must give an argument.
    pub fn is_required(&self) -> bool {
        self.default.is_none() && self.kind != Kind::Device
    }

    /// Whether `keyword` names this parameter.
    pub fn answers_to(&self, keyword: &str) -> bool {
        self.name() == keyword || (keyword == "self" && self.name() == "input")
    }

    /// Whether an argument is of this parameter's kind. As in TorchScript, a number may stand for a dtype, a layout or a
    /// memory format.
    pub(crate) fn suits(&self, argument: &Value) -> bool {
        match argument {
            Value::None => self.is_optional || self.kind == Kind::Device,
            Value::List(items) => {
                let suits = |item: &Value| matches!(item, Value::Number(_)) != (self.kind == Kind::Tensor);
                self.is_list && items.first().is_none_or(suits)
            }
            _ if self.is_list => false,
            Value::Tensor(_) | Value::Sparse(_) => matches!(self.kind, Kind::Tensor | Kind::Operand),
            Value::Str(_) => matches!(self.kind, Kind::Str | Kind::Device),
            Value::Number(Literal::Bool(_)) => {
                !matches!(self.kind, Kind::Tensor | Kind::Str | Kind::Int | Kind::Device)
            }
            Value::Number(_) => !matches!(self.kind, Kind::Tensor | Kind::Str | Kind::Bool | Kind::Device),
            Value::DType(_) => self.kind == Kind::DType,
            Value::Layout(_) => self.kind == Kind::Layout,
            Value::MemoryFormat(_) => self.kind == Kind::MemoryFormat,
        }
    }
}
