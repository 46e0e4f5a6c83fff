//! Each file in `mistakes/` makes one mistake. `TRYBUILD=overwrite` records the compiler's messages anew.

use std::{
    fs,
    path::{Path, PathBuf},
};

#[test]
fn the_messages_are_as_recorded() {
    // trybuild checks the dependencies again with the workspace's profile, which would optimise their macros too.
    let settings = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().join("tests/trybuild/.cargo");
    fs::create_dir_all(&settings).unwrap();
    fs::write(settings.join("config.toml"), "[profile.dev.package.'*']\nopt-level = 0\n").unwrap();
    trybuild::TestCases::new().compile_fail("mistakes/*.rs");
}

/// What generated code calls, as rustc would show it.
#[rustfmt::skip]
const INTERNAL: &[&str] = &[
    "__tilewright", "tilewright_part", "tilewright_runtime", "expansion", "$WORKSPACE", "Probe", "Slot<", "Steps", "Items",
    "Position",
    "element_at", "_element`", "_literal`", "integer_range", "_comptime`", "into_key", "`position`", "`body`",
];

/// The macro sees no types, so `base[index]` and `==` are method calls that find their meaning by the receiver's type.
/// When no meaning fits, rustc names the method, and no attribute of stable Rust changes that.
const UNAVOIDABLE: [(&str, &str); 2] = [("compare_vectors", "equals"), ("index_a_scalar", "element_at")];

/// The name and the text of each.
fn records() -> Vec<(String, String)> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("mistakes")).unwrap();
    let paths = files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "stderr");
    let read = |path: PathBuf| (path.file_stem().unwrap().display().to_string(), fs::read_to_string(path).unwrap());
    let records = Vec::from_iter(paths.map(read));
    assert!(records.len() >= 30);
    records
}

#[test]
fn each_is_one_message_about_the_authors_own_tokens() {
    for (_, record) in records() {
        let headings = record.lines().filter(|line| line.starts_with("error") || line.starts_with("warning"));
        assert_eq!(headings.count(), 1, "{record}");
        let lines = Vec::from_iter(record.lines());
        assert!(lines[1].contains("--> mistakes/"), "{record}");
        let blames_attribute = |pair: &[&str]| pair[0].ends_with("| #[kernel]") && pair[1].contains('^');
        assert!(!lines.windows(2).any(blames_attribute), "{record}");
    }
}

#[test]
fn none_names_what_the_macro_generates() {
    for (name, record) in records() {
        match UNAVOIDABLE.iter().find(|(known, _)| *known == name) {
            Some((_, method)) => assert!(record.contains(method), "{name} is no longer an exception"),
            None => assert_eq!(INTERNAL.iter().find(|name| record.contains(*name)), None, "{record}"),
        }
    }
}
