"""The operators against the same formulas on the CPU."""

import pytest
import torch
from my_ops import _native, ops
from torch.testing import assert_close

import tilewright
import tilewright.torch

DEVICE = "tilewright"


def squareplus(x, b=4):
    return (x + (x * x + b).sqrt()) / 2


def discounted_sum(x, decay):
    steps = torch.arange(x.shape[1])
    return x @ (decay ** (steps - steps[:, None])).triu()


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, backend="tilewright", fullgraph=True, **options)


def launches(call):
    before = tilewright.launch_count()
    call()
    return tilewright.launch_count() - before


@pytest.fixture(autouse=True)
def same_draws():
    torch.manual_seed(0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_strided_view_is_used_as_it_is_in_one_launch(dtype):
    x = torch.randn(7, 5).to(dtype)
    view, expected = x.to(DEVICE).T[1:, ::2], x.float().T[1:, ::2]
    # The third call is replayed.
    for _ in range(3):
        assert_close(ops.squareplus(view).cpu(), squareplus(expected).to(dtype))
        assert_close(ops.discounted_sum(view, 0.5).cpu(), discounted_sum(expected, 0.5).to(dtype))
    assert launches(lambda: ops.squareplus(view, b=1)) == launches(lambda: ops.discounted_sum(view, 0.9)) == 1


@pytest.mark.parametrize("prepare", [lambda function: function, compiled, lambda f: compiled(f, dynamic=True)])
def test_gradients(prepare):
    ours = prepare(lambda x: ops.discounted_sum(ops.squareplus(x * 2, 1), 0.5).sin())
    for sizes in [(3, 4), (5, 2)]:
        x, grad = torch.randn(sizes), torch.randn(sizes)
        expected = torch.autograd.functional.vjp(lambda x: discounted_sum(squareplus(x * 2, 1), 0.5).sin(), x, grad)
        x = x.to(DEVICE).requires_grad_()
        y = ours(x)
        y.backward(grad.to(DEVICE))
        assert_close((y.cpu(), x.grad.cpu()), expected)


def test_an_elementwise_operator_and_its_gradient_fuse():
    x, w = torch.randn(4, 8), torch.randn(8, 8)
    layer, inputs = compiled(lambda x, w: ops.squareplus(x @ w) + x), (x.to(DEVICE), w.to(DEVICE))
    assert_close(layer(*inputs).cpu(), squareplus(x @ w) + x)
    assert launches(lambda: layer(*inputs)) == launches(lambda: inputs[0] @ inputs[1])

    y = compiled(lambda x: ops.squareplus(x.sin()).cos())(inputs[0].requires_grad_())
    assert launches(lambda: y.backward(y.detach())) == 1


@pytest.mark.parametrize("prepare", [lambda function: function, compiled])
def test_in_place(prepare):
    def change_a_column(x):
        ops.squareplus_(x[:, 1])
        return x * 2

    x = torch.randn(3, 2)
    ours = x.to(DEVICE)
    doubled = prepare(change_a_column)(ours)
    x[:, 1] = squareplus(x[:, 1])
    assert_close((ours.cpu(), doubled.cpu()), (x, x * 2))


def test_pytorch_finds_the_schemas_and_the_fakes_right():
    x = torch.randn(3, 4).to(DEVICE).T
    for op, args in [(ops.squareplus, (x,)), (ops.squareplus_, (x,)), (ops.discounted_sum, (x, 0.5))]:
        torch.library.opcheck(op.default, args, test_utils=["test_schema", "test_faketensor"])


@pytest.mark.parametrize("counts", [ops.token_counts, compiled(lambda tokens, n: ops.token_counts(tokens, n))])
def test_a_fault_of_a_kernel_names_its_operator(counts):
    for _ in range(3):
        assert counts(torch.tensor([2, 0, 2], device=DEVICE), 4).tolist() == [1, 0, 2, 0]
    message = r"my_ops.token_counts.default: a token is not in the vocabulary: 7 for a size of 4"
    with pytest.raises(tilewright.Error, match=message):
        counts(torch.tensor([2, 7, 2], device=DEVICE), 4).tolist()


def test_autocast_leaves_the_dtype_alone():
    with torch.autocast(DEVICE):
        assert ops.squareplus(torch.zeros(1, device=DEVICE)).dtype == torch.float32


def test_bad_input_is_named():
    with pytest.raises(tilewright.Error, match=r"my_ops.discounted_sum.default: argument `input`: .* needs rank 2"):
        ops.discounted_sum(torch.ones(3, device=DEVICE), 0.5)
    with pytest.raises(tilewright.Error, match="argument `input`: .* takes real floats"):
        ops.squareplus(torch.ones(3, dtype=torch.int64, device=DEVICE))
    with pytest.raises(NotImplementedError, match="my_ops::squareplus"):
        ops.squareplus(torch.ones(3))


def test_a_missing_gradient_is_an_error():
    x = torch.ones(3, device=DEVICE, requires_grad=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        ops.squareplus_backward(x, x, 4).sum().backward()


def test_another_version_is_refused():
    def older(request):
        return _native.answer(request).replace(tilewright.__version__, "0.0.1", 1)

    message = f"built with tilewright 0.0.1 .* but this is tilewright {tilewright.__version__} .* build them again"
    with pytest.raises(tilewright.Error, match=message):
        tilewright.torch.define_operators(older)
