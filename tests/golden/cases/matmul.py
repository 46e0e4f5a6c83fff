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
