//! `torch.Generator("tilewright")`: one of PyTorch's generators for the CPU, which names our device. It seeds each draw.

use super::guard::OUR_TYPE;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

/// `c10::default_rng_seed_val`.
const DEFAULT_SEED: u64 = 67_280_421_310_721;

/// `at::Generator`, which is the address of a `c10::GeneratorImpl`.
type Generator = *mut u8;

/// C++ returns a generator through a pointer. C does so only with a structure that is too large for registers.
#[repr(C)]
struct Returned(Generator, MaybeUninit<[usize; 2]>);

/// The address of `at::detail::createCPUGenerator`, and the offset of `device_` in what it makes.
static RECIPE: OnceLock<(usize, usize)> = OnceLock::new();

extern "C" fn write_new(result: &mut MaybeUninit<Generator>) -> &mut Generator {
    let &(create, device_offset) = RECIPE.wait();
    let create = std::ptr::with_exposed_provenance::<c_void>(create);
    // SAFETY: that function takes a seed, and writes the first field of the result.
    let create = unsafe { std::mem::transmute::<*const c_void, extern "C" fn(u64) -> Returned>(create) };
    let generator = create(DEFAULT_SEED).0;
    // SAFETY: nothing else has the generator yet, and a `c10::Device` is a byte for its type and one for its index.
    unsafe { generator.add(device_offset).cast::<[i8; 2]>().write([OUR_TYPE, 0]) };
    result.write(generator)
}

/// Microsoft's compiler passes the object before the place for the result.
#[cfg(target_env = "msvc")]
extern "C" fn member(_: *const c_void, result: &mut MaybeUninit<Generator>) -> &mut Generator {
    write_new(result)
}

/// Arm has a register of its own for that place.
#[cfg(all(not(target_env = "msvc"), target_arch = "aarch64"))]
// SAFETY: it only moves that register to the first argument's, and `write_new` returns for it.
#[unsafe(naked)]
extern "C" fn member() {
    std::arch::naked_asm!("mov x0, x8", "b {}", sym write_new)
}

#[cfg(not(any(target_env = "msvc", target_arch = "aarch64")))]
use write_new as member;

/// A virtual function that ignores its arguments and returns a new generator.
pub(super) fn maker(create: usize, device_offset: usize) -> *const () {
    RECIPE.get_or_init(|| (create, device_offset));
    member as *const ()
}
