"""New tensors that are made from numbers."""

import torch
from calls import b8, bf16, c64, case, channels_last, f16, f64, i32, i64, inf, randn, u8

case("empty.memory_format", [2, 3, 2, 2], memory_format=torch.channels_last).shape_only(0).same_strides()
case("empty.memory_format", [2, -1]).fails("size")
case("empty_strided", [2, 3], [1, 4], dtype=f16).shape_only(0).same_strides()
case("empty_like", channels_last(randn(2, 3, 2, 2))).shape_only(0).same_strides()
for value in (True, 7, 1.5):
    case("full", [2, 3], value)
case("full", [2], 300, dtype=u8).fails("fill_value")
case("zeros", [3], dtype=i32)
case("ones", [])
case("full_like", randn(2, 3).T, 2).same_strides()
case("zeros_like", randn(3), dtype=b8)
case("ones_like", randn(3, dtype=i64))
case("prim.tensor.default", [1.0, 2.5], [2, 1], f16).reference(lambda x, size, to: torch.tensor(x, dtype=to).view(size))

case("arange", 70)
case("arange", 0)
case("arange.start", 2**40, 2**40 + 3)
case("arange.start_step", 9, 2, -3, dtype=u8)
case("arange.start_step", 0.5, 4, 1.5, dtype=i32)
case("arange.start_step", 0.0, -8.000001, -4.0, dtype=i64)
for dtype in (None, bf16, f64):
    case("arange.start_step", -1, 2, 0.3, dtype=dtype)
case("arange.start_step", 0, 3, -1).fails("end")
case("arange.start_step", 0, 3, 0).fails("end")
case("arange", inf).fails("end")
for steps in (0, 1, 7):
    case("linspace", -1, 2.5, steps)
case("linspace", 0, 4.7, 4, dtype=i64)
case("linspace", 1j, 3, 4, dtype=c64)
case("eye", 3)
case("eye.m", 2, 3, dtype=b8)
