"""`torch.compile(..., backend="tilewright")` against eager PyTorch on the CPU."""

import copy
import os
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import tilewright
import tilewright.torch
from tilewright.torch._program import Program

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


def test_an_output_may_be_a_view_by_sizes_that_the_graph_works_out():
    def function(x):
        return (x * 2).view((-1,) + x.size()[1:] + (1,)), x.sin().expand((2, *x.shape)).permute(1, 0, 2)

    fused = compiled(function, dynamic=True)
    for x in (torch.randn(3, 4), torch.randn(5, 6)):
        assert_close(fused(x.to(DEVICE)), function(x), check_device=False, check_stride=True)


def test_after_its_second_size_a_graph_is_neither_lowered_nor_compiled_again(tmp_path):
    script = """if True:
        import os, torch, tilewright.torch
        from tilewright.torch import _program
        lowered, lower = [], _program.lower
        _program.lower = lambda *args: (lowered.append(1), lower(*args))[1]
        def function(x, w):
            mixed = (x @ x.T / x.shape[0]).softmax(-1) @ x
            return ((mixed * w + 1).softmax(-1).reshape(-1, 8)[1:] + torch.arange(len(x), device=x.device).sum()).sin()
        fused, counts = torch.compile(function, backend="tilewright"), []
        for rows in (4, 8, 6, 7, 33):
            x, w = torch.randn(rows, 16, requires_grad=True), torch.randn(16)
            ours, theirs = fused(x.to("tilewright"), w.to("tilewright")), function(x, w)
            gradients = [torch.autograd.grad(y, x, y) for y in (ours, theirs)]
            torch.testing.assert_close((ours.cpu(), gradients[0]), (theirs, gradients[1]))
            counts.append((len(lowered), len(os.listdir(os.environ["TILEWRIGHT_DUMP"]))))
        assert min(counts[0]) > 0 and counts[0] < counts[1] and len(set(counts[1:])) == 1, counts
    """
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"TILEWRIGHT_DUMP": str(tmp_path)}, check=True)


def extra_memory(call):
    before = torch.tilewright.memory_allocated()
    torch.tilewright.reset_peak_memory_stats()
    call()
    return torch.tilewright.max_memory_allocated() - before


UPDATES = {
    "index_copy": lambda cache, at, row: cache.index_copy_(0, at, row),
    "index_put": lambda cache, at, row: cache.__setitem__(at, row),
    "slice": lambda cache, at, row: cache.__setitem__(slice(3, 4), row),
    "twice": lambda cache, at, row: cache.index_add_(0, at, row).index_add_(0, at + 1, row * cache[3]),
}


@pytest.mark.parametrize("name", UPDATES)
def test_a_static_cache_is_written_where_it_is(name):
    def step(cache, at, row):
        before = cache[3] + 1
        UPDATES[name](cache, at, row * 2)
        return before + cache[3:5].sum(0)

    theirs = (torch.randn(2048, 8), torch.tensor([3]), torch.randn(1, 8))
    ours, fused = [tensor.to(DEVICE) for tensor in theirs], compiled(step)
    for _ in range(2):
        assert_close((fused(*ours).cpu(), ours[0].cpu()), (step(*theirs), theirs[0]))
    assert extra_memory(lambda: fused(*ours)) < ours[0].nbytes / 4


LAYER_UPDATES = {
    "slice": lambda caches, at, row: caches[1, 0].__setitem__(slice(3, 4), row),
    "index_copy": lambda caches, at, row: caches[1].index_copy_(1, at, row[None]),
    "both layers": lambda caches, at, row: [
        caches[layer][0].__setitem__(at, row + caches[0, 0, 3]) for layer in (0, 1)
    ],
}


@pytest.mark.parametrize("name", LAYER_UPDATES)
def test_a_layer_of_one_cache_for_all_layers_is_written_where_it_is(name):
    def step(caches, at, row):
        before = caches[1, 0, 3] + 1
        LAYER_UPDATES[name](caches, at, row * 2)
        return before + caches[:, 0, 3:5].sum(1)

    theirs = (torch.randn(2, 1, 2048, 8), torch.tensor([3]), torch.randn(1, 8))
    ours, fused = [tensor.to(DEVICE) for tensor in theirs], compiled(step)
    for _ in range(2):
        assert_close((fused(*ours).cpu(), ours[0].cpu()), (step(*theirs), theirs[0]))
    assert extra_memory(lambda: fused(*ours)) < ours[0].nbytes / 8


def test_a_cache_is_copied_where_its_old_or_new_values_must_last():
    def shifts_itself(cache, at):
        return cache.index_copy_(0, at, cache[:2].clone()).sum()

    def is_saved(cache, at, weight):
        cache[at] = 7.0
        return (cache.clone() * weight).sum()

    cache, at = torch.arange(4.0, device=DEVICE), torch.tensor([1, 2], device=DEVICE)
    assert (compiled(shifts_itself)(cache, at).item(), cache.tolist()) == (4, [0, 0, 1, 3])
    weight = torch.ones(4, device=DEVICE, requires_grad=True)
    total = compiled(is_saved)(cache, at, weight)
    cache.zero_()
    assert torch.autograd.grad(total, weight)[0].tolist() == [0, 7, 7, 3]


def test_a_step_that_writes_its_inputs_is_one_call_into_rust(monkeypatch):
    def step(cache, length, row):
        cache.index_copy_(0, length[None], row)
        length.add_(1)
        return cache.sum(0)

    cache, length = torch.zeros(4, 2, device=DEVICE), torch.tensor(0, device=DEVICE)
    programs, start = [], Program.__init__
    monkeypatch.setattr(Program, "__init__", lambda self, *args: (programs.append(self), start(self, *args))[1])
    fused = compiled(step)
    assert [fused(cache, length, torch.ones(1, 2, device=DEVICE))[0].item() for _ in range(3)] == [1, 2, 3]
    assert [len(program._steps) for program in programs] == [1] and length.item() == 3


def test_a_backward_graph_frees_each_saved_activation_after_its_last_use():
    def function(x, weights):
        for weight in weights:
            x = (x @ weight).tanh()
        return x.sum()

    # Each gradient takes as much memory as an activation gives back.
    weights = [torch.randn(32, 32, device=DEVICE, requires_grad=True) for _ in range(24)]
    loss = compiled(function)(torch.randn(32, 32, device=DEVICE), weights)
    assert extra_memory(loss.backward) <= 4 * weights[0].nbytes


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


def test_an_activation_that_is_written_out_saves_only_its_argument():
    def layers(x, w):
        y = x @ w
        return (0.5 * y * (1 + torch.tanh(0.8 * (y + 0.04 * y.pow(3))))) @ w.detach()

    x, w = torch.randn(5, 3), torch.randn(3, 3, requires_grad=True)
    ours, saved = w.detach().to(DEVICE).requires_grad_(), []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor.numel()) or tensor, lambda t: t):
        y = compiled(layers)(x.to(DEVICE), ours)
    # `x` and `x @ w`.
    assert saved.count(15) == 2
    assert_close(torch.autograd.grad(y.sum(), ours)[0].cpu(), torch.autograd.grad(layers(x, w).sum(), w)[0])


def test_an_input_or_an_output_that_eager_mode_does_not_save_may_be_written_before_the_backward_pass():
    def function(x):
        shown = x.cumsum(0)
        return shown, (x * 2).sin() * 3 + (shown * 2).sin() * 3

    gradients = []
    for call, device in ((function, "cpu"), (compiled(function), DEVICE)):
        leaf = torch.arange(4.0).to(device).requires_grad_()
        x = leaf + 1
        shown, y = call(x)
        with torch.no_grad():
            x.zero_(), shown.zero_()
        gradients.append(torch.autograd.grad(y.sum(), leaf)[0].cpu())
    assert_close(*gradients)
