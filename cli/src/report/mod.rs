//! What `tilewright run` prints: a table, or a line of JSON for each row.

mod steps;

pub use steps::ModelSteps;

use crate::case::{Row, Workload};
use crate::check::Verdict;
use crate::measure::{Fusion, Launch, Measurement};
use crate::select::Selection;
use serde::Serialize;
use std::io::{self, Write};

/// A longer name pushes its own row out, not the whole table.
const WIDEST_COLUMN: usize = 48;
const ARGUMENT_CHARS: usize = 100;

pub struct Report {
    json: bool,
    op_width: usize,
    name_width: usize,
}

#[derive(Serialize)]
struct Line<'a> {
    op: &'a str,
    name: &'a str,
    #[serde(flatten)]
    outcome: Option<Outcome<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<&'a str>,
    file: &'a str,
    line: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome<'a> {
    Timed {
        us: f64,
        gflops: f64,
        gbps: f64,
        #[serde(flatten)]
        fusion: Option<Fusion>,
        #[serde(skip_serializing_if = "Option::is_none")]
        profile: Option<&'a [Launch]>,
    },
    Checked {
        check: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<&'static str>,
    },
    Failed {
        error: &'a str,
    },
}

impl Report {
    pub fn new(json: bool, selection: &Selection) -> Self {
        let width = |text: fn(&Row) -> &str, header: &str| {
            let widest = selection.rows.iter().map(|(_, row)| text(row).chars().count()).max();
            widest.unwrap_or(0).clamp(header.len(), WIDEST_COLUMN)
        };
        Self { json, op_width: width(|row| &row.op, "operator"), name_width: width(|row| &row.name, "name") }
    }

    pub fn header(&self, device: &str) -> io::Result<()> {
        self.remark(&format!("device: {}", plain(device)))?;
        if self.json {
            return Ok(());
        }
        self.table_row("operator", "name", &format!("{:>12} {:>10} {:>9}  arguments", "time, µs", "GFLOP/s", "GB/s"))
    }

    pub fn footer(&self, text: &str) -> io::Result<()> {
        self.remark(text)
    }

    pub fn listed(&self, workload: &Workload, row: &Row) -> io::Result<()> {
        let error = row.case.as_ref().err();
        if self.json {
            return json_line(workload, row, error.map(|error| Outcome::Failed { error }));
        }
        self.table_row(&row.op, &row.name, &error.map(|error| format!("error: {error}")).unwrap_or_default())
    }

    pub fn checked(&self, workload: &Workload, row: &Row, result: &Result<Verdict, String>) -> io::Result<()> {
        let outcome = match result {
            Ok(Verdict::Agrees) => Outcome::Checked { check: "agrees", reason: None },
            Ok(Verdict::Unchecked(reason)) => Outcome::Checked { check: "not checked", reason: Some(reason) },
            Err(error) => Outcome::Failed { error },
        };
        self.row(workload, row, outcome)
    }

    pub fn measured(&self, workload: &Workload, row: &Row, result: &Result<Measurement, String>) -> io::Result<()> {
        let outcome = match result {
            Ok(timed) => Outcome::Timed {
                us: timed.seconds * 1e6,
                gflops: timed.gflops(),
                gbps: timed.gbps(),
                fusion: timed.fusion,
                profile: timed.profile.as_deref(),
            },
            Err(error) => Outcome::Failed { error },
        };
        self.row(workload, row, outcome)?;
        let mut launches = result.iter().filter(|_| !self.json).flat_map(|timed| &timed.profile).flatten();
        launches.try_for_each(|launch| self.table_row("", "", &launch_text(launch)))
    }

    fn row(&self, workload: &Workload, row: &Row, outcome: Outcome) -> io::Result<()> {
        if self.json {
            return json_line(workload, row, Some(outcome));
        }
        let arguments = shortened(row.case.as_ref().map_or("", |case| &case.text));
        let rest = match outcome {
            Outcome::Checked { check, reason: None } => format!("{check}  {arguments}"),
            Outcome::Checked { check, reason: Some(reason) } => format!("{check}: {reason}"),
            Outcome::Timed { us, gflops, gbps, fusion, .. } => {
                let arguments = fusion.map_or(arguments, |Fusion { launches, unfused_launches, unfused_us, compile_ms }| {
                    format!("launches: {launches}; unfused: {unfused_launches} in {unfused_us:.1} µs; compiled in {compile_ms:.0} ms")
                });
                format!("{us:12.1} {gflops:10.2} {gbps:9.2}  {arguments}")
            }
            Outcome::Failed { error } => format!("error, line {}: {error}", row.line),
        };
        self.table_row(&row.op, &row.name, &rest)
    }

    fn table_row(&self, op: &str, name: &str, rest: &str) -> io::Result<()> {
        let row = format!("{op:0$}  {name:1$}  {rest}", self.op_width, self.name_width);
        writeln!(io::stdout(), "{}", plain(row.trim_end()))
    }

    /// Text that is no row, and so stays out of the JSON.
    pub fn remark(&self, text: &str) -> io::Result<()> {
        if !self.json {
            return writeln!(io::stdout(), "{text}");
        }
        note(text);
        Ok(())
    }
}

/// Writes a line to standard error. If that is closed, there is nowhere left to say so.
pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "{text}");
}

fn json_line(workload: &Workload, row: &Row, outcome: Option<Outcome>) -> io::Result<()> {
    let case = row.case.as_ref().ok();
    let (count, args) = (case.and_then(|case| case.count), case.map(|case| &*case.text));
    let line = Line { op: &row.op, name: &row.name, outcome, count, args, file: &workload.source, line: row.line };
    writeln!(io::stdout(), "{}", serde_json::to_string(&line)?)
}

fn launch_text(launch: &Launch) -> String {
    let Launch { kernel, us, workgroups: [x, y, z], workgroup_size, tile, bandwidth, arithmetic } = launch;
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let (arithmetic, bandwidth) = (arithmetic.map(percent).unwrap_or_default(), percent(*bandwidth));
    let tile = tile.map(|[m, n, k]| format!(", tiles of {m}x{n}x{k}")).unwrap_or_default();
    format!("{us:12.1} {arithmetic:>10} {bandwidth:>9}    {kernel}: {x}x{y}x{z} workgroups of {workgroup_size}{tile}")
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(ARGUMENT_CHARS).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// A file's text with its control characters spelled out, so that it cannot steer the terminal or forge a row.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            plain.extend(c.escape_default());
        } else {
            plain.push(c);
        }
    }
    plain
}
