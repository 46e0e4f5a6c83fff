//! PyTorch's operators, written as tilewright kernels.
//!
//! Each operator is a typed function, and can also be run by its ATen name with [`call`]. A function takes only the
//! parameters that have no default; its second form, whose name ends in `_with`, takes them all.
#![warn(missing_docs)]
// In plain Rust `a = a + b` makes a new `Val`, but `a += b` assigns to a GPU variable.
#![allow(clippy::assign_op_pattern)]

#[macro_use]
mod registry;
#[macro_use]
mod engines;

mod attention;
mod checks;
mod conv;
mod copy;
mod create;
mod detection;
mod elementwise;
pub mod extension;
mod fft;
mod form;
pub mod graph;
mod index;
mod matmul;
mod memo;
mod methods;
mod norm;
mod number;
mod optim;
mod promotion;
mod random;
mod reduce;
mod rnn;
mod shape;
mod view;
mod window;

pub use create::count_fractions_in_ranges;
pub use methods::{Size, TensorOps};
pub use promotion::with_default_float;
pub use registry::{
    Effect, Kind, Layout, MemoryFormat, Operand, Operator, Pair, Parameter, SparseCoo, Value, call, find, operators,
    register,
};

// `copy` has helpers of these names.
pub use create::{full, zeros};

operators_in! {
    conv, matmul, attention, view, copy, create, elementwise, index, window, fft, rnn, reduce, norm, optim, detection, number, random
}

/// What the exported macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::elementwise::step::{DTypes, Promotion, Step};
    pub use crate::engines::formula::Formula;
    pub use crate::registry::{Arguments, Checked, Declaration, Decode, NoDtypes};
    pub use pastey::paste;
    pub use tilewright_runtime::{Literal, OperatorScope, Result, Tensor, prelude};
}
