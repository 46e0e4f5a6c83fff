"""`scaled_dot_product_attention` on the fused kernels, against the CPU."""

import pytest
import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import tilewright
import tilewright.torch

DEVICE = "tilewright"
attend = F.scaled_dot_product_attention
pytestmark = pytest.mark.interpreter


def repeated(heads, axis=2):
    """Twice as many, as Hugging Face's models make them."""
    sizes = list(heads.shape)
    sizes.insert(axis, 2)
    return heads.unsqueeze(axis).expand(sizes).flatten(1, 2)


CALLS = {
    "repeated heads": lambda q, k, v, bias: attend(q, repeated(k[:, :2]), repeated(v[:, 2:]), bias),
    "tiled heads": lambda q, k, v, bias: attend(q, repeated(k[:, :2], 1), repeated(v[:, :2], 1)),
    "only the keys repeated": lambda q, k, v, bias: attend(q, repeated(k[:, :2]), v),
    "grouped and causal": lambda q, k, v, bias: attend(q, k[:, :2], v[:, :2], is_causal=True, enable_gqa=True),
    "a learnt bias": lambda q, k, v, bias: attend(q, k, v, bias, scale=0.3),
    "a row that sees nothing": lambda q, k, v, bias: attend(q, k, v, (bias > 0) & (bias[..., :1] > 0)),
    "three axes, one tensor": lambda q, k, v, bias: attend(q[0], q[0], q[0]),
    "five axes": lambda q, k, v, bias: attend(*(x.unflatten(1, (2, 2)) for x in (q, k, v))),
    "a broadcast batch": lambda q, k, v, bias: attend(q, k[:1], v[:1]),
}


def inputs(device):
    torch.manual_seed(0)
    tensors = torch.randn(2, 5, 4, 8).transpose(1, 2), torch.randn(2, 4, 7, 8), torch.randn(2, 4, 7, 3)
    return [tensor.to(device).requires_grad_() for tensor in (*tensors, torch.randn(4, 5, 7))]


def results(call, device, order=1):
    tensors = inputs(device)
    found = [call(*tensors)]
    for _ in range(order):
        loss = sum(tensor.sin().sum() for tensor in found)
        found += torch.autograd.grad(loss, tensors, create_graph=order > 1, materialize_grads=True)
    return [tensor.cpu() for tensor in found]


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("backend", [None, "tilewright"])
def test_values_and_gradients(name, backend):
    torch._dynamo.reset()
    call = torch.compile(CALLS[name], backend=backend, fullgraph=True) if backend else CALLS[name]
    assert_close(results(call, DEVICE), results(CALLS[name], "cpu"))


@pytest.mark.parametrize("name", ["a learnt bias", "three axes, one tensor"])
def test_second_gradients(name):
    with sdpa_kernel(SDPBackend.MATH):
        expected = results(CALLS[name], "cpu", order=2)
    assert_close(results(CALLS[name], DEVICE, order=2), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("backend", [None, "tilewright"])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_it_is_one_launch(backend, mode):
    torch._dynamo.reset()
    call, (q, k, v, _) = torch.compile(attend, backend=backend) if backend else attend, inputs(DEVICE)
    with mode():
        call(q, k, v)
        before = tilewright.launch_count()
        call(q, k, v)
    assert tilewright.launch_count() == before + 1


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_graph_does_not_copy_the_heads_that_a_model_repeats(dynamic):
    def call(q, k, v):
        return attend(q, repeated(k), repeated(v))

    torch._dynamo.reset()
    theirs = torch.randn(2, 4, 5, 8), torch.randn(2, 2, 7, 8), torch.randn(2, 2, 7, 8)
    ours, fused = [tensor.to(DEVICE) for tensor in theirs], torch.compile(call, backend=DEVICE, dynamic=dynamic)
    before = tilewright.launch_count()
    result = fused(*ours)
    assert tilewright.launch_count() == before + 1
    assert_close(result.cpu(), call(*theirs))


@pytest.mark.parametrize("backend", [None, "tilewright"])
def test_dropout_follows_the_seed_and_its_gradient_drops_the_same(backend):
    torch._dynamo.reset()
    q = torch.zeros(1, 1, 16, 16, device=DEVICE)
    v = torch.eye(16, device=DEVICE)[None, None].requires_grad_()

    def weights(v):
        return checkpoint(lambda v: attend(q, q, v, dropout_p=0.5), v, use_reentrant=False)

    weights = torch.compile(weights, backend=backend) if backend else weights
    torch.manual_seed(1)
    first, second = weights(v), weights(v)
    torch.manual_seed(1)
    assert torch.equal(weights(v), first) and not torch.equal(first, second)
    assert set(first.flatten().tolist()) == {0, 1 / 8}
    assert_close(torch.autograd.grad(first, v, v.detach())[0].cpu(), first.mT.cpu())


def test_transforms_and_the_plain_formula_still_work():
    def tangent(device):
        q, k, v, _ = (tensor.detach() for tensor in inputs(device))
        return torch.func.jvp(lambda q: attend(q, k, v), (q,), (q,))[1].cpu()

    with sdpa_kernel(SDPBackend.MATH):
        expected = tangent("cpu")
    assert_close(tangent(DEVICE), expected)
