//! The expression for each operation on values.

use super::{expr::Expr, module, printer::Printer, shape::Shape, soft_float};
use crate::{Binary, Op, Subgroup, Type, Unary, ValueId};

impl Printer<'_> {
    /// A use of a value: its name if it has one, or else its operation.
    pub fn value(&self, id: ValueId) -> Expr {
        self.values[id.index()].as_ref().map_or_else(|| self.operation(id), Expr::atom)
    }

    pub fn operation(&self, id: ValueId) -> Expr {
        let (op, ty) = (self.kernel.value(id).op, self.ty(id));
        let is_constant = op.operands().iter().all(|&operand| self.constant(operand).is_some());
        let first = |a| if is_constant { self.at_run_time(self.value(a)) } else { self.value(a) };
        match op {
            Op::Constant(bits) => self.literal(ty, bits),
            Op::Parameter(index) => self.parameter(index),
            Op::Builtin(builtin) => module::builtin(builtin),
            Op::Read(variable) => Expr::atom(&self.variables[variable.index()]),
            Op::Unary(Unary::Not, a) if ty == Type::Bool && !is_constant => self.negation(a),
            Op::Unary(op, a) => self.unary(op, self.ty(a), ty, first(a)),
            Op::Binary(op, a, b) => self.binary(op, self.ty(a), first(a), self.right_operand(op, self.ty(a), b)),
            Op::Select(condition, a, b) => Expr::call("select", [self.value(b), self.value(a), first(condition)]),
            Op::MulAdd(a, b, c) if self.is_soft(ty) => {
                soft_float::binary(Binary::Add, soft_float::binary(Binary::Mul, first(a), self.value(b)), self.value(c))
            }
            Op::MulAdd(a, b, c) => Expr::call("fma", [first(a), self.value(b), self.value(c)]),
            Op::Lane(packet, lane) => self.lane(packet, lane.into()),
            Op::Subgroup(op, a) => self.subgroup(op, a),
            Op::FragmentLoad(role, access) => self.fragment_load(role, access),
            Op::FragmentElement(sum, position) => self.fragment_element(sum, position),
            Op::FragmentOf(format, elements) => self.fragment_of_elements(format, elements),
            Op::FragmentAdd(a, b) => self.value(a).infix("+", self.value(b)),
            Op::FragmentScale(a, b) => self.value(a).infix("*", self.value(b)),
            Op::FragmentMulAdd(a, b, c) => Expr::call("coopMultiplyAdd", [a, b, c].map(|id| self.value(id))),
            Op::Counter | Op::Load(_) | Op::Atomic(..) => unreachable!("{id:?} is used outside its scope"),
        }
    }

    /// WGSL refuses a constant divisor of 0 and a constant shift by the width, even in code that never runs.
    fn right_operand(&self, op: Binary, ty: Type, id: ValueId) -> Expr {
        let is_refused = self.constant(id).is_some_and(|bits| match op {
            Binary::Div | Binary::Rem => bits == 0 && ty.is_integer(),
            Binary::Shl | Binary::Shr => bits >= ty.bits().into(),
            _ => false,
        });
        if is_refused { self.at_run_time(self.value(id)) } else { self.value(id) }
    }

    /// The opposite of a boolean.
    pub fn negation(&self, id: ValueId) -> Expr {
        let op = self.kernel.value(id).op;
        let is_open = self.usage.is_inlined(id) && op.operands().iter().any(|&id| self.constant(id).is_none());
        match op {
            Op::Unary(Unary::Not, a) if is_open => self.value(a),
            Op::Binary(op @ (Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le), a, b)
                if is_open && self.ty(a).is_integer() && self.shape(self.ty(a)) != Shape::PAIR =>
            {
                let opposite = match op {
                    Binary::Eq => "!=",
                    Binary::Ne => "==",
                    Binary::Lt => ">=",
                    _ => ">",
                };
                self.value(a).infix(opposite, self.value(b))
            }
            _ => self.value(id).prefix("!"),
        }
    }

    fn unary(&self, op: Unary, from: Type, to: Type, a: Expr) -> Expr {
        let shape = self.shape(from);
        let function = match op {
            _ if self.is_soft(from) || self.is_soft(to) => return self.soft_unary(op, from, to, a),
            Unary::Neg if shape == Shape::PAIR => "neg_64",
            Unary::Neg => return a.prefix("-"),
            Unary::Not => return a.prefix(if from == Type::Bool { "!" } else { "~" }),
            // Drivers fold a conversion to f32 into the one that follows, and so skip its rounding.
            Unary::Convert if (from, to) == (Type::F32, Type::F64) => {
                return self.convert(from, to, self.unary(Unary::Opaque, from, from, a));
            }
            Unary::Convert => return self.convert(from, to, a),
            Unary::Bitcast => return shape.bitcast(a, self.shape(to)),
            Unary::Opaque => return self.hidden_float(from, |integer| shape.bitcast(a, self.shape(integer)), "^"),
            // The driver cannot see that the bits come back unchanged, so it keeps both conversions.
            Unary::RoundToF16 if self.target.rounds_to_f16 => {
                return Expr::call("through_f16", [a, self.hidden_zero()]);
            }
            Unary::RoundToF16 => "round_to_f16",
            Unary::RoundToBf16 => "round_to_bf16",
            Unary::Abs => "abs",
            Unary::Floor => "floor",
            Unary::Ceil => "ceil",
            Unary::Trunc if from == Type::F64 => "trunc_f64",
            Unary::Trunc => "trunc",
            Unary::RoundTiesEven if from == Type::F64 => "round_f64",
            Unary::RoundTiesEven => "round",
            Unary::Sqrt => "sqrt",
            Unary::InverseSqrt => "inverseSqrt",
            Unary::Exp2 => "exp2",
            Unary::Log2 => "log2",
            Unary::Sin => "sin",
            Unary::Cos => "cos",
            Unary::CountOnes => "countOneBits",
            Unary::LeadingZeros => "countLeadingZeros",
            Unary::ReverseBits => "reverseBits",
        };
        Expr::call(function, [a])
    }

    pub fn convert(&self, from: Type, to: Type, a: Expr) -> Expr {
        let (source, result) = (self.shape(from), self.shape(to));
        match (source, result) {
            _ if source == result => a,
            (Shape::PAIR, _) if to.is_float() => Expr::call(format_args!("{}_to_{result}", wide_name(from)), [a]),
            (Shape::PAIR, _) => self.convert(Type::U32, to, a.member("x")),
            (_, Shape::PAIR) if from.is_float() => Expr::call(format_args!("{source}_to_{}", wide_name(to)), [a]),
            (_, Shape::PAIR) if from.is_signed() => Expr::call("i32_to_i64", [a]),
            (_, Shape::PAIR) => Shape::PAIR.compose([self.convert(from, Type::U32, a), Expr::u32(0)]),
            // The source's sign must decide the new bits, so the width changes first and the sign after.
            _ if matches!((from, to), (Type::I32, Type::U64) | (Type::U32, Type::I64)) => {
                Expr::call(result, [Expr::call(wide_name(from), [a])])
            }
            _ => Expr::call(result, [a]),
        }
    }

    pub fn binary(&self, op: Binary, ty: Type, a: Expr, b: Expr) -> Expr {
        let is_bitwise = matches!(op, Binary::And | Binary::Or | Binary::Xor);
        let operator = match op {
            _ if self.is_soft(ty) => return soft_float::binary(op, a, b),
            _ if self.shape(ty) == Shape::PAIR && !is_bitwise => return binary_of_pairs(op, ty, a, b),
            Binary::Min => return Expr::call("min", [a, b]),
            Binary::Max => return Expr::call("max", [a, b]),
            Binary::MulHigh if self.target.i64 => {
                let product = Expr::call("u64", [a]).infix("*", Expr::call("u64", [b]));
                return Expr::call("u32", [product.shifted_right(32)]);
            }
            Binary::MulHigh => return Expr::call("mul_high_u32", [a, b]),
            Binary::DotBytes => return Expr::call("dot4U8Packed", [a, b]),
            Binary::DotSignedBytes => return Expr::call("u32", [Expr::call("dot4I8Packed", [a, b])]),
            // `!=` is false for NaN.
            Binary::Ne if ty.is_float() => return a.infix("==", b).prefix("!"),
            Binary::Xor if ty == Type::Bool => "!=",
            Binary::Add => "+",
            Binary::Sub => "-",
            Binary::Mul => "*",
            Binary::Div => "/",
            Binary::Rem => "%",
            Binary::And => "&",
            Binary::Or => "|",
            Binary::Xor => "^",
            Binary::Shl => "<<",
            Binary::Shr => ">>",
            Binary::Eq => "==",
            Binary::Ne => "!=",
            Binary::Lt => "<",
            Binary::Le => "<=",
        };
        a.infix(operator, b)
    }

    fn subgroup(&self, op: Subgroup, a: ValueId) -> Expr {
        let (function, lane) = match op {
            Subgroup::Sum => ("subgroupAdd", None),
            Subgroup::Min => ("subgroupMin", None),
            Subgroup::Max => ("subgroupMax", None),
            Subgroup::InclusiveSum => ("subgroupInclusiveAdd", None),
            Subgroup::All => ("subgroupAll", None),
            Subgroup::Any => ("subgroupAny", None),
            Subgroup::Shuffle(lane) => ("subgroupShuffle", Some(lane)),
            Subgroup::ShuffleXor(mask) => ("subgroupShuffleXor", Some(mask)),
        };
        Expr::call(function, [a].into_iter().chain(lane).map(|id| self.value(id)))
    }
}

/// The 64-bit integer with the same sign.
fn wide_name(ty: Type) -> &'static str {
    if ty.is_signed() { "i64" } else { "u64" }
}

fn binary_of_pairs(op: Binary, ty: Type, a: Expr, b: Expr) -> Expr {
    let (stem, suffix) = match op {
        Binary::Eq => return Expr::call("all", [a.infix("==", b)]),
        Binary::Ne => return Expr::call("any", [a.infix("!=", b)]),
        Binary::Le => return binary_of_pairs(Binary::Lt, ty, b, a).prefix("!"),
        Binary::Add => ("add", "64"),
        Binary::Sub => ("sub", "64"),
        Binary::Mul => ("mul", "64"),
        Binary::Shl => ("shl", "64"),
        Binary::Shr => ("shr", wide_name(ty)),
        Binary::Div => ("div", wide_name(ty)),
        Binary::Rem => ("rem", wide_name(ty)),
        Binary::Min => ("min", wide_name(ty)),
        Binary::Max => ("max", wide_name(ty)),
        Binary::Lt => ("less", wide_name(ty)),
        Binary::MulHigh | Binary::DotBytes | Binary::DotSignedBytes | Binary::And | Binary::Or | Binary::Xor => {
            unreachable!("{op:?} has no helper for pairs")
        }
    };
    Expr::call(format_args!("{stem}_{suffix}"), [a, b])
}
