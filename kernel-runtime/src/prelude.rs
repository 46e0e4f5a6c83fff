//! All that a program needs to write and launch kernels.

#[doc(hidden)]
pub use crate::expansion as __tilewright;
pub use crate::tile::{
    Broadcast, Operand, Precision, Staged, Tile, TileOperand, TileOps, Tiling, Zipped, dot, pipeline, zip_all,
};
pub use crate::{Complex32, Complex64, DType, Device, Grid, Target, Tensor, TensorSpec, bf16, f16, lang::*};
pub use tilewright_macros::{comptime, device, kernel};
