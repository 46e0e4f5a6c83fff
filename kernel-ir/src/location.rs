//! Places in the author's Rust source.

use crate::text::{Static, intern_text};
use serde::{Deserialize, Serialize};
use std::fmt;

/// A place in the author's Rust source. Unlike the standard library's, it can come from another library, as data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    #[serde(deserialize_with = "intern_text")]
    file: Static,
    line: u32,
    column: u32,
}

impl Location {
    #[inline]
    #[track_caller]
    pub fn caller() -> Self {
        let place = std::panic::Location::caller();
        Self { file: place.file(), line: place.line(), column: place.column() }
    }

    pub fn file(&self) -> &'static str {
        self.file
    }

    pub fn line(&self) -> u32 {
        self.line
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
