//! Operators that move elements without computing new ones.

mod convert;
mod distributions;
mod fill;
mod join;
mod new;
mod pad;
mod random;
mod reflect;
mod reorder;
mod triangle;

operators_in! { convert, distributions, fill, join, new, pad, random, reflect, reorder, triangle }
