//! Convolution benchmarks: a JSON object whose `cases` are calls of ONNX's Conv.

mod entry;
mod knobs;
pub(super) mod metric;

use super::scanner::{Parsed, Scanner};
use super::{json, lines, record};
use crate::case::Row;
use entry::Entry;
use knobs::Knobs;
use serde::Deserialize;
use serde_json::Value as Json;

const OPERATOR: &str = "onnx.Conv";

/// `text` is unmarked, and the object begins on this `line`.
pub fn rows(text: &str, line: usize) -> Parsed<Vec<Row>> {
    let mut outline = Outline {
        counter: lines::Counter::new(text),
        json: json::Reader::default(),
        cases: Vec::new(),
        knobs: Vec::new(),
    };
    let mut s = Scanner::new(lines::from(line, text));
    while !s.rest().is_empty() {
        if let Err(cause) = outline.document(&mut s) {
            let line = outline.counter.line_of(s.rest());
            let is_cut_off = outline.json.has_met_the_end || s.rest().trim_start().is_empty();
            let cause = if is_cut_off { cause } else { cause + "; no more is read" };
            outline.add(line, Err(cause))?;
            break;
        }
    }
    Ok(outline.cases.into_iter().map(|place| place.row(&outline.knobs)).collect())
}

/// Where the cases are, so that too many are refused before any is built.
struct Outline<'a> {
    counter: lines::Counter<'a>,
    json: json::Reader,
    cases: Vec<Place<'a>>,
    /// Those of each object in the file.
    knobs: Vec<Knobs>,
}

struct Place<'a> {
    line: usize,
    text: Parsed<&'a str>,
    document: usize,
}

impl<'a> Outline<'a> {
    fn add(&mut self, line: usize, text: Parsed<&'a str>) -> Parsed<()> {
        self.cases.push(Place { line, text, document: self.knobs.len() - 1 });
        record::check_rows(self.cases.len() as u64)
    }

    fn document(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        self.knobs.push(Knobs::default());
        record::check_rows(self.knobs.len() as u64)?;
        s.expect("{")?;
        s.list("}", |s| self.member(s)).map(drop)
    }

    fn member(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        let (line, key) = (self.counter.line_of(s.rest()), self.value(s)?);
        s.expect(":")?;
        match &*key.as_str().ok_or("expected a key in quotes")?.to_ascii_lowercase() {
            "cases" => self.cases(s),
            "tunablespace" => match Knobs::deserialize(self.value(s)?) {
                Ok(knobs) => {
                    self.knobs.pop();
                    self.knobs.push(knobs);
                    Ok(())
                }
                Err(error) => self.add(line, Err(error.to_string())),
            },
            _ => self.value(s).map(drop),
        }
    }

    fn cases(&mut self, s: &mut Scanner<'a>) -> Parsed<()> {
        s.expect("[")?;
        while !s.eat("]") {
            let (line, rest) = (self.counter.line_of(s.rest()), s.rest());
            let text = match self.json.value(rest, line) {
                Ok((_, len)) => Ok(s.take(len)),
                Err(cause) => {
                    s.take(self.next_case(rest).ok_or_else(|| cause.clone())?);
                    Err(format!("{cause}; reading goes on at line {}", self.counter.line_of(s.rest())))
                }
            };
            self.add(line, text)?;
            s.eat(",");
        }
        Ok(())
    }

    fn value(&mut self, s: &mut Scanner) -> Parsed<Json> {
        let (value, len) = self.json.value(s.rest(), self.counter.line_of(s.rest()))?;
        s.take(len);
        Ok(value)
    }

    /// Where the first whole case starts, after the broken one at the start of `text`.
    fn next_case(&mut self, text: &str) -> Option<usize> {
        let (mut from, mut counter) = (text.chars().next()?.len_utf8(), self.counter.clone());
        loop {
            let mut starts = text[from..].match_indices('{').map(|(at, _)| from + at);
            let start = starts.find(|start| text[start + 1..].trim_start().starts_with('"'))?;
            let found = self.json.value(&text[start..], counter.line_of(&text[start..]));
            from = match found.map(|(json, len)| (with_small_keys(json), len)) {
                Ok((json, _)) if json.get("inputs").is_some() => return Some(start),
                // What is left of the broken case may close round a whole one.
                Ok((_, len)) => start + inner_case(&text[start..start + len]).unwrap_or(len),
                Err(_) => start + 1,
            };
        }
    }
}

/// Where the object starts that has the first `inputs` of a value, unless that is the value itself.
fn inner_case(value: &str) -> Option<usize> {
    const KEY: &[u8] = b"\"inputs\"";
    let key = value.as_bytes().windows(KEY.len()).position(|word| word.eq_ignore_ascii_case(KEY))?;
    json::open_objects(&value.as_bytes()[..key]).last().filter(|&start| start > 0)
}

impl Place<'_> {
    fn row(self, knobs: &[Knobs]) -> Row {
        let json = self
            .text
            .and_then(|text| json::Reader::default().value(text, self.line))
            .map(|(json, _)| with_small_keys(json));
        let name = json.as_ref().ok().and_then(|json| json["name"].as_str()).unwrap_or_default().trim().into();
        let entry = json.and_then(|json| Entry::deserialize(json).map_err(|error| error.to_string()));
        let case = entry.and_then(|entry| entry.case(&knobs[self.document]));
        Row { line: self.line, op: OPERATOR.into(), name, lists_models: false, case }
    }
}

/// The names of variables and of knobs are the user's own, and keep their case.
fn with_small_keys(json: Json) -> Json {
    let member = |(key, value): (String, Json)| match key.trim().to_ascii_lowercase() {
        key if key == "vars" || key == "tunablespace" => (key, value),
        key => (key, with_small_keys(value)),
    };
    match json {
        Json::Object(members) => members.into_iter().map(member).collect(),
        Json::Array(items) => items.into_iter().map(with_small_keys).collect(),
        other => other,
    }
}
