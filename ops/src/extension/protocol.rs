//! The messages between a host and a guest, which are JSON.

use super::values::{Datum, Number};
use crate::{Effect, Kind};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tilewright_runtime::remote::{DeviceFacts, RemoteLaunch, Signature, View};
use tilewright_runtime::{DType, Error, ErrorKind, Result};

/// The first line of every message, in every version. Raise the last number with a change to these types or to the IR.
const GREETING: &str = concat!("tilewright ", env!("CARGO_PKG_VERSION"), " (protocol 1)");

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Gets a list of [`Description`]s.
    Operators,
    /// Gets a [`CallPlan`].
    Call(Call),
    /// Gets the `RemoteFunction` of a formula that a [`Action::Map`] has numbered.
    Formula(usize, Signature),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    pub names: Vec<String>,
    pub crate_name: String,
    pub function: String,
    pub doc: String,
    pub parameters: Vec<ParameterDescription>,
    pub returns: String,
    pub effects: Vec<Effect>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ParameterDescription {
    pub name: String,
    pub rust_type: String,
    pub default: Option<String>,
    pub kind: Kind,
    pub is_list: bool,
    pub is_optional: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Call {
    pub operator: String,
    pub device: DeviceFacts,
    pub default_float: DType,
    /// The bytes of each storage that the arguments view.
    pub storages: Vec<u64>,
    /// Those that are given, by keyword.
    pub arguments: Vec<(String, Datum)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CallPlan {
    /// The bytes of each storage: those of the call, and then the new ones.
    pub storages: Vec<u64>,
    /// The IR of each kernel, as text.
    pub kernels: Vec<String>,
    pub steps: Vec<Action>,
    pub result: Datum,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Action {
    Clear(View),
    Launch(RemoteLaunch),
    /// A call of the strided map.
    Map {
        formula: usize,
        compute: DType,
        sources: Vec<MapSource>,
        outputs: Vec<View>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum MapSource {
    Tensor(View),
    Number(Number, DType),
}

impl Action {
    /// Each storage that the step uses, and whether it is written.
    pub fn storages(&self) -> Vec<(usize, bool)> {
        match self {
            Self::Clear(view) => vec![(view.storage, true)],
            Self::Launch(launch) => launch.storages().collect(),
            Self::Map { sources, outputs, .. } => {
                let read = |source: &MapSource| match source {
                    MapSource::Tensor(view) => Some((view.storage, false)),
                    MapSource::Number(..) => None,
                };
                sources.iter().filter_map(read).chain(outputs.iter().map(|view| (view.storage, true))).collect()
            }
        }
    }
}

pub(super) fn write(message: &impl Serialize) -> String {
    format!("{GREETING}\n{}", serde_json::to_string(message).expect("no message has a map, so each can be JSON"))
}

/// A formula's branches may nest deeper than the default allows.
fn parse<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_str(json);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader)
}

pub(super) fn read<T: DeserializeOwned>(text: &str) -> Result<T> {
    let refuse = |cause: String| Error::new(ErrorKind::Unsupported, cause);
    match text.split_once('\n') {
        Some((GREETING, body)) => parse(body).map_err(|cause| {
            refuse(format!("the operators were built with another revision of {GREETING}: build them again ({cause})"))
        }),
        Some((other, _)) if other.starts_with("tilewright ") => Err(refuse(format!(
            "the operators were built with {other:.60}, but this is {GREETING}: build them again with this version, \
             or install that one"
        ))),
        _ => Err(refuse(format!("{text:.60} is no message of `extension::answer`"))),
    }
}
