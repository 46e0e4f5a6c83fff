//! Refuses the dtypes that kernels have and the operators lack.

use crate::Operand;
use tilewright_runtime::{DType, Error, Result, Tensor};

/// An argument that has dtypes in it.
#[doc(hidden)]
pub trait HasDtypes {
    fn require_supported(&self, name: &str) -> Result<()>;
}

impl HasDtypes for DType {
    fn require_supported(&self, name: &str) -> Result<()> {
        if *self == Self::U16 {
            let cause = format!("is {self}, which the operators do not take: cast it in a kernel, or use `view_dtype`");
            return Err(Error::invalid(name.trim_start_matches('_'), cause));
        }
        Ok(())
    }
}

impl HasDtypes for Tensor {
    fn require_supported(&self, name: &str) -> Result<()> {
        self.dtype().require_supported(name)
    }
}

impl HasDtypes for Operand<'_> {
    fn require_supported(&self, name: &str) -> Result<()> {
        if let Self::Tensor(tensor) = self { tensor.require_supported(name) } else { Ok(()) }
    }
}

impl<V: HasDtypes + ?Sized> HasDtypes for &V {
    fn require_supported(&self, name: &str) -> Result<()> {
        V::require_supported(self, name)
    }
}

impl<V: HasDtypes> HasDtypes for Option<V> {
    fn require_supported(&self, name: &str) -> Result<()> {
        self.as_slice().require_supported(name)
    }
}

impl<V: HasDtypes> HasDtypes for [V] {
    fn require_supported(&self, name: &str) -> Result<()> {
        self.iter().try_for_each(|value| value.require_supported(name))
    }
}

/// Any argument. Rust prefers the inherent method where its bound holds.
#[doc(hidden)]
pub struct Checked<'a, V>(pub &'a V);

impl<V: HasDtypes> Checked<'_, V> {
    pub fn check(&self, name: &str) -> Result<()> {
        self.0.require_supported(name)
    }
}

#[doc(hidden)]
pub trait NoDtypes {
    fn check(&self, _name: &str) -> Result<()> {
        Ok(())
    }
}

impl<V> NoDtypes for Checked<'_, V> {}
