//! The file of a device's times: a line of JSON for each problem.
//!
//! Lines are only ever appended, under a lock, so a killed writer loses at most its own line and processes lose none of
//! each other's.

use crate::{Device, Target};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{Arc, Once},
};

const VERSION: u32 = 1;
/// A hundred thousand problems or more.
const MAX_BYTES: u64 = 256 << 20;

/// Microseconds for each candidate, or none for one that failed or was wrong.
pub(super) type Times = BTreeMap<String, Option<f64>>;

#[derive(Serialize, Deserialize)]
struct Line {
    version: u32,
    problem: String,
    microseconds: Times,
}

pub(super) struct Cache {
    path: Option<PathBuf>,
    times: RwLock<FxHashMap<String, Arc<Times>>>,
    write_warning: Once,
}

impl Cache {
    pub fn open(folder: Option<&Path>, device: &Device) -> Self {
        let path = folder.map(|folder| folder.join(file_name(device)));
        let cache = Self { path, times: Default::default(), write_warning: Once::new() };
        if let Some(path) = &cache.path {
            match cache.load(path) {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => warn(path, "cannot all be read", &cause),
                _ => {}
            }
        }
        cache
    }

    /// Takes every good line, and then fails if there was a bad one.
    fn load(&self, path: &Path) -> io::Result<()> {
        let file = File::open(path)?;
        file.lock_shared()?;
        if file.metadata()?.len() > MAX_BYTES {
            return Err(io::Error::other(format!("it is past the limit of {} MiB", MAX_BYTES >> 20)));
        }
        let (mut times, mut first_bad) = (self.times.write(), None);
        for (number, line) in (1..).zip(BufReader::new(file).split(b'\n')) {
            match serde_json::from_slice(&line?) {
                Ok(Line { version: VERSION, problem, microseconds }) => _ = times.insert(problem, microseconds.into()),
                Ok(Line { version, .. }) => _ = first_bad.get_or_insert(format!("line {number} has version {version}")),
                // A blank line, or one whose writer was killed.
                Err(error) if error.is_eof() => {}
                Err(_) => _ = first_bad.get_or_insert(format!("line {number} is damaged")),
            }
        }
        first_bad.map_or(Ok(()), |cause| Err(io::Error::other(cause)))
    }

    pub fn get(&self, problem: &str) -> Option<Arc<Times>> {
        self.times.read().get(problem).cloned()
    }

    /// Times of candidates that were not tried this time are kept.
    pub fn add(&self, problem: String, new: Times) {
        let mut microseconds = self.get(&problem).map(Arc::unwrap_or_clone).unwrap_or_default();
        microseconds.extend(new);
        let line = Line { version: VERSION, problem, microseconds };
        if let Some(path) = &self.path
            && let Err(cause) = append(path, &line)
        {
            self.write_warning.call_once(|| warn(path, "cannot be written", &cause));
        }
        self.times.write().insert(line.problem, line.microseconds.into());
    }
}

fn file_name(device: &Device) -> String {
    let words = device.name().split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let portable = (*device.target() == Target::portable()).then_some("portable");
    format!("{}.jsonl", ["tuning"].into_iter().chain(words).chain(portable).collect::<Vec<_>>().join("-"))
}

fn append(path: &Path, line: &Line) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    file.lock()?;
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    let end_of_cut_line = if last == [b'\n'] { "" } else { "\n" };
    file.write_all(format!("{end_of_cut_line}{}\n", serde_json::to_string(line)?).as_bytes())
}

fn warn(path: &Path, what: &str, cause: &io::Error) {
    crate::notice::notice(&format!("warning: the tuning cache {} {what}: {cause}", path.display()));
}
