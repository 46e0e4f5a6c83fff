//! Operators that move elements without computing new ones.

mod casts;
mod convert;
mod fill;
mod join;
mod new;
mod pad;
mod pad_modes;
mod reflect;
mod reorder;
mod stacking;
mod triangle;

pub(crate) use crate::engines::copy::{contiguous_as, copy_into, fill, full, zeros};

operators_in! {
    #![effects(IgnoresModes)]
    convert, fill, join, new, pad, reflect, reorder, triangle, casts, pad_modes, stacking
}
