"""`torch.compile(..., backend="tilewright")` against eager PyTorch on the CPU."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import tilewright
import tilewright.torch

DEVICE = "tilewright"


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, backend="tilewright", fullgraph=True, **options)


def launches(call):
    before = tilewright.launch_count()
    call()
    return tilewright.launch_count() - before


def test_forward_and_backward_are_each_one_launch():
    function, x = lambda x: (x.sin() * 2 + 1).tanh(), torch.randn(3, 5)
    ours, fused = x.to(DEVICE).requires_grad_(), compiled(function)
    y = fused(ours)
    assert launches(lambda: fused(ours)) == 1
    assert launches(lambda: y.backward(ours)) == 1
    assert_close((y.cpu(), ours.grad.cpu()), torch.autograd.functional.vjp(function, x, x))


def test_a_literal_tensor_does_not_cut_the_graph_and_is_new_in_each_call():
    x = torch.arange(2.0).to(DEVICE)
    fused = compiled(lambda x: (x.sin() * torch.tensor([2.0, 3.0], device=x.device)).cos())
    assert_close(fused(x).cpu(), (torch.arange(2.0).sin() * torch.tensor([2.0, 3.0])).cos())
    assert launches(lambda: fused(x)) == 1
    literal = compiled(lambda x: (x + 1, torch.tensor([2.0, 3.0], device=x.device)))
    literal(x)[1].zero_()
    assert literal(x)[1].tolist() == [2, 3]


def writes_and_aliases(x, y):
    x[1].mul_(2)
    y += x.sum()
    z = (x + 1).t()
    return x[0], z, z[1:], z.as_strided((2, 2), (1, 2), 1)


def test_inputs_are_written_and_outputs_alias():
    def run(function, device):
        x, y = torch.arange(6.0).view(2, 3).to(device), torch.ones(2, device=device)
        row, whole, part, strided = function(x, y)
        row.zero_()
        part.neg_()
        return [tensor.cpu() for tensor in (x, y, whole, strided)]

    assert_close(run(compiled(writes_and_aliases), DEVICE), run(writes_and_aliases, "cpu"))


def test_running_statistics_move_and_the_norm_fuses():
    model = nn.Sequential(nn.BatchNorm2d(3), nn.ReLU())
    ours = copy.deepcopy(model).to(DEVICE)
    fused = compiled(ours)
    for x in torch.randn(2, 4, 3, 2, 2):
        assert_close(fused(x.to(DEVICE)).cpu(), model(x))
    assert_close(ours.state_dict(), model.state_dict(), check_device=False)
    # The norm with its ReLU, the count of batches, and a write back for each dtype.
    assert launches(lambda: fused(x.to(DEVICE))) == 4


def test_dropout_draws_anew_and_follows_the_seed():
    fused, x = compiled(lambda x: F.dropout(x, 0.5) + 1), torch.ones(200, device=DEVICE, requires_grad=True)
    torch.manual_seed(3)
    first, second = fused(x), fused(x)
    torch.manual_seed(3)
    assert torch.equal(fused(x), first) and not torch.equal(first, second) and set(first.tolist()) == {1, 3}
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first - 1)


def test_one_graph_serves_changing_sizes():
    def function(x):
        return (x.reshape(-1) / x.shape[0] + torch.arange(x.numel(), device=x.device)).square()[1:], x.shape[0] * 2

    fused = compiled(function, dynamic=True)
    for rows in (3, 5, 3):
        x = torch.randn(rows, 4, requires_grad=True)
        (ours, count), (theirs, _) = fused(x.to(DEVICE)), function(x)
        gradients = [torch.autograd.grad(y.sum(), x) for y in (ours, theirs)]
        assert_close((ours.cpu(), count, gradients[0]), (theirs, rows * 2, gradients[1]))


def test_calls_that_cannot_fuse_run_between_those_that_can():
    def function(x):
        constant = torch.tensor([1.0, 2.0], device=x.device)
        return (x * constant).cpu().exp().to(x.device) + (torch.rand_like(x) < 2), x[x > 0] * 2

    x = torch.randn(3, 2)
    assert_close(compiled(function)(x.to(DEVICE)), function(x), check_device=False)


def test_a_graph_break_compiles_none_of_the_devices_own_code():
    def function(x):
        return x * len((x + 1).tolist()) + x.sum().item()

    torch.compiler.reset()
    graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    assert torch.compile(function, backend="tilewright")(torch.ones(2, device=DEVICE)).tolist() == [4, 4]
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] - graphs == 3


def test_a_model_that_was_not_moved_is_refused():
    with pytest.raises(RuntimeError, match="the tensors are on cpu"):
        compiled(lambda x: x + 1)(torch.ones(2))


def test_a_cache_with_an_offset_is_written_and_shown():
    def append(cache, value, position):
        cache[position] = value
        return cache[: position + 1]

    fused, caches = compiled(append), torch.zeros(2, 4, device=DEVICE)
    for position in range(4):
        shown = fused(caches[1], torch.tensor(position + 1.0, device=DEVICE), position)
        assert (shown.tolist(), shown.storage_offset()) == ([*range(1, position + 2)], 4)
    assert caches[0].tolist() == [0] * 4


def test_inputs_that_overlap_only_in_a_later_call_see_each_others_writes():
    fused, x = compiled(lambda a, b: (a.add_(1), (b * 2).sin())[1]), torch.zeros(8, device=DEVICE)
    assert_close(fused(x[:4], x[4:]).cpu(), torch.zeros(4))
    # The graph is fused while they are apart: the sum with the sine, and the write back.
    assert launches(lambda: fused(x[:4], x[4:])) == 2
    assert_close(fused(x[2:6], x[:4]).cpu(), torch.tensor([4.0, 4, 6, 6]).sin())


def test_a_cache_that_is_written_and_then_expanded_stays_fused(caplog):
    def attend(cache, key):
        cache[:, 1] = key
        return cache[:, None].expand(2, 3, 4).reshape(6, 4) * 2

    with caplog.at_level("DEBUG", "tilewright.torch"):
        result = compiled(attend)(torch.zeros(2, 4, device=DEVICE), torch.ones(2, device=DEVICE))
    assert result.tolist() == [[0, 2, 0, 0]] * 6 and "not fused" not in caplog.text


def test_a_reshape_that_copies_stays_a_copy():
    def function(x):
        x.mul_(2)
        return x.reshape(-1).add_(1)

    def run(function, device):
        whole = torch.ones(2, 3, device=device, requires_grad=True).clone()
        return function(whole[:, :2]).tolist(), whole.tolist()

    assert run(compiled(function), DEVICE) == run(function, "cpu")


def test_pending_signs_are_applied_to_inputs_and_to_gradients():
    def run(function, device):
        x = torch.tensor([1.0, 2.0], device=device, requires_grad=True)
        z = torch.tensor([1 + 2j, 3 - 1j], device=device).conj()
        y = function(x, z, z.imag)
        return y.tolist(), torch.autograd.grad(y, x, z.imag)[0].tolist()

    def function(x, z, negated):
        return x * z.conj().imag + (z * z).imag * negated

    assert run(compiled(function), DEVICE) == run(function, "cpu")


def test_a_checkpoint_keeps_its_dropout_mask():
    fused = compiled(lambda x: checkpoint(lambda x: F.dropout(x * 1.0), x, use_reentrant=False))
    x = torch.ones(64, device=DEVICE, requires_grad=True)
    y = fused(x)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y) and set(y.tolist()) == {0, 2}


@pytest.mark.parametrize("needs_grad", [False, True])
def test_values_are_checked_in_each_call(needs_grad):
    fused = compiled(lambda x: F.binary_cross_entropy(checkpoint(torch.square, x, use_reentrant=False), x * 0))
    half, two = (torch.full((2,), value, device=DEVICE, requires_grad=needs_grad) for value in (0.5, 2.0))
    assert_close(fused(half).cpu(), -torch.tensor(0.75).log())
    with pytest.raises(tilewright.Error, match="must be from 0 to 1"):
        fused(two)


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, grad):
        return -grad


def test_a_view_with_a_gradient_of_its_own_keeps_it():
    x = torch.ones(2, device=DEVICE, requires_grad=True)
    turned, plain = compiled(lambda x: (Reversed.apply(y := x * 2), y[:]))(x)
    assert torch.autograd.grad((turned * 3 + plain).sum(), x)[0].tolist() == [-4, -4]
