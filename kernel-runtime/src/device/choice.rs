//! Which adapter the user wants.

use crate::{Error, ErrorKind, Result};

/// An adapter's number or part of its name, and the argument or variable that gave it.
pub(super) struct Choice {
    source: &'static str,
    text: String,
}

impl Choice {
    pub fn new(text: &str) -> Self {
        Self { source: "adapter", text: text.into() }
    }

    pub fn from_environment() -> Option<Self> {
        ["TILEWRIGHT_ADAPTER", "WGPU_ADAPTER_NAME"].into_iter().find_map(|source| {
            let text = std::env::var_os(source).filter(|text| !text.is_empty())?;
            Some(Self { source, text: text.to_string_lossy().into() })
        })
    }

    /// The position of the first adapter that fits.
    pub fn among(&self, names: &[String]) -> Result<usize> {
        let wanted = self.text.trim().to_lowercase();
        // Longer numbers, such as 4090, are parts of names.
        let found = match wanted.parse::<usize>() {
            Ok(number) if wanted.len() <= 2 => (number < names.len()).then_some(number),
            _ => names.iter().position(|name| name.to_lowercase().contains(&wanted)),
        };
        found.ok_or_else(|| {
            let listed: Vec<_> = names.iter().enumerate().map(|(number, name)| format!("{number}: {name}")).collect();
            let listed = if listed.is_empty() { "there is none".into() } else { listed.join("; ") };
            Error::invalid(self.source, format!("{:?} names no adapter ({listed})", self.text))
        })
    }
}

pub(super) fn no_adapter() -> Error {
    Error::new(ErrorKind::Device, "no GPU adapter was found")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_a_number_or_part_of_a_name() {
        let names = ["NVIDIA RTX 4090", "NVIDIA RTX 4090", "Intel UHD 630"].map(String::from);
        let choose = |text| Choice::new(text).among(&names);
        assert_eq!(["1", "4090", "intel", "630"].map(choose), [1, 0, 2, 2].map(Ok));
        for text in ["3", "radeon"] {
            assert!(choose(text).unwrap_err().reason().contains("2: Intel UHD 630"));
        }
    }
}
