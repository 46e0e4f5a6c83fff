//! Operators by name.

#[macro_use]
mod table;

mod arguments;
mod decode;
pub(crate) mod dtypes;
mod operator;
mod recurring;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use arguments::Arguments;
pub(crate) use decode::Decode;
pub use operator::{Operator, Parameter};
pub use value::{Layout, MemoryFormat, Operand, Pair, SparseCoo, Value};

use rustc_hash::FxHashMap;
use std::sync::LazyLock;
use tilewright_runtime::{Device, Error, ErrorKind, Result};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::new(crate::register_operators));

/// Every operator, in the order of their names.
pub fn operators() -> &'static [&'static Operator] {
    &REGISTRY.operators
}

/// The operator with this name or alias, such as `aten.add.Tensor`. The ending `.default` may be left out.
pub fn find(name: &str) -> Result<&'static Operator> {
    REGISTRY.find(name)
}

/// Runs an operator by its name: [`find`], then [`Operator::call`].
pub fn call(device: &Device, name: &str, args: &[Value], kwargs: &[(&str, Value)]) -> Result<Value> {
    find(name)?.call(device, args, kwargs)
}

struct Registry {
    operators: Vec<&'static Operator>,
    by_name: FxHashMap<&'static str, &'static Operator>,
}

impl Registry {
    fn new(register: fn(&mut Vec<&'static Operator>)) -> Self {
        let mut operators = Vec::new();
        register(&mut operators);
        operators.sort_by_key(|operator| operator.name());
        let by_name =
            operators.iter().flat_map(|&operator| operator.spellings().map(move |name| (name, operator))).collect();
        Self { operators, by_name }
    }

    fn find(&self, name: &str) -> Result<&'static Operator> {
        self.by_name.get(name).copied().ok_or_else(|| self.unknown(name))
    }

    #[cold]
    fn unknown(&self, name: &str) -> Error {
        let names = self.operators.iter().flat_map(|operator| operator.names);
        let overloads: Vec<_> = names.copied().filter(|known| stem(known) == stem(name)).collect();
        let mut cause = String::from("there is no such operator");
        if !overloads.is_empty() {
            cause += &format!("; did you mean {}?", overloads.join(" or "));
        }
        Error::new(ErrorKind::Unsupported, cause).in_operator(name)
    }
}

/// The `add_` of `aten.add_.Tensor`.
fn stem(name: &str) -> &str {
    name.split('.').nth(1).unwrap_or(name)
}
