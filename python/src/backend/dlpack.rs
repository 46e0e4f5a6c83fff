//! DLPack's table of C functions, through which PyTorch describes and makes tensors with no call into Python.

use super::addresses;
use crate::{Error, torch::Torch};
use pyo3::{ffi, prelude::*, sync::PyOnceLock};
use smallvec::SmallVec;
use std::{ffi::c_int, mem::MaybeUninit, ptr};
use tilewright::{DType, Tensor};

const CPU: i32 = 1;
/// PyTorch takes this for its one spare device type, which we have named.
const EXTENSION: i32 = 12;

/// Each with DLPack's code for its kind.
const DTYPES: [(DType, u8); 14] = [
    (DType::F32, 2),
    (DType::F16, 2),
    (DType::I64, 0),
    (DType::Bool, 6),
    (DType::Bf16, 4),
    (DType::F64, 2),
    (DType::I32, 0),
    (DType::I8, 0),
    (DType::I16, 0),
    (DType::U8, 1),
    (DType::U32, 1),
    (DType::U64, 1),
    (DType::Complex32, 5),
    (DType::Complex64, 5),
];

/// `DLTensor`.
#[repr(C)]
struct Raw {
    data: *mut u8,
    device_type: i32,
    device_index: i32,
    rank: i32,
    kind: u8,
    bits: u8,
    lanes: u16,
    sizes: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensorVersioned`, and after it what that points to.
#[repr(C)]
struct Managed {
    version: [u32; 2],
    context: *mut (),
    deleter: unsafe extern "C" fn(*mut Managed),
    flags: u64,
    raw: Raw,
    axes: SmallVec<[i64; 12]>,
}

/// `DLPackExchangeAPI`, as far as it is used.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Exchange {
    version: [u32; 2],
    _unused: [usize; 3],
    to_python: unsafe extern "C" fn(*mut Managed, *mut *mut ffi::PyObject) -> c_int,
    describe: unsafe extern "C" fn(*mut ffi::PyObject, *mut Raw) -> c_int,
}

#[derive(PartialEq)]
pub(super) enum Place {
    Device,
    Host,
    Elsewhere,
}

pub(super) struct Description {
    pub place: Place,
    /// Of the first element.
    pub address: *mut u8,
    pub dtype: Option<DType>,
    pub sizes: SmallVec<[usize; 6]>,
    pub strides: SmallVec<[usize; 6]>,
}

impl Exchange {
    pub fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static EXCHANGE: PyOnceLock<Exchange> = PyOnceLock::new();
        EXCHANGE.get_or_try_init(py, || {
            let capsule = Torch::get(py)?.module.bind(py).getattr("Tensor")?.getattr("__dlpack_c_exchange_api__")?;
            // SAFETY: this checks that the object is a capsule with that name.
            let table = unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), c"dlpack_exchange_api".as_ptr()) };
            if table.is_null() {
                return Err(PyErr::fetch(py));
            }
            // SAFETY: every version of the table starts with its version.
            match unsafe { table.cast::<u32>().read() } {
                // SAFETY: version 1 has this layout.
                1 => Ok(unsafe { table.cast::<Self>().read() }),
                version => Err(Error::new_err(format!("PyTorch has version {version} of DLPack, and 1 is needed"))),
            }
        })
    }

    /// Fails for anything but a strided `torch.Tensor`.
    pub fn describe(&self, tensor: &Bound<'_, PyAny>) -> PyResult<Description> {
        let py = tensor.py();
        if !Torch::get(py)?.is_tensor(tensor) {
            return Err(Error::new_err(format!("expected a torch.Tensor, got {}", tensor.get_type())));
        }
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the object is a tensor, and this thread is attached.
        if unsafe { (self.describe)(tensor.as_ptr(), raw.as_mut_ptr()) } != 0 {
            return Err(PyErr::fetch(py));
        }
        // SAFETY: a call that succeeds sets every field.
        let raw = unsafe { raw.assume_init() };
        // SAFETY: each array has a number for each axis, and lasts until the tensor is changed.
        let axes =
            |start: *const i64| (0..raw.rank as usize).map(|axis| unsafe { *start.add(axis) } as usize).collect();
        let matches = |&(dtype, kind): &(DType, u8)| (kind, dtype.size() * 8) == (raw.kind, raw.bits.into());
        Ok(Description {
            place: match raw.device_type {
                EXTENSION => Place::Device,
                CPU => Place::Host,
                _ => Place::Elsewhere,
            },
            address: raw.data.wrapping_add(raw.byte_offset as usize),
            dtype: DTYPES.into_iter().find(matches).map(|(dtype, _)| dtype),
            sizes: axes(raw.sizes),
            strides: axes(raw.strides),
        })
    }

    /// A `torch.Tensor` with the sizes and strides of `tensor`, from the start of its storage.
    pub fn adopt<'py>(&self, py: Python<'py>, tensor: Tensor) -> PyResult<Bound<'py, PyAny>> {
        let (dtype, rank) = (tensor.dtype(), tensor.rank());
        let kind = DTYPES.iter().find(|(known, _)| *known == dtype);
        let &(_, kind) = kind.ok_or_else(|| Error::new_err(format!("PyTorch has no dtype {dtype}")))?;
        let axes = tensor.sizes().iter().chain(tensor.strides()).map(|&number| number as i64).collect();
        let raw = Raw {
            data: ptr::without_provenance_mut(addresses::assign(tensor) as usize),
            device_type: EXTENSION,
            device_index: 0,
            rank: rank as i32,
            kind,
            bits: dtype.size() as u8 * 8,
            lanes: 1,
            sizes: ptr::null(),
            strides: ptr::null(),
            byte_offset: 0,
        };
        let (version, context) = (self.version, ptr::null_mut());
        let managed = Box::leak(Box::new(Managed { version, context, deleter: delete, flags: 0, raw, axes }));
        (managed.raw.sizes, managed.raw.strides) = (managed.axes.as_ptr(), managed.axes[rank..].as_ptr());
        let mut object = ptr::null_mut();
        // SAFETY: PyTorch now owns `managed`. It gives a new reference, or else leaves null and sets an error.
        unsafe {
            (self.to_python)(managed, &mut object);
            Bound::from_owned_ptr_or_err(py, object)
        }
    }
}

/// PyTorch calls this on any thread, when a storage dies.
unsafe extern "C" fn delete(managed: *mut Managed) {
    // SAFETY: `adopt` leaked this box, and PyTorch hands it back once.
    addresses::release(unsafe { Box::from_raw(managed) }.raw.data.addr() as u64);
}
