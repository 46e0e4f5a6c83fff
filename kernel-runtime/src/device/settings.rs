//! The environment variables that choose a device, and the folder of its caches.

use crate::{Error, Result};
use std::{ffi::OsStr, path::PathBuf};

/// What runs the kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// A GPU if one can be opened, else the interpreter, with a line on standard error that says so.
    #[default]
    Auto,
    /// The adapter that the environment names, or else the best. A software adapter counts.
    Gpu,
    /// The interpreter.
    Cpu,
    /// The interpreter, looking for races, stray indices and unset reads.
    Check,
}

pub(crate) fn backend() -> Result<Backend> {
    let choices = [("auto", Backend::Auto), ("gpu", Backend::Gpu), ("cpu", Backend::Cpu), ("check", Backend::Check)];
    setting("TILEWRIGHT_DEVICE", &choices)
}

pub(crate) fn switch(variable: &str) -> Result<bool> {
    setting(variable, &[("0", false), ("1", true)])
}

/// `TILEWRIGHT_CACHE`, or else `tilewright` in the user's cache folder.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    let named = std::env::var_os("TILEWRIGHT_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(dirs::cache_dir()?.join("tilewright")))
}

fn setting<T: Copy + Default>(variable: &str, choices: &[(&str, T)]) -> Result<T> {
    choose(variable, &std::env::var_os(variable).unwrap_or_default(), choices)
}

fn choose<T: Copy + Default>(variable: &str, value: &OsStr, choices: &[(&str, T)]) -> Result<T> {
    if value.is_empty() {
        return Ok(T::default());
    }
    choices.iter().find(|(name, _)| value == *name).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        Error::invalid(variable, format!("{value:?} is not one of {}", names.join(", ")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_value_is_an_error_that_lists_the_good_ones() {
        let parse = |value: &str| choose("FLAG", value.as_ref(), &[("0", false), ("1", true)]);
        assert_eq!((parse(""), parse("1")), (Ok(false), Ok(true)));
        assert_eq!(parse("yes").unwrap_err().to_string(), "argument `FLAG`: \"yes\" is not one of 0, 1");
    }
}
