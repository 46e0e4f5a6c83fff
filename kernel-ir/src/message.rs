//! Text that the checker shows.

use crate::{Type, ValueId, eval};
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};

type Render = dyn Fn(&[u64]) -> String + Send + Sync;

/// Text that is made from the bits of some values.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Written", into = "Written")]
pub struct Message {
    pub values: Box<[ValueId]>,
    pub(crate) types: Box<[Type]>,
    /// Given no bits, it leaves blanks.
    pub render: Arc<Render>,
}

impl Message {
    pub fn new(values: Vec<(ValueId, Type)>, render: impl Fn(&[u64]) -> String + Send + Sync + 'static) -> Self {
        let (values, types): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        Self { values: values.into(), types: types.into(), render: Arc::new(render) }
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Message").field(&self.values).finish()
    }
}

/// A closure cannot be written down, so a message that was has blanks in its text, and shows its values after it.
#[derive(Serialize, Deserialize)]
struct Written {
    values: Vec<(ValueId, Type)>,
    text: String,
}

impl From<Message> for Written {
    fn from(Message { values, types, render }: Message) -> Self {
        Self { values: values.into_iter().zip(types).collect(), text: render(&[]) }
    }
}

impl From<Written> for Message {
    fn from(Written { values, text }: Written) -> Self {
        let types: Vec<_> = values.iter().map(|&(_, ty)| ty).collect();
        Self::new(values, move |bits| {
            let shown: Vec<_> = types.iter().zip(bits).map(|(&ty, &bits)| show(ty, bits)).collect();
            if shown.is_empty() { text.clone() } else { format!("{text}, where _ is {}", shown.join(", ")) }
        })
    }
}

fn show(ty: Type, bits: u64) -> String {
    match ty {
        Type::Bool => (bits != 0).to_string(),
        Type::F32 => f32::from_bits(bits as u32).to_string(),
        Type::F64 => f64::from_bits(bits).to_string(),
        _ if ty.is_signed() => eval::signed(ty, bits).to_string(),
        _ => bits.to_string(),
    }
}
