//! Times one launch. Its faults are left for the program's own waits.

use super::{Device, Engine};
use crate::Result;
use std::time::{Duration, Instant};

impl Device {
    /// Runs one launch by itself. A GPU with timestamps times it, and otherwise the host does.
    #[cold]
    pub(super) fn time_launch(&self, queue: &dyn Fn() -> Result<()>) -> Result<Duration> {
        let gpu = match &self.0.engine {
            Engine::Gpu(gpu) => Some(gpu),
            Engine::Cpu(_) => None,
        };
        if let Some(gpu) = gpu.filter(|gpu| gpu.has_timestamps()) {
            return gpu.time_pass(queue);
        }
        let wait = || gpu.map_or(Ok(()), |gpu| gpu.wait_for_all());
        wait()?;
        let start = Instant::now();
        queue()?;
        wait()?;
        Ok(start.elapsed())
    }
}
