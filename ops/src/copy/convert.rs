//! Copies, with or without a change of dtype.

use crate::{Layout, MemoryFormat, Operand, engines::copy::copy_into, shape::empty_like};
use tilewright_runtime::{DType, Tensor};

ops! {
    /// A copy of `input`, converted to `dtype`. The only layout supported is strided.
    "aten._to_copy.default" =>
    fn to_copy(
        input: &Tensor,
        dtype: Option<DType> = None,
        layout: Option<Layout> = None,
        _non_blocking: bool = false,
        memory_format: Option<MemoryFormat> = None,
    ) -> Tensor {
        let out = empty_like(input, super::new::strided_dtype(input, dtype, layout)?, memory_format)?;
        copy_into(&out, input)?;
        Ok(out)
    }

    /// A copy of `input` with storage of its own.
    "aten.clone.default" =>
    fn clone(input: &Tensor, memory_format: Option<MemoryFormat> = None) -> Tensor {
        to_copy_with(input, None, None, false, memory_format)
    }

    /// A copy of a constant that a traced program holds.
    "aten.lift_fresh_copy.default" =>
    fn lift_fresh_copy(input: &Tensor) -> Tensor {
        clone_with(input, Some(MemoryFormat::Contiguous))
    }

    /// Copies `src`, broadcast and converted, over `input`. The two may overlap.
    "aten.copy_.default" =>
    fn copy_(input: &Tensor, src: Operand<'_>, _non_blocking: bool = false) -> Tensor {
        match src {
            Operand::Tensor(src) => copy_into(input, src)?,
            Operand::Number(number) => super::fill(input, number)?,
        }
        Ok(input.clone())
    }
}
