"""Operators that `torch.compile` would trace with other facts about storage than they have when they run."""

from typing import Any

import torch
from torch import Tensor

from ._checks import require
from ._table import NAME, aten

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
