//! Captured launches, run again on other tensors.

use super::plan::{Plan, shared_or_written};
use crate::recorder::{self, Launch, Purpose};
use crate::{Device, Error, Result, Tensor};

/// Launches that make new output tensors from input tensors of fixed layouts.
///
/// Every other storage is taken from the pool at its first use, and goes back after its last.
pub struct Replay {
    pub(super) device: Device,
    pub(super) plan: Plan,
}

impl Replay {
    /// Every tensor must be a placeholder. The inputs have a storage each, which no launch may write.
    pub fn new(device: &Device, inputs: &[Tensor], launches: Vec<Launch>, outputs: &[Tensor]) -> Result<Self> {
        let replay = Self::writing(device, inputs, launches, outputs)?;
        if replay.plan.writes_inputs() { Err(shared_or_written()) } else { Ok(replay) }
    }

    /// As [`new`](Self::new), but launches may write inputs. Those must then share their storage with no other.
    #[doc(hidden)]
    pub fn writing(device: &Device, inputs: &[Tensor], launches: Vec<Launch>, outputs: &[Tensor]) -> Result<Self> {
        Ok(Self { device: device.clone(), plan: Plan::new(device, inputs, launches, outputs)? })
    }

    /// Queues the launches. The inputs must have the layouts of the placeholders, and may share storage.
    pub fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        refuse_while_noting()?;
        if !self.plan.fits(&self.device, inputs) {
            return Err(Error::invalid("inputs", "differ in number, layout or device from those that were captured"));
        }
        self.plan.run(&self.device, inputs)
    }
}

/// Only an export can note a replay's launches.
pub(super) fn refuse_while_noting() -> Result<()> {
    if recorder::mode().noting == Some(Purpose::Export) { Ok(()) } else { recorder::refuse("a replay") }
}
