//! Random draws.

mod bernoulli;
mod dropout;
mod rejection;

operators_in! { #![effects(Random, IgnoresModes)] bernoulli, dropout, rejection }
