"""Faults of the device are exceptions. A lost device stays lost, so that test has a process of its own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import tilewright
import tilewright.torch

DEVICE = "tilewright"

LOSE = """
import pytest, torch, tilewright, tilewright.torch
ours, theirs = tilewright.from_torch(torch.ones(4)), torch.ones(4, device="tilewright", requires_grad=True)
loss = (theirs * theirs).sum()
tilewright._tilewright._destroy_device()
calls = [ours.to_torch, tilewright.synchronize, lambda: tilewright.call("aten.neg", ours), theirs.cpu, loss.backward]
for call in calls:
    with pytest.raises(tilewright.Error, match="lost"):
        call()
print(len(calls), "errors")
"""


@pytest.mark.adapter
def test_a_lost_device_fails_every_call_and_the_process_ends_cleanly(tmp_path):
    settings = os.environ | {"TILEWRIGHT_DEVICE": "gpu"}
    assert subprocess.check_output([sys.executable, "-c", LOSE], cwd=tmp_path, env=settings, text=True) == "5 errors\n"


def test_a_fault_reaches_each_reader_of_what_it_spoiled_and_no_other_thread():
    table, good = torch.nn.Embedding(4, 3).to(DEVICE), torch.ones(2, device=DEVICE)
    loss = table(torch.tensor([1, 9], device=DEVICE)).square().sum()
    loss.backward()
    with ThreadPoolExecutor(1) as other:
        assert other.submit(good.tolist).result() == [1, 1]
        for read in (loss.item, other.submit(loss.item).result, loss.nonzero, table.weight.grad.cpu):
            with pytest.raises(tilewright.Error, match="^aten.embedding.default: .* range: 9 for a size of 4$"):
                read()
    assert table.weight.grad.zero_().sum().item() == 0
    assert table.weight.isfinite().all().item()


@pytest.mark.parametrize(
    ("call", "operator"),
    [
        (lambda x, at: x.gather(1, at[None]), "gather"),
        (lambda x, at: x.index_add(0, at, x[:2]), "index_add"),
        # This is composed of others, and leaves a plan that the next case replays.
        (lambda x, at: x.scatter_reduce(1, at[None], x, "sum"), "scatter_reduce"),
        (lambda x, at: x.scatter_add(1, at[None], x), "scatter_add"),
        (lambda x, at: x[0].take(at), "take"),
        (lambda x, at: x.scatter_(1, at[None], x.clone()), "scatter_"),
        (lambda x, at: torch.nn.functional.nll_loss(x[:2], at), "nll_loss_forward"),
        (torch.compile(lambda x, at: x[at].relu() + 1, backend=DEVICE), "index"),
    ],
)
def test_a_fault_names_the_operator_and_the_index(call, operator):
    for index in (3, -77, 1 << 35):
        result = call(torch.ones(3, 3, device=DEVICE), torch.tensor([0, index], device=DEVICE))
        with pytest.raises(tilewright.Error, match=rf"^aten\.{operator}\.\w+: .*: {index} for a size of 3$"):
            result.cpu()


def test_a_tensor_that_is_too_large_is_out_of_memory():
    x = torch.ones(1, device=DEVICE)
    for call in (lambda: x.new_empty(1 << 40), lambda: x.expand(1 << 16, 1) + x.expand(1 << 16)):
        with pytest.raises(torch.OutOfMemoryError, match="out of memory") as raised:
            call()
        assert isinstance(raised.value, tilewright.Error)
    assert x.item() == 1


FILL = """
import resource, pytest, torch, tilewright, tilewright.torch
x, kept = torch.ones(1, device="tilewright"), []
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
with pytest.raises(torch.OutOfMemoryError, match="no memory left") as raised:
    for _ in range(10):
        kept.append(x.new_empty(16 << 20))
assert isinstance(raised.value, tilewright.Error) and x.item() == 1
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space as Linux does")
def test_a_full_device_is_out_of_memory(tmp_path):
    subprocess.run(
        [sys.executable, "-c", FILL], cwd=tmp_path, env=os.environ | {"TILEWRIGHT_DEVICE": "cpu"}, check=True
    )
