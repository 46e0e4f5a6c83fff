//! torchvision's operators on boxes, which detection models need.

mod align;
mod suppression;

operators_in! { align, suppression }
