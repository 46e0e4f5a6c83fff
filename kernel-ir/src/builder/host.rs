//! Values that the host computes at each launch.

use super::{Builder, Facts};
use crate::{Binary, Op, Type, Unary, ValueId, eval};
use serde::{Deserialize, Serialize};

/// How the host finds one parameter from the words of a launch's arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostValue {
    Constant(u32),
    Word(u32),
    Binary(Binary, Box<[HostValue; 2]>),
    /// With `Shift`, turns a division by this value into `(high(a * multiplier) + a) >> shift`.
    Multiplier(Box<HostValue>),
    Shift(Box<HostValue>),
}

impl HostValue {
    #[inline]
    pub fn evaluate(&self, words: &[u32]) -> u32 {
        match self {
            Self::Word(index) => words[*index as usize],
            _ => self.compute(words),
        }
    }

    fn compute(&self, words: &[u32]) -> u32 {
        let value = |of: &Self| u64::from(of.evaluate(words));
        let ceiling = |of: &Self| value(of).next_power_of_two();
        match self {
            Self::Constant(value) => *value,
            Self::Word(_) => self.evaluate(words),
            Self::Binary(op, operands) => eval::binary(*op, Type::U32, value(&operands[0]), value(&operands[1])) as u32,
            Self::Multiplier(divisor) => {
                let by = value(divisor).max(1);
                (((ceiling(divisor) - by) << 32) / by + 1) as u32
            }
            Self::Shift(divisor) => ceiling(divisor).trailing_zeros(),
        }
    }
}

impl Builder {
    /// One word of the launch's arguments.
    pub fn launch_word(&mut self, name: &str, word: u32, facts: Facts) -> ValueId {
        let value = self.parameter(name, HostValue::Word(word));
        self.promise(value, facts);
        value
    }

    /// A `U32` that is constant in this specialisation, but travels as a parameter and so stays out of the source.
    pub fn hidden_constant(&mut self, name: &str, value: u32) -> ValueId {
        self.parameter(name, HostValue::Constant(value))
    }

    fn parameter(&mut self, name: &str, source: HostValue) -> ValueId {
        let index = self.parameters.iter().position(|(_, known)| *known == source).unwrap_or_else(|| {
            self.parameters.push((name.into(), source));
            self.parameters.len() - 1
        });
        self.share(Type::U32, Op::Parameter(index as u32))
    }

    /// The value as the host would compute it, if it depends on parameters alone, through few operations.
    fn on_host(&self, value: ValueId, depth: u32) -> Option<HostValue> {
        match self.op(value) {
            _ if self.ty(value) != Type::U32 => None,
            Op::Constant(bits) => Some(HostValue::Constant(bits as u32)),
            Op::Parameter(index) => Some(self.parameters[index as usize].1.clone()),
            Op::Binary(op, a, b) if depth > 0 => {
                Some(HostValue::Binary(op, Box::new([self.on_host(a, depth - 1)?, self.on_host(b, depth - 1)?])))
            }
            _ => None,
        }
    }

    /// A GPU takes some twenty instructions to divide, and three to multiply and shift.
    pub(super) fn divide_by_launch_value(&mut self, op: Binary, a: ValueId, b: ValueId) -> Option<ValueId> {
        const MAX_DEPTH: u32 = 6;
        let divisor = Box::new(self.on_host(b, MAX_DEPTH)?);
        if let Some(dividend) = self.on_host(a, MAX_DEPTH) {
            let name = if op == Binary::Div { "quotient" } else { "remainder" };
            let value = self.parameter(name, HostValue::Binary(op, Box::new([dividend, *divisor])));
            self.promise(value, self.derive_facts(Type::U32, Op::Binary(op, a, b)));
            return Some(value);
        }
        if !self.target.i64 {
            return None;
        }
        let multiplier = self.parameter("multiplier", HostValue::Multiplier(divisor.clone()));
        let shift = self.parameter("shift", HostValue::Shift(divisor.clone()));
        let high = self.binary(Binary::MulHigh, a, multiplier);
        let [high, low] = [high, a].map(|word| self.unary(Unary::Convert, Type::U64, word));
        let sum = self.binary(Binary::Add, high, low);
        let shifted = self.binary(Binary::Shr, sum, shift);
        let mut value = self.unary(Unary::Convert, Type::U32, shifted);
        if op == Binary::Rem {
            // The multiplier treats a divisor of 0 as 1, so this must too.
            let by =
                self.parameter("divisor", HostValue::Binary(Binary::Max, Box::new([*divisor, HostValue::Constant(1)])));
            let whole = self.binary(Binary::Mul, value, by);
            value = self.binary(Binary::Sub, a, whole);
        }
        self.promise(value, self.derive_facts(Type::U32, Op::Binary(op, a, b)));
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::HostValue;

    #[test]
    fn multiplier_and_shift_divide_exactly() {
        let edges = [1, 2, 3, 7, 641, 65_535, 65_536, 65_537, (1 << 31) - 1, 1 << 31, (1 << 31) + 1, u32::MAX];
        for by in edges {
            let divisor = Box::new(HostValue::Constant(by));
            let multiplier = u64::from(HostValue::Multiplier(divisor.clone()).evaluate(&[]));
            let shift = HostValue::Shift(divisor).evaluate(&[]);
            for a in edges.into_iter().chain([0, by - 1, u32::MAX / by * by, u32::MAX / by * by - 1]).map(u64::from) {
                assert_eq!((((a * multiplier) >> 32) + a) >> shift, a / u64::from(by), "{a} / {by}");
            }
        }
    }
}
