//! The few kernels that all operators share.

#[macro_use]
pub(crate) mod formula;
pub(crate) mod copy;
pub(crate) mod indexed;
pub(crate) mod map;
pub(crate) mod product;
pub(crate) mod recorded;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod sort;
pub(crate) mod split;
pub(crate) mod window;
