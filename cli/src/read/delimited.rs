//! CSV and its like: a header, then rows with a comma, tab, semicolon or bar between their cells.

use super::columns::{Columns, Role};
use super::record::{self, Record, Sink};
use super::scanner::Parsed;
use super::{lines, viewer};
use crate::{case::NAMESPACES, limits};
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use std::ops::Range;

/// `text` is unmarked, and has its header on the line `header`.
pub fn records(text: &str, header: usize, separator: char, sink: Sink) -> Parsed<()> {
    let mut rest = lines::from(header, text);
    for (line, _) in lines::numbered(&text[..text.len() - rest.len()]).filter(|(_, title)| title.contains("})")) {
        sink(Record::without_start(line))?;
    }
    let reader = ReaderBuilder::new().delimiter(separator as u8).build();
    let mut splitter = Splitter { reader, separator, unescaped: vec![0; limits::ROW_BYTES + 1] };
    let mut table = Table::new(&splitter.row(rest, 0).0).map_err(|cause| format!("line {header}: {cause}"))?;
    let mut counter = lines::Counter::new(text);
    while !rest.is_empty() {
        let (line, first_line) = (counter.line_of(rest), &rest[..rest.find('\n').unwrap_or(rest.len())]);
        let (cells, len) = if table.is_remark(first_line, separator) {
            (Vec::new(), Ok(first_line.len() + 1))
        } else {
            splitter.row(rest, table.width)
        };
        let is_header = || cells.iter().filter(|cell| Role::of(&cell.text).is_some()).nth(1).is_some();
        // Files that were joined each bring their header.
        match (!first_line.contains("((") && is_header()).then(|| Table::new(&cells)) {
            Some(Ok(next)) => table = next,
            _ => table.emit(line, rest, cells, len.clone().err(), sink)?,
        }
        rest = &rest[len.unwrap_or(first_line.len() + 1)..];
    }
    Ok(())
}

struct Cell {
    text: String,
    /// Where it lies in its row, quotes and all.
    raw: Range<usize>,
}

struct Table {
    columns: Columns,
    width: usize,
    starts_with_operator: bool,
}

impl Table {
    fn new(header: &[Cell]) -> Parsed<Self> {
        let mut names = header.iter().map(|cell| cell.text.as_str());
        let width = names.clone().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if width > limits::COLUMNS {
            return Err(format!("there are more than the limit of {} columns", limits::COLUMNS));
        }
        let columns = Columns::find(names.clone())?;
        let starts_with_operator = names.find(|name| !name.is_empty()).and_then(Role::of) == Some(Role::Operator);
        Ok(Self { columns, width, starts_with_operator })
    }

    /// Whether a line is blank, a comment, or words that cannot be what is left of a row.
    fn is_remark(&self, line: &str, separator: char) -> bool {
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == separator);
        let is_prose = || self.starts_with_operator && line.contains(' ') && !line.contains(separator);
        line.is_empty() || (line.starts_with('#') || is_prose()) && !viewer::shows_a_call(line)
    }

    fn emit(&self, line: usize, row: &str, mut cells: Vec<Cell>, fault: Option<String>, sink: Sink) -> Parsed<()> {
        if cells.iter().all(|cell| cell.text.is_empty()) && fault.is_none() {
            return Ok(());
        }
        self.join_bare_arguments(row, &mut cells);
        while cells.len() > self.width && cells.pop_if(|cell| cell.text.is_empty()).is_some() {}
        let surplus = cells.len().saturating_sub(self.width);
        let cells = &cells[cells[..surplus].iter().take_while(|cell| cell.text.is_empty()).count()..];
        let fault = fault.or_else(|| {
            let cut = if cells.len() < self.width { "is cut off: it " } else { "" };
            let cause = || format!("the row {cut}has {} cells, and the header has {}", cells.len(), self.width);
            (cells.len() != self.width).then(cause)
        });
        self.columns.emit(line, |position| cells.get(position).map_or("", |cell| &cell.text), fault, sink)
    }

    /// Arguments that were typed without quotes fall apart at each comma.
    fn join_bare_arguments(&self, row: &str, cells: &mut Vec<Cell>) {
        let first = self.columns.args;
        let Some(start) = cells.get(first).map(|cell| cell.raw.start).filter(|&start| row[start..].starts_with('('))
        else {
            return;
        };
        let closing = cells[first..].iter().position(|cell| cell.text.replace(' ', "").ends_with("})"));
        let last = closing.map_or(cells.len() - 1, |closing| first + closing);
        cells[first].text = row[start..cells[last].raw.end].into();
        cells.drain(first + 1..last + 1);
    }
}

/// Reads cell by cell, since a whole-file reader would take all that follows an unclosed quote for one cell.
struct Splitter {
    reader: Reader,
    separator: char,
    unescaped: Vec<u8>,
}

impl Splitter {
    /// The cells of the row that `text` starts with, and its length. After an error the next row is on the next line.
    ///
    /// A quoted cell may hold line breaks, in a row that has all its `width` and no more.
    fn row(&mut self, text: &str, width: usize) -> (Vec<Cell>, Parsed<usize>) {
        let window = &text[..text.floor_char_boundary(limits::ROW_BYTES)];
        let Some(first_line) = window.find('\n') else { return (Vec::new(), Err(record::too_long())) };
        let (mut cells, mut at) = (Vec::new(), 0);
        self.reader.reset();
        while let Some((cell, is_last)) = self.cell(window, at) {
            at = cell.raw.end + 1;
            let is_past_width = cell.raw.end > first_line && cells.len() >= width && !cell.text.is_empty();
            if is_past_width || swallows_rows(&window[cell.raw.clone()], &cell.text) {
                break;
            }
            cells.push(cell);
            if is_last && (at == first_line + 1 || cells.len() >= width) {
                return (cells, Ok(at));
            } else if is_last {
                break;
            }
        }
        cells.retain(|cell| cell.raw.end < first_line);
        (cells, Err("the row is cut off: a quote is not closed".into()))
    }

    /// The cell at this place, if it ends, and whether its row ends with it.
    fn cell(&mut self, text: &str, at: usize) -> Option<(Cell, bool)> {
        let rest = text[at..].trim_start_matches(|c: char| c.is_whitespace() && c != self.separator && c != '\n');
        let start = text.len() - rest.len();
        let (ReadFieldResult::Field { record_end }, read @ 1.., written) =
            self.reader.read_field(rest.as_bytes(), &mut self.unescaped)
        else {
            return None;
        };
        let text = String::from_utf8_lossy(&self.unescaped[..written]).trim().into();
        Some((Cell { text, raw: start..start + read - 1 }, record_end))
    }
}

/// Whether a cell runs over lines only because its quote was left open.
fn swallows_rows(raw: &str, text: &str) -> bool {
    let Some((_, below)) = raw.split_once('\n') else { return false };
    let is_closed = raw.trim_end().ends_with('"') && raw.matches('"').count() == 2 + 2 * text.matches('"').count();
    !is_closed || NAMESPACES.iter().any(|namespace| below.contains(namespace)) && below.contains("((")
}
