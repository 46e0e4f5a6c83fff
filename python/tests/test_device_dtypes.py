"""What composed operators count and round in, the default dtype, pending signs, and calls that PyTorch refuses."""

import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

import tilewright
import tilewright.torch

pytestmark = pytest.mark.interpreter

DEVICE = "tilewright"


def maker(device):
    return lambda values, dtype=None: torch.tensor(values, dtype=dtype).to(device)


def on_both(call):
    return [call(maker(device)) for device in (DEVICE, "cpu")]


COUNTS = {
    "true weights": lambda t: torch.bincount(t([0, 1, 1]), t([True, True, True])),
    "narrow weights": lambda t: torch.bincount(t([0, 0]), t([200, 100], torch.uint8)),
    "16-bit weights": lambda t: torch.bincount(t([0, 0]), t([2048, 1], torch.float16)),
    "no elements": lambda t: torch.bincount(t([], torch.int64), t([]), 2),
    "large fractional start": lambda t: torch.arange(2**40 + 0.5, 2**40 + 3, dtype=torch.int64, device=t(0).device),
    "large fractional step": lambda t: torch.arange(0, 2**34, 2**32 + 0.5, dtype=torch.int64, device=t(0).device),
    "fractional ends": lambda t: torch.arange(0.0, -8.000001, -4.0, dtype=torch.int64, device=t(0).device),
    "whole steps": lambda t: torch.linspace(0, 4.7, 4, dtype=torch.int64, device=t(0).device),
    "a mean of bytes": lambda t: t([3], torch.uint8).scatter_reduce(0, t([0]), t([9], torch.uint8), "mean"),
    "no boundaries": lambda t: torch.bucketize(t([1.0]), t([])),
}


@pytest.mark.parametrize("name", COUNTS)
def test_a_count_is_the_cpus(name):
    assert_close(*on_both(COUNTS[name]), rtol=0, atol=0, check_device=False)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.bfloat16])
def test_a_histogram_places_narrow_numbers_exactly(dtype):
    values = torch.arange(256.0)
    assert values.to(DEVICE, dtype).histc(300, 0, 255).tolist() == values.double().histc(300, 0, 255).tolist()


def gradient(function):
    return lambda x: torch.autograd.grad(y := function(x.requires_grad_()), x, y.detach())[0]


# Each gets a tensor of sizes (2, 4, 4, 4).
ROUNDED_ONCE = {
    "mean of a window": lambda x: F.avg_pool3d(x, 3, 1),
    "adaptive mean": lambda x: F.adaptive_avg_pool3d(x, 3),
    "outer product": lambda x: torch.addr(x[0, 0], x[1, 0, 0], x[1, 1, 0], beta=0.75, alpha=3),
    "renorm": lambda x: x.renorm(2, 1, 0.5),
    "mean by scatter": lambda x: x.scatter_reduce(3, (x > 0).long(), x, "mean"),
    "weight norm": lambda x: torch._weight_norm(x, x[:, :1, :1, :1].contiguous(), 0),
    "replicated gradient": gradient(lambda x: F.pad(x, [2] * 6, "replicate")),
    "reflected gradient": gradient(lambda x: F.pad(x, [2] * 6, "reflect")),
}


@pytest.mark.parametrize("name", ROUNDED_ONCE)
def test_16_bit_floats_are_rounded_once(name):
    x, call = torch.randn(2, 4, 4, 4).bfloat16(), ROUNDED_ONCE[name]
    # Half a unit in the last place, and f32's own error.
    ours, exact = call(x.to(DEVICE)).cpu(), call(x.double())
    assert ours.dtype == x.dtype
    assert ((ours - exact).abs() <= 2 ** (exact.abs().log2().floor() - 8) + 1e-5).all()


@pytest.fixture(params=[torch.float64, torch.bfloat16])
def default_dtype(request):
    torch.set_default_dtype(request.param)
    yield
    torch.set_default_dtype(torch.float32)


def promotions(x):
    return x / 1, x * 0.5, x.sqrt(), x.asinh(), x.clamp(2.5), x == 2.0**24, *torch._foreach_div([x, x], 1)


def test_integers_become_the_default_dtype(default_dtype):
    x = torch.tensor([4, 2**24 + 1])
    torch.compiler.reset()
    # The third call is replayed from a plan, and there is one for each default.
    for function in (*[promotions] * 3, torch.compile(promotions, backend="tilewright")):
        assert_close(function(x.to(DEVICE)), promotions(x), check_device=False)


def complex_products(t):
    a, b = (t([[1 + 2j, 3 - 1j], [2j, sign]]).requires_grad_() for sign in (1, -1))
    results = a @ b.mH, torch.addmm(a.conj(), a.conj(), b), a[None].conj() @ b[None], a[0].vdot(b[1]), a * b.conj() * 2j
    results += (a**2,)
    return results, torch.autograd.grad(sum(result.sum() for result in results).imag, (a, b))


def pending_targets(t):
    z, x = t([1 + 2j, 3 - 1j, 1j]), t([1.0, 2, 3])
    z.conj().mul_(2j)
    z.conj().imag.add_(x)
    z.conj()[1:].conj_physical_()
    z.conj()[0] = 1 + 1j
    z.conj()[1:].copy_(torch.tensor([2.0, 3.0]) * z[1:].cpu())
    torch.neg(t([4.0, 5, 6]), out=x._neg_view())
    return z, x, z.conj().imag[0].item()


@pytest.mark.parametrize("call", [complex_products, pending_targets])
def test_pending_signs_are_applied(call):
    assert_close(*on_both(call), check_device=False)


def test_a_pending_negation_of_indices_is_applied():
    t = maker(DEVICE)
    assert t([1, 2, 3])[t([-1, -2])._neg_view()].tolist() == [2, 3]


REFUSED = {
    "a mask of numbers": lambda t: t([1.0, 2]).masked_select(t([1, 0])),
    "a mask of floats": lambda t: t([1.0, 2]).masked_scatter(t([1.0, 0]), t([3.0, 4])),
    "a prediction over 1": lambda t: F.binary_cross_entropy(t([1.5]), t([1.0])),
    "a negative target": lambda t: F.binary_cross_entropy(t([0.5]), t([-1.0])),
    "a chance over 1": lambda t: torch.bernoulli(t([1.5])),
    "a chance that is NaN": lambda t: torch.bernoulli(t([math.nan])),
    "a negative deviation": lambda t: torch.normal(t([0.0]), t([-1.0])),
    "uniform integers": lambda t: t([1]).uniform_(),
    "normal integers": lambda t: torch.randn_like(t([1])),
    "a range past the dtype": lambda t: t([1], torch.uint8).random_(0, 300),
    "a permutation past the dtype": lambda t: torch.randperm(300, dtype=torch.uint8, device=t(0).device),
    "whole weights": lambda t: t([1, 2]).multinomial(1),
    "counts of floats": lambda t: t([1.0]).bincount(),
    "a negative bin": lambda t: t([-1, 1]).bincount(),
    "a range that is upside down": lambda t: t([1.0]).histc(2, 3, 1),
    "an infinite range": lambda t: t([1.0, math.inf]).histc(2),
    "an endless sequence": lambda t: torch.arange(0, math.inf, device=t(0).device),
    "another total": lambda t: torch.repeat_interleave(t([1, 2]), output_size=4),
    "both sides": lambda t: torch.searchsorted(t([1.0]), t([1.0]), right=True, side="left"),
    "other rows": lambda t: torch.searchsorted(t([[1.0], [2.0]]), t([[1.0]])),
    "a negative index": lambda t: t([1.0, 2]).index_copy(0, t([-1]), t([3.0])),
    "other columns": lambda t: torch.ops.aten._cdist_forward(t([[1.0]]), t([[1.0, 2]]), 1, None),
    "whole parts": lambda t: torch.polar(t([1]), t([1])),
    "whole logarithms": lambda t: torch.logaddexp(t([1]), t([1])),
    "a loss of integers": lambda t: F.huber_loss(t([1]), t([1])),
    "slopes of another dtype": lambda t: torch.ops.aten._prelu_kernel(t([1.0]), t([1.0], torch.float16)),
    "a pool of a matrix": lambda t: torch.ops.aten.adaptive_max_pool2d(t([[1.0]]), [1, 1]),
    "an empty size": lambda t: F.interpolate(t([[[1.0]]]), 0),
    "16-bit distances": lambda t: torch.cdist(*[t([[1.0]], torch.bfloat16)] * 2),
    "a place past the plane": lambda t: F.max_unpool2d(t([[[1.0]], [[2.0]]]), t([[[5]], [[0]]]), 2),
    "a blend of integers": lambda t: t([1]).lerp(t([2]), 0.5),
    "bounds for truths": lambda t: t([True]).clamp(t([False]), t([True])),
    "a power of truths": lambda t: t([True]) ** t([True]),
    "the top truth": lambda t: t([True]).topk(1),
    "a complex filling": lambda t: t([1]).masked_fill(t([True]), t(1j)),
    "patches of integers": lambda t: F.unfold(t([[[1]]]), 1),
    "a larger image of integers": lambda t: F.interpolate(t([[[[1]]]]), 2),
    "an out of another dtype": lambda t: torch.mm(t([[1.0]]), t([[1.0]]), out=t([[1.0]], torch.float16)),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_the_cpu_refuses_is_refused(name):
    with pytest.raises((RuntimeError, IndexError)):
        REFUSED[name](maker("cpu"))
    with pytest.raises(tilewright.Error):
        REFUSED[name](maker(DEVICE)).cpu()
