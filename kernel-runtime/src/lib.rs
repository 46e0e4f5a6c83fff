//! The kernel language of tilewright, and its runtime on wgpu. Programs use it through the `tilewright` crate.
#![warn(missing_docs)]

pub mod capture;
mod device;
mod dtype;
mod environment;
mod error;
#[doc(hidden)]
pub mod expansion;
pub mod export;
mod fragment_trial;
pub mod lang;
mod launch;
mod notice;
pub mod prelude;
pub mod profile;
mod recorder;
#[doc(hidden)]
pub mod remote;
mod tensor;
pub mod tile;
pub mod tune;

pub use device::{AdapterInfo, Backend, Device, Marker, Memory, OperatorScope, Precision, Shortfall};
pub use dtype::{DType, Element, Literal};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use launch::Grid;
#[cfg(feature = "arithmetic")]
#[doc(hidden)]
pub use tensor::arithmetic;
pub use tensor::{Tensor, TensorSpec};
pub use tilewright_ir::{Costs, Fragments, Spread, Subgroups, Target};
pub use tilewright_macros::{comptime, device, kernel};
pub use wgpu;

/// A complex number of two `f16`.
pub type Complex32 = num_complex::Complex<f16>;
/// A complex number of two `f32`.
pub type Complex64 = num_complex::Complex<f32>;
