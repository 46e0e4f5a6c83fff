//! Lines, less what pasting and saving put round them.

/// The lines that are not blank, with their numbers.
pub fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let trimmed = all(text).map(|line| line.trim_matches(is_padding));
    (1..).zip(trimmed).filter(|(_, line)| !line.is_empty())
}

/// The text with `\n` after each line, and every character in its own line and column. `kept` is no padding.
pub fn unmarked(text: &str, kept: Option<char>) -> String {
    let is_padding = |c: char| is_padding(c) && Some(c) != kept;
    let mut unmarked = String::with_capacity(text.len() + 1);
    for line in all(text) {
        let line = line.trim_end_matches(is_padding);
        let start = line.trim_start_matches(is_padding);
        unmarked.extend(line[..line.len() - start.len()].chars().map(|_| ' '));
        unmarked.extend([start, "\n"]);
    }
    unmarked
}

/// An unmarked text from the start of this line.
pub fn from(line: usize, text: &str) -> &str {
    &text[text.split_inclusive('\n').take(line - 1).map(str::len).sum()..]
}

/// A cell without the spaces and the pair of quotes round it.
pub fn unquoted(cell: &str) -> &str {
    let cell = cell.trim();
    let inside = |quote| cell.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(cell, str::trim)
}

/// Finds the lines of places in a text, which must be asked for in order.
#[derive(Clone)]
pub struct Counter<'a> {
    uncounted: &'a str,
    line: usize,
}

impl<'a> Counter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { uncounted: text, line: 1 }
    }

    /// The line on which `rest`, the end of the text, starts. At the very end that is the last line.
    pub fn line_of(&mut self, rest: &str) -> usize {
        let (passed, uncounted) = self.uncounted.split_at(self.uncounted.len().saturating_sub(rest.len().max(1)));
        self.uncounted = uncounted;
        self.line += passed.matches('\n').count();
        self.line
    }
}

/// Markdown's rules and fences are blank lines.
fn all(text: &str) -> impl Iterator<Item = &str> + Clone {
    let is_rule = |line: &str| line.chars().all(|c| is_padding(c) || "-:,;".contains(c)) && line.contains("---");
    let is_mark = move |line: &str| is_rule(line) || line.trim_start_matches(is_padding).starts_with("```");
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    lines.map(move |line| if is_mark(line) { "" } else { line })
}

fn is_padding(c: char) -> bool {
    c.is_whitespace() || c == '|' || c == '\u{feff}'
}
