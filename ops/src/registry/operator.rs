//! An entry of the registry.

use super::{Arguments, Parameter, Value, recurring::Call, stem};
use std::{fmt, panic::RefUnwindSafe};
use tilewright_runtime::{Device, OperatorScope, Result};

/// What an operator does beside giving new tensors, or what else those who call it by name must know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Effect {
    /// Its result is another layout over the storage of an argument, unless no layout will do.
    View,
    /// It changes its first argument and returns it. An operator whose name ends in `_`, as `aten.add_.Tensor` does, has
    /// this unasked.
    InPlace,
    /// It draws random numbers, so each call gives new ones.
    Random,
    /// It may wait for the device and read a tensor.
    ReadsBack,
    /// PyTorch defines it by other operators, and gives its device those. A graph traces through it to its parts.
    Composite,
    /// It takes no notice of [`Device::modes`], so a caller need not bring them up to date.
    IgnoresModes,
}

/// What [`ops!`](crate::ops) writes for an operator.
#[doc(hidden)]
pub struct Declaration {
    /// The name, then the aliases.
    pub names: &'static [&'static str],
    pub crate_name: &'static str,
    pub function: &'static str,
    pub doc_lines: &'static [&'static str],
    pub parameters: &'static [Parameter],
    pub returns: &'static str,
    pub run: &'static (dyn Fn(&Arguments<'_>) -> Result<Value> + Sync + RefUnwindSafe),
}

impl fmt::Debug for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Declaration").field("names", &self.names).finish_non_exhaustive()
    }
}

/// An operator: its description, and a way to run it.
#[derive(Debug)]
pub struct Operator {
    declaration: &'static Declaration,
    family: &'static str,
    /// A bit for each [`Effect`].
    effects: u8,
}

impl Operator {
    #[doc(hidden)]
    pub fn new(declaration: &'static Declaration) -> Self {
        let operator = Self { declaration, family: declaration.crate_name, effects: 0 };
        if stem(operator.name()).ends_with('_') { operator.with(&[Effect::InPlace]) } else { operator }
    }

    #[doc(hidden)]
    pub fn with(self, effects: &[Effect]) -> Self {
        Self { effects: effects.iter().fold(self.effects, |all, &effect| all | 1 << effect as u8), ..self }
    }

    pub(crate) fn in_family(self, family: &'static str) -> Self {
        Self { family, ..self }
    }

    /// The full name, such as `aten.add.Tensor`.
    pub fn name(&self) -> &'static str {
        self.declaration.names[0]
    }

    /// Other names, such as those of older versions of PyTorch.
    pub fn aliases(&self) -> &'static [&'static str] {
        &self.declaration.names[1..]
    }

    /// The group of operators that this belongs to. For another crate's operator it is that crate's name.
    pub fn family(&self) -> &'static str {
        self.family
    }

    /// The name of the typed Rust function.
    pub fn function(&self) -> &'static str {
        self.declaration.function
    }

    /// What the operator does, in Markdown.
    pub fn doc(&self) -> String {
        let lines = self.declaration.doc_lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// The parameters, in the order of ATen's schema.
    pub fn parameters(&self) -> &'static [Parameter] {
        self.declaration.parameters
    }

    /// The Rust type of the result.
    pub fn returns(&self) -> &'static str {
        self.declaration.returns
    }

    /// Whether the operator has this effect.
    pub fn has(&self, effect: Effect) -> bool {
        self.effects & 1 << effect as u8 != 0
    }

    /// Whether the operator changes its first argument and returns it. If it changes sizes or strides, only the
    /// returned handle has the new ones.
    pub fn is_in_place(&self) -> bool {
        self.has(Effect::InPlace)
    }

    /// Runs the operator on tensors of `device`.
    ///
    /// Any argument may be given by position or by keyword. The keywords `device`, `pin_memory` and `non_blocking` are
    /// ignored. Several results come back as a [`Value::List`].
    pub fn call(&self, device: &Device, args: &[Value], kwargs: &[(&str, Value)]) -> Result<Value> {
        // A plan that is replayed may have been captured on behalf of another operator.
        let _scope = OperatorScope::enter(self.name());
        // A view is quicker to make than to look up, and may reach past its input's own elements.
        let has_no_plan = self.has(Effect::View) || self.has(Effect::Random) || self.has(Effect::ReadsBack);
        let replayed = if has_no_plan { None } else { Call { operator: self, args, kwargs }.replay(device) };
        replayed
            .unwrap_or_else(|| self.run_plainly(device, args, kwargs))
            .map_err(|error| error.in_operator(self.name()))
    }

    pub(crate) fn run_plainly(&self, device: &Device, args: &[Value], kwargs: &[(&str, Value)]) -> Result<Value> {
        (self.declaration.run)(&Arguments::bind(self.parameters(), device, args, kwargs)?)
    }

    /// The name, then the aliases.
    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.declaration.names.iter().copied()
    }

    /// Every text that finds this operator.
    pub(super) fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names().flat_map(|name| [Some(name), name.strip_suffix(".default")]).flatten()
    }
}
