//! The C++ object that `torch.profiler` asks for the device's time, before and after each operator.

use pyo3::prelude::*;
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use tilewright::profile::Profile;

thread_local! {
    static PROFILE: RefCell<Option<Profile>> = const { RefCell::new(None) };
    /// The nanoseconds that this thread's timed launches have run. It starts at 1, since PyTorch takes 0 for no event.
    static CLOCK: Cell<usize> = const { Cell::new(1) };
}

/// A `std::shared_ptr<void>` that owns nothing, and has a reading of the clock for its address.
#[repr(C)]
struct Event {
    reading: usize,
    owner: *const c_void,
}

extern "C" fn record(_: *const c_void, _device: *mut i8, event: &mut Event) {
    let launches = PROFILE.with_borrow_mut(|profile| profile.as_mut().map(Profile::take).unwrap_or_default());
    CLOCK.set(CLOCK.get() + launches.iter().map(|launch| launch.time.as_nanos() as usize).sum::<usize>());
    *event = Event { reading: CLOCK.get(), owner: std::ptr::null() };
}

extern "C" fn microseconds_between(_: *const c_void, start: &Event, end: &Event) -> f32 {
    end.reading.saturating_sub(start.reading) as f32 / 1e3
}

extern "C" fn is_enabled() -> bool {
    true
}

extern "C" fn do_nothing() {}

/// The address of a new `ProfilerStubs`, which is never freed. `functions` names its virtual functions in their order.
#[pyfunction]
#[pyo3(name = "_profiler_stubs")]
pub(super) fn stubs(functions: Vec<String>) -> usize {
    let entry = |name: &String| match name.as_str() {
        "record" => record as *const (),
        "elapsed" => microseconds_between as *const (),
        "enabled" => is_enabled as *const (),
        _ => do_nothing as *const (),
    };
    let table = functions.iter().map(entry).collect::<Vec<_>>().leak();
    Box::into_raw(Box::new(table.as_ptr())).expose_provenance()
}

/// Starts or stops the timing of this thread's launches.
#[pyfunction]
#[pyo3(name = "_time_launches")]
pub(super) fn time_launches(is_on: bool) {
    drop(PROFILE.take());
    PROFILE.set(is_on.then(Profile::start));
}
