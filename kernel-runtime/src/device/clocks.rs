//! Brings a GPU to its working clocks before a measurement.
//!
//! An H100 falls to a sixth of its clock rate after one or two idle seconds, as while a kernel compiles, and needs 0.3 s of
//! work to come back.

use super::{Device, Engine};
use crate::Result;
use web_time::{Duration, Instant};

const WARM_UP: Duration = Duration::from_millis(500);
const STAYS_WARM: Duration = Duration::from_secs(1);
/// Rounds grow to this length, so that the waits between them are a small part of the time.
const ROUND: Duration = Duration::from_millis(10);

impl Device {
    pub(crate) fn warm_up(&self, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        let Engine::Gpu(gpu) = &self.0.engine else { return Ok(()) };
        self.may_block("time the work up to `synchronize_async`")?;
        if gpu.is_software() || self.0.warmed_at.lock().is_some_and(|at| at.elapsed() < STAYS_WARM) {
            return Ok(());
        }
        keep_busy(|calls| {
            let start = Instant::now();
            (0..calls).try_for_each(|_| work())?;
            gpu.wait_for_all().map(|()| start.elapsed())
        })?;
        *self.0.warmed_at.lock() = Some(Instant::now());
        Ok(())
    }
}

/// `round` gives the time of so many calls and one wait.
fn keep_busy(mut round: impl FnMut(u32) -> Result<Duration>) -> Result<()> {
    let (mut spent, mut calls) = (Duration::ZERO, 1_u32);
    while spent < WARM_UP {
        let time = round(calls)?;
        spent += time;
        if time < ROUND {
            calls = calls.saturating_mul(2);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_imagined_device_is_kept_busy_for_long_enough_and_little_longer() {
        const WAIT: Duration = Duration::from_micros(120);
        for call in [3, 700, 90_000, 4_000_000].map(Duration::from_micros) {
            let mut busy = Duration::ZERO;
            let round = |calls| {
                busy += call * calls;
                Ok(call * calls + WAIT)
            };
            keep_busy(round).unwrap();
            assert!(busy > WARM_UP.mul_f64(0.95) && busy < WARM_UP + call.max(2 * ROUND), "{call:?}: {busy:?}");
        }
    }
}
