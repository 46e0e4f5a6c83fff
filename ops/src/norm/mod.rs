//! Softmax, and layer, RMS, group and batch normalisation.

mod arguments;
mod batch;
mod group;
mod layer;
mod layers;
mod rms;
mod softmax;
mod standardise;
mod weight;

operators_in! { #![effects(IgnoresModes)] softmax, layer, rms, group, batch, layers, weight }
