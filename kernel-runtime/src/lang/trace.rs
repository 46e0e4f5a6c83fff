//! The kernel that this thread is building.

use super::{Raw, Slots, escape, memory::Memory};
use crate::{DType, Device, Error, ErrorKind, Result, Target};
use std::cell::{Cell, RefCell};
use std::ptr;
use tilewright_ir::{Builder, Location, MemoryId, ValueId};

pub(crate) struct Trace {
    pub builder: Builder,
    pub kernel: &'static str,
    /// There is none when only source is wanted.
    pub device: Option<Device>,
    pub slots: Slots,
    /// What `Dyn` stands for.
    pub ambient: Option<DType>,
    /// The elements of every `Vector`, which is a range of these and so can be `Copy`.
    pub elements: Vec<Raw>,
    /// Ids and counts of workgroups, where they are not the device's own.
    pub folded_grid: Option<[[ValueId; 3]; 2]>,
    pub faults: Option<MemoryId>,
    pub workgroup_bytes: usize,
    pub tiles: crate::tile::Tiles,
    /// The workgroup memory that reductions and scans reuse, and the length of each array.
    pub exchange_arrays: Vec<(Memory, usize)>,
    /// Calls of helpers that have not yet returned.
    pub depth: u32,
    /// The names of the Rust types that `let mut` has made variables of.
    pub variable_types: rustc_hash::FxHashSet<&'static str>,
    pub ledger: crate::expansion::Ledger,
    /// What passes on an assignment to a variable that stands for an element.
    pub mirrors: rustc_hash::FxHashMap<tilewright_ir::VariableId, std::rc::Rc<dyn Fn()>>,
    /// The memory of each view that can be swapped at run time, and where it was declared.
    pub swappable: Vec<(Memory, tilewright_ir::Point)>,
    /// What to report if it turns out that no path avoids it.
    pub last_panic: Option<(Location, String)>,
}

thread_local! {
    /// It lies in the frame of [`Trace::run`], so that a borrow which a refusal abandons ends with that call.
    static TRACE: Cell<*const RefCell<Trace>> = const { Cell::new(ptr::null()) };
}

impl Trace {
    pub fn new(builder: Builder, kernel: &'static str, device: Option<Device>, slots: Slots) -> Self {
        let (ambient, folded_grid, faults) = (None, None, None);
        Self {
            builder,
            kernel,
            device,
            slots,
            ambient,
            elements: vec![],
            folded_grid,
            faults,
            workgroup_bytes: 0,
            tiles: Default::default(),
            exchange_arrays: vec![],
            depth: 0,
            variable_types: Default::default(),
            ledger: Default::default(),
            mirrors: Default::default(),
            swappable: vec![],
            last_panic: None,
        }
    }

    /// Runs the code that builds a kernel.
    pub fn run(self, build: &mut dyn FnMut()) -> Result<Self> {
        let trace = RefCell::new(self);
        let outer = TRACE.replace(&raw const trace);
        let outcome = escape::catch(build);
        TRACE.set(outer);
        let trace = trace.into_inner();
        let location = trace.builder.location;
        outcome.map(|()| trace).map_err(|message| error_at(location, &message))
    }
}

pub(crate) fn error_at(location: Location, message: &str) -> Error {
    Error::new(ErrorKind::Kernel, format!("{}:{}: {message}", location.file(), location.line()))
}

/// Gives up specialising the kernel: its `launch` returns an [`Error`] with this message and the current line.
pub fn refuse(message: impl Into<String>) -> ! {
    escape::leave(message.into())
}

pub(crate) fn with_trace<R>(f: impl FnOnce(&mut Trace) -> R) -> R {
    // SAFETY: it is set only while `Trace::run` is on this thread's stack.
    let trace = unsafe { TRACE.get().as_ref() };
    f(&mut trace.expect("GPU code runs only inside a `#[kernel]`").borrow_mut())
}

/// False on the host, where a scalar can only be a literal in a kernel's argument.
pub(crate) fn is_tracing() -> bool {
    !TRACE.get().is_null()
}

pub(crate) fn build<R>(f: impl FnOnce(&mut Builder) -> R) -> R {
    let (result, error) = with_trace(|trace| (f(&mut trace.builder), trace.builder.take_error()));
    error.map_or(result, |message| refuse(message))
}

/// What the kernel is being specialised for.
pub fn target() -> Target {
    build(|builder| builder.target().clone())
}

pub(crate) fn is_checking() -> bool {
    with_trace(|trace| trace.device.as_ref().is_some_and(Device::is_checking))
}
