//! Graphs in TorchScript IR, alone or in a Python list of names and texts.

use super::lines;
use super::scanner::Parsed;
use crate::case::{Argument, Case, InputSpec, Row};
use tilewright::Literal;
use tilewright::ops::graph::{Graph, Input, InputKind, ParseError};

/// What stands for the operator in a graph's row.
const OP: &str = "graph";

/// The graph that starts on this line, and is alone in its file.
pub fn row_from(line: usize, name: &str, text: &str) -> Row {
    let mut row = row(name, 1, Graph::parse(lines::from(line, text)));
    row.line += line - 1;
    row
}

pub fn rows(text: &str) -> Parsed<Vec<Row>> {
    let list = Graph::parse_list(text).map_err(|error| error.to_string())?;
    Ok(list.into_iter().map(|entry| row(entry.name.trim(), entry.line, entry.graph)).collect())
}

fn row(name: &str, line: usize, graph: Result<Graph, ParseError>) -> Row {
    let (line, case) = match graph {
        Ok(graph) => (line, case(graph)),
        Err(error) => (error.line, Err(format!("column {}: {}", error.column, error.cause))),
    };
    Row { line, op: OP.into(), name: name.into(), lists_models: false, case }
}

fn case(graph: Graph) -> Result<Case, String> {
    let args = graph.inputs().iter().map(argument).collect::<Result<Vec<_>, _>>()?;
    let text = format!("{} calls on {} inputs", graph.call_count(), args.len());
    Ok(Case { args, text, graph: Some(graph), ..Case::default() })
}

/// The text holds no values of scalar inputs. Two is a good factor, exponent and divisor.
fn argument(input: &Input) -> Result<Argument, String> {
    Ok(match &input.kind {
        InputKind::Tensor(Some(spec)) => {
            Argument::Tensor(InputSpec::new(spec.dtype(), spec.sizes(), Some(spec.strides()))?.into())
        }
        InputKind::Int => Argument::Number(Literal::Int(2)),
        InputKind::Float => Argument::Number(Literal::Float(2.0)),
        InputKind::Bool => Argument::Number(Literal::Bool(false)),
        _ => return Err(format!("the input `{}` needs a dtype and sizes, as in `Float(2, 3)`", input.name)),
    })
}
