"""Random programs of views, writes, operators and graph breaks, compiled, against eager PyTorch on the CPU.

`TILEWRIGHT_PROGRAMS=500` tries more of them.
"""

import os
import random

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

import tilewright.torch  # noqa: F401

pytestmark = pytest.mark.interpreter

DEVICE = "tilewright"

# `a` and `b` stand for earlier tensors, and `n` is a number that changes from call to call.
VIEWS = """a[1:]; a[:n]; a[n - 1]; a[..., ::2]; a[..., 1]; a[None]; a.transpose(0, -1); a.mT; a.view(-1); a.reshape(-1);
    a.contiguous(); a.detach(); a.diagonal(); a.unfold(0, 2, 1); a.chunk(2)[1]; a.unbind(-1)[0]; a.view_as(b);
    a.expand(2, *a.shape); a.narrow(-1, 1, 2); a.squeeze(0); a.conj(); a.conj().imag; a.real; torch._neg_view(a);
    torch.view_as_real(a); a.as_strided([2, 2], [1, 2]); F.dropout(a, 0.5, False); a.data; a.hsplit(2)[0]"""
WRITES = """a.add_(1); a.mul_(b); a.sub_(b.sum()); a.copy_(b * 2); a.zero_(); a[n - 1].fill_(n); a[..., :1].neg_();
    a.tril_(); a.cumsum_(0); a.masked_fill_(b.real > 0, 3); (a * 1).unsqueeze_(0); torch.mul(a + 1, 2, out=a);
    a.fill_diagonal_(7); a.index_fill_(0, torch.tensor([-1], device=a.device), 4); a.__setitem__(1, n) or a"""
OPERATORS = """a * 2; a + b; a * b; a.clone(); a.sum(0); a.flip(0); a @ b.mT; torch.cat([a, b]); a.roll(1, 0); a.tril();
    torch.complex(a, a + 1); torch.complex(a, b).conj(); a * 2j; F.pad(a, (1, 0));
    a.slice_scatter(a[:1] * 2, 0, 0, 1); a.repeat(1, 1); torch.zeros_like(a); a.sort(stable=True)[0]"""
BREAK = "torch._dynamo.graph_break()"


def arguments(call, device, needs_grad):
    """The leaves, and the inputs, whose sizes, offsets and overlap change with the number of the call."""
    rows, generator = 3 + call, torch.Generator().manual_seed(call)
    leaves = [torch.randint(-3, 4, (3, rows, 4), generator=generator).float().to(device) for _ in range(2)]
    first, second = (leaf.requires_grad_(needs_grad).clone() for leaf in leaves)
    return leaves, (first[1 + call % 2], (first if call == 2 else second)[1], second[..., 1:].mT[2].mT, 2 + call % 2)


def is_apart(tensor):
    places = torch.arange(tensor.untyped_storage().nbytes()).as_strided(tensor.shape, tensor.stride())
    return len(places.unique()) == tensor.numel()


def define(lines, results):
    source = "\n    ".join(["def program(t0, t1, t2, n):", *lines, f"return [{', '.join(results)}]"])
    exec(source, scope := {"torch": torch, "F": F, "is_apart": is_apart})
    return scope["program"], source


def observe(program, call, device, needs_grad):
    """The layouts and the sharing of inputs and results, and all the values that a user could read afterwards."""
    leaves, inputs = arguments(call, device, needs_grad)
    tensors = [*inputs[:3], *program(*inputs)]
    storages = [tensor.untyped_storage()._cdata for tensor in tensors]
    facts = [
        (t.shape, steps(t), t.storage_offset(), t.is_conj(), t.is_neg(), t.requires_grad, storages.index(storage))
        for t, storage in zip(tensors, storages, strict=True)
    ]
    values = [tensor.detach().to("cpu", copy=True) for tensor in tensors]
    if terms := [(t * (at + 1)).sum().real for at, t in enumerate(tensors) if t.requires_grad]:
        values += [grad.cpu() for grad in torch.autograd.grad(sum(terms), leaves, materialize_grads=True)]
    return facts, values


def steps(tensor):
    """The strides that are ever taken."""
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1 and tensor.numel()]


def random_program(rng, needs_grad):
    """Each line is kept only if the CPU runs the program with it."""
    lines, tried, names = [], [], ["t0", "t1", "t2"]
    while len(lines) < 8:
        kind = rng.choices([VIEWS, WRITES, OPERATORS, BREAK], [4, 3, 3, 1])[0]
        a, b = (rng.choice(names[-3:] if rng.random() < 0.6 else names) for _ in range(2))
        name, call = f"t{len(names)}", rng.choice(kind.split(";")).strip()
        line = kind if kind is BREAK else f"a, b = {a}, {b}; {name} = {call}"
        # A write to elements that repeat has no defined result.
        trial = f"assert is_apart({a}); {line}" if kind is WRITES else line
        longer = names if kind is BREAK else [*names, name]
        try:
            for call in range(3):
                observe(define([*tried, trial], longer)[0], call, "cpu", needs_grad)
        except (RuntimeError, IndexError, TypeError, AssertionError):
            continue
        lines, tried, names = [*lines, line], [*tried, trial], longer
    return define(lines, rng.sample(names, 4) + names[-1:])


def check(program, source, needs_grad, dynamic=None, calls=3):
    print(source)
    torch.compiler.reset()
    compiled = torch.compile(program, backend="tilewright", dynamic=dynamic)
    for call in range(calls):
        wanted_facts, wanted_values = observe(program, call, "cpu", needs_grad)
        for ours in (program, compiled):
            facts, values = observe(ours, call, DEVICE, needs_grad)
            assert facts == wanted_facts
            assert_close(values, wanted_values)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TILEWRIGHT_PROGRAMS", 12))))
def test_a_compiled_program_has_eagers_values_layouts_and_sharing(seed):
    needs_grad = bool(seed % 2)
    check(*random_program(random.Random(seed), needs_grad), needs_grad, dynamic=[None, True, False][seed % 3])


@pytest.mark.parametrize(
    "results",
    [
        "(y := F.dropout(t0, 0.5, False)), t0.add_(1), y * 2",
        "t2.fill_diagonal_(7), t0.T[:, :1].fill_diagonal_(5, wrap=True)",
        "*t0.tensor_split(torch.tensor([1]))",
        "(t0 * 2j).imag",
        "(t0[:2] * 1).unfold(0, 2, 1).mul_(2)",
        "torch.fft.irfft(torch.fft.rfft(t0))",
        "F.conv2d(t0.view(1, 3, 2, 2).permute(0, 3, 1, 2), t0.new_ones(2, 2, 1, 1))",
        "t0.T.index_fill(0, torch.tensor([-1], device=t0.device), 4), t0.T.sort(stable=True)[0]",
        "t0.T.scatter(0, at := t0.new_zeros(1, 3).long(), 2), t0.T.scatter_add(0, at, t1.T[:1])",
    ],
)
def test_a_call_that_tracing_sees_otherwise(results):
    check(*define([], [results]), needs_grad=True, calls=1)
