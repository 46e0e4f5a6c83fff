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

mod conv;
mod copy;
mod detection;
mod elementwise;
mod fft;
mod form;
pub mod graph;
mod index;
mod matmul;
mod memo;
mod norm;
mod promotion;
mod reduce;
mod rnn;
mod shape;
mod view;
mod window;

pub use promotion::with_default_float;
pub use registry::{Layout, MemoryFormat, Operand, Operator, Pair, Parameter, SparseCoo, Value, call, find, operators};

operators_in! { conv, matmul, view, copy, elementwise, index, window, fft, rnn, reduce, norm, detection }
