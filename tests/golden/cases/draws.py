"""Draws differ from PyTorch's, unless the parameters decide them. The device's tests look at their distributions."""

import torch
from calls import b8, bf16, c64, case, channels_last, f16, f32, f64, i32, i64, inf, randn, tensor, u8

case("bernoulli_.float", randn(3, 7, dtype=f16)[:, 1:6], 1.0)
case("bernoulli_.float", randn(13, dtype=b8), 0.0)
case("bernoulli_.float", randn(3), 1.5).fails("p")
case("poisson", torch.zeros(2, 3, dtype=f16))
case("_standard_gamma", torch.zeros(3)).own_precision()
case("_sample_dirichlet", torch.ones(3, 1))
case("poisson", randn(3, dtype=i64)).fails("input")
case("bernoulli_.Tensor", randn(11, 3, dtype=u8), tensor([0.0, 1, 1]))
case("bernoulli_.Tensor", randn(1), tensor([1.5])).fails()

for dtype in (bf16, f32, f64, c64):
    case("uniform_", randn(3, 7, dtype=dtype)[:, 1:6], 2.0, 2.0)
    case("normal_", randn(5, 3, dtype=dtype).T, 3.0, 0.0)
case("uniform_", randn(3, dtype=f16), 0.0, 1e5).fails("to")
case("uniform_", randn(3, dtype=i32)).fails("input")
case("normal_", randn(3), 0.0, -1.0).fails("std")
case("normal.Tensor_Tensor", randn(3, 1, dtype=f16), torch.zeros(3, 5, dtype=f16))
case("normal.Tensor_float", randn(3, dtype=c64), 0.0)
case("normal.float_Tensor", 2.0, torch.zeros(5))
case("normal.float_Tensor", 2.0, -torch.ones(1)).fails()
case("exponential_", randn(9), inf)
case("log_normal_", randn(9), 1.0, 1e-30)
case("cauchy_", randn(9), 1.0, 1e-30)
case("geometric_", randn(9, dtype=i32), 1 - 1e-12)
case("rand", [2, 3], dtype=f16).shape_only(0)
case("randn", [2, 3]).shape_only(0)

case("random_.from", randn(9, dtype=i64), -(2**40), 1 - 2**40)
case("random_.from", randn(9, dtype=u8), 255, None)
case("random_.to", randn(9, dtype=f16), 1)
case("random_.to", randn(3, dtype=u8), 300).fails("to")
case("randperm", 1)
case("randperm.generator", 5, generator=None, dtype=i32).shape_only(0)
for replacement in (False, True):
    case("multinomial", tensor([[0.0, 2, 0], [0, 0, 1]], f16), 3 if replacement else 1, replacement)
case("multinomial", tensor([1e-30, 0, 1, 1e30]), 3)
case("multinomial", tensor([1.0, -1]), 1).fails()
case("multinomial", tensor([1.0, 1]), 3).fails("num_samples")

for p, train in ((0.0, True), (1.0, None), (0.5, False)):
    case("native_dropout", channels_last(randn(2, 3, 2, 2, dtype=f16)), p, train).same_strides()
for op in ("dropout", "dropout_", "feature_dropout"):
    case(op, randn(2, 3, 2), 1.0, True)
