//! `tilewright run`.

use crate::case::{Case, Row};
use crate::check::{Checker, Verdict};
use crate::measure::{Ceilings, Measurement, measure};
use crate::report::{ModelSteps, Report, note, plain};
use crate::select::{Filter, Selection};
use crate::{Failure, Status, read};
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::PathBuf;
use tilewright::{Device, tune};

#[derive(clap::Args)]
pub struct Options {
    /// Operator traces, rows of the dataset viewer, benchmark JSON or graphs [default: a small built-in set]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Print each case's operator and name, and run nothing
    #[arg(long)]
    list: bool,
    /// Print a line of JSON for each row
    #[arg(long)]
    json: bool,
    /// Try other tiles for each product, as TILEWRIGHT_TUNE=1 does, and a benchmark's WORKGROUP_SIZE values
    #[arg(long, conflicts_with = "list")]
    tune: bool,
    /// Show each launch's time and tiling, and its share of the device's arithmetic and bandwidth
    #[arg(long, conflicts_with = "list")]
    profile: bool,
    /// Compare each small case's values with the interpreter's, and time nothing
    #[arg(long, conflicts_with_all = ["list", "tune", "profile"])]
    check: bool,
    /// Run on this GPU: its number in `tilewright devices`, or part of its name
    #[arg(long, value_name = "GPU")]
    adapter: Option<String>,
}

pub fn run(options: &Options) -> Result<Status, Failure> {
    let workloads = match &options.files[..] {
        [] => vec![read::built_in()?],
        files => files.iter().map(|path| read::file(path)).collect::<Result<_, _>>()?,
    };
    let selection = options.filter.select(&workloads)?;
    let report = Report::new(options.json, &selection);
    let mut tally = Tally::default();
    let printed = match options {
        Options { list: true, .. } => list(&selection, &report),
        Options { check: true, .. } => check(options, &selection, &report, &mut tally),
        _ => time(options, &selection, &report, &mut tally),
    };
    match printed {
        // The reader, such as `head`, has all that it wants.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
        other => other?,
    }
    if selection.skipped > 0 {
        note(&format!("skipped by --max-mb: {}", selection.skipped));
    }
    let unreadable = selection.rows.iter().filter_map(|(workload, row)| {
        Some(plain(&format!("error: {}: line {}: {}", workload.source, row.line, row.case.as_ref().err()?)))
    });
    let unreadable = Vec::from_iter(unreadable);
    if !unreadable.is_empty() {
        note(&unreadable.join("\n"));
        return Ok(Status::BadInput);
    }
    Ok(match tally {
        Tally { failed: 1.., .. } => Status::SomeFailed,
        Tally { ran, .. } if !options.list && ran < selection.rows.len() => Status::Abandoned,
        _ => Status::AllRan,
    })
}

/// The cases so far.
#[derive(Default)]
struct Tally {
    ran: usize,
    failed: usize,
}

fn list(selection: &Selection, report: &Report) -> Result<(), Failure> {
    Ok(selection.rows.iter().try_for_each(|(workload, row)| report.listed(workload, row))?)
}

fn open(options: &Options) -> tilewright::Result<Device> {
    options.adapter.as_deref().map_or_else(Device::new, Device::on_adapter)
}

fn progress_bar(selection: &Selection) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}").expect("the template is valid");
    ProgressBar::new(selection.rows.len() as u64).with_style(style)
}

fn check(options: &Options, selection: &Selection, report: &Report, tally: &mut Tally) -> Result<(), Failure> {
    let device = open(options)?;
    report.remark(&format!("device: {}", plain(device.name())))?;
    if device.as_wgpu().is_none() {
        note("note: the device is the interpreter itself, so this says nothing of a GPU");
    }
    let (checker, progress, mut agreed) = (Checker::new(device)?, progress_bar(selection), 0);
    for &(workload, row) in &selection.rows {
        progress.set_message(plain(&format!("{} {}", row.op, row.name)));
        let outcome = row.case.as_ref().map_err(String::clone).and_then(|case| checker.check(&row.op, case));
        *(if outcome.is_ok() { &mut tally.ran } else { &mut tally.failed }) += 1;
        agreed += usize::from(matches!(outcome, Ok(Verdict::Agrees)));
        progress.suspend(|| report.checked(workload, row, &outcome))?;
        progress.inc(1);
    }
    progress.finish_and_clear();
    let (failed, unchecked) = (tally.failed, tally.ran - agreed);
    Ok(report.footer(&format!("{agreed} agree with the interpreter, {failed} failed, {unchecked} not checked"))?)
}

fn time(options: &Options, selection: &Selection, report: &Report, tally: &mut Tally) -> Result<(), Failure> {
    let device = open(options)?;
    let tuning = tune::settings(&device).or_else(|| options.tune.then(Default::default));
    if tuning.is_some() {
        mention_other_knobs(selection);
    }
    report.header(device.name())?;
    let mut bench =
        Bench { device, tuning, ceilings: options.profile.then(Default::default), measured: HashMap::new() };
    let progress = progress_bar(selection);
    let mut steps = ModelSteps::default();
    for &(workload, row) in &selection.rows {
        progress.set_message(plain(&format!("{} {}", row.op, row.name)));
        let outcome = row.case.as_ref().map_err(String::clone).and_then(|case| bench.outcome(row, case));
        match &outcome {
            Ok(measurement) => {
                steps.add(workload, row, measurement.seconds);
                tally.ran += 1;
            }
            Err(_) => tally.failed += 1,
        }
        progress.suspend(|| report.measured(workload, row, &outcome))?;
        progress.inc(1);
    }
    progress.finish_and_clear();
    Ok(report.footer(&format!("{steps}\n{} ran, {} failed", tally.ran, tally.failed))?)
}

fn mention_other_knobs(selection: &Selection) {
    let benchmarks = selection.rows.iter().filter_map(|(_, row)| row.case.as_ref().ok()?.benchmark.as_ref());
    let knobs: BTreeSet<&str> = benchmarks.flat_map(|benchmark| &benchmark.other_knobs).map(String::as_str).collect();
    if !knobs.is_empty() {
        let knobs = plain(&Vec::from_iter(knobs).join(", "));
        note(&format!("note: only WORKGROUP_SIZE is tuned. These belong to another implementation: {knobs}"));
    }
}

struct Bench<'a> {
    device: Device,
    tuning: Option<tune::Settings>,
    /// There are none unless launches are profiled.
    ceilings: Option<Ceilings>,
    /// Models share many calls, and each is timed once.
    measured: HashMap<(&'a str, &'a str), Result<Measurement, String>>,
}

impl<'a> Bench<'a> {
    fn outcome(&mut self, row: &'a Row, case: &'a Case) -> Result<Measurement, String> {
        if let Some(mut settings) = self.tuning.clone() {
            settings.workgroup_sizes = case.benchmark.iter().flat_map(|each| each.workgroup_sizes.clone()).collect();
            tune::set(&self.device, Some(settings));
        }
        let mut fresh =
            || measure(&self.device, &row.op, case, self.ceilings.as_mut()).map_err(|error| error.to_string());
        // A benchmark's seeds and metrics are not in its text, and nor is a graph.
        if case.benchmark.is_some() || case.graph.is_some() {
            return fresh();
        }
        self.measured.entry((&row.op, &case.text)).or_insert_with(fresh).clone()
    }
}
