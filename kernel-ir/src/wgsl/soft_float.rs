//! Operations on f64 where the target has none, as calls of the functions in `soft_float.wgsl`.

use super::{expr::Expr, printer::Printer, shape::Shape};
use crate::{Binary, Type, Unary};

impl Printer<'_> {
    pub fn is_soft(&self, ty: Type) -> bool {
        ty == Type::F64 && self.shape(ty) == Shape::PAIR
    }

    /// One of the types is soft.
    pub fn soft_unary(&self, op: Unary, from: Type, to: Type, a: Expr) -> Expr {
        let function = match op {
            Unary::Convert => return self.soft_convert(from, to, a),
            Unary::Bitcast => return self.shape(from).bitcast(a, self.shape(to)),
            // No driver knows that these integers are a float.
            Unary::Opaque => return a,
            Unary::Neg => "soft_neg",
            Unary::Abs => "soft_abs",
            Unary::Floor => "soft_floor",
            Unary::Ceil => "soft_ceil",
            Unary::Trunc => "soft_trunc",
            Unary::RoundTiesEven => "soft_round",
            Unary::Sqrt => "soft_sqrt",
            _ => unreachable!("{op:?} takes no f64"),
        };
        Expr::call(function, [a])
    }

    fn soft_convert(&self, from: Type, to: Type, a: Expr) -> Expr {
        match (from, to) {
            (Type::F64, Type::F64) => a,
            (Type::F32, _) => Expr::call("soft_from_f32", [a]),
            (_, Type::F32) => Expr::call("soft_to_f32", [a]),
            (Type::F64, _) => {
                let whole = Shape::PAIR.bitcast(Expr::call("soft_to_integer", [a]), self.shape(Type::U64));
                self.convert(Type::U64, to, whole)
            }
            _ => {
                let (wide, function) =
                    if from.is_signed() { (Type::I64, "soft_from_i64") } else { (Type::U64, "soft_from_u64") };
                Expr::call(function, [self.shape(wide).bitcast(self.convert(from, wide, a), Shape::PAIR)])
            }
        }
    }
}

pub(super) fn binary(op: Binary, a: Expr, b: Expr) -> Expr {
    let function = match op {
        Binary::Ne => return binary(Binary::Eq, a, b).prefix("!"),
        Binary::Add => "soft_add",
        Binary::Sub => "soft_sub",
        Binary::Mul => "soft_mul",
        Binary::Div => "soft_div",
        Binary::Min => "soft_min",
        Binary::Max => "soft_max",
        Binary::Eq => "soft_equal",
        Binary::Lt => "soft_less",
        Binary::Le => "soft_at_most",
        _ => unreachable!("{op:?} takes no floats"),
    };
    Expr::call(function, [a, b])
}
