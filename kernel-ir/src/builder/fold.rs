//! Pure operations, simplified as they are made. No rule changes a result, not even of NaN or of an overflow.

use super::Builder;
use crate::{Binary, Op, Type, Unary, ValueId, eval};

impl Builder {
    pub fn unary(&mut self, op: Unary, to: Type, a: ValueId) -> ValueId {
        let from = self.ty(a);
        if let Some(bits) = self.known(a).filter(|_| op != Unary::Opaque) {
            return self.constant(to, eval::unary(op, from, to, bits));
        }
        match (op, self.op(a)) {
            (Unary::Convert | Unary::Bitcast, _) if from == to => a,
            (Unary::RoundToBf16, Op::Unary(Unary::Bitcast, bits)) if self.facts(bits).is_multiple_of(1 << 16) => a,
            (Unary::Not, Op::Unary(Unary::Not, inner)) => inner,
            (Unary::Bitcast, Op::Unary(Unary::Bitcast, inner)) if self.ty(inner) == to => inner,
            _ => self.share(to, Op::Unary(op, a)),
        }
    }

    pub fn binary(&mut self, op: Binary, a: ValueId, b: ValueId) -> ValueId {
        use Binary::*;
        let ty = self.ty(a);
        let result = if matches!(op, Eq | Ne | Lt | Le) { Type::Bool } else { ty };
        match (self.known(a), self.known(b)) {
            (Some(a), Some(b)) => return self.constant(result, eval::binary(op, ty, a, b)),
            // The rules below look for a constant on the right.
            (Some(_), None) if !ty.is_float() && matches!(op, Add | Mul | And | Or | Xor | Min | Max | Eq | Ne) => {
                return self.binary(op, b, a);
            }
            _ => {}
        }
        let simpler = if ty.is_float() { self.simplify_float(op, a, b) } else { self.simplify_integer(op, a, b) };
        let value = simpler.unwrap_or_else(|| self.share(result, Op::Binary(op, a, b)));
        self.known(value).map_or(value, |bits| self.constant(result, bits))
    }

    pub fn select(&mut self, condition: ValueId, a: ValueId, b: ValueId) -> ValueId {
        let is_bool = self.ty(a) == Type::Bool;
        match (self.known(condition), self.known(a), self.known(b)) {
            (Some(0), ..) => b,
            (Some(_), ..) => a,
            _ if a == b => a,
            (_, _, Some(0)) if is_bool => self.binary(Binary::And, condition, a),
            (_, Some(1), _) if is_bool => self.binary(Binary::Or, condition, b),
            _ => self.share(self.ty(a), Op::Select(condition, a, b)),
        }
    }

    pub fn mul_add(&mut self, a: ValueId, b: ValueId, c: ValueId) -> ValueId {
        let ty = self.ty(a);
        if let (Some(a), Some(b), Some(c)) = (self.known(a), self.known(b), self.known(c)) {
            return self.constant(ty, eval::mul_add(ty, a, b, c));
        }
        self.share(ty, Op::MulAdd(a, b, c))
    }

    fn simplify_float(&mut self, op: Binary, a: ValueId, b: ValueId) -> Option<ValueId> {
        let one = Some(eval::float_bits(self.ty(a), 1.0));
        match op {
            Binary::Mul | Binary::Div if self.known(b) == one => Some(a),
            Binary::Mul if self.known(a) == one => Some(b),
            _ => None,
        }
    }

    fn simplify_integer(&mut self, op: Binary, a: ValueId, b: ValueId) -> Option<ValueId> {
        use Binary::*;
        let ty = self.ty(a);
        Some(match (op, self.known(b)) {
            (Add | Sub | Or | Xor | Shl | Shr, Some(0)) | (Mul | Div, Some(1)) => a,
            (Mul | And, Some(0)) | (Rem, Some(1)) => self.constant(ty, 0),
            (And, Some(bits)) if bits == ty.mask() => a,
            (Or, Some(bits)) if bits == ty.mask() => b,
            (And | Or | Min | Max, _) if a == b => a,
            // One form for each comparison lets a test in the source stand for the bounds check after it.
            (Le, _) => {
                let greater = self.binary(Lt, b, a);
                self.unary(Unary::Not, Type::Bool, greater)
            }
            (Add | Mul, Some(_)) => match self.op(a) {
                Op::Binary(inner, x, y) if inner == op && self.known(y).is_some() => {
                    let both = self.binary(op, y, b);
                    self.binary(op, x, both)
                }
                _ => return None,
            },
            (_, Some(bits)) if ty == Type::U32 => return self.simplify_by_facts(op, a, b, bits as u32),
            (Div | Rem, None) if ty == Type::U32 => return self.divide_by_launch_value(op, a, b),
            _ => return None,
        })
    }

    /// `b` is the constant `by`.
    fn simplify_by_facts(&mut self, op: Binary, a: ValueId, b: ValueId, by: u32) -> Option<ValueId> {
        use Binary::*;
        let facts = self.facts(a);
        Some(match (op, self.op(a)) {
            (Lt, _) if by == 0 || facts.max < by => self.constant(Type::Bool, u64::from(by != 0)),
            (Rem | Min, _) if facts.max < by => a,
            (Div, _) if facts.max < by => self.constant(Type::U32, 0),
            (Rem, _) if facts.is_multiple_of(by) => self.constant(Type::U32, 0),
            (Rem, Op::Binary(Add, x, y)) if self.facts(y).is_multiple_of(by) => self.binary(Rem, x, b),
            (Rem, Op::Binary(Add, x, y)) if self.facts(x).is_multiple_of(by) => self.binary(Rem, y, b),
            // Dividing term by term keeps constant offsets constant, so that they become part of an address.
            (Div, Op::Binary(Add, x, y)) => {
                let (left, right) = (self.facts(x), self.facts(y));
                left.max.checked_add(right.max).filter(|_| left.is_multiple_of(by) || right.is_multiple_of(by))?;
                let (x, y) = (self.binary(Div, x, b), self.binary(Div, y, b));
                self.binary(Add, x, y)
            }
            (Div, Op::Binary(Mul, x, y)) => {
                let factor = (self.known(y)? as u32, self.facts(x).max);
                factor.0.checked_mul(factor.1).filter(|_| by != 0 && factor.0.is_multiple_of(by))?;
                let rest = self.binary(Div, y, b);
                self.binary(Mul, x, rest)
            }
            _ => return None,
        })
    }
}
