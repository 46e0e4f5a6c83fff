//! `tilewright emit`.

use crate::case::{Argument, Case, Workload, full_name};
use crate::report::plain;
use crate::{Failure, Status, read};
use regex::Regex;
use std::io::{self, Write};
use std::path::PathBuf;
use tilewright::export::Export;
use tilewright::ops::{self, Value, graph::Graph};
use tilewright::{Error, Tensor, TensorSpec};

#[derive(clap::Args)]
#[command(override_usage = "tilewright emit <OPERATOR> <ARGUMENTS> --output <FOLDER>
       tilewright emit --file <FILE> [--only <REGEX>] [--line <N>] --output <FOLDER>")]
pub struct Options {
    /// Such as aten.mm.default
    #[arg(required_unless_present = "file", requires = "arguments")]
    operator: Option<String>,
    /// As in a trace, such as "((T([4, 8], f32), T([8, 2], f32)), {})"
    arguments: Option<String>,
    /// Take the call or the graph from a workload file
    #[arg(long, conflicts_with = "operator")]
    file: Option<PathBuf>,
    /// Take the file's case whose operator, name or arguments match
    #[arg(long, value_name = "REGEX", conflicts_with = "operator")]
    only: Option<Regex>,
    /// Take the file's case on this line
    #[arg(long, value_name = "N", conflicts_with = "operator")]
    line: Option<usize>,
    /// Where to write the WGSL files and manifest.json
    #[arg(long, short, value_name = "FOLDER")]
    output: PathBuf,
}

/// How many lines an error lists, of the cases that match.
const LISTED: usize = 8;

pub fn emit(options: &Options) -> Result<Status, Failure> {
    let export = if let Some(path) = &options.file {
        let workload = read::file(path)?;
        let (name, case) = options.choose(&workload)?;
        export(name, case)?
    } else {
        let [operator, arguments] = [&options.operator, &options.arguments].map(|text| text.as_deref().unwrap_or(""));
        export(&full_name(operator), &read::call::parse(arguments).map_err(Failure::Arguments)?)?
    };
    export.write(&options.output)?;
    for (name, _) in export.files() {
        writeln!(io::stdout(), "{}", plain(&options.output.join(name).to_string_lossy()))?;
    }
    Ok(Status::AllRan)
}

impl Options {
    /// The one case that is wanted, after its operator or, if it is a graph, its name.
    fn choose<'a>(&self, workload: &'a Workload) -> Result<(&'a str, &'a Case), Failure> {
        let failure = |cause| Failure::File { file: workload.source.clone(), cause };
        let rows = workload.rows.iter().filter(|row| {
            let texts = [&*row.op, &row.name, row.case.as_ref().map_or("", |case| &case.text)];
            self.line.is_none_or(|line| line == row.line)
                && self.only.as_ref().is_none_or(|only| texts.iter().any(|text| only.is_match(text)))
        });
        match &rows.collect::<Vec<_>>()[..] {
            [] => Err(failure("no case matches".into())),
            [row] => match &row.case {
                Ok(case) => Ok((if case.graph.is_some() { &row.name } else { &row.op }, case)),
                Err(cause) => Err(failure(format!("line {}: {cause}", row.line))),
            },
            rows => {
                let mut lines: Vec<_> = rows.iter().take(LISTED).map(|row| row.line.to_string()).collect();
                lines.extend((rows.len() > LISTED).then(|| "...".into()));
                let (count, lines) = (rows.len(), lines.join(", "));
                Err(failure(format!("{count} cases match, on lines {lines}: choose one with --only or --line")))
            }
        }
    }
}

fn export(name: &str, case: &Case) -> tilewright::Result<Export> {
    let (name, parameters) = match &case.graph {
        Some(graph) => (name, tensor_inputs(graph, case)?),
        None => {
            let operator = ops::find(name)?;
            (operator.name(), operator.parameters().iter().map(|parameter| parameter.name()).collect())
        }
    };
    let mut inputs = Vec::new();
    for (position, argument) in case.args.iter().enumerate() {
        // The operator reports arguments that it does not take.
        let name = parameters.get(position).map_or_else(|| position.to_string(), |name| name.to_string());
        find_inputs(name, argument, &mut inputs);
    }
    case.kwargs.iter().for_each(|(name, argument)| find_inputs(name.clone(), argument, &mut inputs));
    let inputs: Vec<_> = inputs.iter().map(|(name, spec)| (name.as_str(), spec.clone())).collect();

    Export::record(name, &inputs, |device, placeholders| {
        let placeholders = &mut placeholders.iter();
        let args: Vec<_> = case.args.iter().map(|argument| value(argument, placeholders)).collect();
        let kwargs = case.kwargs.iter().map(|(name, argument)| (name.as_str(), value(argument, placeholders)));
        let result = match &case.graph {
            Some(graph) => Value::List(graph.compile(device).run(&args)?),
            None => ops::call(device, name, &args, &kwargs.collect::<Vec<_>>())?,
        };
        let mut outputs = Vec::new();
        find_outputs("result".into(), &result, &mut outputs).map(|()| outputs)
    })
}

/// The names of a graph's inputs. A file has no value for a number, and an export would fix one.
fn tensor_inputs<'a>(graph: &'a Graph, case: &Case) -> tilewright::Result<Vec<&'a str>> {
    let inputs = graph.inputs().iter().zip(&case.args).map(|(input, argument)| match argument {
        Argument::Tensor(_) => Ok(input.name.as_str()),
        _ => Err(Error::unsupported(&input.name, "is a number with no value: make it a constant of the graph")),
    });
    inputs.collect()
}

fn find_inputs(name: String, argument: &Argument, found: &mut Vec<(String, TensorSpec)>) {
    match argument {
        Argument::Tensor(spec) => found.push((name, spec.layout.clone())),
        Argument::List(items) => {
            items.iter().enumerate().for_each(|(at, item)| find_inputs(format!("{name}[{at}]"), item, found));
        }
        _ => {}
    }
}

/// Takes the placeholders in the order of [`find_inputs`].
fn value(argument: &Argument, placeholders: &mut std::slice::Iter<Tensor>) -> Value {
    match argument {
        Argument::None => Value::None,
        Argument::Number(number) => Value::Number(*number),
        Argument::Mode(mode) => Value::clone(mode),
        Argument::Tensor(_) => placeholders.next().into(),
        Argument::List(items) => Value::List(items.iter().map(|item| value(item, placeholders)).collect()),
    }
}

fn find_outputs(name: String, result: &Value, found: &mut Vec<(String, Tensor)>) -> tilewright::Result<()> {
    match result {
        Value::None => {}
        Value::Tensor(tensor) => found.push((name, tensor.clone())),
        Value::List(items) => {
            for (at, item) in items.iter().enumerate() {
                find_outputs(format!("{name}[{at}]"), item, found)?;
            }
        }
        _ => {
            let cause = format!("{name} is not a strided tensor, and cannot be exported");
            return Err(Error::new(tilewright::ErrorKind::Unsupported, cause));
        }
    }
    Ok(())
}
