//! Threads that compile, one for each core. They start as work comes, and end when there has been none for a while.

use parking_lot::{Condvar, Mutex, MutexGuard};
use std::{collections::VecDeque, sync::Arc, thread, time::Duration};

/// Kernels come in bursts, with the host's own work between them.
const LINGER: Duration = Duration::from_secs(2);
/// As much as a main thread has: shader compilers recurse.
const STACK_BYTES: usize = 8 << 20;

/// It must not panic.
type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(in crate::device) struct Workers(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Tells idle workers of a job, or that they should end.
    work: Condvar,
    /// Tells waiters that a job is done or a worker has ended.
    change: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// What the last worker does before it ends.
    closing: Option<Job>,
    living: usize,
    /// The jobs of this burst that are done, and all of them.
    done: usize,
    given: usize,
    /// How many threads wait for the workers to end.
    finishing: usize,
}

impl Workers {
    /// Has `job` done. `closing` follows once, after the whole burst, unless a later job brings another.
    pub fn give(&self, job: Job, closing: Job) {
        let mut state = self.0.state.lock();
        state.jobs.push_back(job);
        state.given += 1;
        state.closing = Some(closing);
        self.0.work.notify_one();
        if state.living >= state.given - state.done || state.living >= cores() {
            return;
        }
        let (shared, builder) = (self.0.clone(), thread::Builder::new().stack_size(STACK_BYTES));
        match builder.name("tilewright-compiler".into()).spawn(move || shared.serve()) {
            Ok(_) => state.living += 1,
            // With no thread to be had, the caller does the work.
            Err(_) if state.living == 0 => self.0.do_jobs(&mut state),
            Err(_) => {}
        }
    }

    /// Waits until a job's end makes `is_over` true, and tells whether it has.
    pub fn wait_at_most(&self, patience: Duration, is_over: impl Fn() -> bool) -> bool {
        self.0.change.wait_while_for(&mut self.0.state.lock(), |_| !is_over(), patience);
        is_over()
    }

    /// The jobs of this burst that are done, and all of them.
    pub fn counts(&self) -> [usize; 2] {
        let state = self.0.state.lock();
        [state.done, state.given]
    }

    /// Waits until all work is done, and the workers have ended.
    pub fn finish(&self) {
        let mut state = self.0.state.lock();
        state.finishing += 1;
        self.0.work.notify_all();
        self.0.change.wait_while(&mut state, |state| state.living > 0);
        state.finishing -= 1;
    }

    /// As [`finish`](Self::finish), but drops the jobs that have not begun.
    pub fn stop(&self) {
        let dropped = std::mem::take(&mut self.0.state.lock().jobs);
        drop(dropped);
        self.finish();
    }
}

impl Shared {
    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            self.do_jobs(&mut state);
            self.work.wait_while_for(&mut state, |state| state.jobs.is_empty() && state.finishing == 0, LINGER);
            if state.jobs.is_empty()
                && state.living == 1
                && let Some(closing) = state.closing.take()
            {
                MutexGuard::unlocked(&mut state, closing);
            }
            if state.jobs.is_empty() && (state.living > 1 || state.closing.is_none()) {
                break;
            }
        }
        state.living -= 1;
        if state.living == 0 {
            (state.done, state.given) = (0, 0);
        }
        self.change.notify_all();
    }

    fn do_jobs(&self, state: &mut MutexGuard<'_, State>) {
        while let Some(job) = state.jobs.pop_front() {
            MutexGuard::unlocked(state, job);
            state.done += 1;
            self.change.notify_all();
        }
    }
}

fn cores() -> usize {
    static CORES: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::{Barrier, mpsc};

    #[test]
    fn jobs_run_on_all_cores_at_once_and_are_closed_after_the_last() {
        let (workers, (sender, log)) = (Workers::default(), mpsc::channel());
        // No job passes this until all have begun and been given.
        let meeting = Arc::new(Barrier::new(cores() + 1));
        for _ in 0..cores() {
            let (meeting, of_job, of_closing) = (meeting.clone(), sender.clone(), sender.clone());
            let job = move || _ = (meeting.wait(), of_job.send("job"));
            workers.give(Box::new(job), Box::new(move || _ = of_closing.send("closing")));
        }
        assert_eq!(workers.counts(), [0, cores()]);
        meeting.wait();
        workers.finish();
        assert_eq!(Vec::from_iter(log.try_iter()), [vec!["job"; cores()], vec!["closing"]].concat());
    }
}
