//! All that differs between a native wgpu device, which a thread can wait for, and a browser's, which answers later.

#[cfg_attr(web, path = "web.rs")]
#[cfg_attr(not(web), path = "native.rs")]
mod chosen;

pub(in crate::device) use chosen::*;
