//! JSON values, one at a time: so each has a line, and one that is cut off does not spoil the others.

use super::scanner::Parsed;
use super::{lines, record};
use crate::limits;
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The nesting that serde_json reads.
const DEEPEST: usize = 127;

/// Reads values at places of one text, which must be asked for in order.
///
/// After an error, reading goes on inside the broken value. An object that was still open at the error would run into
/// the same one, so it is not read again, and the time stays linear however many are left unclosed.
#[derive(Default)]
pub struct Reader {
    /// By the length of the text from each such object on.
    broken: BTreeMap<usize, Rc<str>>,
    /// Whether the text has ended within a value.
    pub has_met_the_end: bool,
}

impl Reader {
    /// The value that `rest`, the end of the text, starts with, and its length. `line` is that of the start.
    pub fn value(&mut self, rest: &str, line: usize) -> Parsed<(Json, usize)> {
        while self.broken.last_key_value().is_some_and(|(&len, _)| len > rest.len()) {
            self.broken.pop_last();
        }
        if let Some(cause) = self.broken.get(&rest.len()) {
            return Err(cause.to_string());
        }
        parse(rest, line).map_err(|Fault { cause, read, is_a_limit }| {
            self.has_met_the_end |= read == rest.len();
            // A limit counts from the outermost value, and may be met within a good row that starts shortly before.
            let blamed = if is_a_limit { read - read / 4 } else { read };
            let starts = open_objects(&rest.as_bytes()[..read]).take_while(|&start| start < blamed);
            let shared = Rc::<str>::from(&*cause);
            self.broken.extend(starts.map(|start| (rest.len() - start, shared.clone())));
            cause
        })
    }
}

struct Fault {
    cause: String,
    /// The bytes before it.
    read: usize,
    is_a_limit: bool,
}

fn parse(text: &str, line: usize) -> Result<(Json, usize), Fault> {
    let window = &text[..text.floor_char_boundary(limits::ROW_BYTES)];
    let mut values = serde_json::Deserializer::from_str(window).into_iter();
    match values.next() {
        Some(Ok(value)) => Ok((value, values.byte_offset())),
        Some(Err(error)) if !error.is_eof() => {
            let read = window.len() - lines::from(error.line(), window).len() + error.column().saturating_sub(1);
            let (bytes, through) = (window.as_bytes(), window.len().min(read + 1));
            if open_brackets(&bytes[..through]).0.len() > DEEPEST {
                let cause = format!("the JSON is nested deeper than the limit of {DEEPEST}");
                return Err(Fault { cause, read, is_a_limit: true });
            }
            // The library counts from the start of the value, and puts a line break on the line after it.
            let line = line + error.line() - 1 - usize::from(error.column() == 0 && error.line() > 1);
            let is_at_a_control = bytes[read.saturating_sub(1)..through].iter().any(|&byte| byte < b' ');
            let cause = match is_at_a_control && open_brackets(&bytes[..read]).1 {
                true => "a string is not closed".into(),
                false => error.to_string().replace(&format!(" at line {} column {}", error.line(), error.column()), ""),
            };
            let cause = format!("the row is cut off or malformed: {cause} on line {line}");
            Err(Fault { cause, read, is_a_limit: false })
        }
        _ => {
            let is_a_limit = window.len() < text.len();
            let cause =
                if is_a_limit { record::too_long() } else { "the row is cut off: the JSON does not end".into() };
            Err(Fault { cause, read: window.len(), is_a_limit })
        }
    }
}

/// Where the objects start that are open at the end of a text, which is good JSON as far as it goes.
pub fn open_objects(text: &[u8]) -> impl Iterator<Item = usize> {
    open_brackets(text).0.into_iter().filter(|&start| text[start] == b'{')
}

/// Likewise for objects and arrays together, and whether the text ends within a string.
fn open_brackets(text: &[u8]) -> (Vec<usize>, bool) {
    let (mut starts, mut is_in_string, mut at) = (Vec::new(), false, 0);
    while at < text.len() {
        match (text[at], is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => at += 1,
            (b'{' | b'[', false) => starts.push(at),
            (b'}' | b']', false) => _ = starts.pop(),
            _ => {}
        }
        at += 1;
    }
    (starts, is_in_string)
}

#[cfg(test)]
mod tests {
    use super::Reader;

    #[test]
    fn only_objects_that_were_open_at_an_error_are_not_read_again() {
        let text = r#"{"a": [{"closed": "{\"}{"}, {"open": [{"inner": 1 {"next": 2}"#;
        let mut reader = Reader::default();
        let cause = reader.value(text, 7).unwrap_err();
        let starts = reader.broken.keys().rev().map(|len| &text[text.len() - len..][..5]);
        assert_eq!(Vec::from_iter(starts), [r#"{"a":"#, r#"{"ope"#, r#"{"inn"#]);
        // Reading it would name the line that is given here.
        assert_eq!(reader.value(&text[text.find(r#"{"open"#).unwrap()..], 99), Err(cause));
    }
}
