//! Matrix products.

mod einsum;
mod general;
mod products;
mod transformer;
mod triangular;
mod vectors;

operators_in! { products, triangular, einsum, general, transformer, vectors }
