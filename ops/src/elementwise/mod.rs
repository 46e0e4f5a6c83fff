//! Operators that compute each element from the matching elements of their operands.

#[macro_use]
mod table;

mod activations;
mod arithmetic;
mod bitwise;
mod comparisons;
mod complex;
mod composed;
mod division;
mod functions;
mod gamma;
mod gradients;
mod polygamma;
mod polynomials;
mod powers;
mod reparameterised;
mod selection;
pub(crate) mod step;

operators_in! {
    activations, arithmetic, bitwise, comparisons, division, functions, gamma, gradients, polygamma, polynomials,
    powers, selection, composed, complex, reparameterised
}
