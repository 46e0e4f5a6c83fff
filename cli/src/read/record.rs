//! Rows as text, which is what every format of single calls comes down to.

use super::scanner::Parsed;
use super::{call, lines};
use crate::case::{Case, Row, full_name};
use crate::limits;

pub struct Record<'a> {
    pub line: usize,
    pub op: &'a str,
    pub name: &'a str,
    pub lists_models: bool,
    /// Empty if there is none.
    pub count: &'a str,
    /// The arguments, or what is wrong with the row.
    pub args: Parsed<&'a str>,
}

/// Takes a file's records in order. An error refuses the whole file.
pub type Sink<'a> = &'a mut dyn FnMut(Record) -> Parsed<()>;

/// Runs `read` twice, so that a file past a limit is refused before any row is built.
pub fn rows(model: &str, read: impl Fn(Sink) -> Parsed<()>) -> Parsed<Vec<Row>> {
    let (mut count, mut bytes) = (0, 0);
    read(&mut |record| {
        (count, bytes) = (count + 1, bytes + record.bytes() as u64);
        check_rows(count).and_then(|()| check_unpacked(bytes))
    })?;
    let mut rows = Vec::with_capacity(count as usize);
    read(&mut |record| {
        rows.push(record.row(model));
        Ok(())
    })?;
    Ok(rows)
}

pub fn check_rows(count: u64) -> Parsed<()> {
    if count > limits::ROWS { Err(format!("has more than the limit of {} rows", limits::ROWS)) } else { Ok(()) }
}

pub fn check_unpacked(bytes: u64) -> Parsed<()> {
    let limit = limits::FILE_BYTES;
    if bytes > limit { Err(format!("unpacks to more than the limit of {} MiB", limit >> 20)) } else { Ok(()) }
}

pub fn too_long() -> String {
    format!("the row is longer than the limit of {} MiB", limits::ROW_BYTES >> 20)
}

impl Record<'_> {
    pub fn unreadable(line: usize, cause: impl Into<String>) -> Self {
        Self { line, op: "", name: "", lists_models: false, count: "", args: Err(cause.into()) }
    }

    pub fn without_start(line: usize) -> Self {
        Self::unreadable(line, "the start of the row is cut off")
    }

    fn bytes(&self) -> usize {
        self.op.len() + self.name.len() + self.count.len() + self.args.as_ref().map_or(0, |args| args.len())
    }

    fn row(self, model: &str) -> Row {
        let record = if self.bytes() > limits::ROW_BYTES { Self::unreadable(self.line, too_long()) } else { self };
        let (name, lists_models) = match record.name.trim() {
            "" => (model, false),
            own => (own, record.lists_models),
        };
        Row { line: record.line, op: full_name(record.op), name: name.into(), lists_models, case: record.case() }
    }

    fn case(self) -> Parsed<Case> {
        let args = self.args?;
        if self.op.trim().is_empty() {
            return Err("the row has no operator".into());
        }
        Ok(Case { count: count(self.count.trim())?, ..call::parse(lines::unquoted(args))? })
    }
}

/// A column of whole numbers with gaps is often saved as `3.0`. But `3.000` may be three thousand.
fn count(text: &str) -> Parsed<Option<u64>> {
    if text.is_empty() {
        return Ok(None);
    }
    let whole = [".0", ",0", ".00", ",00"].iter().find_map(|zeros| text.strip_suffix(zeros)).unwrap_or(text);
    let scientific = || {
        let number = text.parse::<f64>().ok().filter(|_| text.contains(['e', 'E']))?;
        (number.fract() == 0.0 && (0.0..1e15).contains(&number)).then_some(number as u64)
    };
    whole.parse().ok().or_else(scientific).map(Some).ok_or_else(|| format!("cannot read `{text}` as a count"))
}
