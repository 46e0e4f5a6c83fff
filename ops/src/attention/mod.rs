//! Fused attention. The scores are never stored, so its memory is linear in the lengths.

mod backward;
mod forward;
mod operators;
mod padding;
mod problem;
mod scaled_dot_product;
mod scores;
mod spans;
mod tiling;

#[doc(hidden)]
pub use problem::MOST_ATTENTION_DEPTH;

operators_in! { scaled_dot_product, operators, padding }
