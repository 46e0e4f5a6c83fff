//! Devices: where tensors live and kernels run.

mod adapter;
mod clocks;
mod cpu;
mod determinism;
mod dump;
mod faults;
mod gpu;
mod interop;
mod memory;
mod pool;
mod program;
mod settings;
mod storage;
#[cfg(test)]
mod tests;
mod timing;

pub use adapter::AdapterInfo;
pub use memory::Memory;
pub(crate) use program::{Binding, Program};
pub use settings::Backend;
pub(crate) use storage::Storage;

use crate::capture::PlanCache;
use crate::launch::cache::KernelCache;
use crate::tune::{self, Tuner};
use crate::{Error, Result, Target};
use cpu::Cpu;
use faults::FaultMessages;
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
    fault_messages: FaultMessages,
    /// One that a wait of the tuner's or the profiler's came upon.
    postponed_fault: Mutex<Option<Error>>,
    tuner: Tuner,
    is_deterministic: std::sync::atomic::AtomicBool,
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
        Self::with_engine(name.into(), target, Engine::Cpu(Cpu::new(checking)))
    }

    fn with_engine(name: String, target: Target, engine: Engine) -> Self {
        Self(Arc::new(Shared {
            name,
            target,
            kernels: Default::default(),
            plans: Default::default(),
            is_deterministic: Default::default(),
            fault_messages: Default::default(),
            postponed_fault: Default::default(),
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

    /// Waits until all queued work is done, and reports any fault of that work.
    pub fn synchronize(&self) -> Result<()> {
        let fault = match &self.0.engine {
            Engine::Gpu(gpu) => self.retry_with_empty_pool(|| gpu.synchronize())?,
            Engine::Cpu(cpu) => cpu.take_fault(),
        };
        self.after_wait(fault)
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

    /// The code that a kernel puts in [`Binding::Faults`] to report this message. Never 0.
    pub(crate) fn fault_code(&self, operator: &str, message: &str) -> u32 {
        self.0.fault_messages.code(operator, message)
    }

    fn after_wait(&self, fault: u32) -> Result<()> {
        self.trim_pool(0)?;
        let postponed = self.0.postponed_fault.lock().take();
        postponed.map_or_else(|| self.0.fault_messages.check(fault), Err)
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
