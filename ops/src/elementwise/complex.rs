//! Complex numbers from real ones.

use crate::{checks::has_dtype, engines::map::map};
use tilewright_runtime::{Error, Result, prelude::*};

/// That of complex numbers with parts like these.
pub(crate) fn complex_dtype(name: &str, part: &Tensor) -> Result<DType> {
    match part.dtype() {
        DType::F16 => Ok(DType::Complex32),
        DType::F32 => Ok(DType::Complex64),
        DType::F64 => Err(Error::unsupported(name, "would make the result complex128, which tilewright does not have")),
        other => Err(Error::invalid(name, format!("has dtype {other}, but must have f16 or f32"))),
    }
}

ops! {
    #![effects(IgnoresModes)]

    /// `real + i * imag`.
    "aten.complex.default" =>
    fn complex(real: &Tensor, imag: &Tensor) -> Tensor {
        let dtype = complex_dtype("real", real)?;
        has_dtype("imag", imag, real.dtype())?;
        let formula = formula!(DType::F32, |re: f32, im: f32| Val::complex(re, im));
        map(formula, &[("real", real.into()), ("imag", imag.into())], dtype)
    }

    /// `abs * exp(i * angle)`.
    "aten.polar.default" =>
    fn polar(abs: &Tensor, angle: &Tensor) -> Tensor {
        let dtype = complex_dtype("abs", abs)?;
        has_dtype("angle", angle, abs.dtype())?;
        let formula = formula!(DType::F32, |abs: f32, angle: f32| Val::complex(abs * angle.cos(), abs * angle.sin()));
        map(formula, &[("abs", abs.into()), ("angle", angle.into())], dtype)
    }
}
