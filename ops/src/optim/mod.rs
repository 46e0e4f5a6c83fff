//! Optimizers' steps and the norms of gradients, over lists of tensors in few launches.

mod adam;
mod lists;
mod norms;
mod sgd;

operators_in! { #![effects(IgnoresModes)] adam, sgd, norms }
