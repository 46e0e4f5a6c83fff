//! Workgroup memory.

use super::{
    Any, DYN, Raw, Scalar, Val, Vector, View, barrier, local_id,
    memory::{Memory, WIDEST_BYTES},
    refuse,
    trace::{build, error_at, with_trace},
    workgroup_size,
};
use crate::{DType, Result, prelude::*};
use std::marker::PhantomData;
use tilewright_ir::{Kernel, Space, wgsl};

/// No device comes near this, and the IR counts an array's bytes in 32 bits.
const MOST_BYTES: usize = 1 << 30;

/// Makes views of workgroup memory, which the threads of one workgroup share.
///
/// Sizes must be constants. Each call is an array of its own, and a call in a loop is a new array in each round.
///
/// An array holds memory from its first access to its last, and all through a loop that uses it but does not make it.
/// After a [`barrier`], another array can take that memory, and [`Shared::zeros`] brings that barrier where memory is
/// short. So it is the kernel's peak that must fit the device's limit. Elements of 32 bits take turns with each other
/// whatever their type. Narrower, wider and atomic ones may find memory only among their own kind.
#[derive(Debug)]
pub struct Shared<T>(PhantomData<T>);

impl<T: Scalar> Shared<T> {
    /// A row-major array of zeros. Like a [`barrier`], this must be reached by every thread of the workgroup.
    pub fn zeros<const R: usize>(sizes: [Val<usize>; R]) -> View<T, R> {
        Shared::zeros_of(T::dtype(), sizes.into()).typed()
    }

    /// A row-major array that holds whatever was there before.
    ///
    /// # Safety
    /// No element may be used before it is written.
    pub unsafe fn uninit<const R: usize>(sizes: [Val<usize>; R]) -> View<T, R> {
        allocate("shared", T::dtype(), sizes.into()).typed()
    }
}

impl Shared<Any> {
    /// [`Shared::zeros`] for a dtype and a rank that rustc does not know.
    pub fn zeros_of(dtype: DType, sizes: Vector<usize>) -> View<Any, DYN> {
        let view = allocate("shared", dtype, sizes);
        let (width, len) = (WIDEST_BYTES / dtype.size(), view.len().constant());
        let whole = vec![[len.next_multiple_of(width).into(), 1.into()]];
        // The readers of the last round, or of an array whose memory this one may need, must have finished.
        let is_short = with_trace(|trace| trace.workgroup_bytes > trace.builder.target().workgroup_bytes as usize);
        if is_short || build(|builder| builder.is_in_loop()) {
            barrier();
        }
        let zeros = Vector::splat(Raw::from_literal(0.into(), dtype), width.into());
        fill(&mut View::new(view.memory(), 0.into(), whole, true), zeros);
        view
    }

    /// [`Shared::uninit`] for a dtype and a rank that rustc does not know.
    ///
    /// # Safety
    /// No element may be used before it is written.
    pub unsafe fn uninit_of(dtype: DType, sizes: Vector<usize>) -> View<Any, DYN> {
        allocate("shared", dtype, sizes)
    }
}

#[device]
fn fill(array: &mut View<Any>, run: Vector<Any>) {
    for at in (local_id() * run.len()..array.len()).step_by(workgroup_size() * run.len()) {
        array.store(at, run);
    }
    barrier();
}

/// A row-major array of unset elements.
pub(crate) fn allocate(name: &str, dtype: DType, sizes: Vector<usize>) -> View<Any, DYN> {
    let len = sizes.fold(1_usize, |product, size| product.saturating_mul(size.constant()));
    let bytes = len.saturating_mul(dtype.size()).clamp(1, usize::MAX / 4).next_multiple_of(WIDEST_BYTES);
    if bytes > MOST_BYTES {
        refuse(shortage("this array", bytes as u64, &target()));
    }
    with_trace(|trace| trace.workgroup_bytes = trace.workgroup_bytes.saturating_add(bytes));
    let space = Space::Workgroup { len: bytes as u32 / dtype.format().bytes() };
    let memory = Memory { id: build(|builder| builder.memory(name, dtype.format(), space)), dtype };
    let mut stride = len;
    let axes = sizes.into_iter().map(|size| {
        stride /= size.constant().max(1);
        [size, stride.into()]
    });
    View::new(memory, 0.into(), axes.collect(), true)
}

/// Refuses a finished kernel whose arrays do not fit, at the line of the largest.
pub(crate) fn check_fit(kernel: &Kernel, target: &Target) -> Result<()> {
    let need = wgsl::workgroup_memory(kernel, target);
    let culprit = need.largest.filter(|_| need.bytes > target.workgroup_bytes.into());
    culprit.map_or(Ok(()), |location| Err(error_at(location, &shortage("the kernel", need.bytes, target))))
}

fn shortage(what: &str, bytes: u64, target: &Target) -> String {
    let limit = target.workgroup_bytes;
    format!("{what} needs {bytes} bytes of workgroup memory, but the device has {limit}: use smaller tiles")
}
