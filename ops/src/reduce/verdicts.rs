//! Tests of whole tensors, whose answer the host waits for.

use crate::Value;
use tilewright_runtime::{Error, ErrorKind, Literal, Tensor};

fn is_true(number: Literal) -> bool {
    number.to_f64() != 0.0 || number.imaginary() != 0.0
}

ops! {
    #![effects(ReadsBack)]

    /// Whether the two have the same sizes and elements.
    "aten.equal.default" =>
    fn equal(input: &Tensor, other: &Tensor) -> bool {
        Ok(input.sizes() == other.sizes() && is_true(crate::item(&crate::all(&crate::eq(input, other)?)?)?))
    }

    /// An error with this message, if the one element of `input` is zero. It gives nothing.
    "aten._assert_async.msg" | "aten._assert_async.default" =>
    fn assert_true(input: &Tensor, assert_msg: &str = "the tensor is zero") -> Value {
        if is_true(crate::item(input)?) { Ok(Value::None) } else { Err(Error::new(ErrorKind::Fault, assert_msg)) }
    }
}
