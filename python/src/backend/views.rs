//! Hands the three operators behind nearly every view to the CPU's kernels, which only change sizes and strides.
//!
//! A model makes more views than launches, and a kernel in Python would double the cost of each. These are registered through
//! PyTorch's stable C interface, which passes each argument as a word.

use crate::Error;
use pyo3::prelude::*;
use smallvec::SmallVec;
use std::ffi::{CStr, c_char};
use std::mem::{MaybeUninit, transmute};
use std::sync::OnceLock;

/// The version whose conventions these kernels follow: 2.11.
const ABI_VERSION: u64 = 2 << 56 | 11 << 48;

/// An owned `at::Tensor*` or list, or a number, or for an optional number null or its box.
type Word = u64;
type BoxedKernel = unsafe extern "C-unwind" fn(*mut Word, u64, u64);

/// `c10::IntArrayRef`.
#[repr(C)]
struct Numbers(*const i64, usize);

/// `std::optional<int64_t>`.
#[repr(C)]
struct Optional(i64, bool);

/// An `at::Tensor`, which is one pointer. C++ returns it through memory, as C does only a struct of more than two words.
#[repr(C)]
struct Returned(Word, MaybeUninit<[Word; 2]>);

/// In the order of `_views.py`. Those of C++ throw where a view is impossible.
#[repr(C)]
struct Functions {
    new_library: unsafe extern "C" fn(*const c_char, *const c_char, *const c_char, u32, &mut Word) -> i32,
    implement: unsafe extern "C" fn(Word, *const c_char, BoxedKernel, u64) -> i32,
    new_tensor: unsafe extern "C" fn(&mut *mut Word) -> i32,
    delete_tensor: unsafe extern "C" fn(Word) -> i32,
    list_size: unsafe extern "C" fn(Word, &mut usize) -> i32,
    list_item: unsafe extern "C" fn(Word, usize, &mut i64) -> i32,
    delete_list: unsafe extern "C" fn(Word) -> i32,
    delete_box: unsafe extern "C" fn(*mut i64),
    as_strided: unsafe extern "C-unwind" fn(Word, Numbers, Numbers, Optional) -> Returned,
    view: unsafe extern "C-unwind" fn(Word, Numbers) -> Returned,
    reshape_alias: unsafe extern "C-unwind" fn(Word, Numbers, Numbers) -> Returned,
}

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

fn torch() -> &'static Functions {
    FUNCTIONS.get().expect("the functions are set before a kernel is registered")
}

/// A kernel's first argument, which is deleted even if C++ throws.
struct Input(Word);

impl Drop for Input {
    fn drop(&mut self) {
        // SAFETY: the kernel owns its arguments.
        unsafe { (torch().delete_tensor)(self.0) };
    }
}

struct List(SmallVec<[i64; 8]>);

impl List {
    /// # Safety
    /// `list` must be an owned list of integers, which this deletes.
    unsafe fn take(list: Word) -> Self {
        let mut len = 0;
        // SAFETY: the list lives until it is deleted here, and has each of these items.
        unsafe {
            (torch().list_size)(list, &mut len);
            let mut items = SmallVec::from_elem(0, len);
            items.iter_mut().enumerate().for_each(|(at, item)| _ = (torch().list_item)(list, at, item));
            (torch().delete_list)(list);
            Self(items)
        }
    }

    fn lend(&self) -> Numbers {
        Numbers(self.0.as_ptr(), self.0.len())
    }
}

impl Returned {
    fn into_word(self) -> Word {
        let mut tensor = std::ptr::null_mut();
        // SAFETY: a new tensor is undefined and so owns nothing, and it takes over this one's reference.
        unsafe {
            assert_eq!((torch().new_tensor)(&mut tensor), 0, "there is no memory for a tensor");
            tensor.write(self.0);
        }
        tensor.expose_provenance() as Word
    }
}

unsafe extern "C-unwind" fn as_strided(stack: *mut Word, _: u64, _: u64) {
    // SAFETY: the stack holds the arguments of the operator's schema, and takes its result.
    unsafe {
        let [input, sizes, strides, offset] = stack.cast::<[Word; 4]>().read();
        let (input, sizes, strides) = (Input(input), List::take(sizes), List::take(strides));
        let boxed = std::ptr::with_exposed_provenance_mut::<i64>(offset as usize);
        let offset = Optional(boxed.as_ref().copied().unwrap_or(0), !boxed.is_null());
        (torch().delete_box)(boxed);
        stack.write((torch().as_strided)(input.0, sizes.lend(), strides.lend(), offset).into_word());
    }
}

unsafe extern "C-unwind" fn view(stack: *mut Word, _: u64, _: u64) {
    // SAFETY: as above.
    unsafe {
        let [input, sizes] = stack.cast::<[Word; 2]>().read();
        let (input, sizes) = (Input(input), List::take(sizes));
        stack.write((torch().view)(input.0, sizes.lend()).into_word());
    }
}

unsafe extern "C-unwind" fn reshape_alias(stack: *mut Word, _: u64, _: u64) {
    // SAFETY: as above.
    unsafe {
        let [input, sizes, strides] = stack.cast::<[Word; 3]>().read();
        let (input, sizes, strides) = (Input(input), List::take(sizes), List::take(strides));
        stack.write((torch().reshape_alias)(input.0, sizes.lend(), strides.lend()).into_word());
    }
}

/// Registers the kernels for good. `addresses` are those of the [`Functions`].
#[pyfunction]
#[pyo3(name = "_register_views")]
pub(super) fn register(addresses: [usize; 11]) -> PyResult<()> {
    // SAFETY: the caller has looked each function up by a symbol that spells these types.
    let torch = FUNCTIONS.get_or_init(|| unsafe { transmute::<[usize; 11], Functions>(addresses) });
    let kernels: [(&CStr, BoxedKernel); 3] =
        [(c"as_strided", as_strided), (c"view", view), (c"_reshape_alias", reshape_alias)];
    let mut library = 0;
    // SAFETY: the strings are static, and each kernel reads the arguments of its operator.
    let is_done = unsafe {
        (torch.new_library)(c"aten".as_ptr(), c"PrivateUse1".as_ptr(), c"views.rs".as_ptr(), 0, &mut library) == 0
            && kernels.iter().all(|(name, kernel)| (torch.implement)(library, name.as_ptr(), *kernel, ABI_VERSION) == 0)
    };
    is_done.then_some(()).ok_or_else(|| Error::new_err("PyTorch has refused the kernels of views"))
}
