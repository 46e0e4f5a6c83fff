//! Operators by name.

#[macro_use]
mod table;

mod arguments;
mod decode;
mod dtypes;
mod operator;
mod parameter;
mod recurring;
#[cfg(test)]
mod tests;
mod value;

pub use arguments::Arguments;
pub use decode::Decode;
pub use dtypes::{Checked, NoDtypes};
pub use operator::{Declaration, Effect, Operator};
pub use parameter::{Kind, Parameter};
pub use value::{Layout, MemoryFormat, Operand, Pair, SparseCoo, Value};

use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};
use tilewright_runtime::{Device, Error, ErrorKind, Result};

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(|| Registry::new(crate::declared_operators()).into());

fn registry() -> RwLockReadGuard<'static, Registry> {
    REGISTRY.read().unwrap_or_else(PoisonError::into_inner)
}

/// Every operator so far, in the order of their names.
pub fn operators() -> &'static [&'static Operator] {
    registry().operators
}

/// The operator with this name or alias, such as `aten.add.Tensor`. The ending `.default` may be left out.
pub fn find(name: &str) -> Result<&'static Operator> {
    registry().find(name)
}

/// Runs an operator by its name: [`find`], then [`Operator::call`].
pub fn call(device: &Device, name: &str, args: &[Value], kwargs: &[(&str, Value)]) -> Result<Value> {
    find(name)?.call(device, args, kwargs)
}

/// Adds operators that [`ops!`](crate::ops) or [`elementwise!`](crate::elementwise) declared, for the rest of the process.
///
/// A name is `namespace.stem` or `namespace.stem.overload`. If one is not, or is taken, none of the operators is added.
pub fn register(operators: impl IntoIterator<Item = Operator>) -> Result<()> {
    let operators = operators.into_iter().collect();
    REGISTRY.write().unwrap_or_else(PoisonError::into_inner).add(operators)
}

/// The operators that TorchScript calls `namespace::stem`, with the composite ones last.
pub(crate) fn overloads(namespace: &str, stem: &str) -> Vec<&'static Operator> {
    registry().by_stem.get(&(namespace, stem)).cloned().unwrap_or_default()
}

#[derive(Default)]
struct Registry {
    operators: &'static [&'static Operator],
    by_name: FxHashMap<&'static str, &'static Operator>,
    by_stem: FxHashMap<(&'static str, &'static str), Vec<&'static Operator>>,
}

impl Registry {
    fn new(operators: Vec<Operator>) -> Self {
        let mut registry = Self::default();
        registry.add(operators).expect("our own operators have names of their own");
        registry
    }

    fn add(&mut self, added: Vec<Operator>) -> Result<()> {
        let mut new_names = FxHashSet::default();
        for name in added.iter().flat_map(Operator::spellings) {
            let cause = if !(2..=3).contains(&name.split('.').count()) || name.split('.').any(str::is_empty) {
                "an operator's name must be `namespace.stem` or `namespace.stem.overload`"
            } else if self.by_name.contains_key(name) || !new_names.insert(name) {
                "there is already an operator of this name"
            } else {
                continue;
            };
            return Err(Error::new(ErrorKind::InvalidArgument, cause).in_operator(name));
        }
        // Callers keep operators, and the list of them, for as long as they like.
        let mut all = self.operators.to_vec();
        for operator in &*added.leak() {
            all.push(operator);
            self.by_name.extend(operator.spellings().map(|name| (name, operator)));
            for key in operator.names().map(|name| (namespace(name), stem(name))).collect::<FxHashSet<_>>() {
                let overloads = self.by_stem.entry(key).or_default();
                overloads.push(operator);
                overloads.sort_by_key(|overload| (overload.has(Effect::Composite), overload.name()));
            }
        }
        all.sort_by_key(|operator| operator.name());
        self.operators = all.leak();
        Ok(())
    }

    fn find(&self, name: &str) -> Result<&'static Operator> {
        self.by_name.get(name).copied().ok_or_else(|| self.unknown(name))
    }

    #[cold]
    fn unknown(&self, name: &str) -> Error {
        let names = self.operators.iter().flat_map(|operator| operator.names());
        let overloads: Vec<_> = names.filter(|known| stem(known) == stem(name)).collect();
        let mut cause = String::from("there is no such operator");
        if !overloads.is_empty() {
            cause += &format!("; did you mean {}?", overloads.join(" or "));
        }
        Error::new(ErrorKind::Unsupported, cause).in_operator(name)
    }
}

/// The `aten` of `aten.add_.Tensor`.
fn namespace(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The `add_` of `aten.add_.Tensor`.
fn stem(name: &str) -> &str {
    name.split('.').nth(1).unwrap_or(name)
}
