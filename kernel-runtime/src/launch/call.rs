//! One call of a kernel's `launch` or `wgsl`: checks the arguments, and finds or makes the specialisation.

use super::{
    Arguments, Grid,
    cache::{Compiled, KernelCache, Key, Specialisation},
    grid::{self, Mapping},
    signature::{Entry, ViewClass},
    windows::Windows,
};
use crate::{
    DType, Device, Error, ErrorKind, Literal, Result, Target, Tensor, TensorSpec,
    device::Dispatch,
    lang::{
        DYN, MAX_SLOTS, Scalar, Slots, View, literal_bits,
        trace::{Trace, error_at},
    },
    recorder,
};
use smallvec::SmallVec;
use std::{
    any::{Any, TypeId},
    hash::{BuildHasher, Hash},
    marker::PhantomData,
    sync::Arc,
};
use tilewright_ir::{Builder, HostValue, Kernel, Location};

/// The bound of a kernel's type parameter.
#[derive(Clone, Copy, Debug)]
pub enum Class {
    Float,
    Int,
    Bits,
    Number,
    Scalar,
}

impl Class {
    fn admits(self, dtype: DType) -> bool {
        match self {
            Self::Float => dtype.is_float(),
            Self::Int => dtype.is_integer(),
            Self::Bits => dtype.is_integer() || dtype == DType::Bool,
            Self::Number => dtype != DType::Bool,
            Self::Scalar => true,
        }
    }
}

/// What stands for a view: a tensor in a launch, and only its layout when source is wanted.
pub trait ViewArgument {
    fn parts(&self) -> (&TensorSpec, Option<&Tensor>);
}

impl ViewArgument for Tensor {
    fn parts(&self) -> (&TensorSpec, Option<&Tensor>) {
        (self.layout(), Some(self))
    }
}

impl ViewArgument for TensorSpec {
    fn parts(&self) -> (&TensorSpec, Option<&Tensor>) {
        (self, None)
    }
}

/// What stands for a scalar: a number, with a dtype if the parameter has none.
pub trait ScalarArgument: Copy {
    fn parts(self) -> (Literal, Option<DType>);
}

impl<T: Into<Literal> + Copy> ScalarArgument for T {
    fn parts(self) -> (Literal, Option<DType>) {
        (self.into(), None)
    }
}

impl ScalarArgument for (Literal, DType) {
    fn parts(self) -> (Literal, Option<DType>) {
        (self.0, Some(self.1))
    }
}

/// The first words of a launch are its counts of workgroups.
pub(super) const GRID_WORDS: usize = 3;

pub struct Call<'a> {
    kernel: &'static str,
    location: Location,
    workgroup_size: usize,
    classes: &'static [(&'static str, Class)],
    slots: Slots,
    entries: SmallVec<[Entry; 16]>,
    /// One for each list.
    names: SmallVec<[&'static str; 12]>,
    words: SmallVec<[u32; 64]>,
    /// Each with the position of its entry.
    tensors: SmallVec<[(&'a Tensor, usize); 8]>,
    view_count: u16,
    /// The first thing wrong with the arguments.
    error: Option<Error>,
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new(
        kernel: &'static str,
        classes: &'static [(&'static str, Class)],
        workgroup_size: usize,
        location: Location,
    ) -> Self {
        Self {
            kernel,
            location,
            workgroup_size,
            classes,
            slots: [None; MAX_SLOTS],
            entries: SmallVec::new(),
            names: SmallVec::new(),
            words: SmallVec::from_elem(0, GRID_WORDS),
            tensors: SmallVec::new(),
            view_count: 0,
            error: None,
        }
    }

    #[cold]
    pub(super) fn reject(&mut self, argument: &str, cause: String) {
        self.error.get_or_insert_with(|| Error::invalid(argument, cause));
    }

    pub fn dtype(&mut self, slot: usize, argument: &str, dtype: DType) {
        let (name, class) = self.classes[slot];
        if !class.admits(dtype) {
            self.reject(argument, format!("has dtype {dtype}, but the kernel needs `{name}: {class:?}`"));
        }
        self.slots[slot] = Some(dtype);
    }

    fn begin_list(&mut self, name: &'static str, len: usize) {
        self.entries.push(Entry::List { len: len as u32 });
        self.names.push(name);
    }

    pub fn views<T: Scalar, const R: usize>(
        &mut self,
        _: PhantomData<View<T, R>>,
        name: &'static str,
        writable: bool,
        views: &[&'a impl ViewArgument],
    ) {
        self.begin_list(name, views.len());
        for view in views {
            let (spec, tensor) = view.parts();
            if let Some(slot) = T::SLOT.filter(|&slot| self.slots[slot].is_none()) {
                self.dtype(slot, name, spec.dtype());
            }
            self.view(name, spec, tensor, (T::resolve(&self.slots, None), R), writable);
        }
    }

    fn view(
        &mut self,
        name: &str,
        spec: &TensorSpec,
        tensor: Option<&'a Tensor>,
        wanted: (Option<DType>, usize),
        writable: bool,
    ) {
        if let Err(error) = tensor.map_or_else(|| spec.check(), |_| Ok(())) {
            return self.reject(name, error.reason().into());
        }
        if let Some(dtype) = wanted.0.filter(|&dtype| dtype != spec.dtype()) {
            self.reject(name, format!("has dtype {}, but the kernel needs {dtype}", spec.dtype()));
        }
        if wanted.1 != DYN && wanted.1 != spec.rank() {
            self.reject(name, format!("has sizes {:?}, but the kernel needs rank {}", spec.sizes(), wanted.1));
        }
        if writable && spec.overlaps_itself() {
            self.reject(name, "is written to, but several of its elements are one place in memory".into());
        }
        if let Some(tensor) = tensor {
            if self.tensors.first().is_some_and(|(first, _)| first.device() != tensor.device()) {
                self.reject(name, "is on another device than the tensors before it".into());
            }
            self.tensors.push((tensor, self.entries.len()));
        }
        self.entries.push(Entry::View(ViewClass::of(spec, writable, self.view_count, &mut self.words)));
        match self.view_count.checked_add(1) {
            Some(count) => self.view_count = count,
            None => self.reject(name, format!("a kernel takes at most {} views", u16::MAX)),
        }
    }

    pub fn scalars<T: Scalar, S: ScalarArgument>(&mut self, name: &'static str, scalars: &[S]) {
        self.begin_list(name, scalars.len());
        let declared = T::resolve(&self.slots, None);
        for &scalar in scalars {
            let (literal, own) = scalar.parts();
            match own.or(declared) {
                Some(dtype) if own.is_some() || literal.fits(dtype) => self.scalar(literal, dtype),
                Some(dtype) => self.reject(name, format!("{} does not fit in {dtype}", literal.to_i64())),
                None => self.reject(name, "has the type `Dyn`, which has no dtype at launch: use `Any`".into()),
            }
        }
    }

    fn scalar(&mut self, literal: Literal, dtype: DType) {
        let [real, imaginary] = literal_bits(literal, dtype);
        self.entries.push(Entry::Scalar(dtype));
        self.words.push(real as u32);
        if dtype.is_complex() || dtype.size() == 8 {
            self.words.push(if dtype.is_complex() { imaginary } else { real >> 32 } as u32);
        }
    }

    /// A buffer that is written must be bound once, however many arguments view it.
    fn share_written_buffers(&mut self) -> Result<()> {
        for &(written, position) in &self.tensors {
            if !matches!(self.entries[position], Entry::View(ViewClass { writable: true, .. })) {
                continue;
            }
            let mut first = None;
            for (buffer, &(_, position)) in (0..).zip(&self.tensors).filter(|(_, (t, _))| t.shares_storage(written)) {
                if let Entry::View(class) = &mut self.entries[position] {
                    class.buffer = *first.get_or_insert(buffer);
                    if class.dtype != written.dtype() {
                        let cause = format!("is {}, but its storage is written as {}", class.dtype, written.dtype());
                        return Err(Error::invalid(self.names[Entry::list_of(&self.entries, position)], cause));
                    }
                }
            }
        }
        Ok(())
    }

    /// A kernel that counts on less alignment than a view has is right for it too.
    fn settle_alignments(&mut self) {
        for &(tensor, position) in &self.tensors {
            // By name and not by kernel, since an engine may hand the same views to another of its kernels.
            let name = self.names[Entry::list_of(&self.entries, position)];
            if let Entry::View(class) = &mut self.entries[position] {
                let kind = (name, class.dtype, class.rank, class.contiguous);
                class.alignment = recorder::settled_at_most(kind, class.alignment, tensor.span());
            }
        }
    }

    fn check(&mut self, target: &Target) -> Result<()> {
        let (size, most) = (self.workgroup_size, target.max_workgroup_size as usize);
        match self.error.take() {
            Some(error) => Err(error),
            None if (1..=most).contains(&size) => Ok(()),
            None => Err(error_at(
                self.location,
                &format!("a workgroup of {size} threads is wanted, but the device takes 1 to {most}"),
            )),
        }
    }

    fn specialise(
        &self,
        target: &Target,
        device: Option<&Device>,
        mapping: Mapping,
        body: &dyn Fn(&mut Arguments<'_>),
    ) -> Result<Specialised> {
        let mut plan = crate::tile::LayoutPlan::default();
        loop {
            let builder = Builder::new(self.kernel, self.workgroup_size as u32, target, self.location);
            let mut arguments = Arguments::new(&self.entries, &self.names);
            let mut trace = Trace::new(builder, self.kernel, device.cloned(), self.slots);
            trace.tiles = crate::tile::Tiles::new(plan);
            let trace = trace.run(&mut || {
                if mapping != Mapping::Direct {
                    super::arguments::unfold_grid(mapping);
                }
                body(&mut arguments);
            })?;
            let (kernel, parameters) = trace.builder.finish();
            if let Some(revised) = trace.tiles.revised(&kernel) {
                plan = revised;
                continue;
            }
            crate::lang::shared::check_fit(&kernel, target)?;
            let buffers = kernel.bindings.iter().map(|&memory| arguments.view_of(memory)).collect();
            return Ok(Specialised { kernel, parameters, buffers, tile: trace.tiles.first_product });
        }
    }

    pub fn wgsl<C>(&mut self, target: &Target, comptime: &C, body: impl Fn(&C, &mut Arguments<'_>)) -> Result<String> {
        let source = self.check(target).and_then(|()| {
            let Specialised { kernel, .. } =
                self.specialise(target, None, Mapping::Direct, &|arguments| body(comptime, arguments))?;
            let shader = tilewright_ir::wgsl::print(&kernel, target);
            Ok(shader.map_err(|missing| error_at(missing.location, &missing.message))?.source)
        });
        source.map_err(|error| error.in_operator(self.kernel))
    }

    /// The type of `body` is what tells this kernel, with these generics, from all others.
    pub fn launch<C: Clone + Hash + Eq + Send + Sync + 'static, F: Fn(&C, &mut Arguments<'_>) + 'static>(
        &mut self,
        grid: Grid,
        comptime: &C,
        body: F,
    ) -> Result<()> {
        let comptime = Erased {
            hash: rustc_hash::FxBuildHasher.hash_one(comptime),
            is_same: &|other| other.downcast_ref() == Some(comptime),
            to_owned: &|| Box::new(comptime.clone()),
            body: &|arguments| body(comptime, arguments),
        };
        self.dispatch(TypeId::of::<F>(), grid, &comptime).map_err(|error| error.in_operator(self.kernel))
    }

    fn dispatch(&mut self, kernel: TypeId, grid: Grid, comptime: &Erased<'_>) -> Result<()> {
        let no_device =
            || Error::new(ErrorKind::InvalidArgument, "a launch needs a tensor, to tell it which device to use");
        let device = self.tensors.first().ok_or_else(no_device)?.0.device();
        self.check(device.target())?;
        let counts = grid.resolve(self.workgroup_size)?;
        if counts[0] == 0 {
            return Ok(());
        }
        let folded = grid::folded(counts);
        self.words[..GRID_WORDS].copy_from_slice(&counts);
        self.share_written_buffers()?;
        let windows = Windows::place(device, &self.tensors, &self.entries, &self.names, &mut self.words[GRID_WORDS..])?;
        let mode = recorder::mode();
        if mode.has_choices {
            self.settle_alignments();
        }
        if mode.is_exact {
            self.entries.extend(Entry::fixed_layouts(&self.entries, &self.words, GRID_WORDS));
        }

        let mapping = if folded.is_some() { Mapping::Folded } else { Mapping::Direct };
        let whole = &self.find(device, kernel, mapping, comptime)?.compiled;
        let (parameters, workgroups) = (self.parameters(whole), folded.unwrap_or(counts));
        let load = whole.program.load(&parameters, workgroups);
        if load > 1.0
            && let Some(slices) = grid::slices(counts, load, whole.program.workgroups_to_fill())
        {
            let (word, total) = (self.words.len(), counts.iter().product::<u32>());
            let sliced = &self.find(device, kernel, Mapping::Sliced(word as u32), comptime)?.compiled;
            self.words.push(0);
            for (first, count) in slices {
                self.words[word] = first;
                let load = load * count as f32 / total as f32;
                self.issue(sliced, &windows, &self.parameters(sliced), ([count, 1, 1], load))?;
            }
            return Ok(());
        }
        self.issue(whole, &windows, &parameters, (workgroups, load))
    }

    /// Compiles the specialisation if the device does not have it.
    #[inline]
    fn find(
        &self,
        device: &Device,
        kernel: TypeId,
        mapping: Mapping,
        comptime: &Erased<'_>,
    ) -> Result<Arc<Specialisation>> {
        let key =
            Key { kernel, workgroup_size: self.workgroup_size, mapping, slots: self.slots, entries: &self.entries };
        let hash = rustc_hash::FxBuildHasher.hash_one((key, comptime.hash));
        if let Some(found) = device.attached::<KernelCache>().find(hash, key, comptime.is_same) {
            return Ok(found);
        }
        let Specialised { kernel, parameters, buffers, tile } =
            self.specialise(device.target(), Some(device), mapping, comptime.body)?;
        let compiled = Compiled { program: device.compile(&kernel, tile)?, parameters, buffers };
        Ok(device.attached::<KernelCache>().insert(hash, key, (comptime.to_owned)(), compiled))
    }

    #[inline]
    fn parameters(&self, compiled: &Compiled) -> SmallVec<[u32; 64]> {
        compiled.parameters.iter().map(|value| value.evaluate(&self.words)).collect()
    }

    #[inline]
    fn issue(
        &self,
        Compiled { program, buffers, .. }: &Compiled,
        windows: &Windows,
        parameters: &[u32],
        (workgroups, load): ([u32; 3], f32),
    ) -> Result<()> {
        let bind =
            |view: &Option<u16>| view.map(|view| (self.tensors[usize::from(view)].0.storage(), windows.start(view)));
        let dispatch = Dispatch { program, parameters, workgroups, load };
        recorder::issue(self.tensors[0].0.device(), dispatch, buffers.iter().map(bind))
    }
}

struct Specialised {
    kernel: Kernel,
    parameters: Vec<HostValue>,
    /// The view behind each binding.
    buffers: Vec<Option<u16>>,
    tile: Option<[usize; 3]>,
}

/// The comptime values and the body of a kernel without their types, so that rustc compiles the rest of a launch once.
struct Erased<'a> {
    hash: u64,
    is_same: &'a dyn Fn(&dyn Any) -> bool,
    to_owned: &'a dyn Fn() -> Box<dyn Any + Send + Sync>,
    body: &'a dyn Fn(&mut Arguments<'_>),
}
