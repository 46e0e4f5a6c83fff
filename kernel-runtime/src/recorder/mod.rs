//! The one place that every launch passes through, and the only state of a thread that says what becomes of it.
//!
//! A launch is queued on its device, or timed there, or only noted. Captures, exports, graphs, profiles and the tuner's
//! trials are all made from this.

mod choices;

pub use choices::{Choices, WORTH_A_KERNEL, has_changed, settled, settled_at_most, settled_first};

use crate::device::{Binding, Dispatch, Program, Storage};
use crate::{Device, Error, ErrorKind, OperatorScope, Result};
use rustc_hash::FxHashSet;
use std::{
    any::Any,
    cell::{Cell, RefCell},
    marker::PhantomData,
    mem,
    sync::Arc,
    time::Duration,
};

/// Why launches are noted and not run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Replay,
    /// Unlike a replay, a manifest can ask for a buffer of zeros.
    Export,
    /// The library that has the device will run them. It too can be asked for zeros.
    Host,
}

#[derive(Clone, Copy)]
pub(crate) struct Mode {
    pub noting: Option<Purpose>,
    /// Kernels are specialised on their exact layouts.
    pub is_exact: bool,
    /// Work may note a description of itself in place of its launches.
    pub takes_descriptions: bool,
    /// Work is offered its earlier [`Choices`].
    pub has_choices: bool,
    pub is_timing: bool,
}

const PLAIN: Mode =
    Mode { noting: None, is_exact: false, takes_descriptions: false, has_choices: false, is_timing: false };

/// What a recording has noted.
#[derive(Default)]
pub(crate) struct Notes {
    pub work: Vec<Noted>,
    /// The storages that must start as zeros.
    pub zeros: FxHashSet<u64>,
}

#[derive(Default)]
struct Recorder {
    notes: Notes,
    timed: Vec<Timed>,
    chooser: Option<choices::Chooser>,
}

thread_local! {
    // Apart from the rest, so that a plain launch reads one word that has no destructor.
    static MODE: Cell<Mode> = const { Cell::new(PLAIN) };
    static RECORDER: RefCell<Recorder> = RefCell::default();
}

/// One piece of captured work.
pub enum Noted {
    /// A launch.
    Launch(Launch),
    /// What some work has noted in place of its launches.
    Description(Box<dyn Any>),
}

/// A compiled kernel with all its arguments.
pub struct Launch {
    pub(crate) invocation: Invocation,
    /// As [`Binding`]s.
    pub(crate) bindings: Vec<Option<(Arc<Storage>, u64)>>,
}

/// A storage that a [`Launch`] uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StorageUse {
    /// As [`Tensor::storage_id`](crate::Tensor::storage_id).
    pub id: u64,
    /// As [`Tensor::storage_bytes`](crate::Tensor::storage_bytes).
    pub bytes: usize,
    /// Whether the launch may write there.
    pub is_written: bool,
}

impl Launch {
    /// The storage behind each binding.
    pub fn storages(&self) -> impl Iterator<Item = StorageUse> {
        self.bindings.iter().zip(self.invocation.program.written()).filter_map(|(binding, &is_written)| {
            binding.as_ref().map(|(storage, _)| StorageUse { id: storage.id(), bytes: storage.bytes(), is_written })
        })
    }

    /// Whether it uses nothing but placeholders of this device.
    pub(crate) fn uses_only_placeholders_of(&self, device: &Device) -> bool {
        self.bindings.iter().flatten().all(|(storage, _)| storage.is_placeholder() && storage.device() == device)
    }
}

/// A [`Dispatch`] that is kept.
pub(crate) struct Invocation {
    pub program: Arc<Program>,
    pub parameters: Box<[u32]>,
    pub workgroups: [u32; 3],
    pub load: f32,
    /// The operator that a fault would name.
    operator: Option<&'static str>,
}

impl Invocation {
    #[inline]
    pub fn issue<'a>(&self, device: &Device, bindings: impl Iterator<Item = Binding<'a>> + Clone) -> Result<()> {
        let _scope = self.operator.map(OperatorScope::enter);
        let Self { program, parameters, workgroups, load, .. } = self;
        issue(device, Dispatch { program, parameters, workgroups: *workgroups, load: *load }, bindings)
    }
}

/// A launch that ran alone.
#[derive(Clone)]
pub(crate) struct Timed {
    pub program: Arc<Program>,
    pub workgroups: [u32; 3],
    /// Those that it binds.
    pub bytes: usize,
    pub time: Duration,
}

#[inline]
pub(crate) fn mode() -> Mode {
    MODE.get()
}

/// Queues a launch, times it or notes it.
#[inline]
pub(crate) fn issue<'a>(
    device: &Device,
    dispatch: Dispatch<'_>,
    bindings: impl Iterator<Item = Binding<'a>> + Clone,
) -> Result<()> {
    match mode() {
        Mode { noting: None, is_timing: false, .. } => device.dispatch(dispatch, bindings),
        Mode { noting: None, .. } => time(device, dispatch, &Vec::from_iter(bindings)),
        _ => {
            note_launch(dispatch, &Vec::from_iter(bindings));
            Ok(())
        }
    }
}

#[cold]
fn time(device: &Device, dispatch: Dispatch<'_>, bindings: &[Binding<'_>]) -> Result<()> {
    let Dispatch { program, workgroups, .. } = dispatch;
    let time = device.time_launch(program, || device.dispatch(dispatch, bindings.iter().copied()))?;
    let most = device.target().max_binding_bytes;
    let bound = bindings.iter().flatten().map(|(storage, start)| (storage.bytes() as u64 - start).min(most) as usize);
    let timed = Timed { program: program.clone(), workgroups, bytes: bound.sum(), time };
    RECORDER.with_borrow_mut(|recorder| recorder.timed.push(timed));
    Ok(())
}

fn note_launch(Dispatch { program, parameters, workgroups, load }: Dispatch<'_>, bindings: &[Binding<'_>]) {
    let (program, parameters, operator) = (program.clone(), parameters.into(), OperatorScope::current());
    let bindings = bindings.iter().map(|binding| binding.map(|(storage, start)| (storage.clone(), start))).collect();
    note(Noted::Launch(Launch {
        invocation: Invocation { program, parameters, workgroups, load, operator },
        bindings,
    }));
}

pub(crate) fn note(noted: Noted) {
    RECORDER.with_borrow_mut(|recorder| recorder.notes.work.push(noted));
}

/// A placeholder while launches are noted, and else memory.
#[inline]
pub(crate) fn new_storage(device: &Device, bytes: u64) -> Result<Arc<Storage>> {
    if mode().noting.is_some() { Storage::placeholder(device, bytes) } else { Storage::new(device, bytes) }
        .map(Arc::new)
}

/// Sets a new storage to zeros.
pub(crate) fn clear(storage: &Storage) -> Result<()> {
    if matches!(mode().noting, Some(Purpose::Export | Purpose::Host)) {
        RECORDER.with_borrow_mut(|recorder| recorder.notes.zeros.insert(storage.id()));
        return Ok(());
    }
    refuse("a clear").and_then(|()| storage.clear())
}

/// An error that names `what`, while launches are noted.
#[inline]
pub(crate) fn refuse(what: &str) -> Result<()> {
    let done = match mode().noting {
        None => return Ok(()),
        Some(Purpose::Replay) => "captured",
        Some(Purpose::Export) => "exported",
        Some(Purpose::Host) => "part of an operator of another library",
    };
    Err(Error::new(ErrorKind::Unsupported, format!("{what} cannot be {done}")).for_want_of_values())
}

/// Whether a launch that has been noted uses this storage.
pub(crate) fn has_used(storage: &Storage) -> bool {
    let uses =
        |noted: &Noted| matches!(noted, Noted::Launch(launch) if launch.storages().any(|used| used.id == storage.id()));
    RECORDER.with_borrow(|recorder| recorder.notes.work.iter().any(uses))
}

/// Notes its thread's launches while it lives. One that began before it is set aside meanwhile.
pub(crate) struct Recording {
    outer: (Mode, Notes),
    _thread: PhantomData<*const ()>,
}

impl Recording {
    pub fn begin(purpose: Purpose) -> Self {
        let Mode { has_choices, is_timing, .. } = mode();
        let outer = MODE.replace(Mode { noting: Some(purpose), has_choices, is_timing, ..PLAIN });
        Self { outer: (outer, replace_notes(Notes::default())), _thread: PhantomData }
    }

    /// What has been noted since the last call of this.
    pub fn take(&self) -> Notes {
        replace_notes(Notes::default())
    }

    /// As [`take`](Self::take), but the zeros stay.
    pub fn take_work(&self) -> Notes {
        Notes { work: RECORDER.with_borrow_mut(|recorder| mem::take(&mut recorder.notes.work)), ..Notes::default() }
    }

    /// Runs `work` in a changed mode.
    pub fn with<T>(&self, change: impl FnOnce(&mut Mode), work: impl FnOnce() -> T) -> T {
        struct Restore(Mode);
        impl Drop for Restore {
            fn drop(&mut self) {
                restore(self.0);
            }
        }
        let (_restore, mut changed) = (Restore(mode()), mode());
        change(&mut changed);
        MODE.set(changed);
        work()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        restore(self.outer.0);
        replace_notes(mem::take(&mut self.outer.1));
    }
}

/// Timing starts and stops on its own.
fn restore(earlier: Mode) {
    MODE.set(Mode { is_timing: mode().is_timing, ..earlier });
}

fn replace_notes(new: Notes) -> Notes {
    RECORDER.with_borrow_mut(|recorder| mem::replace(&mut recorder.notes, new))
}

/// Times its thread's launches while it lives. These nest, and each sees every launch since its own start.
#[derive(Debug)]
pub(crate) struct Stopwatch {
    was_timing: bool,
    /// How many of the thread's timed launches came before it, or have been taken.
    seen: usize,
    _thread: PhantomData<*const ()>,
}

impl Stopwatch {
    pub fn start() -> Self {
        let was_timing = MODE.replace(Mode { is_timing: true, ..mode() }).is_timing;
        Self { was_timing, seen: RECORDER.with_borrow(|recorder| recorder.timed.len()), _thread: PhantomData }
    }

    pub fn take(&mut self) -> Vec<Timed> {
        let new = RECORDER.with_borrow(|recorder| recorder.timed.get(self.seen..).unwrap_or_default().to_vec());
        self.seen += new.len();
        new
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        MODE.set(Mode { is_timing: self.was_timing, ..mode() });
        if !self.was_timing {
            // One that a thread-local holds may outlive the recorder.
            _ = RECORDER.try_with(|recorder| mem::take(&mut recorder.borrow_mut().timed));
        }
    }
}

impl Notes {
    /// The launches, of a recording that took no descriptions.
    pub fn into_launches(self) -> Vec<Launch> {
        self.work
            .into_iter()
            .filter_map(|noted| if let Noted::Launch(launch) = noted { Some(launch) } else { None })
            .collect()
    }
}
