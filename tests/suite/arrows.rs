//! Which modules may import which. This reads the source, and leaves out comments and tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// For each part of a folder, the other parts that it names. The folder's own `mod.rs` or `lib.rs` is the part [`ROOT`].
type Arrows = BTreeMap<String, BTreeSet<String>>;
const ROOT: &str = "(root)";

/// The words and the punctuation of a file, up to its tests.
fn tokens(file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut spaced = String::new();
    for c in code.lines().flat_map(|line| line.split("//").next().unwrap().chars().chain([' '])) {
        if c.is_alphanumeric() || "_:".contains(c) { spaced.push(c) } else { spaced.extend([' ', c, ' ']) }
    }
    // What a macro names, its caller imports.
    spaced.replace("$ crate", "macro_crate").replace("::", " :: ").split_whitespace().map(String::from).collect()
}

/// The paths of the tree that starts the tokens, such as `a::{b, c::d}`, and how many tokens it has.
fn paths(tokens: &[String]) -> (Vec<Vec<String>>, usize) {
    if tokens[0] == "{" {
        let (mut all, mut at) = (Vec::new(), 1);
        while tokens[at] != "}" {
            let (found, len) = if tokens[at] == "," { (vec![], 1) } else { paths(&tokens[at..]) };
            all.extend(found);
            at += len;
        }
        return (all, at + 1);
    }
    match tokens.get(1).map(String::as_str) {
        Some("::") => {
            let (rests, len) = paths(&tokens[2..]);
            (rests.into_iter().map(|rest| [&tokens[..1], &rest].concat()).collect(), len + 2)
        }
        Some("as") => (vec![tokens[..1].to_vec()], 3),
        _ => (vec![tokens[..1].to_vec()], 1),
    }
}

/// Each path in a file, and whether it is only exported again.
fn paths_in(file: &Path) -> Vec<(Vec<String>, bool)> {
    let (tokens, mut all, mut at) = (tokens(file), Vec::new(), 0);
    while at < tokens.len() {
        let (found, len) = if tokens.get(at + 1).is_some_and(|next| next == "::") && tokens[at] != "{" {
            paths(&tokens[at..])
        } else {
            (vec![], 1)
        };
        let is_exported = at >= 2 && tokens[at - 1] == "use" && ["pub", ")"].contains(&&*tokens[at - 2]);
        all.extend(found.into_iter().map(|path| (path, is_exported)));
        at += len;
    }
    all
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let sources = entries.filter(|path| path.file_stem().unwrap() != "tests");
    sources.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// Among the parts of the module `within`, of the crate in `package`.
fn arrows(package: &str, within: &[&str]) -> Arrows {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(package).join("src");
    let folder = within.iter().fold(source.clone(), |path, name| path.join(name));
    let module_of = |file: &Path| {
        let path = file.strip_prefix(&source).unwrap().with_extension("");
        let names = path.iter().map(|name| name.to_str().unwrap().to_string());
        Vec::from_iter(names.filter(|name| name != "mod" && name != "lib"))
    };
    let part_of = |module: &[String]| module.get(within.len()).map_or(ROOT.into(), String::clone);
    let files = files_in(&folder);
    let mut arrows: Arrows = files.iter().map(|file| (part_of(&module_of(file)), BTreeSet::new())).collect();
    // A name that the root takes from a part stands for that part.
    let mut homes: BTreeMap<_, _> = arrows.keys().map(|part| (part.clone(), part.clone())).collect();
    for (path, _) in paths_in(&folder.join(if within.is_empty() { "lib.rs" } else { "mod.rs" })) {
        if arrows.contains_key(&path[0]) {
            homes.entry(path[path.len() - 1].clone()).or_insert(path[0].clone());
        }
    }
    for file in &files {
        let (module, own) = (module_of(file), part_of(&module_of(file)));
        for (path, is_exported) in paths_in(file) {
            let ups = path.iter().take_while(|name| *name == "super").count();
            let full = match &*path[0] {
                _ if is_exported && own == ROOT => continue,
                "crate" => path[1..].to_vec(),
                "super" => [&module[..module.len() - ups], &path[ups..]].concat(),
                first if own == ROOT && arrows.contains_key(first) => [&module[..], &path[..]].concat(),
                _ => continue,
            };
            if full.len() > within.len() && full[..within.len()] == *within {
                let named = homes.get(&full[within.len()]).map_or(ROOT.into(), String::clone);
                arrows.get_mut(&own).unwrap().extend(Some(named).filter(|named| *named != own));
            }
        }
    }
    arrows
}

#[test]
fn each_layer_of_the_runtime_imports_only_those_below() {
    // The root names other crates' types. The language's own parts are written in each other.
    let layers: [&[&str]; 10] = [
        &[ROOT],
        &["error", "notice"],
        &["dtype"],
        &["device"],
        &["recorder"],
        &["tensor"],
        &["lang", "expansion", "tile", "prelude", "launch"],
        &["capture"],
        &["export", "fragment_trial", "profile", "remote", "tune"],
        &["environment"],
    ];
    let layer = |part: &str| {
        layers.iter().position(|layer| layer.contains(&part)).unwrap_or_else(|| panic!("{part} has no layer"))
    };
    let arrows = arrows("kernel-runtime", &[]);
    assert!(arrows["capture"].contains("recorder") && arrows["tensor"].contains("device"));
    for (part, named) in arrows.iter().filter(|(part, _)| *part != ROOT) {
        let is_allowed =
            |other: &str| layer(other) < layer(part) || layer(other) == layer(part) && layer(part) == layer("lang");
        assert_eq!(named.iter().find(|other| !is_allowed(other)), None, "{part} imports it");
    }
}

#[test]
fn the_parts_of_a_device_and_of_capture_form_no_cycle() {
    for within in [&["device"][..], &["device", "gpu"], &["device", "faults"], &["capture"]] {
        let mut left = arrows("kernel-runtime", within);
        assert!(left.values().any(|named| !named.is_empty()));
        while let Some(lowest) =
            left.keys().find(|part| left[*part].iter().all(|named| !left.contains_key(named))).cloned()
        {
            left.remove(&lowest);
        }
        assert!(left.is_empty(), "in {within:?}, these are in a cycle or above one: {left:?}");
    }
}

#[test]
fn engines_import_neither_graphs_nor_operators() {
    let allowed = BTreeSet::from(["form", "registry", "shape"].map(String::from));
    let named = &arrows("ops", &[])["engines"];
    assert!(named.contains("shape") && named.is_subset(&allowed), "{named:?}");
}
