//! A table as JSON objects, one for each row: JSON Lines, or an array.

use super::columns::Columns;
use super::record::{Record, Sink};
use super::scanner::Parsed;
use super::{format, json, lines};
use crate::case::BETWEEN_MODELS;
use regex::Regex;
use serde_json::{Map, Value as Json};
use std::sync::LazyLock;

/// Python and DuckDB write `NaN` and `Infinity`, which JSON lacks. They become `null`.
pub fn with_finite_numbers(text: String) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| format::pattern(r#""(?:[^"\\\n]|\\.)*"?|NaN|-?Infinity"#));
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text;
    }
    let (mut finite, mut copied) = (String::with_capacity(text.len()), 0);
    for number in TOKEN.find_iter(&text).filter(|token| !token.as_str().starts_with('"')) {
        finite.extend([&text[copied..number.start()], "null"]);
        copied = number.end();
    }
    finite + &text[copied..]
}

pub fn records(text: &str, sink: Sink) -> Parsed<()> {
    let (mut rest, mut counter, mut is_in_array) = (text, lines::Counter::new(text), false);
    let mut json = json::Reader::default();
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        let line = counter.line_of(rest);
        let first_line = || &rest[..rest.find('\n').unwrap_or(rest.len())];
        let len = match rest.as_bytes().first() {
            None if is_in_array => {
                return sink(Record::unreadable(line, "the file is cut off: the array does not end"));
            }
            None => return Ok(()),
            Some(b'[') if rest[1..].trim_start().starts_with('{') => {
                is_in_array = true;
                1
            }
            Some(b']') => {
                is_in_array = false;
                1
            }
            Some(b'{') => match json.value(rest, line) {
                Ok((row, len)) => emit(line, row.as_object().unwrap_or(&Map::new()), sink).map(|()| len)?,
                Err(cause) => sink(Record::unreadable(line, cause)).map(|()| first_line().len())?,
            },
            _ if first_line().trim_end_matches(',').ends_with('}') => {
                sink(Record::without_start(line)).map(|()| first_line().len())?
            }
            // A title or a remark.
            _ => first_line().len(),
        };
        rest = &rest[len..];
    }
}

fn emit(line: usize, row: &Map<String, Json>, sink: Sink) -> Parsed<()> {
    match Columns::find(row.keys().map(String::as_str)) {
        Ok(columns) => {
            let mut cells = vec![String::new(); row.len()];
            let values = Vec::from_iter(row.values());
            let columns = columns.with_lists(|position| values[position].is_array());
            columns.used().for_each(|position| cells[position] = text(values[position]));
            columns.emit(line, |position| &cells[position], None, sink)
        }
        Err(_) if row.is_empty() => Ok(()),
        Err(cause) => sink(Record::unreadable(line, cause)),
    }
}

fn text(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        Json::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(BETWEEN_MODELS),
        other => other.to_string(),
    }
}
