//! What a kernel's tokens mean in Rust is what the kernel must compute, whichever of its inputs are constants.
// The tokens are chosen for what they exercise.
#![allow(clippy::all)]

mod control;
pub mod harness;
mod items;
mod kernels;
mod numbers;
mod snippets;
mod variables;

const SMALL: [i32; 5] = [-3, 0, 1, 4, 7];
const COUNTS: [u32; 5] = [0, 1, 2, 5, 9];
