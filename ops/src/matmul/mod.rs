//! Matrix products.

mod einsum;
mod general;
mod products;
mod triangular;

operators_in! { products, triangular, einsum, general }
