//! Operators of another shared library, such as a Python module, that has its own copy of tilewright.
//!
//! Rust has no stable ABI, so only text crosses over. The author's library is the guest, and [`answer`]s requests. It
//! opens no GPU: it traces an operator for the layouts and the target that it is told of, and describes the launches.
//! The host has [`load`]ed it. It compiles those kernels, runs them on its own tensors, and keeps the plan as it does for
//! any operator. An elementwise operator crosses over as its formula, so the host can fuse it.

mod guest;
mod host;
mod protocol;
mod values;

pub use guest::answer;
pub use host::load;
