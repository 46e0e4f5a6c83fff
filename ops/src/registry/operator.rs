//! An entry of the registry.

use super::{Arguments, Value, recurring::Call, stem};
use tilewright_runtime::{Device, OperatorScope, Result};

/// An operator: its description, and a way to run it.
#[derive(Debug)]
pub struct Operator {
    /// The name, then the aliases.
    pub(crate) names: &'static [&'static str],
    pub(crate) module: &'static str,
    pub(crate) function: &'static str,
    pub(crate) doc_lines: &'static [&'static str],
    pub(crate) parameters: &'static [Parameter],
    pub(crate) returns: &'static str,
    pub(crate) run: fn(&Arguments<'_>) -> Result<Value>,
}

impl Operator {
    /// The full name, such as `aten.add.Tensor`.
    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    /// Other names, such as those of older versions of PyTorch.
    pub fn aliases(&self) -> &'static [&'static str] {
        &self.names[1..]
    }

    /// The group of operators that this belongs to.
    pub fn family(&self) -> &'static str {
        self.module.split("::").nth(1).unwrap_or(self.module)
    }

    /// The name of the typed Rust function.
    pub fn function(&self) -> &'static str {
        self.function
    }

    /// What the operator does, in Markdown.
    pub fn doc(&self) -> String {
        self.doc_lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
    }

    /// The parameters, in the order of ATen's schema.
    pub fn parameters(&self) -> &'static [Parameter] {
        self.parameters
    }

    /// The Rust type of the result.
    pub fn returns(&self) -> &'static str {
        self.returns
    }

    /// Whether the operator changes its first argument and returns it. If it changes sizes or strides, only the
    /// returned handle has the new ones.
    pub fn is_in_place(&self) -> bool {
        stem(self.name()).ends_with('_')
    }

    /// False if the operator is sure to take no notice of [`Device::modes`].
    #[doc(hidden)]
    pub fn may_depend_on_modes(&self) -> bool {
        let family = &self.module[concat!(env!("CARGO_CRATE_NAME"), "::").len()..];
        ["index", "window::grid", "matmul", "conv", "rnn"].iter().any(|known| family.starts_with(known))
    }

    /// Runs the operator on tensors of `device`.
    ///
    /// Any argument may be given by position or by keyword. The keywords `device`, `pin_memory` and `non_blocking` are
    /// ignored. Several results come back as a [`Value::List`].
    pub fn call(&self, device: &Device, args: &[Value], kwargs: &[(&str, Value)]) -> Result<Value> {
        // A plan that is replayed may have been captured on behalf of another operator.
        let _scope = OperatorScope::enter(self.name());
        // A view is quicker to make than to look up, and may reach past its input's own elements.
        let is_view = self.module.starts_with(concat!(env!("CARGO_CRATE_NAME"), "::view"));
        let replayed = if is_view { None } else { Call { operator: self, args, kwargs }.replay(device) };
        replayed
            .unwrap_or_else(|| self.run_plainly(device, args, kwargs))
            .map_err(|error| error.in_operator(self.name()))
    }

    pub(super) fn run_plainly(&self, device: &Device, args: &[Value], kwargs: &[(&str, Value)]) -> Result<Value> {
        (self.run)(&Arguments::bind(self.parameters, device, args, kwargs)?)
    }

    /// Every text that finds this operator.
    pub(super) fn spellings(&self) -> impl Iterator<Item = &'static str> {
        self.names.iter().flat_map(|&name| [Some(name), name.strip_suffix(".default")]).flatten()
    }
}

/// A parameter of an [`Operator`].
#[derive(Debug)]
pub struct Parameter {
    pub(crate) identifier: &'static str,
    pub(crate) rust_type: &'static str,
    pub(crate) default: Option<&'static str>,
}

impl Parameter {
    /// The keyword, as in ATen's schema. `input` also answers to `self`.
    pub fn name(&self) -> &'static str {
        self.identifier.strip_prefix('_').unwrap_or(self.identifier)
    }

    /// The type in the Rust function.
    pub fn rust_type(&self) -> &'static str {
        self.rust_type
    }

    /// The default as a Rust expression, if the argument may be left out.
    pub fn default(&self) -> Option<&'static str> {
        self.default
    }

    /// Whether `keyword` names this parameter.
    pub fn answers_to(&self, keyword: &str) -> bool {
        self.name() == keyword || (keyword == "self" && self.name() == "input")
    }
}
