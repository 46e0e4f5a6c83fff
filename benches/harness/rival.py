"""PyTorch's side of a recorded call. Each function here prepares the call, so that timing it times no wrapper."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
Call = partial[Any]


def onnx_pads(x: Tensor, weight: Tensor, strides: list[int], dilations: list[int], mode: str) -> list[int]:
    """What `auto_pad` asks for: the starts of all axes, and then their ends."""
    totals = [
        max(0, (size - 1) // stride * stride + (taps - 1) * dilation + 1 - size) if mode.startswith("SAME") else 0
        for size, taps, stride, dilation in zip(x.shape[2:], weight.shape[2:], strides, dilations, strict=True)
    ]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return more + less if mode == "SAME_LOWER" else less + more


def onnx_conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, **attributes: Any) -> Call:
    axes = x.dim() - 2
    strides, dilations = (attributes.get(name) or [1] * axes for name in ("strides", "dilations"))
    pads = attributes.get("pads") or onnx_pads(x, weight, strides, dilations, attributes.get("auto_pad") or "")
    starts, ends, zeros = pads[:axes], pads[axes:], [0] * axes
    rest = (dilations, False, zeros, attributes.get("group", 1))
    if starts == ends:
        return partial(aten.convolution.default, x, weight, bias, strides, starts, *rest)
    margins = [side[axis] for axis in reversed(range(axes)) for side in (starts, ends)]
    return partial(
        lambda x: torch.convolution(torch.constant_pad_nd(x, margins), weight, bias, strides, zeros, *rest), x
    )


def lstm(*args: Any) -> Call:
    """For `_cudnn_rnn`, less its last two results, which only cuDNN can read."""
    x, weights, weights_in_a_layer, _, hidden, cell, _, _, _, layers, batch_first, dropout, train, both_ways = args[:14]
    options = (weights_in_a_layer > 2, layers, dropout, train, both_ways, batch_first)
    return partial(torch.lstm, x, (hidden, cell), weights, *options)


def lstm_backward(*args: Any) -> Call:
    def gradients() -> list[Any]:
        x, hidden, cell = (args[at].detach().requires_grad_() for at in (0, 4, 5))
        weights = [weight.detach().requires_grad_() for weight in args[1]]
        results = lstm(x, weights, *args[2:4], hidden, cell, *args[10:])()
        given = [(result, grad) for result, grad in zip(results, args[7:10], strict=True) if grad is not None]
        outputs, grads = zip(*given, strict=True)
        found = torch.autograd.grad(outputs, [x, hidden, cell, *weights], grads)
        return [*found[:3], list(found[3:])]

    return partial(gradients)


def softmax(op: Any, x: Tensor, axis: int, to_float: bool) -> Call:
    """Only CUDA widens as it goes, and only from f16."""
    if not to_float or (x.is_cuda and x.dtype == torch.float16):
        return partial(op, x, axis, to_float)
    return partial(lambda x: op(x.float(), axis, False), x)


def softmax_backward(op: Any, grad: Tensor, result: Tensor, axis: int, dtype: torch.dtype) -> Call:
    if dtype == grad.dtype or (grad.is_cuda and dtype == torch.float16):
        return partial(op, grad, result, axis, dtype)
    return partial(lambda grad: op(grad, result, axis, grad.dtype).to(dtype), grad)


def fft(x: Tensor, *options: Any) -> Call:
    """In half precision PyTorch takes only powers of two, and only on CUDA."""
    if x.dtype != torch.complex32:
        return partial(aten._fft_c2c.default, x, *options)
    return partial(lambda x: aten._fft_c2c.default(x.cfloat(), *options).chalf(), x)


def upsample_backward(op: Any, grad: Tensor, _output_sizes: Any, input_sizes: list[int], *options: Any) -> Call:
    *align_corners, scales = options
    return partial(op, grad, list(grad.shape[2:]), input_sizes, *align_corners, *(scales or ()))


#: Calls that PyTorch cannot make as they were recorded. The traces are from a version that had other operators.
TRANSLATIONS: dict[str, Callable[..., Call]] = {
    "aten._cudnn_rnn.default": lstm,
    "aten._cudnn_rnn_backward.default": lstm_backward,
    "aten._fft_c2c.default": fft,
    "aten._log_softmax.default": partial(softmax, aten._log_softmax.default),
    "aten._log_softmax_backward_data.default": partial(softmax_backward, aten._log_softmax_backward_data.default),
    "aten._softmax.default": partial(softmax, aten._softmax.default),
    "aten._softmax_backward_data.default": partial(softmax_backward, aten._softmax_backward_data.default),
    "aten.upsample_bilinear2d_backward.vec": partial(upsample_backward, aten.upsample_bilinear2d_backward.default),
    "aten.upsample_nearest2d_backward.vec": partial(upsample_backward, aten.upsample_nearest2d_backward.default),
    "onnx.Conv": onnx_conv,
}
RENAMED = {
    "aten.col2im_backward.default": "aten.im2col.default",
    "aten.im2col_backward.default": "aten.col2im.default",
    "aten.sum.SymInt": "aten.sum.dim_IntList",
}


def prepare(name: str, args: list[Any], kwargs: dict[str, Any], device: str) -> Call:
    if translate := TRANSLATIONS.get(name):
        return translate(*args, **kwargs)
    op = reduce(getattr, RENAMED.get(name, name).split("."), torch.ops)
    parameters = [each.name for each in op._schema.arguments] if hasattr(op, "_schema") else []
    if "device" in parameters and parameters[0] != "self":
        kwargs = kwargs | {"device": torch.device(device)}
    return partial(op, *args, **kwargs)


def binding(op: Any) -> Any:
    """The function of an operator's name that programs call, if any. It costs the host less than `torch.ops` does."""
    if isinstance(op, torch._ops.OpOverload):
        for owner in torch._C._VariableFunctions, torch._C._nn, Tensor:
            if function := getattr(owner, op.overloadpacket.__name__, None):
                return function
    return op


class _Log(TorchDispatchMode):
    """Each operator that runs, and those of its arguments that are no tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Any] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        plain = [leaf for leaf in tree_leaves([args, kwargs]) if not isinstance(leaf, Tensor)]
        self.entries.append((func.overloadpacket, plain))
        return func(*args, **kwargs)


def does_the_same(first: Call, second: Call) -> bool:
    """A binding may order its parameters otherwise than its operator, or have other defaults."""
    with _Log() as expected:
        first()
    try:
        with _Log() as seen:
            second()
    except (TypeError, RuntimeError):
        return False
    return seen.entries == expected.entries
