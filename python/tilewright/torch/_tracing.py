"""Operators that `torch.compile` would trace with other facts about storage than they have when they run."""

from typing import Any

import torch
from torch import Tensor

from ._checks import require
from ._table import NAME, aten, has_kernel

# Only tracing consults the kernels that `py_impl` notes.
_KEY = torch._C.DispatchKey.AutogradPrivateUse1


@aten.dropout.default.py_impl(_KEY)  # type: ignore[untyped-decorator]
def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """With nothing to drop it gives its very input, where PyTorch would trace a copy."""
    return aten.native_dropout(input, p, train)[0] if train and p != 0 else input


@aten.fill_diagonal_.default.py_impl(_KEY)  # type: ignore[untyped-decorator]
def fill_diagonal_(input: Tensor, value: Any, wrap: bool = False) -> Tensor:
    """PyTorch's goes by addresses, which tracing changes."""
    is_cube = input.dim() > 2 and all(size == len(input) for size in input.shape)
    require("fill_diagonal_", input.dim() == 2 or is_cube, "takes a matrix, or more axes that are all of one size")
    for start in range(0, len(input), input.shape[1] + 1) if wrap else [0]:
        diagonal = input[start:]
        while diagonal.dim() > 1:
            diagonal = diagonal.diagonal()
        diagonal.fill_(value)
    return input


def _gru_cell(input_gates: Tensor, hidden_gates: Tensor, hx: Tensor, *biases: Tensor | None) -> tuple[Tensor, Tensor]:
    return hx.new_empty(hx.shape), hx.new_empty(hx.shape[0], 5 * hx.shape[1])


def _gru_cell_backward(grad: Tensor, workspace: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    rows, gates = grad.shape[0], 3 * grad.shape[1]
    biases = (grad.new_empty(gates) if has_bias else None for _ in range(2))
    return grad.new_empty(rows, gates), grad.new_empty(rows, gates), grad.new_empty(grad.shape), *biases


# PyTorch does not know the sizes of their results.
_shapes = torch.library.Library("aten", "IMPL")
for _op, _results in ((aten._thnn_fused_gru_cell, _gru_cell), (aten._thnn_fused_gru_cell_backward, _gru_cell_backward)):
    if not has_kernel(_op.default, "Meta"):
        _shapes.impl(_op.default, _results, "Meta")


def _is_channels_last(tensor: Tensor) -> bool:
    """As our convolutions judge it."""
    (_, channels, *sizes), (_, step, *strides) = tensor.shape, tensor.stride()
    is_outside = (size == 1 or stride >= channels for size, stride in zip(sizes, strides, strict=True))
    return step == 1 and channels > 1 and all(is_outside) and not tensor.is_contiguous()


_their_format = torch._C._conv_determine_backend_memory_format


def _format_of_convolution(input: Tensor, weight: Tensor, backend: Any) -> torch.memory_format:
    """PyTorch takes the result of an outside device for row-major."""
    if input.device.type == NAME and (_is_channels_last(input) or _is_channels_last(weight)):
        return torch.channels_last if input.dim() == 4 else torch.channels_last_3d
    return _their_format(input, weight, backend)


vars(torch._C).update(_conv_determine_backend_memory_format=_format_of_convolution)
