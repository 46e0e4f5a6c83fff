//! Rows copied from the dataset viewer, or written down with no header: operator, model, arguments.
//!
//! Pasting puts line breaks, bars or tabs between cells, and the page's own text round them. So rows are found by what
//! their cells look like, not by counting columns.

use super::columns::Role;
use super::lines;
use super::record::{Record, Sink};
use super::scanner::Parsed;
use crate::case::NAMESPACES;

const HEADERS: [(&str, Role); 3] =
    [("operator name", Role::Operator), ("used in model", Role::Model), ("args", Role::Arguments)];
/// A line with more cells than this is not taken for one row.
const WIDEST_ROW: usize = 16;

#[derive(Clone, Copy)]
struct Cell<'a> {
    line: usize,
    text: &'a str,
    /// The page's text looks like a model.
    role: Role,
}

pub fn records(content: &str, sink: Sink) -> Parsed<()> {
    let mut page = Page { header: Vec::new(), row: Vec::new(), has_rows: false, sink };
    for (line, text) in lines::numbered(content) {
        let mut cells = cells(text).map(|text| Cell { line, text, role: role(text) });
        let first: Vec<_> = cells.by_ref().take(WIDEST_ROW).collect();
        let has_one = |role| first.iter().filter(|cell| cell.role == role).count() == 1;
        if first.len() < WIDEST_ROW && has_one(Role::Operator) && has_one(Role::Arguments) {
            page.end_row()?;
            // The others are a row's number, or its count.
            page.row = first.into_iter().filter(|cell| cell.text.parse::<u64>().is_err()).collect();
            page.end_row()?;
        } else {
            first.into_iter().chain(cells).try_for_each(|cell| page.add(cell))?;
        }
    }
    page.end_row()
}

/// Whether a text has a part of an operator or of its arguments.
pub fn shows_a_call(text: &str) -> bool {
    NAMESPACES.iter().chain(&["((", "})"]).any(|part| text.contains(part))
}

/// Commas, semicolons and spaces are in arguments and names too, so they separate only where nothing else does.
fn cells(line: &str) -> impl Iterator<Item = &str> {
    let is_loose = !line.contains(['|', '\t']) && NAMESPACES.iter().any(|namespace| line.contains(namespace));
    let start = line.find("((").filter(|_| is_loose).unwrap_or(line.len());
    let end = line[start..].rfind("})").map_or(line.len(), |last| start + last + 2);
    let (before, after) = (&line[..start], &line[end..]);
    let separators: &[char] = match is_loose {
        false => &['|', '\t'],
        true if start == line.len() || before.contains([',', ';']) || after.contains([',', ';']) => &[',', ';'],
        true => &[' '],
    };
    let cells = before.split(separators).chain([&line[start..end]]).chain(after.split(separators));
    cells.map(lines::unquoted).filter(|cell| !matches!(*cell, "" | "\""))
}

/// Either end of the arguments is enough, so that half a cell is reported and not taken for the page's text.
fn role(text: &str) -> Role {
    let opened = text.trim_start_matches('"').strip_prefix('(').map(str::trim_start);
    if opened.is_some_and(|rest| rest.starts_with(['(', '[']) || rest.is_empty()) || text.ends_with("})") {
        Role::Arguments
    } else if NAMESPACES.iter().any(|namespace| text.trim_start_matches('"').starts_with(namespace)) {
        Role::Operator
    } else {
        Role::Model
    }
}

/// Gathers rows whose cells are not all on one line.
struct Page<'a, 's> {
    /// The columns that the page has named so far.
    header: Vec<Role>,
    row: Vec<Cell<'a>>,
    has_rows: bool,
    sink: Sink<'s>,
}

impl<'a> Page<'a, '_> {
    fn add(&mut self, mut cell: Cell<'a>) -> Parsed<()> {
        if !self.has_rows && self.row.iter().all(|cell| cell.role == Role::Model) && self.read_heading(cell) {
            return Ok(());
        }
        let next = self.row.last().and_then(|last| self.place(last.role)).map_or(0, |last| last + 1);
        let is_model_next = self.place(Role::Model) == Some(next);
        if !is_model_next && NAMESPACES.iter().any(|namespace| namespace.starts_with(cell.text)) {
            cell.role = Role::Operator;
        }
        match self.place(cell.role) {
            Some(place) if cell.role == Role::Model && place > 0 && !is_model_next => {}
            Some(place) => {
                if place < next {
                    self.end_row()?;
                }
                self.row.push(cell);
            }
            None => {}
        }
        Ok(())
    }

    /// Whether a cell above the first row is a column's header, or a title that starts with an operator.
    fn read_heading(&mut self, cell: Cell) -> bool {
        let name = cell.text.split(" string").next().unwrap_or_default();
        let Some(&(_, role)) = HEADERS.iter().find(|(header, _)| header.eq_ignore_ascii_case(name)) else {
            return cell.role == Role::Operator && cell.text.split_whitespace().nth(2).is_some();
        };
        self.row.clear();
        if !self.header.contains(&role) {
            self.header.push(role);
        }
        true
    }

    /// Which column has this role.
    fn place(&self, role: Role) -> Option<usize> {
        let is_whole = self.header.contains(&Role::Operator) && self.header.contains(&Role::Arguments);
        let order = if is_whole { &self.header[..] } else { &HEADERS.map(|(_, role)| role) };
        order.iter().position(|&column| column == role)
    }

    fn end_row(&mut self) -> Parsed<()> {
        let row = std::mem::take(&mut self.row);
        let [op, model, args] = HEADERS.map(|(_, role)| row.iter().find(|cell| cell.role == role));
        let (line, args) = match (op, model, args) {
            (Some(_), _, Some(args)) => (args.line, Ok(args.text)),
            (Some(op), _, None) => (op.line, Err("the row is cut off: its operator has no cell with arguments")),
            (None, _, Some(args)) => {
                (args.line, Err("the row is cut off: its arguments have no `aten.` or `onnx.` operator"))
            }
            (None, Some(model), None) if self.has_rows && !model.text.contains(' ') => {
                (model.line, Err("the row is cut off after its model"))
            }
            _ => return Ok(()),
        };
        self.has_rows = true;
        let [op, name] = [op, model].map(|cell| cell.map_or("", |cell| cell.text));
        (self.sink)(Record { line, op, name, lists_models: false, count: "", args: args.map_err(String::from) })
    }
}
