//! Random draws. Each operator takes a `generator`, which is a seed for that call alone.

mod continuous;
mod discrete;
mod draw;
mod dropout;
mod generator;
mod rejection;

pub use generator::{manual_seed, random_state, set_random_state};

operators_in! { #![effects(Random, IgnoresModes)] continuous, discrete, dropout, rejection }
