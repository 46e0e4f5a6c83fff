//! Devices: where tensors live and kernels run.

mod adapter;
mod clocks;
mod cpu;
mod dump;
mod faults;
mod fork;
mod gpu;
mod interop;
mod memory;
mod modes;
mod pool;
mod program;
mod settings;
mod storage;
#[cfg(test)]
mod tests;
mod timing;
#[cfg(vulkan)]
mod vulkan;
mod waits;

pub use adapter::AdapterInfo;
pub use faults::OperatorScope;
pub(crate) use faults::{FIRST_RECORD, Message, RECORD_PARAMETER, word};
pub use memory::Memory;
pub(crate) use program::{Binding, Program};
pub use settings::Backend;
pub(crate) use storage::Storage;
pub use waits::Marker;

use crate::capture::PlanCache;
use crate::launch::cache::KernelCache;
use crate::tune::{self, Tuner};
use crate::{Error, ErrorKind, Result, Target};
use cpu::Cpu;
use faults::Faults;
use fork::Process;
use gpu::{Gpu, Owner};
use parking_lot::Mutex;
use pool::Pool;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};
use std::time::Instant;

/// A GPU, or the interpreter that stands in for one.
///
/// Clones are handles to one device, and only they compare equal. Work runs in the order in which it was queued.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    name: String,
    target: Target,
    kernels: KernelCache,
    plans: PlanCache,
    faults: Faults,
    process: Process,
    tuner: Tuner,
    modes: modes::Modes,
    /// When the last warm-up ended.
    warmed_at: Mutex<Option<Instant>>,
    launches: AtomicU64,
    pool: Mutex<Pool<storage::Buffer>>,
    shared_buffers: interop::SharedBuffers,
    engine: Engine,
}

enum Engine {
    Gpu(Box<Gpu>),
    Cpu(Cpu),
}

impl Device {
    /// Opens the device that the environment names.
    ///
    /// `TILEWRIGHT_DEVICE` is `auto` (the default), `gpu`, `cpu` or `check`: see [`Backend`]. `TILEWRIGHT_PORTABLE` is
    /// `0` (the default) or `1`: see [`Device::open`]. So is `TILEWRIGHT_TUNE`: see [`tune`]. Any other value is an error.
    pub fn new() -> Result<Self> {
        let tunes = settings::switch("TILEWRIGHT_TUNE")?;
        let device = Self::open(settings::backend()?, settings::switch("TILEWRIGHT_PORTABLE")?)?;
        tune::set(&device, tunes.then(tune::Settings::default));
        Ok(device)
    }

    /// Opens a device with a queue and a pool of its own. If `portable`, it keeps to [`Target::portable`].
    pub fn open(backend: Backend, portable: bool) -> Result<Self> {
        match backend {
            Backend::Gpu => Self::open_gpu(portable),
            Backend::Cpu | Backend::Check => Ok(Self::open_interpreter(backend == Backend::Check, portable)),
            Backend::Auto => Self::open_gpu(portable).or_else(|error| {
                static NOTICE: Once = Once::new();
                NOTICE.call_once(|| crate::notice::notice(&format!("{error}; kernels run on the CPU interpreter")));
                Ok(Self::open_interpreter(false, portable))
            }),
        }
    }

    /// Opens the interpreter as a stand-in for another device, such as [`Target::h100`]. With `checks` it is the
    /// checker: see [`Backend::Check`].
    ///
    /// Kernels are specialised for `target`, keep to its limits and are refused where they need a feature that it
    /// lacks. Subgroups have the target's size, or the middle power of two of its range, rounded down (16 of 4 to 64).
    /// Matrix fragments multiply exactly and cut each sum off towards zero, as NVIDIA's do. A target that no device
    /// could have is an error.
    pub fn emulate(target: &Target, checks: bool) -> Result<Self> {
        if let Some(flaw) = target.flaw() {
            return Err(Error::invalid("target", flaw));
        }
        let name = if checks { "emulating CPU interpreter with checks" } else { "emulating CPU interpreter" };
        Ok(Self::with_engine(name.into(), target.clone(), Engine::Cpu(Cpu { checking: checks })))
    }

    /// As [`open`](Self::open), with bindings so small that tests can have operators split small tensors.
    #[doc(hidden)]
    pub fn open_with_binding_limit(backend: Backend, portable: bool, bytes: u64) -> Result<Self> {
        let mut device = Self::open(backend, portable)?;
        let target = &mut Arc::get_mut(&mut device.0).expect("a new device has one handle").target;
        let (alignment, most) = (u64::from(target.binding_alignment), target.max_binding_bytes);
        if !bytes.is_multiple_of(alignment) || !(4 * alignment..=most).contains(&bytes) {
            return Err(Error::invalid("bytes", format!("must be 4 or more times {alignment}, and at most {most}")));
        }
        target.max_binding_bytes = bytes;
        Ok(device)
    }

    fn open_gpu(portable: bool) -> Result<Self> {
        let adapter = adapter::best()?;
        let info = AdapterInfo::of(&adapter);
        let (device, queue) = adapter::request_device(&adapter, portable)?;
        let target = if portable { Target::portable() } else { info.target };
        Ok(Self::with_engine(info.name, target, Engine::Gpu(Box::new(Gpu::new(device, queue, Owner::Runtime)?))))
    }

    fn open_interpreter(checking: bool, portable: bool) -> Self {
        let name = if checking { "CPU interpreter with checks" } else { "CPU interpreter" };
        let target = if portable { Target::portable() } else { Target::interpreter() };
        Self::with_engine(name.into(), target, Engine::Cpu(Cpu { checking }))
    }

    fn with_engine(name: String, target: Target, engine: Engine) -> Self {
        Self(Arc::new(Shared {
            name,
            target,
            kernels: Default::default(),
            plans: Default::default(),
            faults: Default::default(),
            process: Process::current(),
            modes: Default::default(),
            tuner: Default::default(),
            warmed_at: Default::default(),
            launches: Default::default(),
            pool: Mutex::new(Pool::new(pool::LEAST_SPARE, Instant::now())),
            shared_buffers: Default::default(),
            engine,
        }))
    }

    /// The machine's adapters. [`Backend::Gpu`] opens the first.
    pub fn adapters() -> Vec<AdapterInfo> {
        adapter::ranked().iter().map(AdapterInfo::of).collect()
    }

    /// The name of the adapter, or of the interpreter.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The features and limits that kernels are specialised for.
    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// An error in a process that was forked after the device was opened, where all work on it is refused.
    #[inline]
    pub fn check_process(&self) -> Result<()> {
        const CAUSE: &str = "the device was opened before this process was forked, and cannot be used in the child: \
            start the process with `spawn`, not `fork`";
        if self.0.process.is_current() { Ok(()) } else { Err(Error::new(ErrorKind::Device, CAUSE)) }
    }

    /// How many kernels have been launched on this device. Views, clears, uploads and reads launch none.
    pub fn launch_count(&self) -> u64 {
        self.0.launches.load(Ordering::Relaxed)
    }

    pub(crate) fn is_checking(&self) -> bool {
        matches!(&self.0.engine, Engine::Cpu(cpu) if cpu.checking)
    }

    pub(crate) fn plans(&self) -> &PlanCache {
        &self.0.plans
    }

    pub(crate) fn tuner(&self) -> &Tuner {
        &self.0.tuner
    }

    pub(crate) fn kernels(&self) -> &KernelCache {
        &self.0.kernels
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
