//! The types and functions that kernels are written with. They work only while a kernel is being specialised.

mod arithmetic;
mod atomics;
mod bits;
mod cast;
pub(crate) mod collective;
mod compare;
pub(crate) mod data;
mod escape;
pub(crate) mod faults;
mod math;
mod maybe;
pub(crate) mod memory;
pub(crate) mod order;
mod scalar;
pub(crate) mod shared;
mod subgroup;
pub(crate) mod threads;
pub(crate) mod trace;
mod val;
pub(crate) mod value;
mod vector;
mod view;

pub use crate::expansion::{Comptime, KernelArgument, Sequence};
pub use collective::{Scan, group_reduce, group_scan, strided_reduce, workgroup_max, workgroup_sum};
pub use data::Data;
pub use faults::{raise, raise_out_of_range};
pub use math::gelu;
pub use maybe::Maybe;
pub use order::Comparison;
pub use scalar::{Any, Bits, Dyn, Float, Int, Number, Scalar, Slot, Wide, with_dtype};
pub(crate) use scalar::{MAX_SLOTS, Slots};
pub use shared::Shared;
pub use subgroup::*;
pub use threads::*;
pub use trace::{refuse, target};
pub use val::Val;
pub use value::{Value, select};
pub use vector::Vector;
pub use view::{DYN, Index, Storable, View};

pub(crate) use cast::literal_bits;
pub(crate) use compare::compare;
pub(crate) use val::{Handle, Raw};
