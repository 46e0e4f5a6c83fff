//! Work that one copy of this crate traces and another runs, as plain data. `ops::extension` is its one user.
//!
//! The guest traces on a stand-in for the host's device, which keeps each kernel as text and runs none.

mod facts;
mod function;
mod launch;
mod storages;

pub use facts::DeviceFacts;
pub use function::{RemoteFunction, Signature};
pub use launch::RemoteLaunch;
pub use storages::{Storages, View};
pub use tilewright_ir::intern;
