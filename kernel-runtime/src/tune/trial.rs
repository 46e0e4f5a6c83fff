//! Compiles, checks and times the candidates of one problem.

use super::{cache::Times, values};
use crate::{
    Device, ErrorKind, Result, Tensor,
    capture::{Capture, memoized},
};
use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

const ROUND: Duration = Duration::from_millis(2);
const ROUNDS: usize = 5;
const MAX_CALLS: u32 = 200;
/// After one round, a candidate this much slower than the best is timed no more.
const HOPELESS: f64 = 2.0;

/// The work of the candidate at a position.
type Work<'a> = &'a (dyn Fn(usize, &[&Tensor]) -> Result<Vec<Tensor>> + Sync);

/// None if nothing can be judged for now: a fault is pending, there is no room, or a browser cannot wait.
pub(super) fn run(problem: &str, inputs: &[&Tensor], names: &[String], work: Work<'_>) -> Result<Option<Times>> {
    if cfg!(web) {
        return Ok(None);
    }
    // The caller may be capturing or profiling, and a new thread is doing neither.
    let measure = || {
        let inputs = inputs.iter().map(|input| values::with_memory(input)).collect::<Result<Vec<_>>>()?;
        Trial { device: inputs[0].device(), inputs: &inputs.iter().collect::<Vec<_>>(), problem, names, work }.run()
    };
    match thread::scope(|scope| scope.spawn(measure).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
        Err(error) if matches!(error.kind(), ErrorKind::Fault | ErrorKind::OutOfMemory) => Ok(None),
        outcome => outcome.map(Some),
    }
}

struct Trial<'a> {
    device: &'a Device,
    inputs: &'a [&'a Tensor],
    problem: &'a str,
    names: &'a [String],
    work: Work<'a>,
}

impl Trial<'_> {
    fn run(&self) -> Result<Times> {
        self.wait()?;
        self.compile();
        let expected = self.results(&(self.work)(0, self.inputs)?)?;
        let mut contenders = vec![0];
        for at in 1..self.names.len() {
            match (self.work)(at, self.inputs).map(|outputs| self.results(&outputs)) {
                Ok(Ok(results)) if values::agree(&results, &expected) => contenders.push(at),
                // A kernel that does not compile is heard of when its results are read.
                Ok(Err(error)) if error.kind() == ErrorKind::Kernel => {}
                Ok(Err(error)) => return Err(error),
                Ok(Ok(_)) => crate::notice::notice(&format!(
                    "warning: tuning {:?}: {:?} gives other results than {:?}, and is left out",
                    self.problem, self.names[at], self.names[0]
                )),
                Err(error) if matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::Device) => return Err(error),
                Err(_) => {}
            }
        }
        let mut times: Times = self.names.iter().map(|name| (name.clone(), None)).collect();
        for (at, time) in contenders.iter().zip(self.race(&contenders)?) {
            times.insert(self.names[*at].clone(), Some((time * 1e9).round() / 1e3));
        }
        Ok(times)
    }

    fn wait(&self) -> Result<()> {
        self.device.synchronize_leaving_faults()
    }

    /// A capture compiles the kernels and runs none. Whatever fails here fails again when it is run.
    fn compile(&self) {
        let next = AtomicUsize::new(0);
        let compile_some = || {
            while let Some(at) = Some(next.fetch_add(1, Relaxed)).filter(|&at| at < self.names.len()) {
                _ = Capture::begin().and_then(|_capture| (self.work)(at, self.inputs));
            }
        };
        let threads = thread::available_parallelism().map_or(1, usize::from).min(self.names.len());
        thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(compile_some)));
    }

    /// Then wipes the outputs, or a candidate that wrote nothing would find the right values in its recycled buffers.
    fn results(&self, outputs: &[Tensor]) -> Result<Vec<values::Values>> {
        let results = outputs.iter().map(values::read).collect::<Result<_>>()?;
        let mut own = outputs.iter().filter(|output| !self.inputs.iter().any(|input| input.shares_storage(output)));
        own.try_for_each(|output| output.storage().clear())?;
        Ok(results)
    }

    /// The best round of each. They take turns, so that a change of clock speed meets them alike.
    fn race(&self, contenders: &[usize]) -> Result<Vec<f64>> {
        self.device.warm_up(|| self.call(0))?;
        let mut entries = Vec::new();
        for &at in contenders {
            // The first call makes the plan.
            self.round(at, 1)?;
            entries.push((at, self.round(at, 1)?.as_secs_f64()));
        }
        for round in 0..ROUNDS {
            let lead = entries.iter().map(|&(.., best)| best).fold(f64::INFINITY, f64::min);
            for (at, best) in entries.iter_mut().filter(|(.., best)| round == 0 || *best <= HOPELESS * lead) {
                // One call's time is mostly the wait, so the rounds grow as the estimate gets better.
                let calls = ((ROUND.as_secs_f64() / *best) as u32).clamp(1, MAX_CALLS);
                *best = best.min(self.round(*at, calls)?.as_secs_f64() / f64::from(calls));
            }
        }
        Ok(entries.into_iter().map(|(.., best)| best).collect())
    }

    fn round(&self, at: usize, calls: u32) -> Result<Duration> {
        self.wait()?;
        let start = Instant::now();
        (0..calls).try_for_each(|_| self.call(at))?;
        self.wait()?;
        Ok(start.elapsed())
    }

    fn call(&self, at: usize) -> Result<()> {
        memoized(("tuning", self.problem, &self.names[at]), self.inputs, |inputs| (self.work)(at, inputs)).map(drop)
    }
}
