//! Operators that choose elements by their indices, or that give indices.

mod advanced;
mod along;
mod bag;
mod bag_kernels;
mod checks;
mod composed;
mod embedding;
mod ordering;
mod ranks;
mod reductions;
mod runs;

operators_in! { advanced, along, bag, embedding, ordering, ranks, reductions, runs, composed }
