//! Tells someone at a terminal why a wait is long.

use std::io::{self, IsTerminal, Stderr, Write};
use std::time::Duration;

const QUIET_FOR: Duration = Duration::from_secs(2);

/// A line that counts compiled kernels, and is wiped when the wait is over.
pub(super) struct Progress<W: Write = Stderr> {
    out: W,
    is_terminal: fn(&W) -> bool,
    waited: Duration,
    shown: String,
}

impl Progress {
    pub fn on_standard_error() -> Self {
        Self::new(io::stderr(), Stderr::is_terminal)
    }
}

impl<W: Write> Progress<W> {
    fn new(out: W, is_terminal: fn(&W) -> bool) -> Self {
        Self { out, is_terminal, waited: Duration::ZERO, shown: String::new() }
    }

    /// Adds to the time that has been spent in waiting.
    pub fn note(&mut self, waited: Duration, [done, all]: [usize; 2]) {
        self.waited += waited;
        if self.waited > QUIET_FOR && (self.is_terminal)(&self.out) {
            let line = format!("tilewright: compiling kernels, {done} of {all} done");
            if line != self.shown {
                _ = write!(self.out, "\r{line:0$}", self.shown.len());
                self.shown = line;
            }
        }
    }
}

impl<W: Write> Drop for Progress<W> {
    fn drop(&mut self) {
        if !self.shown.is_empty() {
            _ = write!(self.out, "\r{:1$}\r", "", self.shown.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(is_terminal: bool, waits: usize) -> String {
        let mut text = Vec::new();
        let mut progress = Progress::new(&mut text, if is_terminal { |_| true } else { |_| false });
        (0..waits).for_each(|wait| progress.note(Duration::from_millis(800), [wait / 2, 9]));
        drop(progress);
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn only_a_long_wait_at_a_terminal_shows_and_each_count_once() {
        let line = |done| format!("\rtilewright: compiling kernels, {done} of 9 done");
        let wiped = format!("\r{}\r", " ".repeat(line(2).len() - 1));
        assert_eq!([shown(true, 2), shown(false, 5)], ["", ""]);
        assert_eq!(shown(true, 5), line(1) + &line(2) + &wiped);
    }
}
