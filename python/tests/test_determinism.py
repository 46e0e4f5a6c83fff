"""`torch.use_deterministic_algorithms`, eager and compiled."""

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

import tilewright
import tilewright.torch

ROWS, TERMS = 5, 2048


def gradient(function, input, upstream):
    input = input.detach().requires_grad_()
    return torch.autograd.grad(function(input), input, upstream)[0]


def of_grid_sample(table, ids, values):
    def sample(images):
        return F.grid_sample(images, values[:, :2].view(1, -1, 1, 2), align_corners=False)

    return gradient(sample, table.expand(1, 8, -1, -1), values.T.reshape(1, 8, -1, 1))


def of_bags(table, ids, values):
    return gradient(lambda weight: F.embedding_bag(ids[:, None], weight, mode="sum"), table, values)


SUMS = {
    "embedding": lambda table, ids, values: gradient(lambda weight: F.embedding(ids, weight), table, values),
    "index_add": lambda table, ids, values: table.index_add(0, ids, values),
    "index_put": lambda table, ids, values: table.index_put((ids,), values, accumulate=True),
    "scatter_add": lambda table, ids, values: table.scatter_add(0, ids[:, None].repeat(1, 8), values),
    "embedding_bag": of_bags,
    "grid_sample": of_grid_sample,
}


@pytest.fixture(autouse=True)
def switch_goes_off():
    yield
    torch.use_deterministic_algorithms(False)


def counted(function, inputs):
    before = tilewright.launch_count()
    return function(*inputs).cpu(), tilewright.launch_count() - before


def check(function, on_cpu, warn_only=False):
    inputs = torch.randn(ROWS, 8), torch.randint(ROWS, (TERMS,)), torch.randn(TERMS, 8)
    on_device = [tensor.to("tilewright") for tensor in inputs]
    unordered = [counted(function, on_device)[1] for _ in range(3)][-1]
    torch.use_deterministic_algorithms(True, warn_only=warn_only)
    results, launches = zip(*(counted(function, on_device) for _ in range(4)), strict=True)
    torch.use_deterministic_algorithms(False)
    assert all(torch.equal(result, results[0]) for result in results)
    assert_close(results[0], on_cpu(*inputs), rtol=1e-4, atol=1e-4)
    # A device with few threads repeats by luck, so look for the sort as well.
    assert min(launches) > unordered == counted(function, on_device)[1]


@pytest.mark.parametrize("name", SUMS)
def test_a_sum_by_scatter_repeats(name):
    check(SUMS[name], SUMS[name])


def test_it_repeats_with_warn_only_too():
    check(SUMS["grid_sample"], SUMS["grid_sample"], warn_only=True)


def test_a_compiled_sum_repeats():
    check(torch.compile(SUMS["index_put"], backend="tilewright"), SUMS["index_put"])
