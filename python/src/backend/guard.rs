//! PyTorch's device guard: the C++ object that it asks for the current device and stream, and tells to wait.
//!
//! The guard that PyTorch offers to Python returns at once from every wait. It also calls Python from destructors, where
//! Ctrl-C or a pending exception aborts the process. So we give that object a table of virtual functions of our own.

use super::{events::Event, vtable};
use crate::device::synchronize;
use crate::error::{Error, postpone};
use pyo3::prelude::*;
use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// `c10::DeviceType::PrivateUse1`.
pub(super) const OUR_TYPE: i8 = 20;
/// `c10::EventFlag::BACKEND_DEFAULT`, which `enable_timing` asks for.
const TIMED: c_int = 1;

/// `c10::Device`.
#[repr(C)]
struct Device {
    kind: i8,
    index: i8,
}

/// `c10::Stream`.
#[repr(C)]
struct Stream {
    device: Device,
    id: i64,
}

const DEVICE: Device = Device { kind: OUR_TYPE, index: 0 };
const STREAM: Stream = Stream { device: DEVICE, id: 0 };

/// Whether PyTorch has asked for the current stream, as autograd does for each tensor of the device that it follows.
static HAS_GIVEN_STREAM: AtomicBool = AtomicBool::new(false);

/// The C++ object.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Guard(vtable::Object);

type Type = unsafe extern "C-unwind" fn(Guard) -> i8;

/// The `type` function that the guard came with. It calls the Python method `type_`, and throws what that raises.
static CALL_PYTHON: OnceLock<Type> = OnceLock::new();

impl Guard {
    /// Throws an exception of `work` as C++ does, for PyTorch to raise again.
    fn run<T: Default>(self, work: impl FnOnce(Python<'_>) -> PyResult<T>) -> T {
        Python::attach(work).unwrap_or_else(|exception| {
            postpone(exception);
            // SAFETY: this is the object that the function belongs to, and every caller may unwind.
            CALL_PYTHON.get().inspect(|call_python| _ = unsafe { call_python(self) });
            T::default()
        })
    }
}

/// A member function that ignores its arguments and returns a class, which Microsoft's compiler does through a pointer.
macro_rules! returning {
    ($class:ty, $value:expr) => {{
        #[cfg(not(target_env = "msvc"))]
        extern "C" fn function() -> $class {
            $value
        }
        #[cfg(target_env = "msvc")]
        extern "C" fn function(_: Guard, result: &mut std::mem::MaybeUninit<$class>) -> &mut $class {
            result.write($value)
        }
        function as *const ()
    }};
}

extern "C" fn device_type() -> i8 {
    OUR_TYPE
}

/// If there is any device at the first backward pass, autograd starts threads, and then refuses to run in a forked child.
/// So there is none until autograd has met this one.
extern "C" fn device_count() -> i8 {
    HAS_GIVEN_STREAM.load(Relaxed).into()
}

fn current_stream() -> Stream {
    HAS_GIVEN_STREAM.store(true, Relaxed);
    STREAM
}

extern "C-unwind" fn wait_for_all(guard: Guard) {
    guard.run(synchronize);
}

extern "C-unwind" fn query_stream(guard: Guard) -> bool {
    guard.run(|py| {
        let end = Event::default();
        end.record(py, false).and_then(|()| end.is_reached(py))
    })
}

/// PyTorch keeps a pointer for each event, which starts as null.
extern "C-unwind" fn record(guard: Guard, event: &mut Option<Box<Event>>, _: &Stream, _: i8, flag: c_int) {
    guard.run(|py| event.get_or_insert_default().record(py, flag == TIMED));
}

extern "C" fn destroy_event(_: Guard, _: Option<Box<Event>>) {}

extern "C-unwind" fn query_event(guard: Guard, event: Option<&Event>) -> bool {
    event.is_none_or(|event| guard.run(|py| event.is_reached(py)))
}

extern "C-unwind" fn wait_for_event(guard: Guard, event: Option<&Event>) {
    guard.run(|py| event.map_or(Ok(()), |event| event.wait(py)));
}

extern "C-unwind" fn elapsed_time(guard: Guard, start: Option<&Event>, end: Option<&Event>) -> f64 {
    let untimed = || Error::new_err("both events must be made with `enable_timing=True`, and recorded");
    guard.run(|_| start.zip(end).and_then(|(start, end)| start.milliseconds_until(end)).ok_or_else(untimed))
}

/// Ours for a virtual function of `c10::impl::DeviceGuardImplInterface`. The others do nothing, or throw.
fn replacement(name: &str) -> Option<*const ()> {
    Some(match name {
        "type" => device_type as *const (),
        "deviceCount" => device_count as *const (),
        "getDevice" | "exchangeDevice" => returning!(Device, DEVICE),
        "getStream" => returning!(Stream, current_stream()),
        "getDefaultStream" | "getStreamFromGlobalPool" | "getNewStream" | "exchangeStream" => {
            returning!(Stream, STREAM)
        }
        "synchronizeDevice" | "synchronizeStream" => wait_for_all as *const (),
        "queryStream" => query_stream as *const (),
        "record" => record as *const (),
        "destroyEvent" => destroy_event as *const (),
        "queryEvent" => query_event as *const (),
        "synchronizeEvent" => wait_for_event as *const (),
        "elapsedTime" => elapsed_time as *const (),
        _ => return None,
    })
}

/// Takes over a `torch._C._acc.DeviceGuard`, whose `type_` must call `_raise_postponed`.
///
/// `functions` names the virtual functions of its class in their order, which ends with the destructor.
#[pyfunction]
#[pyo3(name = "_take_over_guard")]
pub(super) fn take_over(guard: &Bound<'_, PyAny>, functions: Vec<String>) -> PyResult<()> {
    let class = guard.py().import("torch._C._acc")?.getattr("DeviceGuard")?;
    let is_expected = matches!(&functions[..], [first, .., last] if first == "type" && last.starts_with('~'));
    if !guard.is_instance(&class)? || !is_expected || CALL_PYTHON.get().is_some() {
        return Err(Error::new_err("PyTorch's device guard is not as expected, or has been taken over already"));
    }
    let entry = |name: &str, former: *const ()| {
        if name == "type" {
            // SAFETY: that function takes the object alone.
            CALL_PYTHON.get_or_init(|| unsafe { std::mem::transmute::<*const (), Type>(former) });
        }
        replacement(name).unwrap_or(former)
    };
    // SAFETY: the class and the replacements are as `replace` wants them, and PyTorch has not been given the object yet.
    unsafe { vtable::replace(guard, &functions, entry) };
    // PyTorch keeps only its address.
    std::mem::forget(guard.clone());
    Ok(())
}
