//! Matrix products.

mod products;
mod triangular;

operators_in! { products, triangular }
