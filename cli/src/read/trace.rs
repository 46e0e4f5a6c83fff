//! Operator traces: a line `Operator: NAME`, then a line `cnt: N, ARGUMENTS` for each of its calls.

use super::lines;
use super::record::{Record, Sink};
use super::scanner::{Parsed, Scanner};

pub fn records(content: &str, sink: Sink) -> Parsed<()> {
    let lines = lines::numbered(content).map(|(line, text)| (line, cell(text)));
    let mut lines = lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')).peekable();
    let (mut operator, mut has_begun) = (None, false);
    while let Some((line, text)) = lines.next() {
        if let Some(op) = after_label(text, "Operator") {
            (operator, has_begun) = (Some(op), true);
            if lines.peek().is_none_or(|(_, next)| after_label(next, "Operator").is_some()) {
                sink(Record { op, ..Record::unreadable(line, "the row is cut off: no call follows the operator") })?;
            }
            continue;
        }
        let op = operator.unwrap_or_default();
        sink(match after_label(text, "cnt") {
            Some(_) if operator.is_none() => {
                Record::unreadable(line, "the row is cut off: no `Operator:` line comes before it")
            }
            Some(rest) => match rest.split_once([',', ';', '\t', '|']).filter(|(count, _)| !count.is_empty()) {
                Some((count, args)) => Record { line, op, name: "", lists_models: false, count, args: Ok(args) },
                None => Record { op, ..Record::unreadable(line, "the row is cut off: expected a count and a call") },
            },
            None if text.ends_with("})") => Record { op, ..Record::without_start(line) },
            None if has_begun => {
                // This may be what is left of the next operator's line, whose calls must not go to the last one.
                operator = operator.filter(|_| "cnt".starts_with(text));
                Record::unreadable(line, Scanner::new(text).expected("`cnt:` or `Operator:`"))
            }
            None => continue, // a title
        })?;
    }
    Ok(())
}

/// A line without what a spreadsheet puts round it.
pub fn cell(line: &str) -> &str {
    lines::unquoted(line.trim_end_matches([',', ';']))
}

pub fn after_label<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let (found, rest) = line.split_once(':')?;
    found.trim_end().eq_ignore_ascii_case(label).then(|| rest.trim_start())
}
