//! Exports launches as WGSL files and a JSON manifest, which plain WebGPU can run. It needs no GPU.
//!
//! ```
//! # use tilewright_runtime::{export::Export, prelude::*};
//! #[kernel]
//! fn double(x: &View<f32>, y: &mut View<f32>) {
//!     if global_id() < y.len() {
//!         y[global_id()] = 2.0 * x[global_id()];
//!     }
//! }
//!
//! let export = Export::record("double", &[("x", TensorSpec::new(DType::F32, &[1000]))], |device, inputs| {
//!     let y = Tensor::empty(device, &[1000], DType::F32)?;
//!     double::launch(Grid::covering(1000), &inputs[0], &y)?;
//!     Ok(vec![("y".into(), y)])
//! })?;
//! assert!(export.files().map(|(name, _)| name).eq(["0-double.wgsl", "manifest.json"]));
//! # Ok::<(), tilewright_runtime::Error>(())
//! ```

mod folder;
mod manifest;

use crate::recorder::{self, Purpose, Recording};
use crate::{Backend, Device, Error, Result, Tensor, TensorSpec};
use manifest::Manifest;
use rustc_hash::FxHashSet;
use std::{io, path::Path};

/// Some launches on tensors of fixed layouts, within WebGPU's default limits and with no optional feature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    /// Each name and its text, the manifest last.
    files: Vec<(String, String)>,
}

impl Export {
    /// Notes the launches of `work`, which gets a placeholder for each of `inputs` and gives its outputs with their names.
    ///
    /// `work` runs once, and no kernel does. It may launch kernels, call operators, take views and make tensors on the
    /// device that it is given. Uploading, reading, drawing random numbers, or using a tensor from outside is an error.
    pub fn record(
        name: &str,
        inputs: &[(&str, TensorSpec)],
        work: impl FnOnce(&Device, &[Tensor]) -> Result<Vec<(String, Tensor)>>,
    ) -> Result<Self> {
        require_distinct("inputs", inputs.iter().map(|(name, _)| *name))?;
        let device = Device::open(Backend::Cpu, true)?;
        recorder::refuse("an export")?;
        let recording = Recording::begin(Purpose::Export);
        let placeholders = inputs
            .iter()
            .map(|(name, spec)| Tensor::empty_with_spec(&device, spec).map_err(|error| error.for_argument(name)));
        let placeholders = placeholders.collect::<Result<Vec<_>>>()?;
        let outputs = work(&device, &placeholders)?;
        require_distinct("outputs", outputs.iter().map(|(name, _)| name.as_str()))?;
        if outputs.is_empty() {
            return Err(Error::invalid("outputs", "the work gives no tensor, so there is nothing to export"));
        }
        let inputs: Vec<_> = inputs.iter().map(|(name, _)| name.to_string()).zip(placeholders).collect();
        let mut notes = recording.take();
        let (zeros, launches) = (std::mem::take(&mut notes.zeros), notes.into_launches());
        Ok(Self { files: Manifest::new(name, &device, &inputs, &launches, &zeros, &outputs)?.into_files() })
    }

    /// The name and the text of each WGSL file, and then of `manifest.json`.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// Writes the [files](Self::files) into a folder, which is made if need be: all of them, or none.
    ///
    /// Nothing is overwritten. If one of the names is there with other contents, the error is
    /// [`AlreadyExists`](io::ErrorKind::AlreadyExists).
    pub fn write(&self, folder: impl AsRef<Path>) -> io::Result<()> {
        folder::write(folder.as_ref(), self.files())
    }
}

fn require_distinct<'a>(argument: &str, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = FxHashSet::default();
    match names.find(|&name| !seen.insert(name)) {
        Some(name) => Err(Error::invalid(argument, format!("two are named {name:?}"))),
        None => Ok(()),
    }
}
