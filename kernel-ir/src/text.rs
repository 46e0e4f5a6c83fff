//! What the IR needs to be written as text and read again, by another library that has its own copy of this crate.

use crate::ValueId;
use serde::{Deserialize, Deserializer, Serializer};
use smallvec::SmallVec;
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// Spelled out, serde would borrow it from the text.
pub(crate) type Static = &'static str;

/// A copy that lasts, made once for each text. It is for names from source code, of which there are only so many.
pub fn intern(text: &str) -> &'static str {
    static KNOWN: Mutex<BTreeSet<Static>> = Mutex::new(BTreeSet::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.get(text).copied().unwrap_or_else(|| {
        let copy: Static = String::from(text).leak();
        known.insert(copy);
        copy
    })
}

pub(crate) fn intern_text<'de, D: Deserializer<'de>>(from: D) -> Result<Static, D::Error> {
    Ok(intern(&String::deserialize(from)?))
}

pub(crate) fn intern_name<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Static>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.as_deref().map(intern))
}

pub(crate) fn write_lanes<S: Serializer>(lanes: &[ValueId], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(lanes)
}

pub(crate) fn read_lanes<'de, D: Deserializer<'de>>(from: D) -> Result<SmallVec<[ValueId; 4]>, D::Error> {
    Vec::deserialize(from).map(SmallVec::from_vec)
}
