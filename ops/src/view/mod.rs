//! Other layouts over the same storage, which launch nothing.

mod axes;
mod parts;
mod shapes;
mod sizes;
mod sparse;

operators_in! { #![effects(View, IgnoresModes)] axes, parts, sizes, sparse, shapes }
