//! Specialises kernels and launches them.
// Generated code is the only caller of what is public here, `Grid` aside.
#![allow(missing_docs)]

mod arguments;
mod cache;
mod call;
mod grid;
mod signature;
mod structs;
mod text;
mod windows;

pub use arguments::Arguments;
pub use call::{Call, Class};
pub use grid::Grid;
pub use structs::KernelArgument;
pub(crate) use text::program_of_text;
