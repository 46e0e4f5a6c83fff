//! Reads graphs from text.

mod constant;
mod ir;
mod list;
mod scanner;

use super::Graph;
use scanner::Scanner;
use std::fmt;

/// What is wrong with a graph's text, and where. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParseError {
    /// The line in the whole text.
    pub line: usize,
    /// The character in that line.
    pub column: usize,
    /// The cause, in words.
    pub cause: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.cause)
    }
}

impl std::error::Error for ParseError {}

/// An entry of a list of graphs.
#[derive(Debug)]
#[non_exhaustive]
pub struct NamedGraph {
    /// Its name in the list.
    pub name: String,
    /// The line that it starts on.
    pub line: usize,
    /// The graph, or why its text cannot be read.
    pub graph: Result<Graph, ParseError>,
}

impl Graph {
    /// Reads TorchScript IR, as PyTorch prints it. Control flow is not supported.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        ir::graph(Scanner::new(text))
    }

    /// Reads a Python list of the form `[("name", """graph(...): ..."""), ...]`.
    ///
    /// The list starts at the first `[` that a `(` follows, outside comments. All before that, and after the list, is
    /// passed over. An entry that is cut off or cannot be read holds its error, and does not spoil the others.
    pub fn parse_list(text: &str) -> Result<Vec<NamedGraph>, ParseError> {
        let read = |entry: list::Entry<'_>| NamedGraph {
            name: entry.name.into(),
            line: entry.line,
            graph: entry.text.and_then(ir::graph),
        };
        Ok(list::entries(Scanner::new(text))?.into_iter().map(read).collect())
    }
}
