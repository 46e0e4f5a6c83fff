"""Copies, conversions, fills, joins and pads, and through them every path of the strided map."""

import torch
from calls import b8, bf16, c32, c64, case, channels_last, f16, f32, f64, i32, i64, inf, nan, noise, randn, tensor, u8

for dtype in (f16, bf16, f32, f64, i32, i64, u8, b8, c32, c64):
    case("clone", randn(4, 8, dtype=dtype)).slack(0)
    case("fill_.Scalar", randn(4, 7, dtype=dtype)[1:, 1:6], 3)
case("clone", channels_last(randn(2, 3, 4, 2))).same_strides()
case("clone", randn(2, 3, 4, 2), memory_format=torch.channels_last).same_strides()
case("clone", randn(2, 3), memory_format=torch.channels_last).fails("memory_format")
case("clone", randn(0, 3))
case("lift_fresh_copy", randn())

special = tensor([1.5, -2.5, 70000, inf, -inf, nan, 1e-7, 0])
for dtype in (f16, bf16, f64, b8, c64):
    case("_to_copy", special, dtype=dtype).own_precision().slack(0)
for dtype in (i32, i64, u8):
    case("_to_copy", tensor([1.9, -1.9, 200.5, 0]), dtype=dtype)
case("_to_copy", tensor([2**40 + 5, -3]), dtype=i32)
case("_to_copy", randn(3, 1, 5, dtype=b8).expand(3, 4, 5), dtype=f16).own_precision()
case("_to_copy", randn(3), layout=torch.sparse_coo).unsupported("layout")

case("copy_", randn(3, 4, dtype=f16), randn(4, dtype=i64))
case("copy_", randn(3, 2), 2.5)
case("copy_", randn(3, 5, 11, dtype=f16)[:, 1:, :9], randn(3, 5, 13, dtype=f16)[:, 1:, 2:11])
case("copy_", randn(3, 4), randn(3)).fails("src")
case("copy_", randn(1, 4).expand(3, 4), randn(3, 4)).fails("input")
square = randn(5, 5)
case("copy_", square, square.T).reference(lambda x, y: x.copy_(y.clone()))
# Transposes, with every shape of block.
for rows, columns, dtype in ((72, 64, f16), (49, 96, f16), (96, 49, f16), (67, 67, f16), (68, 100, f32), (80, 80, b8)):
    case("copy_", noise(rows, columns, dtype=dtype), noise(columns, rows, dtype=dtype).T).slack(0)
case("copy_", noise(3, 24, 7, 9), noise(3, 7, 9, 24, dtype=f16).permute(0, 3, 1, 2)).slack(0)
case("copy_", noise(3, 8, 5, 40, dtype=i64), noise(3, 40, 5, 9, dtype=i64).transpose(1, 3)[:, 1:])
case("copy_", noise(*[2] * 8, 3)[..., 1:], noise(*[2] * 9).permute(*range(8, -1, -1))).slack(0)

case("fill_.Scalar", randn(1, 3).expand(2, 3), -inf)
case("fill_.Scalar", randn(2, 12)[:, :10].unfold(1, 4, 2), 5)
case("fill_.Scalar", randn(20).as_strided([4, 4], [2, 3]), 5)
case("fill_.Scalar", randn(3, dtype=u8), -1)
case("fill_.Scalar", randn(3, dtype=i64), 2**62 + 1)
case("fill_.Scalar", randn(3, dtype=c64), 1 - 2j)
case("fill_.Scalar", randn(3, dtype=i32), 2**31).fails("value")
case("fill_.Scalar", randn(3), 1j).fails("value")
case("fill_.Tensor", randn(3, 2), tensor(7))
case("fill_.Tensor", square, square[2, 2])
case("fill_.Tensor", randn(3, 2), randn(1)).fails("value")
case("zero_", randn(3, 2).T)

case("new_empty", randn(2), [3, 4], dtype=i32).shape_only(0)
case("new_empty", randn(2), [3, -1]).fails("size")
case("new_empty_strided", randn(2), [3, 4], [1, 5]).shape_only(0).same_strides()
case("new_empty_strided", randn(2), [3, 4], [1]).fails("stride")
case("new_full", randn(2, dtype=i64), [3, 3], 2.7)
case("new_zeros", randn(2, dtype=f16), [5, 3], layout=torch.strided)
case("new_ones", randn(2), [], dtype=b8)

for dtype in (f16, f32, b8, i64):
    case("cat", [randn(2, width, 8, dtype=dtype) for width in (2, 6, 4)], 1).slack(0)
    case("stack", [randn(3, 4, dtype=dtype) for _ in range(2)], -1).slack(0)
case("cat", [randn(2, width, 3, dtype=f16) for width in (1, 0, 4, 2)], -2)
case("cat", [randn(2, 3, dtype=f16), randn(0), randn(3, 4, dtype=i32).T, randn(1, 3).expand(2, 3)])
case("cat", [channels_last(randn(2, channels, 2, 3)) for channels in (2, 3)], 1).same_strides()
case("cat", [channels_last(randn(2, 3, 2, 3)), randn(2, 2, 2, 3)], 1).same_strides()
case("cat", list(randn(70, 2, 1)), 1)
case("cat", [randn(2, 3, 2, 3).transpose(1, 3)[:, :2] for _ in range(6)], 2)
case("cat", [randn(0), randn(0, dtype=f64)])
case("cat", []).fails("tensors")
case("cat", [randn()]).fails("tensors")
case("cat", [randn(2, 3), randn(2, 4)]).fails("tensors")
case("cat", [randn(2, 3)], 2).fails("dim")
case("stack", [randn(), randn(), randn()])
case("stack", [randn(2, 3), randn(3, 2)]).fails("tensors")
case("repeat", randn(2, 1, 3).transpose(0, 2), [2, 1, 3, 2])
case("repeat", randn(2), [0, 2])
case("repeat", randn(2, 2), [2]).fails("repeats")

case("flip", randn(3, 4, 8, dtype=f16), [0])
case("flip", randn(3, 4, 5, dtype=b8), [1, -1])
case("flip", channels_last(randn(2, 3, 4, 5)), [0, 3]).same_strides()
case("flip", randn(), [0])
case("flip", randn(2, 2), [0, -2]).fails("dims")
case("roll", randn(2, 5, 4, 8, dtype=f16), [-3, 7], [1, 2])
case("roll", randn(3, 11, dtype=i64), [2, 2**62], [1, 1])
case("roll", randn(3, 5).T, [4])
case("roll", randn(0, 2), [1], [0])
case("roll", randn(3, 5), [1, 2], [0]).fails("shifts")
for op in ("tril", "triu"):
    case(op, tensor([[-inf, inf, 2], [nan, -inf, nan]]), 1)
    case(op, randn(2, 2, 9, 8, dtype=f16), -2)
    case(op, randn(2, 9, 3, dtype=i32).mT)
    case(op, randn(3, 3), 2**40)
    case(op, randn(3)).fails("input")

for dtype in (f16, f32, u8):
    case("constant_pad_nd", randn(2, 3, 5, 14, dtype=dtype), [2, 3, 1, 0], 7)
case("constant_pad_nd", randn(2, 5, 16, dtype=f16), [8, 0, -1, 2], -inf)
case("constant_pad_nd", channels_last(randn(2, 4, 3, 3)), [1, -1, 0, 2], nan).same_strides()
case("constant_pad_nd", randn(2, 5, 6), [-1, -2, 0, -1])
case("constant_pad_nd", randn(2, 0), [1, 2], 3)
case("constant_pad_nd", randn(2, 3), [1]).fails("pad")
case("constant_pad_nd", randn(2, 3), [-4, 2]).fails("pad")
for padding in ([1, 2, 3, 0], [4, 4, 3, 3], [-2, 4, 2, -1]):
    for image in (randn(2, 2, 4, 5, dtype=f16), randn(2, 4, 5), channels_last(randn(2, 2, 4, 5))):
        padded = torch.ops.aten.reflection_pad2d(image, padding)
        case("reflection_pad2d", image, padding).same_strides()
        case("reflection_pad2d_backward", torch.randn_like(padded), image, padding).same_strides()
case("reflection_pad2d_backward", randn(2, 5, 13, dtype=f16), randn(2, 3, 9, dtype=f16), [2, 2, 1, 1])
case("reflection_pad2d", randn(1, 3, 3), [3, 0, 0, 0]).fails("padding")
case("reflection_pad2d", randn(3, 3), [1, 1, 1, 1]).fails("input")
case("reflection_pad2d_backward", randn(1, 3, 3), randn(1, 3, 3), [1, 1, 1, 1]).fails("grad_output")

case("slice_backward", randn(2, 3, 8, dtype=f16), [2, 7, 8], 1, 1, 2**63 - 1, 2)
case("slice_backward", randn(2, 3), [2, 9], -1, -8, -1, 3)
case("slice_backward", randn(2, 3, 5, dtype=f16), [2, 5, 5], 1, 1, 4, 1)
case("slice_backward", randn(3, 2).T, [2, 3], 0, 0, 99, 1).same_strides()
case("slice_backward", randn(0, 3), [2, 3], 0, 1, 1, 1)
case("slice_backward", randn(2, 3), [4, 3], 0, 0, 3, 1).fails("grad_output")
case("select_backward", randn(2, 8, dtype=f16), [2, 3, 8], 1, -1)
case("select_backward", randn(), [3], 0, 1)
case("select_backward", randn(2), [2, 3], 1, 3).fails("index")

case("bernoulli_.float", randn(3, 7, dtype=f16)[:, 1:6], 1.0)
case("bernoulli_.float", randn(13, dtype=b8), 0.0)
case("bernoulli_.float", randn(3), 1.5).fails("p")

# Draws differ from PyTorch's, unless the parameter decides them. The device's tests look at their distributions.
case("poisson", torch.zeros(2, 3, dtype=f16))
case("_standard_gamma", torch.zeros(3)).own_precision()
case("_sample_dirichlet", torch.ones(3, 1))
case("poisson", randn(3, dtype=i64)).fails("input")
