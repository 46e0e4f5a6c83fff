//! The IR of tilewright kernels: small, structured, scalar and thread level.
//!
//! A [`Builder`] makes a [`Kernel`] and folds it on the way. The kernel has two consumers: [`wgsl`] prints it, and
//! [`interpreter`] runs it. This crate is internal to tilewright and makes no promise of stability.

mod builder;
mod costs;
pub mod eval;
pub mod interpreter;
mod ir;
mod lives;
mod location;
mod message;
mod spread;
mod target;
mod text;
mod types;
pub mod wgsl;
mod work;

pub use builder::{Arms, Builder, Facts, Function, Hole, HostValue, Point};
pub use costs::Costs;
pub use ir::*;
pub use location::Location;
pub use message::Message;
pub use spread::Spread;
pub use target::{Fragments, Subgroups, Target};
pub use text::intern;
pub use types::{Format, Role, Type};
pub use work::Work;
