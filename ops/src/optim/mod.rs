//! Optimizers' steps, and the norms and scaling of gradients, over lists of tensors in few launches.

mod adam;
mod lists;
mod norms;
mod scaler;
mod sgd;

operators_in! { #![effects(IgnoresModes)] adam, sgd, norms, scaler }
