"""Reductions, scans and losses."""

import torch
from calls import (
    aten,
    b8,
    bf16,
    c64,
    case,
    channels_last,
    f16,
    f32,
    f64,
    i32,
    i64,
    inf,
    nan,
    noise,
    randint,
    randn,
    tensor,
    u8,
)

for dtype in (f16, bf16, f32, f64, i32, i64, u8, b8, c64):
    case("sum.dim_IntList", randn(5, 12, dtype=dtype), [1])
    case("cumsum", randn(3, 7, dtype=dtype), 1)
case("sum", randn())
case("sum", randn(0, 3))
case("sum", tensor([1.7, -2.9, 3.6]), dtype=i32)
case("sum", tensor([2**31 - 1, 2**31 - 1], i32))
case("sum.SymInt", randn(3, 4, 5), [0, -1], True).reference(aten.sum.dim_IntList)
case("sum.dim_IntList", randn(3, 4), [])
case("sum.dim_IntList", randn(3, 0), [0])
case("sum.dim_IntList", randn(0, 8), [0])
case("sum.dim_IntList", randn(1, 6).expand(9, 6), [0])
case("sum.dim_IntList", randn(3, 4), [0, -2]).fails("dim")
case("sum.dim_IntList", randn(3, 4), [2]).fails("dim")
# Rows along memory and across it: held in registers, streamed, and split among workgroups.
case("sum.dim_IntList", noise(70, 49, dtype=f16), [1])
case("sum.dim_IntList", noise(9, 9001, dtype=f16), [1])
case("sum.dim_IntList", noise(2, 5000, dtype=f16), [0])
case("sum.dim_IntList", noise(700, 200, dtype=f16), [0])
case("sum.dim_IntList", noise(9000, 24, dtype=f16), [0])
case("sum.dim_IntList", noise(6, 10, 14, 14, dtype=f16), [0, 2, 3])
case("sum.dim_IntList", channels_last(randn(3, 8, 5, 2)), [2, 3], True)
case("sum", noise(100_003))
case("prod", randn(2, 5))
case("prod.dim_int", randn(6, 3, dtype=i32), 0, True)
case("mean", noise(37, 29, dtype=f16) * 100 + 400)
case("mean", randn(0))
case("mean", randn(3, dtype=i32)).fails("input")
case("mean.dim", randn(2, 3, 7, 7, dtype=f16), [-1, -2], True)
case("mean.dim", randn(4, 5, dtype=i64), [0], dtype=f32)

case("cumsum", randn(), 0)
case("cumsum", randn(3, 0), 1)
case("cumsum", tensor([1, inf, 2, -inf, 3]), 0)
case("cumsum", noise(9, 300, dtype=i32), 0)
case("cumsum", noise(3, 2500, dtype=b8), -1)
case("cumsum", noise(20_001, 2, dtype=i64), 0)
case("cumsum", randn(3), 1).fails("dim")
case("cumprod", randn(2, 9, 3), 1)

awkward = tensor([[1, nan, 3, nan], [-inf, -inf, -inf, -inf], [2, 5, 5, 2], [inf, 0, inf, 0]])
for end in ("max", "min"):
    case(end, tensor([40000.0, 50000]))
    case(end, awkward)
    case(end, tensor([2**40, -(2**35), 7]))
    case(end, randn(9, dtype=b8))
    case(end, randn(0)).fails("input")
    case(f"{end}.dim", awkward, 1)
    case(f"{end}.dim", noise(3, 100, 40, dtype=f16), 1, True)
    case(f"a{end}", randn(3, 4, 5, dtype=u8), [0, 2])
    case(f"arg{end}", noise(300, 301).T)
    case(f"arg{end}", randn(4, 6, dtype=i32), 0)
case("max", randn(2, dtype=c64)).fails("input")
for truth in ("any", "all"):
    case(truth, randn(0, dtype=b8))
    case(truth, tensor([0, nan, 0]))
    case(f"{truth}.dim", tensor([[0, 0], [0, 7], [2, 3]], u8), 1)
    case(f"{truth}.dims", randn(3, 2, 40, dtype=b8), [0, 1], True)
    case(f"{truth}.dims", randn(2, 3, dtype=i32), [])

case("var_mean.correction", randn(4, 999) + 300, [1], correction=0)
case("var_mean.correction", noise(9000, 16), [0])
case("var_mean.correction", noise(80_000))
case("var_mean.correction", channels_last(randn(2, 16, 3, 3, dtype=f16)), [1], correction=0, keepdim=True)
case("var.correction", tensor([[1.0], [2.0]]), [1])
case("var.correction", randn(2, 3), [1], correction=4)
case("var.correction", randn(2, 0), [1])
case("var.correction", randn(3, dtype=i64)).fails("input")
case("var.correction", randn(3, dtype=c64)).unsupported("input")
case("std.correction", randn(3, 40, dtype=f16), [-1], correction=1, keepdim=True)
case("std_mean.correction", randn(5, 3, dtype=f64), [0], correction=0.5)
for order in (0, 1, 2, 3.5, -1, inf, -inf):
    case("norm.ScalarOpt_dim", randn(3, 6), order, [1], True)
case("norm.Scalar", randn(4, 3, dtype=c64))
case("linalg_vector_norm", randn(4, 3, dtype=f16), 2, [0], dtype=f32)
case("linalg_vector_norm", randn(0), inf).fails("input")

for reduction in (0, 1, 2):
    case("mse_loss", randn(3, 5), randn(3, 5), reduction)
    case("mse_loss_backward", randn(3, 5) if reduction == 0 else randn(), randn(3, 5), randn(3, 5), reduction)
    scores, classes, weights = randn(9, 5), randint(0, 5, 9), randn(5).abs()
    grad = randn(9) if reduction == 0 else randn()
    case("nll_loss_forward", scores, classes, weights, reduction, 2)
    case("nll_loss_forward", scores[0], classes[0], None, reduction, -100)
    case("nll_loss_backward", grad, scores, classes, weights, reduction, 2, tensor(3.5))
case("mse_loss", randn(3, 5, dtype=f16), randn(5, dtype=f16))
case("mse_loss", randn(3, 5), randn(4)).fails("target")
case("nll_loss_forward", randn(3, 4), tensor([1, 1, 1]), None, 1, 1)
case("nll_loss_forward", noise(1, 256).expand(40_000, 256), noise(40_000, dtype=i64), None, 1, 7)
case("nll_loss_forward", noise(1, 256, dtype=f16).expand(9000, 256), noise(9000, dtype=i64), None, 2, 7)
case("nll_loss_forward", randn(3, 4), tensor([1, 4, 1]), None, 1, -100).fails()
case("nll_loss_forward", randn(3, 4), tensor([1, 2]), None, 1, -100).fails("target")
one, pairs = tensor(1, f16), randn(7, 2, dtype=f16)
case("nll_loss_backward", one, pairs, randint(0, 2, 7), None, 1, -100, one * 7)
case("nll_loss_backward", one, pairs, tensor([0, 1, -1, 0, 1, 0, 1]), None, 1, -100, one * 7).fails()
case("argmax", randn(3, dtype=b8)).fails("input")

for op in ("cummax", "cummin"):
    case(op, tensor([1, 1, -inf, 3, nan, 5, nan]), 0)
    case(op, randn(4, 3, dtype=i64), 0)
    case(op, noise(2, 1100, dtype=f16), 1)
case("cummax", randn(), 0)
case("cummax", randn(5, dtype=b8), 0)
case("cummin", randn(2, 0), 1)
case("logcumsumexp", randn(3, 9) * 100, 1)
case("logcumsumexp", noise(1100, 2, dtype=f16), 0)
case("logcumsumexp", tensor([-inf, -inf, 1, inf, inf, nan]), 0)
case("logcumsumexp", randn(3, dtype=i64), 0).fails("input")

# CTC: repeated labels, an empty target, a short input, and a target that cannot be reached.
log_probs, steps, labels = randn(5, 4, 3).log_softmax(2), [5, 4, 2, 2], [3, 0, 1, 2]
rows, joined = tensor([[1, 1, 2], [0, 0, 0], [2, 0, 0], [1, 1, 0]]), tensor([1, 1, 2, 2, 1, 1], i32)
for targets, zero_infinity in ((rows, False), (joined, True)):
    case("_ctc_loss", log_probs, targets, steps, labels).ignore(1)
    losses, alpha = aten._ctc_loss(log_probs, targets, steps, labels)
    # PyTorch leaves part of it unset.
    alpha = alpha.where((torch.arange(5) < tensor(steps)[:, None])[..., None], -inf)
    alpha = alpha.where((torch.arange(7) <= 2 * tensor(labels)[:, None])[:, None], -inf)
    case("_ctc_loss_backward", randn(4), log_probs, targets, steps, labels, losses, alpha, 0, zero_infinity)
case("_ctc_loss", log_probs, rows, [6, 1, 1, 1], labels).fails("input_lengths")
case("_ctc_loss", log_probs, rows, steps, labels, 3).fails("blank")

lengths = tensor(steps), tensor(labels)
case("_ctc_loss.Tensor", log_probs, rows, *lengths).ignore(1)
case("_ctc_loss_backward.Tensor", randn(4), log_probs, targets, *lengths, losses, alpha, 0, True)

# Verdicts.
x = randn(2, 3)
for other in (x.clone(), x.flip(0), x[0]):
    case("equal", x, other)
case("_assert_async.msg", tensor(0.5), "is zero")
case("_assert_async", tensor([0])).fails()

# Reductions and losses that are made of others.
case("logsumexp", x * 99, [1])
for op in ("var", "std", "var_mean", "std_mean"):
    case(op, x, False)
case("linalg_norm", x, 1.0, [1])
case("cosine_similarity", x, randn(1, 3))
for op in ("l1_loss", "smooth_l1_loss", "binary_cross_entropy_with_logits"):
    case(op, x * 3, torch.rand(2, 3))
case("nll_loss_nd", randn(2, 3, 2), tensor([[0, 2], [1, 1]]))
case("cross_entropy_loss", x, tensor([2, 0]), torch.rand(3), 1, -100, 0.1)
