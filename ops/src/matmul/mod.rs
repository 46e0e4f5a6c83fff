//! Matrix products.

mod attention;
mod einsum;
mod general;
mod products;
mod triangular;

operators_in! { products, triangular, attention, einsum, general }
