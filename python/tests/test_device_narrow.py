"""int8 and int16 against the CPU, over their whole range."""

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

import tilewright
import tilewright.torch

pytestmark = pytest.mark.interpreter

DEVICE = "tilewright"


def rows(x):
    return x.long() % len(x)


def write_between_neighbours(x, y):
    x = x.clone()
    x[:, 1::2] += y[:, ::2]
    return x


# Each gets two matrices of 6 rows and 10 columns. The second has no 0 and no -1.
CALLS = {
    "sums that wrap": lambda x, y: (x + y, x - y, x * y, -x, x.abs(), x + 100, x**3, torch.add(x, y, alpha=-3)),
    "quotients": lambda x, y: (x // y, x % y, x.fmod(y), x.div(y, rounding_mode="trunc"), x / y, x.gcd(y)),
    "bits": lambda x, y: (x & y, x | y, x ^ y, ~x, x << y % 20, x >> y % 20, x >> 1),
    "order": lambda x, y: (x < y, x == y, x >= -3, x.maximum(y), x.clamp(-5, 9), x.sign(), x.relu(), x.where(x > y, y)),
    "promotion": lambda x, y: (x + y.byte(), x * y.char(), x - y.int(), x * 0.5, x + (y > 0), x + y[0, 0].long()),
    "conversions": lambda x, y: (x.float(), x.long(), x.byte(), x.bool(), (y.float() * 3).to(x.dtype), y.long().char()),
    "numbers": lambda x, y: (x[0, 0].item(), x.tolist(), torch.full_like(x, -100), x.new_tensor([-7, 7])),
    "ranges": lambda x, y: torch.arange(-100, 100, 7, dtype=x.dtype, device=x.device),
    "sums": lambda x, y: (x.sum(), x.sum(0, dtype=x.dtype), x.prod(0), x.cumsum(1), x.cumprod(1, dtype=x.dtype)),
    "extremes": lambda x, y: (x.max(), x.amin(0), x.argmax(1), *x.min(1), *x.cummax(1), x.any(0), x.median()),
    "sorting": lambda x, y: (*x.sort(stable=True), *x.sort(dim=0, descending=True, stable=True), x.topk(3).values),
    "searches": lambda x, y: (x.unique(), torch.searchsorted(x.sort().values, y), (x // 90).nonzero()),
    "copies": lambda x, y: (torch.cat([x.T, y.T], 1), x.flip(1), x.roll(3), x.tril(), F.pad(x, [1, 2], value=-4)),
    "writes": write_between_neighbours,
    "gathers": lambda x, y: (x.gather(0, rows(y)), x[rows(y)[:, 0]], x[y > 0], x.masked_fill(y > 0, -2)),
    "scatters": lambda x, y: (x.scatter_add(0, rows(y), y), x.index_add(0, rows(y)[:, 0], y, alpha=2)),
    "scattered extremes": lambda x, y: [x.scatter_reduce(0, rows(y), y, how) for how in ("amax", "amin", "prod")],
    "products": lambda x, y: (x @ y.T, x @ y[0], x[0] @ y[0]),
    "windows": lambda x, y: F.max_pool2d(x[None], 2, return_indices=True),
    "other views": lambda x, y: (x.view(torch.uint8), x.long().view(x.dtype)),
}


@pytest.fixture(params=[torch.int8, torch.int16])
def matrices(request):
    limits = torch.iinfo(request.param)
    x, y = torch.randint(limits.min, limits.max + 1, (2, 6, 10), dtype=request.param)
    x[0, :4] = torch.tensor([limits.min + 1, limits.max, 0, -1])
    x[1, 1] = limits.min
    return x, y.masked_fill((y == 0) | (y == -1), 3)


@pytest.mark.parametrize("name", CALLS)
def test_results_are_the_cpus(name, matrices):
    assert_close(CALLS[name](*(x.to(DEVICE) for x in matrices)), CALLS[name](*matrices), check_device=False)


def test_a_fused_kernel_wraps_after_each_operator(matrices):
    def function(x, y):
        return (x * y + x) // 3, (x + y).float().sum(0)

    torch.compiler.reset()
    fused = torch.compile(function, backend="tilewright", fullgraph=True)
    assert_close(fused(*(x.to(DEVICE) for x in matrices)), function(*matrices), check_device=False)


def test_draws_cover_the_range():
    x = torch.empty(10_000, dtype=torch.int8, device=DEVICE).random_(-128, None)
    assert x.unique().tolist() == list(range(-128, 128))


@pytest.mark.parametrize(("dtype", "value"), [(torch.int8, 128), (torch.int8, -129), (torch.int16, 40_000)])
def test_a_number_past_the_range_is_refused(dtype, value):
    with pytest.raises(tilewright.Error, match="out of the range"):
        torch.zeros(1, dtype=dtype, device=DEVICE).fill_(value)
