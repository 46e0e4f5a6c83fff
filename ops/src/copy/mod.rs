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

pub(crate) use crate::engines::copy::{contiguous_as, copy_into, fill, full, zeros};

operators_in! { convert, distributions, fill, join, new, pad, random, reflect, reorder, triangle }
