"""Matrix products."""

import torch
from calls import b8, bf16, c64, case, f16, f32, f64, i64, nan, noise, randn, tensor

for dtype in (f16, bf16, f32, f64, i64, c64):
    case("mm", randn(5, 7, dtype=dtype), randn(7, 3, dtype=dtype))
# Several tiles, with each operand contiguous along the depth and across it.
for dtype in (f16, f32):
    case("mm", noise(40, 48, dtype=dtype), noise(72, 48, dtype=dtype).T)
    case("mm", noise(48, 40, dtype=dtype).T, noise(48, 72, dtype=dtype))
# So deep that it is split.
case("addmm", randn(6, dtype=f16), noise(3, 3000, dtype=f16), noise(3000, 6, dtype=f16), beta=2, alpha=0.125)
# Rows of odd length that are read often enough to be copied first.
case("mm", noise(3, 331), noise(331, 397))
case("mm", tensor([[16.0] * 4], f16), tensor([[2250.0], [2250], [-2250], [-2240]], f16))
case("mm", randn(3, 0), randn(0, 4))
case("mm", randn(0, 2), randn(2, 4))
case("mm", randn(1, 9).expand(4, 9), randn(9, 1))
case("bmm", randn(3, 4, 5), randn(1, 5, 2).expand(3, 5, 2))
case("addmm", randn(4, 1), randn(4, 3), randn(3, 5), beta=-0.5, alpha=3)
case("addmm", tensor([[nan, 1], [2, nan]]), randn(2, 3), randn(3, 2), beta=0)
case("addmm", randn(2), tensor([[nan, 1], [2, 3]]), randn(2, 2), alpha=0)
case("addmm", randn(), randn(2, 0), randn(0, 3))
case("baddbmm", randn(2, 1, 3), randn(2, 4, 5), randn(2, 5, 3))

case("mm", randn(2, 3), randn(4, 2)).fails("mat2")
case("mm", randn(3), randn(3, 2)).fails("input")
case("mm", randn(2, 3), randn(3, 2, dtype=f16)).fails("mat2")
case("mm", randn(2, 2, dtype=b8), randn(2, 2, dtype=b8)).unsupported("input")
case("bmm", randn(2, 2, 3), randn(3, 3, 2)).fails("mat2")
case("addmm", randn(3), randn(2, 3), randn(3, 2)).fails("input")
case("addmm", randn(2), randn(2, 3), randn(3, 2), beta=1j).fails("beta")
case("addmm", *(randn(2, 2, dtype=i64) for _ in range(3)), alpha=nan).fails("alpha")
case("addmm", *(randn(2, 2, dtype=i64) for _ in range(3)), beta=2.5, alpha=-1.5)

# The other triangle holds numbers that must not be read. 40 unknowns are two blocks and a product.
small, large = randn(2, 1, 3, 3) + 4 * torch.eye(3), randn(40, 40) / 8 + 2 * torch.eye(40)
for upper in (False, True):
    case("linalg_solve_triangular", small, randn(2, 3, 2), upper=upper)
    case("linalg_solve_triangular", large, randn(2, 40), upper=upper, left=False, unitriangular=upper)
case("linalg_solve_triangular", randn(3, 3, dtype=c64), randn(3, 1, dtype=c64), upper=True)
case("linalg_solve_triangular", randn(2, 2), randn(2, 0), upper=True)
case("linalg_solve_triangular", randn(2, 3), randn(2, 1), upper=True).fails("input")
case("linalg_solve_triangular", randn(2, 2), randn(3, 1), upper=True).fails("b")
case("triangular_solve", randn(2, 3, 2), small, False, True)

# Vectors.
for dtype in (f16, i64, c64):
    case("dot", randn(9, dtype=dtype), randn(9, dtype=dtype))
case("dot", randn(3), randn(4)).fails("tensor")
case("mv", randn(3, 5), randn(5))
case("addmv", randn(1), randn(3, 5), randn(5), beta=2, alpha=3)
case("addbmm", randn(4), randn(2, 3, 5), randn(2, 5, 4), alpha=2)
for p in (0.0, 1.5, 2.0):
    case("_cdist_forward", randn(2, 3, 4), randn(5, 4), p, None)
case("outer", randn(2), randn(3))
case("matmul", randn(2, 1, 3, 4), randn(2, 4, 2))
case("linear", randn(2, 3, 4), randn(5, 4), randn(5))
case("einsum", "bij,bkj->bik", [randn(2, 3, 4), randn(2, 2, 4)])

# Whole layers.
x, projections = randn(2, 3, 4), (randn(12, 4), randn(12), randn(4, 4), randn(4))
padding = tensor([[False, False, True], [False] * 3])
case("_native_multi_head_attention", x, x * 2, -x, 4, 2, *projections, padding, True, True, 1)
case("_native_multi_head_attention", x, x, x, 4, 2, *projections, None, True, False)
for options in ((True, True), (False, False)):
    rest = *(randn(4) for _ in range(4)), randn(6, 4), randn(6), randn(4, 6), randn(4)
    case("_transformer_encoder_layer_fwd", x, 4, 2, *projections, *options, 1e-5, *rest, padding, 1)
case("scaled_dot_product_attention", x, x * 2, -x, None, 0.0, True)
