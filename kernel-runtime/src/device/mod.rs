//! Devices: where tensors live and kernels run.
//!
//! The parts that a [`Device`] is made of do not know it. Those that add its methods, such as `storage` and `dispatch`, stand above.

mod adapter;
mod attachments;
mod buffer;
mod choice;
mod clocks;
mod cpu;
mod dispatch;
mod dump;
mod faults;
mod fork;
mod gpu;
mod interop;
mod memory;
mod modes;
mod opening;
mod pool;
mod program;
mod record;
pub(crate) mod settings;
mod storage;
#[cfg(test)]
mod tests;
mod timing;
#[cfg(vulkan)]
mod vulkan;
mod waits;

pub use adapter::AdapterInfo;
pub(crate) use dispatch::{Binding, Dispatch};
pub(crate) use faults::Message;
pub use faults::OperatorScope;
#[cfg(not(web))]
pub(crate) use gpu::in_background;
pub use modes::Precision;
pub use opening::Shortfall;
pub use pool::Memory;
pub(crate) use program::Program;
pub(crate) use record::{FAULT_PARAMETER, FIRST_RECORD, RECORD_PARAMETER, word};
pub use settings::Backend;
pub(crate) use storage::Storage;
pub use waits::Marker;

use crate::{Error, ErrorKind, Result, Subgroups, Target};
use choice::Choice;
use cpu::Cpu;
use faults::Faults;
use fork::Process;
use gpu::{Gpu, Owner, platform};
use opening::Opened;
use parking_lot::Mutex;
use pool::{Pool, Spare};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Once};
use std::{any::Any, fmt};
use web_time::Instant;

/// A GPU, or the interpreter that stands in for one.
///
/// Clones are handles to one device, and only they compare equal. Work runs in the order in which it was queued.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    name: String,
    target: Target,
    shortfalls: Vec<Shortfall>,
    attachments: attachments::Attachments,
    faults: Faults,
    process: Process,
    is_deterministic: AtomicBool,
    has_high_precision: AtomicBool,
    /// When the last warm-up ended.
    warmed_at: Mutex<Option<Instant>>,
    launches: AtomicU64,
    pool: Mutex<Pool<buffer::Buffer>>,
    engine: Engine,
}

enum Engine {
    Gpu(Box<Gpu>),
    Cpu(Cpu),
}

impl Engine {
    fn gpu(&self) -> Option<&Gpu> {
        if let Self::Gpu(gpu) = self { Some(gpu) } else { None }
    }
}

impl Device {
    /// As [`open`](Self::open), with whatever fragments the driver offers.
    pub(crate) fn open_untried(backend: Backend, portable: bool) -> Result<Self> {
        if let Backend::Cpu | Backend::Check = backend {
            return Ok(Self::open_interpreter(backend == Backend::Check, portable));
        }
        platform::may_block("use `new_async` or `open_async`")?;
        let choice = Choice::from_environment();
        let may_fall_back = backend == Backend::Auto && choice.is_none();
        Self::open_gpu(choice.as_ref(), portable).or_else(|error| Self::fall_back(error, may_fall_back, portable))
    }

    #[cfg(web)]
    pub(crate) async fn open_in_browser(backend: Backend, portable: bool) -> Result<Self> {
        if let Backend::Cpu | Backend::Check = backend {
            return Self::open_untried(backend, portable);
        }
        let open = async {
            let adapter = adapter::request().await?;
            let device = Self::with_gpu(&adapter, opening::open_async(&adapter, portable).await?, Owner::Runtime)?;
            device.synchronize_async().await.map(|()| device)
        };
        open.await.or_else(|error| Self::fall_back(error, backend == Backend::Auto, portable))
    }

    fn fall_back(error: Error, is_allowed: bool, portable: bool) -> Result<Self> {
        static NOTICE: Once = Once::new();
        if !is_allowed {
            return Err(error);
        }
        NOTICE.call_once(|| crate::notice::notice(&format!("{error}; kernels run on the CPU interpreter")));
        Ok(Self::open_interpreter(false, portable))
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
        Ok(Self::with_engine(
            name.into(),
            target.clone(),
            Vec::new(),
            Engine::Cpu(Cpu { checking: checks, is_stand_in: false }),
        ))
    }

    /// Takes something away from a new device.
    pub(crate) fn restricted(mut self, restrict: impl FnOnce(&mut Target)) -> Result<Self> {
        let target = &mut Arc::get_mut(&mut self.0).expect("a new device has one handle").target;
        let most = target.max_binding_bytes;
        restrict(target);
        let flaw = target.flaw().or((target.max_binding_bytes > most).then_some("`max_binding_bytes` cannot grow"));
        flaw.map_or(Ok(self), |flaw| Err(Error::invalid("target", flaw)))
    }

    /// A new device gives up its fragments, and with them its claim to know the size of its subgroups.
    pub(crate) fn without_fragments(mut self, cause: &str) -> Self {
        let info = self.as_wgpu().map(|(device, _)| device.adapter_info());
        let shared = Arc::get_mut(&mut self.0).expect("a new device has one handle");
        shared.target.fragments = None;
        shared.target.subgroups =
            info.map(|info| Subgroups { min: info.subgroup_min_size, max: info.subgroup_max_size });
        shared.shortfalls.push(opening::lacking_fragments(cause));
        self
    }

    pub(crate) fn open_adapter(adapter: &str, portable: bool) -> Result<Self> {
        Self::open_gpu(Some(&Choice::new(adapter)), portable)
    }

    fn open_gpu(choice: Option<&Choice>, portable: bool) -> Result<Self> {
        let adapter = adapter::find(choice)?;
        Self::with_gpu(&adapter, opening::open(&adapter, portable)?, Owner::Runtime)
    }

    fn with_gpu(adapter: &wgpu::Adapter, opened: Opened, owner: Owner) -> Result<Self> {
        let Opened { device, queue, mut target, features, restriction } = opened;
        let gpu = Gpu::new(device, queue, owner)?;
        if let (None, Some(Subgroups { min, max })) = (target.fragments, target.subgroups)
            && let Some(fragments) = adapter::fragments(adapter, features)
            && let Some(size) = gpu.pinned_subgroup_size()?.filter(|size| (min..=max).contains(size))
        {
            (target.fragments, target.subgroups) = (Some(fragments), Some(Subgroups { min: size, max: size }));
        }
        gpu.probe(&mut target)?;
        let shortfalls = opening::shortfalls(adapter, &target, restriction.as_deref());
        Ok(Self::with_engine(adapter::name(adapter), target, shortfalls, Engine::Gpu(Box::new(gpu))))
    }

    fn open_interpreter(checking: bool, portable: bool) -> Self {
        let name = if checking { "CPU interpreter with checks" } else { "CPU interpreter" };
        let target = if portable { Target::portable() } else { Target::interpreter() };
        Self::with_engine(name.into(), target, Vec::new(), Engine::Cpu(Cpu { checking, is_stand_in: false }))
    }

    /// One on which launches can only be noted, for another library to run on a device of this name and target.
    pub(crate) fn stand_in(name: &str, target: &Target, checking: bool) -> Self {
        Self::with_engine(name.into(), target.clone(), Vec::new(), Engine::Cpu(Cpu { checking, is_stand_in: true }))
    }

    fn with_engine(name: String, target: Target, shortfalls: Vec<Shortfall>, engine: Engine) -> Self {
        let has_own_memory = matches!(&engine, Engine::Gpu(gpu) if gpu.has_own_memory());
        Self(Arc::new(Shared {
            name,
            target,
            shortfalls,
            attachments: Default::default(),
            faults: Default::default(),
            process: Process::current(),
            is_deterministic: false.into(),
            has_high_precision: false.into(),
            warmed_at: Default::default(),
            launches: Default::default(),
            pool: Mutex::new(Pool::new(if has_own_memory { Spare::OWN } else { Spare::SHARED }, Instant::now())),
            engine,
        }))
    }

    /// The machine's adapters. [`Backend::Gpu`] opens the first, unless the environment names another. A browser lists none.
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

    /// What is switched off on this GPU, and why. It costs time, and changes no result. The interpreter lists nothing.
    pub fn shortfalls(&self) -> &[Shortfall] {
        &self.0.shortfalls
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

    /// The code that a kernel puts in its record to report this message. Never 0.
    pub(crate) fn fault_code(&self, message: Message) -> u32 {
        self.0.faults.messages.code(message)
    }

    pub(crate) fn fault_message(&self, code: u32) -> Option<Message> {
        self.0.faults.messages.get(code)
    }

    /// The message of each code so far, from 1 up.
    pub(crate) fn fault_messages(&self) -> Vec<String> {
        self.0.faults.messages.all()
    }

    /// This device's one value of a type. It must not hold the device, which would then never be freed.
    #[inline]
    pub(crate) fn attached<T: Any + Default + Send + Sync>(&self) -> &T {
        self.0.attachments.get()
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
