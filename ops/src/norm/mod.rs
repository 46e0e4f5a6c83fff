//! Softmax, and layer, group and batch normalisation.

mod arguments;
mod batch;
mod group;
mod layer;
mod layers;
mod softmax;
mod standardise;

operators_in! { #![effects(IgnoresModes)] softmax, layer, group, batch, layers }
