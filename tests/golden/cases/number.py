"""Sizes, and arithmetic on numbers, against Python's own."""

import operator

from calls import b8, bf16, c64, case, f16, f64, i32, i64, randn, tensor, u8

x = randn(2, 3)
case("size.int", x, -1)
case("numel", x)
case("dim", x)
for dtype in (b8, u8, i32, i64, f16, bf16, f64, c64):
    case("item", tensor([[0, -3]], i64).to(dtype)[:, 1:]).own_precision()
case("item", x).fails("input")
case("Int", tensor(-2.5)).reference(int)
case("Float", tensor(3)).reference(float)
case("neg.number", 3).reference(operator.neg)
case("rsub.numbers", 3, 5).reference(lambda a, b: b - a)
NAMES = {"div": "truediv", "floor_divide": "floordiv", "remainder": "mod"}
for op in ("add", "sub", "mul", "pow", *NAMES):
    for pair in ((-7, 2), (7.5, 2)):
        case(f"{op}.numbers", *pair).reference(getattr(operator, NAMES.get(op, op)))
case("prim.ListUnpack.integers", [3, 4]).reference(list)
