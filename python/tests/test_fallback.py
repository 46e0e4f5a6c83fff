"""Operators that the device lacks run on the CPU."""

import re
import warnings
from pathlib import Path

import pytest
import torch
import torchvision
from torch.testing import assert_close

import tilewright
from tilewright.torch import FallbackWarning, _fallback

DEVICE = "tilewright"
pytestmark = [pytest.mark.interpreter, pytest.mark.filterwarnings("ignore::tilewright.torch.FallbackWarning")]


@pytest.fixture(autouse=True)
def as_a_user_has_it(monkeypatch):
    monkeypatch.delenv("TILEWRIGHT_FALLBACK")
    monkeypatch.setattr(_fallback, "_warned", set())


#: Calls from the rows of the manual's list, each under its name there.
CALLS = {
    "cholesky": lambda x: torch.linalg.cholesky(x @ x.T + torch.eye(4, device=x.device)),
    "i0": torch.special.i0,
    "mode": lambda x: x.mode(1),
    "roi_pool": lambda x: torchvision.ops.roi_pool(x[None, None], [x.new_tensor([[0, 0, 3, 3]])], 2),
}


@pytest.mark.parametrize("name", CALLS)
def test_what_the_manual_lists_gives_the_cpus_results_and_gradients(name, monkeypatch):
    def run(x):
        results = torch.utils._pytree.tree_leaves(CALLS[name](x.requires_grad_()))
        total = sum(result.square().sum() for result in results if result.requires_grad)
        return [*results, *torch.autograd.grad(total, x)]

    manual = (Path(__file__).parents[2] / "docs/torch.md").read_text()
    assert f"`{name}`" in re.search("## What runs on the CPU(.*?)\n## ", manual, re.DOTALL)[1]
    x = torch.rand(4, 4)
    with pytest.warns(FallbackWarning):
        ours = run(x.to(DEVICE))
    assert {result.device.type for result in ours} == {DEVICE}
    assert_close(ours, run(x), check_device=False)
    monkeypatch.setenv("TILEWRIGHT_FALLBACK", "0")
    with pytest.raises(tilewright.Error, match="the tilewright device has no such operator"):
        run(x.detach().to(DEVICE))


def test_each_operator_warns_once_by_name():
    x = torch.rand(3, device=DEVICE)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            torch.special.bessel_j0(x), torch.special.bessel_y0(x), x.sin()
    names = [str(warning.message).split()[0] for warning in caught]
    assert names == ["aten.special_bessel_j0.default", "aten.special_bessel_y0.default"]


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_FALLBACK", "off")
    with pytest.raises(tilewright.Error, match='`TILEWRIGHT_FALLBACK`: "off" is not one of 0, 1'):
        torch.ones(2, device=DEVICE).i0()


def test_writes_reach_views_and_outputs_are_resized():
    def run(x):
        x[1:, ::2].i0_()
        return x, torch.special.zeta(x + 1, x.T, out=x.new_empty(0))

    x = torch.rand(3, 3) + 1
    assert_close(run(x.to(DEVICE)), run(x), check_device=False)


def test_an_operator_writes_lists_of_tensors():
    def run(device):
        weight = torch.nn.Parameter(torch.ones(2, device=device))
        weight.grad = torch.tensor([2.0, -3], device=device)
        optimizer = torch.optim.Adagrad([weight], fused=True)
        optimizer.step()
        return weight, optimizer.state[weight]["sum"]

    assert_close(run(DEVICE), run("cpu"), check_device=False)


@torch.library.custom_op("fallback_test::add_", mutates_args=["total"], device_types="cpu")
def add_(total: torch.Tensor, part: torch.Tensor) -> torch.Tensor:
    total.numpy()[:] += 2 * part.numpy()
    return total.sum()


def test_another_librarys_operator_writes_its_argument():
    x = torch.ones(2, 2, device=DEVICE)
    assert add_(x[:, 0], x[1]).item() == 6 and x.tolist() == [[3, 1], [3, 1]]


def test_draws_follow_the_devices_seed_and_leave_the_cpus_alone():
    rates, before = torch.full([64], 9.0, device=DEVICE), torch.get_rng_state()
    odds, state = rates / 20, torch.tilewright.get_rng_state()
    first, second = torch.binomial(rates, odds), torch.binomial(rates, odds)
    torch.tilewright.set_rng_state(state)
    assert torch.equal(torch.binomial(rates, odds), first) and not torch.equal(first, second)
    assert torch.equal(*(torch.binomial(rates, odds, torch.Generator(DEVICE).manual_seed(1)) for _ in range(2)))
    assert torch.equal(torch.get_rng_state(), before)


def test_it_runs_between_the_parts_of_a_compiled_graph():
    def function(x):
        return torch.linalg.inv(x * 2 + 1).sin()

    x = torch.eye(3)
    assert_close(torch.compile(function, backend=DEVICE, fullgraph=True)(x.to(DEVICE)).cpu(), function(x))


def test_the_cpus_errors_come_through():
    with pytest.raises(torch.linalg.LinAlgError, match="not positive-definite"):
        torch.linalg.cholesky(-torch.eye(2, device=DEVICE))
