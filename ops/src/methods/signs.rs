//! Gives the runtime the operators behind `+`, `-`, `*` and `/` on tensors.

use crate::Operand;
use tilewright_runtime::arithmetic::{Arithmetic, Side};

fn operand(side: Side<'_>) -> Operand<'_> {
    match side {
        Side::Tensor(tensor) => Operand::Tensor(tensor),
        Side::Number(number) => Operand::Number(number),
    }
}

inventory::submit! {
    Arithmetic {
        add: |a, b| crate::add(operand(a), operand(b)),
        sub: |a, b| crate::sub(operand(a), operand(b)),
        mul: |a, b| crate::mul(operand(a), operand(b)),
        div: |a, b| crate::div(operand(a), operand(b)),
        neg: crate::neg,
    }
}
