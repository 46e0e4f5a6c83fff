//! Recurrent layers.

mod cell;
mod cudnn;
mod gates;
mod layer;
mod network;

operators_in! { cudnn, gates }
