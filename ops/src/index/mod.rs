//! Operators that choose elements by their indices, or that give indices.

mod advanced;
mod along;
mod bag;
mod bag_kernels;
mod composed;
mod counts;
mod embedding;
mod masks;
mod ordering;
mod ranks;
mod reductions;
mod runs;
mod search;
mod slices;

operators_in! {
    advanced, along, bag, embedding, ordering, ranks, reductions, runs, composed, counts, masks, search, slices
}
