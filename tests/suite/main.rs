//! The language, tested through the public API on whichever device `Device::new()` picks.

#[cfg(feature = "ops")]
mod adjoints;
mod arrows;
#[cfg(feature = "ops")]
mod attention;
mod awaiting;
mod casts;
mod collectives;
#[cfg(feature = "ops")]
mod concurrency;
mod debugging;
#[cfg(feature = "ops")]
mod determinism;
mod differential;
mod doubles;
mod emulation;
mod export;
mod faults;
#[cfg(feature = "ops")]
mod golden;
#[cfg(feature = "ops")]
mod graphs;
mod interop;
mod large;
mod launches;
mod maths;
#[cfg(feature = "ops")]
mod methods;
#[cfg(feature = "ops")]
mod operator_docs;
#[cfg(feature = "ops")]
mod other_gpus;
#[cfg(feature = "ops")]
mod precision;
mod printing;
mod profiles;
mod random_kernels;
mod refusals;
mod safetensors;
#[cfg(feature = "ops")]
mod scratch;
#[cfg(feature = "ops")]
mod spoiled;
mod support;
mod threads;
mod tile_values;
mod tiles;
mod translation;
mod tuning;
mod tutorials;
mod views;
mod workgroup_memory;
