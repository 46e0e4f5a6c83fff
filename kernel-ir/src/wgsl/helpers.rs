//! The functions of `helpers.wgsl` and `soft_float.wgsl`, of which a shader gets those that it calls.

use super::names::words;
use rustc_hash::FxHashSet;
use std::sync::LazyLock;

/// The name and text of each function. Blank lines part them, and each comes after those that it calls.
static HELPERS: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let lines: Vec<_> = concat!(include_str!("helpers.wgsl"), "\n", include_str!("soft_float.wgsl")).lines().collect();
    let helper = |lines: &[&'static str]| {
        let (name, _) = lines.iter().find_map(|line| line.strip_prefix("fn ")?.split_once('('))?;
        Some((name, lines.join("\n")))
    };
    lines.split(|line| line.is_empty()).filter_map(helper).collect()
});

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    HELPERS.iter().map(|(name, _)| *name)
}

/// The text of the functions that these words name, and of those that they call.
pub(super) fn called_by(mentioned: &FxHashSet<&str>) -> Vec<&'static str> {
    let mut indirect = FxHashSet::default();
    let mut found = Vec::new();
    for (name, text) in HELPERS.iter().rev() {
        if mentioned.contains(name) || indirect.contains(name) {
            indirect.extend(words(text));
            found.push(text.as_str());
        }
    }
    found.reverse();
    found
}
