//! What tracing needs to know of a device.

use crate::device::Message;
use crate::{Device, Error, ErrorKind, Precision, Result, Target};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tilewright_ir::intern;

/// All of a device that its kernels and plans depend on.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DeviceFacts {
    name: String,
    target: Target,
    is_checking: bool,
    is_deterministic: bool,
    has_high_precision: bool,
}

impl DeviceFacts {
    /// As they are now.
    pub fn of(device: &Device) -> Self {
        Self {
            name: device.name().into(),
            target: device.target().clone(),
            is_checking: device.is_checking(),
            is_deterministic: device.is_deterministic(),
            has_high_precision: device.matmul_precision() == Precision::High,
        }
    }

    /// A device with these facts, which runs nothing. It is kept, with the kernels that have been traced for it.
    pub fn stand_in(&self) -> Device {
        static KNOWN: Mutex<Vec<(DeviceFacts, Device)>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock();
        if let Some((_, device)) = known.iter().find(|(facts, _)| facts == self) {
            return device.clone();
        }
        let device = Device::stand_in(&self.name, &self.target, self.is_checking);
        device.set_deterministic(self.is_deterministic);
        device.set_matmul_precision(if self.has_high_precision { Precision::High } else { Precision::Highest });
        known.push((self.clone(), device.clone()));
        device
    }
}

/// What a kernel may report. Each device has its own code for it.
#[derive(Serialize, Deserialize)]
pub(super) struct Fault {
    source: String,
    text: String,
    has_index: bool,
}

impl Fault {
    pub fn of(device: &Device, code: u32) -> Result<Self> {
        let unknown = || Error::new(ErrorKind::Kernel, format!("a kernel has the unknown fault {code}"));
        let Message { source, text, has_index } = device.fault_message(code).ok_or_else(unknown)?;
        Ok(Self { source: source.into(), text, has_index })
    }

    pub fn code(&self, device: &Device) -> u32 {
        device.fault_code(Message { source: intern(&self.source), text: self.text.clone(), has_index: self.has_index })
    }
}
