"""Optimizers and clipping take few launches, whatever the lengths of the tensors."""

import pytest
import torch
from torch.testing import assert_close

import tilewright
import tilewright.torch

DEVICE = "tilewright"
pytestmark = pytest.mark.interpreter


def parameters(device):
    torch.manual_seed(0)
    tensors = [torch.randn(4 * length).to(device).requires_grad_() for length in range(1, 41)]
    for tensor in tensors:
        tensor.grad = torch.randn(len(tensor)).to(device)
    return tensors


def launches(work):
    before = tilewright.launch_count()
    work()
    return tilewright.launch_count() - before


@pytest.mark.parametrize("optimizer", [torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD])
@pytest.mark.parametrize("way", ["fused", "foreach"])
def test_steps_are_the_cpus(optimizer, way):
    options = {"lr": 0.1, "weight_decay": 0.1} | ({"momentum": 0.9} if optimizer is torch.optim.SGD else {})
    ours, theirs = parameters(DEVICE), parameters("cpu")
    optimizers = optimizer(ours, **options, **{way: True}), optimizer(theirs, **options)
    for each in optimizers * 3:
        each.step()
    assert_close([tensor.cpu() for tensor in ours], theirs)


@pytest.mark.adapter
def test_forty_tensors_take_few_launches():
    ours, theirs = parameters(DEVICE), parameters("cpu")
    optimizer = torch.optim.AdamW(ours, fused=True)
    optimizer.step()
    assert launches(optimizer.step) <= 12
    assert launches(lambda: torch._foreach_add([tensor.grad for tensor in ours], 1)) <= 3
    assert launches(lambda: torch.nn.utils.clip_grad_norm_(ours, 1.0)) <= 20
    torch.nn.utils.clip_grad_norm_(theirs, 1.0)
    assert_close([tensor.grad.cpu() for tensor in ours], [tensor.grad for tensor in theirs])
