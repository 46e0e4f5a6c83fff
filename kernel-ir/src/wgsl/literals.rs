//! Constants, and how to keep WGSL from evaluating them.

use super::{expr::Expr, module::PARAMETERS, printer::Printer, shape::Shape};
use crate::{Op, Type, ValueId, eval};

impl Printer<'_> {
    pub fn constant(&self, id: ValueId) -> Option<u64> {
        if let Op::Constant(bits) = self.kernel.value(id).op { Some(bits) } else { None }
    }

    pub fn parameter(&self, index: u32) -> Expr {
        Expr::atom(format!("{PARAMETERS}.{}", self.parameters[index as usize]))
    }

    /// A `u32` that is 0, though no compiler knows it.
    pub fn hidden_zero(&self) -> Expr {
        self.parameter(0)
    }

    /// The float whose `bits`, an integer of the given type, have met the hidden zero under `operator`.
    pub fn hidden_float(&self, ty: Type, bits: impl FnOnce(Type) -> Expr, operator: &'static str) -> Expr {
        let integer = if ty == Type::F32 { Type::U32 } else { Type::U64 };
        let hidden = bits(integer).infix(operator, self.convert(Type::U32, integer, self.hidden_zero()));
        self.shape(integer).bitcast(hidden, self.shape(ty))
    }

    /// The same value, but no constant expression: in those, overflow and division by zero are errors.
    pub fn at_run_time(&self, value: Expr) -> Expr {
        Expr::call("select", [value.clone(), value, self.hidden_zero().infix("==", Expr::u32(0))])
    }

    pub fn literal(&self, ty: Type, bits: u64) -> Expr {
        let [low, high] = [bits as u32, (bits >> 32) as u32].map(Expr::u32);
        match ty {
            Type::Fragment(role) => Expr::call(self.fragment_type(role), []),
            _ if self.shape(ty) == Shape::PAIR => Shape::PAIR.compose([low, high]),
            Type::F32 | Type::F64 if !eval::float(ty, bits).is_finite() => {
                self.hidden_float(ty, |integer| self.literal(integer, bits), "|")
            }
            Type::F32 => match f32::from_bits(bits as u32) {
                // The shortest digits of the largest f32 are above it, which some compilers refuse.
                value if value.abs() == f32::MAX => Expr::atom(format!("{:?}f", f64::from(value))),
                value => Expr::atom(format!("{value:?}f")),
            },
            Type::F64 => Expr::atom(format!("{:?}lf", f64::from_bits(bits))),
            Type::I32 | Type::I64 => signed(ty, eval::signed(ty, bits)),
            Type::U64 => Expr::atom(format!("{bits}lu")),
            Type::Bool => Expr::atom((bits != 0).to_string()),
            _ => low,
        }
    }
}

fn signed(ty: Type, value: i64) -> Expr {
    let literal = |value: i64| Expr::atom(format!("{value}{}", if ty == Type::I32 { "i" } else { "li" }));
    // The minus is an operator, and the least integer has no positive twin.
    let is_least = value == i64::MIN >> (64 - ty.bits());
    if is_least { literal(value + 1).infix("-", literal(1)) } else { literal(value) }
}
