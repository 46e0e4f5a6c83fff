//! The error that a fault record stands for.

use crate::device::record::{Record, word};
use crate::{Error, ErrorKind};
use parking_lot::Mutex;

#[derive(Clone, PartialEq)]
pub(crate) struct Message {
    /// The operator or kernel to name, if the launch is not part of an operator's call.
    pub source: &'static str,
    pub text: String,
    /// The record also holds an index and a size.
    pub has_index: bool,
}

/// Code `n` is entry `n - 1`.
#[derive(Default)]
pub(in crate::device) struct Messages(Mutex<Vec<Message>>);

impl Messages {
    pub fn code(&self, message: Message) -> u32 {
        let mut messages = self.0.lock();
        let index = messages.iter().position(|known| *known == message).unwrap_or_else(|| {
            messages.push(message);
            messages.len() - 1
        });
        index as u32 + 1
    }

    pub fn get(&self, code: u32) -> Option<Message> {
        self.0.lock().get(code.checked_sub(1)? as usize).cloned()
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().iter().map(|Message { source, text, .. }| format!("{source}: {text}")).collect()
    }

    /// The fault in the record of a launch that `operator` made, if there is one.
    pub fn explain(&self, record: Record, operator: Option<&str>) -> Option<Error> {
        let code = Some(record[word::CODE]).filter(|&code| code != 0)?;
        let Some(Message { source, mut text, has_index }) = self.get(code) else {
            return Some(Error::new(ErrorKind::Fault, format!("a kernel reported unknown fault {code}")));
        };
        if has_index {
            let index = i64::from(record[word::INDEX_HIGH]) << 32 | i64::from(record[word::INDEX_LOW]);
            text = format!("{text}: {index} for a size of {}", record[word::SIZE] & !word::CLAIMED);
        }
        Some(Error::new(ErrorKind::Fault, text).caused_by(operator.unwrap_or(source)))
    }
}
