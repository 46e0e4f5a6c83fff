//! GPU kernels written as plain Rust, and PyTorch's operators written in them.

#[cfg(feature = "ops")]
pub use tilewright_ops as ops;
pub use tilewright_runtime::*;

#[cfg(feature = "safetensors")]
pub mod safetensors;

/// All that a program needs to write and launch kernels, and to call operators as methods of tensors.
pub mod prelude {
    #[cfg(feature = "ops")]
    pub use tilewright_ops::TensorOps;
    pub use tilewright_runtime::prelude::*;
}

/// Runs the examples in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/language.md")]
    mod language {}
    #[doc = include_str!("../docs/debugging.md")]
    mod debugging {}
    #[doc = include_str!("../docs/tiles.md")]
    mod tiles {}
    #[doc = include_str!("../docs/tuning.md")]
    mod tuning {}
    #[doc = include_str!("../docs/export.md")]
    mod export {}
    #[doc = include_str!("../docs/runtime.md")]
    mod runtime {}
    #[cfg(feature = "ops")]
    #[doc = include_str!("../docs/tensors.md")]
    mod tensors {}
    #[cfg(feature = "ops")]
    #[doc = include_str!("../docs/browser.md")]
    mod browser {}
    #[doc = include_str!("../README.md")]
    mod readme {}
}
