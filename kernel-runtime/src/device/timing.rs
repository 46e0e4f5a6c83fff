//! Times one launch. Its faults are left for the program's own waits.

use super::{Device, program::Program};
use crate::Result;
use web_time::{Duration, Instant};

impl Device {
    /// Runs one launch by itself. A GPU with timestamps times it, and otherwise the host does.
    #[cold]
    pub(crate) fn time_launch(&self, program: &Program, queue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        self.check_process()?;
        self.may_block("time the work up to `synchronize_async`")?;
        let gpu = self.0.engine.gpu();
        if let Some((gpu, pipeline)) = gpu.zip(program.doubtful_pipeline()) {
            gpu.wait_for_compiler(pipeline)?;
        }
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
