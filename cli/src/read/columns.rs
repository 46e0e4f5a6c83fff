//! What the columns of a table mean, whatever holds the table.

use super::lines::unquoted;
use super::record::{Record, Sink};
use super::scanner::Parsed;
use crate::case::BETWEEN_MODELS;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Operator,
    Model,
    Count,
    Arguments,
}

/// The data set's own column, which holds a list.
const MODELS: &str = "inmodels";

/// Headers as bare small letters. Of two for one role, the earlier is taken.
const HEADERS: [(&str, Role); 11] = [
    ("opname", Role::Operator),
    ("operatorname", Role::Operator),
    ("operator", Role::Operator),
    ("op", Role::Operator),
    ("usedinmodel", Role::Model),
    (MODELS, Role::Model),
    ("model", Role::Model),
    ("name", Role::Model),
    ("count", Role::Count),
    ("args", Role::Arguments),
    ("arguments", Role::Arguments),
];

impl Role {
    pub fn of(header: &str) -> Option<Self> {
        known(header).map(|known| HEADERS[known].1)
    }
}

/// The header's place in [`HEADERS`].
fn known(header: &str) -> Option<usize> {
    let bare: String = header.chars().filter(|c| c.is_alphanumeric()).take(16).collect();
    HEADERS.iter().position(|(name, _)| name.eq_ignore_ascii_case(&bare))
}

/// The positions of the columns that are read.
pub struct Columns {
    op: usize,
    pub args: usize,
    name: Option<usize>,
    count: Option<usize>,
    lists_models: bool,
}

impl Columns {
    pub fn find<'a>(headers: impl Iterator<Item = &'a str>) -> Parsed<Self> {
        let mut positions = [None; HEADERS.len()];
        for (position, header) in headers.enumerate() {
            if known(header).is_some_and(|known| positions[known].replace(position).is_some()) {
                return Err(format!("two columns are called `{}`", unquoted(header)));
            }
        }
        let first = |wanted: Role| {
            let mut candidates = HEADERS.iter().zip(positions).filter(|((_, role), _)| *role == wanted);
            candidates.find_map(|((name, _), position)| Some((position?, *name)))
        };
        Ok(Self {
            op: first(Role::Operator).ok_or("there is no column `op_name` or `operator name`")?.0,
            args: first(Role::Arguments).ok_or("there is no column `args`")?.0,
            name: first(Role::Model).map(|(position, _)| position),
            count: first(Role::Count).map(|(position, _)| position),
            lists_models: first(Role::Model).is_some_and(|(_, name)| name == MODELS),
        })
    }

    /// Notes that the models are a list, whatever their column's header, if `is_list` says so of its position.
    pub fn with_lists(self, is_list: impl Fn(usize) -> bool) -> Self {
        Self { lists_models: self.lists_models || self.name.is_some_and(is_list), ..self }
    }

    pub fn used(&self) -> impl Iterator<Item = usize> + use<> {
        [Some(self.op), Some(self.args), self.name, self.count].into_iter().flatten()
    }

    /// Passes on the row whose cells these are. One with a `fault` still shows its names.
    pub fn emit<'a>(
        &self,
        line: usize,
        cell: impl Fn(usize) -> &'a str,
        fault: Option<String>,
        sink: Sink,
    ) -> Parsed<()> {
        if fault.is_none() && self.used().all(|position| cell(position).trim().is_empty()) {
            return Ok(());
        }
        let name = self.name.map_or("", &cell);
        let models = self.lists_models.then(|| joined(name)).flatten();
        let (name, count) = (models.as_deref().unwrap_or(name), self.count.map_or("", &cell));
        let args = match cell(self.args) {
            args if args.trim().is_empty() => Err("the row has no arguments".into()),
            args => Ok(args),
        };
        sink(Record {
            line,
            op: cell(self.op),
            name,
            lists_models: self.lists_models,
            count,
            args: fault.map_or(args, Err),
        })
    }
}

/// The items of a list as a CSV file holds it: `['a', 'b']` from Python, `['a' 'b']` from NumPy, `[a, b]` from SQL.
fn joined(list: &str) -> Option<String> {
    let items = list.trim().strip_prefix('[')?.strip_suffix(']')?.split([',', '\'', '"']);
    Some(items.map(str::trim).filter(|item| !item.is_empty()).collect::<Vec<_>>().join(BETWEEN_MODELS))
}
