//! How many calls to time, and what to make of them.

use std::time::Instant;
use tilewright::{Device, Result, profile};

const ROUNDS: usize = 5;
const ROUND_SECONDS: f64 = 0.01;
const MOST_CALLS: f64 = 1000.0;
/// A call this long is measured well enough by itself.
const SLOW_SECONDS: f64 = 0.25;
/// Even a first call is taken as it is when compiling can be only a small part of it.
const VERY_SLOW_SECONDS: f64 = 30.0;

/// Waits even after an error, so that a queued fault is not blamed on the next case.
pub fn timed<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    let (result, waited) = (work(), device.synchronize());
    let seconds = start.elapsed().as_secs_f64();
    let result = result?;
    waited.map(|()| (result, seconds))
}

/// The seconds that a call takes. `first` is the time of the call that compiled its kernels.
pub fn time_calls(device: &Device, first: f64, call: impl Fn() -> Result<()>) -> Result<f64> {
    let warm_up = || timed(device, || profile::warm_up(device, &call)).map(drop);
    seconds_per_call(first, warm_up, |calls| Ok(timed(device, || (0..calls).try_for_each(|_| call()))?.1))
}

/// `round` gives the time of so many calls and one wait.
fn seconds_per_call(
    first: f64,
    warm_up: impl FnOnce() -> Result<()>,
    mut round: impl FnMut(usize) -> Result<f64>,
) -> Result<f64> {
    if first >= VERY_SLOW_SECONDS {
        return Ok(first);
    }
    warm_up()?;
    let mut per_call = |calls: usize| round(calls).map(|seconds| seconds / calls as f64);
    let single = per_call(1)?;
    if single >= SLOW_SECONDS {
        return Ok(single);
    }
    let fewest = if single < ROUND_SECONDS { 3.0 } else { 1.0 };
    let calls_for = |seconds: f64| (ROUND_SECONDS / seconds).clamp(fewest, MOST_CALLS) as usize;
    // The time of a single call is mostly the wait, so estimate again.
    let calls = calls_for(per_call(calls_for(single))?);
    let mut rounds = (0..ROUNDS).map(|_| per_call(calls)).collect::<Result<Vec<_>>>()?;
    rounds.sort_by(f64::total_cmp);
    Ok(rounds[ROUNDS / 2])
}

#[cfg(test)]
mod tests {
    use super::seconds_per_call;

    /// The result and the further calls made, on an imagined device: it is six times slower until it is warmed up, its wait
    /// takes 0.1 ms, and its fifth round stalls.
    fn simulate(call: f64) -> (f64, usize) {
        let (mut rounds, slowness) = (Vec::new(), std::cell::Cell::new(6.0));
        let warm_up = || {
            slowness.set(1.0);
            Ok(())
        };
        let seconds = seconds_per_call(call + 1.0, warm_up, |calls| {
            rounds.push(calls);
            Ok(calls as f64 * call * slowness.get() + if rounds.len() == 5 { 1.0 } else { 1e-4 })
        });
        (seconds.unwrap(), rounds.iter().sum())
    }

    #[test]
    fn compiling_idle_clocks_waits_and_stalls_stay_out_of_the_figure() {
        for call in [3e-6, 1e-4, 0.02] {
            assert!((simulate(call).0 / call - 1.0).abs() < 0.05, "{call}");
        }
    }

    #[test]
    fn a_slow_call_is_not_repeated() {
        assert_eq!((simulate(2.0).1, simulate(60.0).1), (1, 0));
    }
}
