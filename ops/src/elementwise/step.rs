//! From an operator's arguments to one call of the strided map.

use crate::{
    Operand,
    copy::element,
    engines::{
        formula::Formula,
        map::{Named, map, map_into},
    },
    promotion::{can_cast, default_float, result_type},
    shape::{self, Dims},
};
use smallvec::SmallVec;
use tilewright_runtime::{DType, Error, Literal, Result, Tensor};

/// How the operands' common dtype decides those of the work and of the result.
#[derive(Clone, Copy, PartialEq)]
#[doc(hidden)]
pub enum Promotion {
    /// The result has the common dtype. 16-bit floats are computed in `f32`, so numbers beyond their range survive.
    Common,
    /// Likewise, but integers and booleans become the default float, which is `f32`.
    ToFloat,
    /// Likewise, but a complex number gives a real one.
    ToReal,
    /// The operands are rounded to the common dtype, and the result is a boolean.
    ToBool,
}

/// The common dtypes that an operator takes: a run of boolean, integer, float and complex, given by its ends.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct DTypes(DType, DType, &'static str);

impl DTypes {
    pub const ALL: Self = Self(DType::Bool, DType::Complex64, "any dtype");
    pub const NUMBERS: Self = Self(DType::I64, DType::Complex64, "numbers");
    pub const ORDERED: Self = Self(DType::Bool, DType::F32, "booleans, integers and real floats");
    pub const REALS: Self = Self(DType::I64, DType::F32, "integers and real floats");
    pub const FLOATS: Self = Self(DType::F32, DType::F32, "real floats");
    pub const INEXACT: Self = Self(DType::F32, DType::Complex64, "floats and complex numbers");
    pub const BITS: Self = Self(DType::Bool, DType::I64, "booleans and integers");
    pub const INTEGERS: Self = Self(DType::I64, DType::I64, "integers");

    fn contains(self, dtype: DType) -> bool {
        can_cast(self.0, dtype) && can_cast(dtype, self.1)
    }

    /// Names the first operand that is of the common dtype's kind.
    #[cold]
    fn refusal(self, common: DType, arguments: &[(&str, Argument<'_>)]) -> Error {
        let is_cause = |operand| result_type(&[operand]).is_ok_and(|dtype| can_cast(common, dtype));
        let cause = arguments.iter().find(|(_, argument)| argument.promoted().is_some_and(is_cause));
        let refuse = if common.is_complex() { Error::unsupported } else { Error::invalid };
        let name = cause.unwrap_or(&arguments[0]).0.trim_start_matches('_');
        refuse(name, format!("makes the dtype {common}, but the operator takes {}", self.2))
    }
}

/// What a formula gets.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub enum Argument<'a> {
    /// Has a say in the common dtype.
    Promoted(Operand<'a>),
    /// Has none, like a mask or a slope. A number must be in the range of the dtype that the work is done in.
    Parameter(Operand<'a>),
}

impl<'a> Argument<'a> {
    fn promoted(self) -> Option<Operand<'a>> {
        if let Self::Promoted(operand) = self { Some(operand) } else { None }
    }
}

impl<'a> From<Operand<'a>> for Argument<'a> {
    fn from(operand: Operand<'a>) -> Self {
        Self::Promoted(operand)
    }
}

impl<'a> From<&'a Tensor> for Argument<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Promoted(tensor.into())
    }
}

impl From<Literal> for Argument<'_> {
    fn from(number: Literal) -> Self {
        Self::Parameter(number.into())
    }
}

/// A formula with its operands and the dtype of its result.
#[doc(hidden)]
pub struct Step<'a> {
    formula: Formula,
    operands: SmallVec<[Named<'a>; 5]>,
    dtype: DType,
    is_row_major: bool,
}

impl<'a> Step<'a> {
    pub fn new(
        promotion: Promotion,
        dtypes: DTypes,
        arguments: &[(&'static str, Argument<'a>)],
        formula: fn(DType) -> Formula,
    ) -> Result<Self> {
        let promoted: SmallVec<[_; 4]> = arguments.iter().filter_map(|(_, argument)| argument.promoted()).collect();
        let common = result_type(&promoted).map_err(|error| {
            let last = arguments.iter().rfind(|(_, argument)| argument.promoted().is_some());
            error.for_argument(last.unwrap_or(&arguments[0]).0.trim_start_matches('_'))
        })?;
        if !dtypes.contains(common) {
            return Err(dtypes.refusal(common, arguments));
        }
        let (compute, dtype) = match promotion {
            Promotion::ToFloat if can_cast(common, DType::I64) => (default_float().wide(), default_float()),
            Promotion::Common | Promotion::ToFloat => (common.wide(), common),
            Promotion::ToReal => (common.wide(), common.real()),
            Promotion::ToBool => (common, DType::Bool),
        };
        let checked = |&(name, argument): &(_, Argument<'a>)| match argument {
            Argument::Parameter(Operand::Number(number)) => Ok((name, element(name, number, compute)?.into())),
            Argument::Parameter(operand) | Argument::Promoted(operand) => Ok((name, operand)),
        };
        let operands = arguments.iter().map(checked).collect::<Result<_>>()?;
        Ok(Self { formula: formula(compute), operands, dtype, is_row_major: false })
    }

    /// Makes a new result row-major, whatever the order of the operands in memory.
    pub fn row_major(self) -> Self {
        Self { is_row_major: true, ..self }
    }

    /// Writes over `out`, which is the first operand, or else to a new tensor.
    pub fn run(self, out: Option<&Tensor>) -> Result<Tensor> {
        let out = match out {
            Some(out) if can_cast(self.dtype, out.dtype()) => out.clone(),
            Some(out) => {
                let cause = format!("is {}, which cannot hold a result of {}", out.dtype(), self.dtype);
                return Err(Error::invalid("input", cause));
            }
            None => match self.reordered_result()? {
                Some(out) => out,
                None => return map(self.formula, &self.operands, self.dtype),
            },
        };
        map_into(self.formula, &self.operands, &out)?;
        Ok(out)
    }

    /// The new result, if it must have another order than the one that `map` would give it.
    fn reordered_result(&self) -> Result<Option<Tensor>> {
        let mut tensors = self.operands.iter().filter_map(|&(name, operand)| match operand {
            Operand::Tensor(tensor) if self.is_row_major => Some((name, tensor)),
            _ => None,
        });
        let Some((_, strided)) = tensors.clone().find(|(_, tensor)| !tensor.is_contiguous()) else { return Ok(None) };
        let mut sizes = Dims::new();
        tensors.try_for_each(|(name, tensor)| shape::broadcast(name, &mut sizes, tensor.sizes()))?;
        Tensor::empty(strided.device(), &sizes, self.dtype).map(Some)
    }
}
