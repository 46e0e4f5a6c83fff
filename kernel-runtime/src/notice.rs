//! Remarks on standard error.

use std::io::{self, Write};

/// Unlike `eprintln!`, this does not panic if standard error is closed.
pub(crate) fn notice(text: &str) {
    _ = writeln!(io::stderr(), "tilewright: {text}");
}
