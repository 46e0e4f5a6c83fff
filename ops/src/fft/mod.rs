//! The discrete Fourier transform.
//!
//! Each axis takes a pass for each factor of its length. A length with a large prime factor becomes a convolution of a
//! length without one (Bluestein's algorithm).

mod chirp;
mod complex;
mod real;
mod stockham;

operators_in! { #![effects(IgnoresModes)] complex, real }
